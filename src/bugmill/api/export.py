"""`bugmill.export`."""

from pathlib import Path

from bugmill.datasets.export.exporter import ExportResult, export_dataset
from bugmill.datasets.export.pseudonyms import get_default_key_file


def export(
    source: str | Path,
    out: str | Path,
    *,
    format: str = "parquet",
    keep_names: bool = False,
    key_file: str | Path | None = None,
    include_restricted: bool = False,
    warehouse: str | Path | None = None,
) -> ExportResult:
    """Write a snapshot or a warehouse, with a dataset card, for others to load.

    Args:
        source: The snapshot or warehouse.
        out: The output directory. An earlier export in it is replaced.
        format: `parquet`, `csv` or `jsonl`.
        keep_names: Do not replace people with pseudonyms.
        key_file: The file with the pseudonyms' key, which is created if it is missing. Default:
            `$XDG_DATA_HOME/bugmill/pseudonym.key`.
        include_restricted: Also export private comments, and restricted, deleted and hidden reports.
        warehouse: The warehouse in which a snapshot's reports and people are looked up. Default: that of
            the snapshot's run, or the one that it was built from.

    Returns:
        Each file's row count, and the counts of what was replaced and withheld.

    Raises:
        UsageError: `out` holds other files or `key_file`, or the snapshot needs `include_restricted`.
        BugmillError: The warehouse cannot confirm that the snapshot's reports are still public.
    """
    return export_dataset(
        Path(source),
        Path(out),
        format=format,
        key_file=None if keep_names else Path(key_file or get_default_key_file()),
        include_restricted=include_restricted,
        warehouse=Path(warehouse) if warehouse else None,
    )
