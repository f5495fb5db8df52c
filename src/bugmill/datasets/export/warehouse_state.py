"""Finds a snapshot's warehouse, and reads which of the snapshot's reports it withholds now."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from bugmill.datasets import origins
from bugmill.datasets.export.identities import Identities, query_identities
from bugmill.datasets.export.withheld import IS_WITHHELD, WithheldReports
from bugmill.errors import BugmillError, UsageError
from bugmill.snapshot import Snapshot
from bugmill.warehouse import Warehouse

_REPORT_KEYS_QUERY = (
    f"SELECT source, id, report_keys.key, {IS_WITHHELD} FROM report_keys JOIN reports USING (source, id)"
)


@dataclass(frozen=True)
class WarehouseState:
    """`withheld_keys` are the snapshot's keys whose report the warehouse withholds or lacks."""

    identities: Identities
    withheld: WithheldReports
    withheld_keys: set[str]
    has_any_report: bool


def find_warehouse_state(
    snapshot: Snapshot, warehouse: Path | None, *, include_restricted: bool
) -> WarehouseState | None:
    """Return the state of `warehouse`, or else of the snapshot's own. Return None if there is neither.

    Unless `include_restricted`, a warehouse that is expected but unreadable is an error.
    """
    if snapshot.manifest["recipe"].get("include_restricted") and not include_restricted:
        raise UsageError(
            f"{snapshot.location} was built with restricted reports and private comments; build it without "
            "them, or pass --include-restricted to export them."
        )
    required_path = warehouse or origins.find_run_warehouse(snapshot)
    if not (path := required_path or origins.find_recorded_warehouse(snapshot)):
        return None
    try:
        state = _read_warehouse_state(path, snapshot)
    except (BugmillError, OSError, duckdb.Error) as error:
        if include_restricted and not warehouse:
            return None
        raise BugmillError(
            f"The reports of {snapshot.location} may have become restricted, and the warehouse {path} cannot "
            f"confirm that they are public: {error} Pass a readable copy with --warehouse."
        ) from error
    if not state.has_any_report and required_path and not include_restricted:
        raise UsageError(
            f"The warehouse {path} has none of the reports of {snapshot.location}; pass the one that it was "
            "built from with --warehouse."
        )
    return state if state.has_any_report else None


def _read_warehouse_state(warehouse: Path, snapshot: Snapshot) -> WarehouseState:
    """Look up each report of `snapshot` in `warehouse`, by its present and former keys."""
    with Warehouse(warehouse).open_reader() as connection:
        identities, _ = query_identities(connection)
        rows = connection.execute(_REPORT_KEYS_QUERY).fetchall()
    known_keys = {(source, key) for source, _, key, _ in rows}
    withheld_rows = [(source, report_id, key) for source, report_id, key, is_withheld in rows if is_withheld]
    # Of two reports that share a key, a withheld one counts.
    restricted_keys = {(source, key) for source, _, key in withheld_rows}
    is_withheld_by_id = {(source, report_id): is_withheld for source, report_id, _, is_withheld in rows}
    reports = snapshot.read("reports", ["source", "key"])
    withheld_keys, has_any_report = set(), False
    for source, snapshot_key in zip(reports["source"].to_pylist(), reports["key"].to_pylist(), strict=True):
        # A snapshot's key is KEY, SOURCE:KEY or SOURCE:KEY#ID. A report without a key has its id for one.
        key = snapshot_key
        if (source, key) not in known_keys:
            key = key.removeprefix(f"{source}:")
        if (source, key) in known_keys:
            is_withheld: bool | None = (source, key) in restricted_keys
        else:
            is_withheld = is_withheld_by_id.get((source, key.rpartition("#")[2]))
        has_any_report |= is_withheld is not None
        if is_withheld is not False:
            withheld_keys.add(snapshot_key)
            withheld_rows.append((source, snapshot_key, key))
    return WarehouseState(identities, WithheldReports(withheld_rows), withheld_keys, has_any_report)
