"""`bugmill serve`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from bugmill.cli.output import print_result
from bugmill.cli.suggest import RunArgument, Unavailable


def run_command(
    run: RunArgument,
    port: Annotated[int, typer.Option(metavar="N", help="0 selects a free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs BUGMILL_SERVE_PASSWORD.")
    ] = "127.0.0.1",
    unavailable: Unavailable = None,
) -> None:
    """Serve suggestions as a web page and a JSON API. The run is reloaded after each refresh."""
    from bugmill.api.serve import serve

    with suppress(KeyboardInterrupt):
        serve(run, host=host, port=port, unavailable=unavailable or (), on_ready=_print_url)


def _print_url(url: str) -> None:
    print_result(f"Serving on {url}")
    sys.stdout.flush()
