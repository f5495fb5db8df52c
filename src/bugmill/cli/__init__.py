"""The command line: parse the arguments, call the API, print. API modules are imported only when called."""

import io
import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

from bugmill.common import extras
from bugmill.errors import BugmillError, UsageError
from bugmill.version import __version__

COMMANDS = (
    "run",
    "demo",
    "suggest",
    "serve",
    "harvest",
    "import_",
    "reparse",
    "sql",
    "stats",
    "classify",
    "build",
    "audit",
    "export",
    "train",
    "vectors",
    "evaluate",
    "compare",
    "sweep",
    "reproduce",
)
"""Each is a module here with a function `run_command`."""

# Plain help keeps Rich out of `--help`, and plain tracebacks print no local variables, which may be secrets.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(requested: bool) -> None:
    if requested:
        print(f"bugmill {__version__}")
        raise typer.Exit


@app.callback()
def _accept_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a bug tracker into datasets and working triage and duplicate models."""


for _name in COMMANDS:
    app.command(_name.rstrip("_"))(resolve_name(f"bugmill.cli.{_name}:run_command"))


def main() -> None:
    """Run a command. Exit status: 0 complete, 1 failed or incomplete, 2 usage error."""
    from bugmill.cli.output import print_warning
    from bugmill.common.progress_display import show_progress

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Reports may not fit the locale's encoding.
    try:
        with show_progress(), extras.translate_import_errors():
            app(prog_name="bugmill")
    except BugmillError as error:
        print_warning(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        print_warning(
            f"Error: {location}{error.strerror or error}; check the path, its permissions and the free space."
        )
        sys.exit(1)
