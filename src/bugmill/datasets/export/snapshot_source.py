"""Selects what to export from a snapshot, given what its warehouse says now."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bugmill.datasets import tables
from bugmill.datasets.card import RESTRICTED_NOTE
from bugmill.datasets.export.dictionary import TERM_COLUMNS, find_project_terms
from bugmill.datasets.export.identities import Identities, query_identities, read_identities
from bugmill.datasets.export.sources import Source, Table
from bugmill.datasets.export.withheld import IS_WITHHELD, WithheldReports
from bugmill.errors import FormatError
from bugmill.snapshot import SPLITS, Snapshot, table_path
from bugmill.warehouse import Warehouse

_UNCHECKED_WARNING = (
    "The snapshot's warehouse was not found, so reports that became restricted after the build could not be "
    "left out."
)
_NO_NAMES_WARNING = (
    "The snapshot stores no display names, so names in its text were not replaced, and neither were the "
    "logins of people outside its tables."
)
_REPORT_KEYS = (
    f"SELECT source, id, report_keys.key, {IS_WITHHELD} FROM report_keys JOIN reports USING (source, id)"
)


@dataclass(frozen=True)
class WarehouseState:
    """`withheld_keys` are the snapshot's keys whose report the warehouse withholds or lacks."""

    identities: Identities
    withheld: WithheldReports
    withheld_keys: set[str]
    has_any_report: bool


def read_warehouse_state(warehouse: Path, snapshot: Snapshot) -> WarehouseState:
    """Look up each report of `snapshot` in `warehouse`, by its present and former keys."""
    with Warehouse(warehouse).reading() as connection:
        identities, _ = query_identities(connection)
        rows = connection.execute(_REPORT_KEYS).fetchall()
    known_keys = {(source, key) for source, _, key, _ in rows}
    withheld_rows = [(source, report_id, key) for source, report_id, key, is_withheld in rows if is_withheld]
    # Of two reports that share a key, a withheld one counts.
    restricted_keys = {(source, key) for source, _, key in withheld_rows}
    is_withheld_by_id = {(source, report_id): is_withheld for source, report_id, _, is_withheld in rows}
    reports = snapshot.read("reports", ["source", "key"])
    withheld_keys, has_any_report = set(), False
    for source, snapshot_key in zip(reports["source"].to_pylist(), reports["key"].to_pylist(), strict=True):
        # A snapshot's key is KEY, SOURCE:KEY or SOURCE:KEY#ID. A report without a key has its id for one.
        key = (
            snapshot_key if (source, snapshot_key) in known_keys else snapshot_key.removeprefix(f"{source}:")
        )
        if (source, key) in known_keys:
            is_withheld: bool | None = (source, key) in restricted_keys
        else:
            is_withheld = is_withheld_by_id.get((source, key.rpartition("#")[2]))
        has_any_report |= is_withheld is not None
        if is_withheld is not False:
            withheld_keys.add(snapshot_key)
            withheld_rows.append((source, snapshot_key, key))
    return WarehouseState(identities, WithheldReports(withheld_rows), withheld_keys, has_any_report)


def read_snapshot(
    snapshot: Snapshot, state: WarehouseState | None, *, include_restricted: bool, keep_names: bool
) -> Source:
    """`state` is None if the snapshot's warehouse is unknown."""
    manifest = _copy_manifest(snapshot)
    exported_tables = _list_tables(snapshot)
    warnings = [_UNCHECKED_WARNING] if state is None and not include_restricted else []
    identities = Identities() if keep_names else _merge_identities(snapshot, state, warnings)
    terms = find_project_terms(snapshot.read("reports", TERM_COLUMNS))
    if state is None or include_restricted:
        if state and state.withheld_keys and RESTRICTED_NOTE not in manifest["notes"]:
            manifest["notes"] = [*manifest["notes"], RESTRICTED_NOTE]
        return Source(manifest, exported_tables, identities, terms, WithheldReports(), 0, warnings=warnings)
    if state.withheld_keys:
        row_filter = _RowFilter(snapshot, state.withheld_keys)
        exported_tables = [table.map_batches(row_filter.filter_batch) for table in exported_tables]
        reports = row_filter.filter_batch(snapshot.read("reports", ["key", "source", "project"]))
        for name, column in (("sources", "source"), ("projects", "project")):
            manifest[name] = sorted(reports[column].drop_null().unique().to_pylist())
    return Source(manifest, exported_tables, identities, terms, state.withheld, len(state.withheld_keys))


