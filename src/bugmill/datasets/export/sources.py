"""The tables to export, and which of their columns hold people, text and identifiers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bugmill.datasets.export.identities import Identities
from bugmill.datasets.export.pseudonyms import Pseudonymizer
from bugmill.datasets.export.withheld import WithheldReports

_PERSON_FIELDS = ["assignee", "reporter", "cc", "qa_contact"]
_TEXT_FIELDS = (
    "summary description type status resolution priority severity project key component version link".split()
)
_IDENTIFIER_COLUMNS = frozenset(
    "source id report_id key key_a key_b former_keys duplicates target_id target_key action".split()
)
"""Columns that join tables or hold bugmill's own values. They are never searched for names or references."""


@dataclass(frozen=True)
class ExportTable:
    """`path` has no suffix. `person_columns` names the columns that hold logins."""

    path: str
    schema: pa.Schema
    read_batches: Callable[[], Iterable[pa.RecordBatch]]
    person_columns: frozenset[str]

    def map_batches(self, transform: Callable[[pa.RecordBatch], pa.RecordBatch]) -> "ExportTable":
        return replace(self, read_batches=lambda: map(transform, self.read_batches()))

    def redact_references(self, withheld: WithheldReports) -> "ExportTable":
        """Return the table without the keys of `withheld` reports in its text."""

        def redact_column(batch: pa.RecordBatch, name: str) -> pa.Array:
            return batch[name] if name in self.person_columns else withheld.redact_texts(batch[name])

        return self._map_columns(redact_column)

    def pseudonymize_people(self, pseudonymizer: Pseudonymizer) -> "ExportTable":
        """Return the table with a pseudonym for each person."""

        def pseudonymize_column(batch: pa.RecordBatch, name: str) -> pa.Array:
            if name in ("account_id", "display_name"):
                return pa.nulls(len(batch), pa.string())
            if name in ("old_value", "new_value"):
                return _pseudonymize_changed_values(batch["field"], batch[name], pseudonymizer)
            if name in self.person_columns:
                return pseudonymizer.replace_logins(batch[name])
            return pseudonymizer.replace_in_texts(batch[name])

        return self._map_columns(pseudonymize_column)

    def _map_columns(self, transform: Callable[[pa.RecordBatch, str], pa.Array]) -> "ExportTable":
        def transform_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
            names = batch.schema.names
            columns = [
                batch[name] if name in _IDENTIFIER_COLUMNS else transform(batch, name) for name in names
            ]
            return pa.record_batch(columns, names)

        return self.map_batches(transform_batch)


@dataclass(frozen=True)
class ExportSource:
    """`tables` lack `withheld_report_count` reports, but their text may still refer to `withheld` ones.

    `manifest` names nobody. `warnings` say what could not be checked or replaced.
    """

    manifest: dict[str, Any]
    tables: list[ExportTable]
    identities: Identities
    project_terms: list[str]
    withheld: WithheldReports
    withheld_report_count: int
    unknown_visibility_comment_count: int = 0
    warnings: list[str] = field(default_factory=list)


def _pseudonymize_changed_values(
    fields: pa.Array, values: pa.Array, pseudonymizer: Pseudonymizer
) -> pa.Array:
    """Any field of a tracker's own may name people, in any form, so its values become null."""

    def select_values(field_names: list[str]) -> pa.Array:
        return pc.if_else(pc.is_in(fields, pa.array(field_names)), values, None)

    return pc.coalesce(
        pseudonymizer.replace_logins(select_values(_PERSON_FIELDS), separator=", "),
        pseudonymizer.replace_in_texts(select_values(_TEXT_FIELDS)),
    )
