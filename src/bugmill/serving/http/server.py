"""Starting the HTTP server. Optional libraries are imported late, so that missing ones get a clear error."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bugmill.common import extras
from bugmill.errors import BugmillError, UsageError

if TYPE_CHECKING:
    import uvicorn

    from bugmill.serving.service import SuggestionService

_MAX_PORT = 65_535
_KEEP_ALIVE_TIMEOUT_SECONDS = 75
_SHUTDOWN_TIMEOUT_SECONDS = 5


@contextmanager
def open_server(
    run_path: str | Path, host: str, port: int, unavailable: Iterable[str] | str
) -> Iterator[tuple["uvicorn.Server", socket.socket, str]]:
    """Yield a server with the models of `run_path` loaded, its listening socket and its URL."""
    extras.require_modules(*extras.MODULES)
    import uvicorn

    from bugmill.serving.http.app import create_app
    from bugmill.serving.http.connections import ConnectionLimitedServer
    from bugmill.serving.http.password import has_tracker_token, read_password
    from bugmill.serving.http.security import SecurityMiddleware
    from bugmill.serving.service import SuggestionService

    password = read_password(host)
    # The port is bound first, so that a conflict is reported before the slow load of a large run.
    with _create_listener(host, port) as listener:
        service = SuggestionService(run_path)
        app = create_app(service, _resolve_unavailable(service, unavailable))
        config = uvicorn.Config(
            SecurityMiddleware(app, password, reject_forwarded=has_tracker_token()),
            ws="none",
            log_level="error",  # At "warning", every malformed request would add a line.
            access_log=False,  # A query string may hold a report's text.
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_TIMEOUT_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        url_host = f"[{host}]" if ":" in host else host
        yield ConnectionLimitedServer(config), listener, f"http://{url_host}:{listener.getsockname()[1]}/"


def _resolve_unavailable(service: "SuggestionService", names: Iterable[str] | str) -> list[str]:
    """Return the logins that `names` match. This needs a readable warehouse, unless `names` is empty."""
    from bugmill.serving.options import to_name_tuple

    if not names:
        return []
    logins, unknown_name_notes = service.get_suggester().resolver.resolve_people(to_name_tuple(names))
    if unknown_name_notes:
        raise UsageError(f"{unknown_name_notes[0]} Check the name given to --unavailable.")
    return sorted(logins)


def _create_listener(host: str, port: int) -> socket.socket:
    from bugmill.serving.http.connections import LISTEN_BACKLOG

    if not 0 <= port <= _MAX_PORT:
        raise UsageError(f"`port` is {port}; give a number from 0 to {_MAX_PORT}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=LISTEN_BACKLOG)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise BugmillError(
            f"Cannot listen on {host}, port {port} ({reason}); change --port or --host."
        ) from None
    # Connections inherit this. With Nagle's algorithm, a response's body waits for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
