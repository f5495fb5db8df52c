"""`bugmill.serve`."""

from collections.abc import Callable, Iterable
from pathlib import Path

from bugmill.serving.http.server import open_server


def serve(
    run: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    unavailable: Iterable[str] | str = (),
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve a run's suggestions as a web page and a JSON API, until interrupted.

    Args:
        run: The run directory. The server reloads it after each refresh.
        host: The address to listen on. Any but a loopback address needs a password in the environment
            variable `BUGMILL_SERVE_PASSWORD`.
        port: The port to listen on. 0 selects a free one.
        unavailable: People who are never suggested.
        on_ready: Called with the page's URL once the models are loaded.

    Raises:
        UsageError: `run` is not a run directory, `port` is out of range, a person in `unavailable` is
            unknown, or the password is missing or weak.
        BugmillError: The port is in use, or the run's models cannot be loaded.
    """
    with open_server(run, host, port, unavailable) as (server, listener, url):
        if on_ready:
            on_ready(url)
        server.run([listener])
