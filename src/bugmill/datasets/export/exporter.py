"""Writes an export: its tables, its dataset card and `export.json`."""

import json
import shutil
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from bugmill.common import progress
from bugmill.common.filesystem import choose_staging_parent, require_replaceable, write_directory_atomically
from bugmill.common.temporary import create_temporary_directory
from bugmill.datasets.card import CARD_FILE, render_card
from bugmill.datasets.export import formats
from bugmill.datasets.export.pseudonyms import Pseudonymizer, load_or_create_key
from bugmill.datasets.export.snapshot_source import read_snapshot
from bugmill.datasets.export.sources import ExportSource
from bugmill.datasets.export.warehouse_source import read_warehouse
from bugmill.datasets.export.warehouse_state import find_warehouse_state
from bugmill.errors import UsageError
from bugmill.snapshot import Snapshot, compute_file_hash
from bugmill.warehouse import Warehouse

EXPORT_MANIFEST_FILE = "export.json"
UNKNOWN_VISIBILITY_NOTE = (
    "Comments from a format that cannot show visibility, such as CSV: {count:,}. They may be private on the "
    "tracker."
)
_PSEUDONYMS_NOTE = (
    "Known names and logins, e-mail addresses and mentions are replaced with keyed pseudonyms. That is not "
    "anonymity: text can name people in other ways, and a report's key leads to its page on the tracker."
)
_REAL_NAMES_NOTE = "This export names real people."
_CSV_NOTE = (
    "In CSV, an apostrophe precedes text that a spreadsheet would run as a formula, and lists are JSON."
)


@dataclass(frozen=True)
class ExportResult:
    """`files` holds each file's row count. `key_file` holds the pseudonyms' key, if any: keep it private."""

    path: Path
    format: str
    files: dict[str, int]
    key_file: Path | None
    replaced: dict[str, int]
    """The number of occurrences that became pseudonyms, by kind. Empty with `keep_names`."""
    withheld: dict[str, int]
    """The number of restricted, deleted or hidden `reports` that were left out, and of references to them."""
    unknown_visibility_comments: int
    """The number of exported comments whose format cannot mark a comment as private."""
    warnings: list[str]
    """What could not be checked or replaced because the snapshot's warehouse was not found."""


def export_dataset(
    source_path: Path,
    output_directory: Path,
    *,
    format: str,
    key_file: Path | None,
    include_restricted: bool,
    warehouse: Path | None,
) -> ExportResult:
    """Export the snapshot or warehouse at `source_path`. If `key_file` is None, people keep their names."""
    is_warehouse = Warehouse(source_path).file.is_file()
    if warehouse and is_warehouse:
        raise UsageError(f"--warehouse applies only to a snapshot, but {source_path} is a warehouse.")
    _validate_output(output_directory, format, key_file)
    with ExitStack() as stack:
        if is_warehouse:
            staging_parent = choose_staging_parent(output_directory)
            temporary_directory = stack.enter_context(create_temporary_directory(staging_parent))
            source = read_warehouse(source_path, temporary_directory, include_restricted=include_restricted)
        else:
            snapshot = Snapshot.open(source_path)
            state = find_warehouse_state(snapshot, warehouse, include_restricted=include_restricted)
            source = read_snapshot(
                snapshot, state, include_restricted=include_restricted, keep_names=not key_file
            )
        return _write_export(source, output_directory, format, key_file)


def _validate_output(output_directory: Path, format: str, key_file: Path | None) -> None:
    if format not in formats.WRITERS:
        raise UsageError(f"There is no format {format!r}; choose from {', '.join(formats.WRITERS)}.")
    if key_file and key_file.resolve().is_relative_to(output_directory.resolve()):
        raise UsageError(
            f"The key {key_file} would be published with the export; keep it outside {output_directory}."
        )
    require_replaceable(output_directory, EXPORT_MANIFEST_FILE)