class _RowFilter:
    """Removes the reports with the `withheld_keys` from any table of `snapshot`."""

    def __init__(self, snapshot: Snapshot, withheld_keys: set[str]) -> None:
        self._withheld_keys = withheld_keys
        self._value_set = pa.array(withheld_keys, pa.string())
        self._window_days = snapshot.manifest["recipe"].get("window_days")
        keys, times = snapshot.read("reports", ["key", "created_at"]).columns
        self._created_at = dict(zip(keys.to_pylist(), times.to_pylist(), strict=True))

    def filter_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for name in {"key", "key_a", "key_b"}.intersection(batch.schema.names):
            batch = batch.filter(pc.invert(pc.is_in(batch[name], self._value_set)))
        return self._filter_duplicates(batch) if "duplicates" in batch.schema.names else batch

    def _filter_duplicates(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        rows = batch.select(["key", "duplicates", "reachable"]).to_pylist()
        for row in rows:
            if not self._withheld_keys.isdisjoint(row["duplicates"]):
                row["duplicates"] = [key for key in row["duplicates"] if key not in self._withheld_keys]
                row["reachable"] = any(self._is_in_window(row["key"], key) for key in row["duplicates"])
        for name in ("duplicates", "reachable"):
            column = pa.array([row[name] for row in rows], batch[name].type)
            batch = batch.set_column(batch.schema.get_field_index(name), name, column)
        return batch

    def _is_in_window(self, query_key: str, duplicate_key: str) -> bool:
        query_time, duplicate_time = self._created_at[query_key], self._created_at[duplicate_key]
        if not (self._window_days and query_time and duplicate_time):
            return True
        return bool(query_time - duplicate_time <= timedelta(days=self._window_days))


def _copy_manifest(snapshot: Snapshot) -> dict[str, Any]:
    """Return the manifest without the entries that name people."""
    manifest = _omit_keys(snapshot.manifest, "hash", "placeholders", "unused_aliases")
    recipe = _omit_keys(manifest["recipe"], "aliases", "placeholders")
    return manifest | {"recipe": recipe, "snapshot": snapshot.hash}


def _omit_keys(mapping: dict[str, Any], *omitted_keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in omitted_keys}


def _list_report_person_columns(snapshot: Snapshot) -> list[str]:
    return ["reporter"] if snapshot.manifest["label_origin"] == "component" else ["reporter", "fixer"]


def _list_tables(snapshot: Snapshot) -> list[Table]:
    person_columns = frozenset({"person", *_list_report_person_columns(snapshot)})
    folds: list[int | None] = [*range(1, snapshot.manifest["folds"] + 1)] or [None]
    names = [(name, fold) for fold in folds for name in SPLITS]
    names += [(name, None) for name in ("reports", "activity", "links")]
    exported_tables = []
    for name, fold in names:
        file = replace(snapshot, fold=fold).file(name)
        path = table_path(name, fold).removesuffix(".parquet")
        exported_tables.append(
            Table(path, pq.read_schema(file), partial(tables.batches, file), person_columns)
        )
    return exported_tables


def _merge_identities(snapshot: Snapshot, state: WarehouseState | None, warnings: list[str]) -> Identities:
    """Combine the stored identities, the warehouse's, the snapshot's logins and the recipe's aliases."""
    try:
        stored = read_identities(snapshot.path)
    except FormatError:
        if state is None:
            raise
        stored = None
    if stored is None and state is None:
        warnings.append(_NO_NAMES_WARNING)
    known = (stored or Identities()).merge(state.identities if state else Identities())
    columns = [
        *snapshot.read("reports", _list_report_person_columns(snapshot)),
        *snapshot.read("activity", ["person"]),
    ]
    table_logins = {login for column in columns for login in column.drop_null().unique().to_pylist()}
    aliases = snapshot.manifest["recipe"]["aliases"]
    other_names = {name: aliases.get(login, login) for name, login in known.other_names.items()} | aliases
    return Identities(sorted((set(known.logins) - aliases.keys()) | table_logins), other_names)
