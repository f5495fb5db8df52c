"""`bugmill reparse`."""

from bugmill.cli import options
from bugmill.cli.output import print_json, print_result


def run_command(warehouse: options.Warehouse, json: options.Json = False) -> None:
    """Rebuild a warehouse's tables from its raw payloads."""
    from bugmill.api.reparse import reparse

    report_count = reparse(warehouse)
    if json:
        print_json({"reports": report_count})
    else:
        print_result(f"Parsed {report_count:,} reports again.")
