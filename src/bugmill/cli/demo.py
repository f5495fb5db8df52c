"""`bugmill demo`."""

from pathlib import Path

from bugmill.cli import options, run
from bugmill.cli.output import print_warning
from bugmill.cli.train import Device


def run_command(out: run.RunOutput = Path("demo"), device: Device = None, json: options.Json = False) -> None:
    """Run every stage offline, on generated reports."""
    from bugmill.api.demo import demo

    print_warning("These reports are generated, so the figures say nothing about real projects.")
    run.print_run_and_exit(demo(out, device=device), json)