def _write_export(
    source: ExportSource, output_directory: Path, format: str, key_file: Path | None
) -> ExportResult:
    pseudonymizer = None
    if key_file:
        key, identities = load_or_create_key(key_file), source.identities
        pseudonymizer = Pseudonymizer(key, identities.logins, identities.other_names, source.project_terms)
    with write_directory_atomically(output_directory, EXPORT_MANIFEST_FILE, private=False) as draft:
        row_counts = _write_tables(source, draft, format, pseudonymizer)
        result = ExportResult(
            output_directory,
            format,
            row_counts,
            key_file,
            replaced=dict(pseudonymizer.counts) if pseudonymizer else {},
            withheld=dict(Counter(reports=source.withheld_report_count) + source.withheld.counts),
            unknown_visibility_comments=source.unknown_visibility_comment_count,
            warnings=source.warnings,
        )
        _write_metadata(source, draft, result, pseudonymizer)
        _remove_stale_entries(output_directory, draft)
    return result


def _write_tables(
    source: ExportSource, directory: Path, format: str, pseudonymizer: Pseudonymizer | None
) -> dict[str, int]:
    """Return the row count of each file."""
    row_counts = {}
    with progress.track_step("Exporting", total=len(source.tables)) as step:
        for table in source.tables:
            exported = table.redact_references(source.withheld)
            exported = exported.pseudonymize_people(pseudonymizer) if pseudonymizer else exported
            name = f"{table.path}.{format}"
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            row_counts[name] = formats.WRITERS[format](
                directory / name, table.schema, exported.read_batches()
            )
            if "duplicates" in table.schema.names:
                name = f"{table.path}.qrels"
                row_counts[name] = formats.write_qrels(directory / name, table.read_batches())
            step.advance()
    return row_counts


def _write_metadata(
    source: ExportSource, directory: Path, result: ExportResult, pseudonymizer: Pseudonymizer | None
) -> None:
    """Write the dataset card and the manifest."""
    notes = [
        *source.manifest["notes"],
        *result.warnings,
        _PSEUDONYMS_NOTE if pseudonymizer else _REAL_NAMES_NOTE,
    ]
    if result.unknown_visibility_comments:
        notes.append(UNKNOWN_VISIBILITY_NOTE.format(count=result.unknown_visibility_comments))
    if result.format == "csv":
        notes.append(_CSV_NOTE)
    manifest = _pseudonymize_projects(source.manifest, pseudonymizer) if pseudonymizer else source.manifest
    manifest = manifest | {
        "format": result.format,
        "pseudonymised": pseudonymizer is not None,
        "replaced": result.replaced,
        "withheld": result.withheld,
        "unknown_visibility_comments": result.unknown_visibility_comments,
        "files": {
            name: {"sha256": compute_file_hash(directory / name), "rows": row_count}
            for name, row_count in result.files.items()
        },
        "notes": notes,
    }
    schemas = {
        f"{table.path}.{result.format}": formats.get_stored_schema(table.schema, result.format)
        for table in source.tables
    }
    (directory / CARD_FILE).write_text(render_card(manifest, schemas), encoding="utf-8", newline="\n")
    (directory / EXPORT_MANIFEST_FILE).write_text(json.dumps(manifest, indent=2) + "\n", newline="\n")


def _pseudonymize_projects(members: dict[str, Any], pseudonymizer: Pseudonymizer) -> dict[str, Any]:
    """Return a manifest, and its recipe, with a pseudonym for each person in a project's name."""
    members = members | {"projects": list(map(pseudonymizer.replace_in_text, members["projects"]))}
    if "recipe" in members:
        members["recipe"] = _pseudonymize_projects(members["recipe"], pseudonymizer)
    return members


def _remove_stale_entries(output_directory: Path, draft: Path) -> None:
    """Remove what an earlier export wrote and `draft` does not replace, since it may name people.

    This must precede the replacement of the earlier manifest, which is the only list of those entries.
    """
    for name in _list_exported_entries(output_directory) - _list_exported_entries(draft):
        entry = output_directory / name
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


def _list_exported_entries(directory: Path) -> set[str]:
    """Return the names of the entries of `directory` that its manifest lists."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        paths = json.loads((directory / EXPORT_MANIFEST_FILE).read_bytes())["files"]
        return {PurePosixPath(path).parts[0] for path in paths} & {
            entry.name for entry in directory.iterdir()
        }
    return set()
