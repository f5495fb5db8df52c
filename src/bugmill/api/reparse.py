"""`bugmill.reparse`."""

from pathlib import Path

from bugmill.warehouse import Warehouse


def reparse(warehouse: str | Path) -> int:
    """Rebuild a warehouse's tables from its stored payloads with the current parsers, in one transaction.

    Args:
        warehouse: The warehouse directory.

    Returns:
        The number of reports.

    Raises:
        FormatError: `warehouse` is not a readable warehouse.
        BugmillError: Another process is writing to `warehouse`.
    """
    return Warehouse(warehouse).reparse_payloads()
