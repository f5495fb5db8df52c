"""Selects what to export from a warehouse."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa

from bugmill.datasets import synthetic
from bugmill.datasets.card import GENERATED_NOTE, RESTRICTED_NOTE, WAREHOUSE_TASK
from bugmill.datasets.export.dictionary import TERM_COLUMNS, find_project_terms
from bugmill.datasets.export.identities import query_identities
from bugmill.datasets.export.sources import ExportSource, ExportTable
from bugmill.datasets.export.withheld import IS_WITHHELD, WithheldReports, query_withheld_reports
from bugmill.datasets.workspace import BATCH_ROWS, open_warehouse_reader

_PERSON_COLUMNS = frozenset({"reporter", "assignee", "author", "login"})
_VIEW_DEFINITIONS = f"""
    CREATE TEMP VIEW exported_reports AS FROM reports WHERE {{include_restricted}} OR NOT {IS_WITHHELD};
    CREATE TEMP VIEW exported_ids AS SELECT source, id AS report_id FROM exported_reports;
    CREATE TEMP VIEW exported_comments AS
    FROM comments SEMI JOIN exported_ids USING (source, report_id)
    WHERE {{include_restricted}} OR NOT private;
    CREATE TEMP VIEW exported_changes AS FROM changes SEMI JOIN exported_ids USING (source, report_id);
    CREATE TEMP VIEW exported_links AS FROM links SEMI JOIN exported_ids USING (source, report_id);
    CREATE TEMP VIEW exported_people AS FROM people SEMI JOIN (
        SELECT source, unnest([reporter, assignee]) AS login FROM exported_reports
        UNION SELECT source, author FROM exported_comments
        UNION SELECT source, author FROM exported_changes
        UNION SELECT source, unnest([old_value, new_value]) FROM exported_changes
        WHERE field IN ('assignee', 'reporter')
    ) USING (source, login)"""
_SORT_ORDERS = {
    "reports": "source, id",
    "comments": "source, report_id, created_at, id",
    "changes": "source, report_id, position",
    "links": "ALL",
    "people": "ALL",
}
_SUMMARY_QUERY = """
    SELECT coalesce(list(DISTINCT source ORDER BY source), []),
           coalesce(list(DISTINCT project ORDER BY project) FILTER (project <> ''), []),
           (SELECT count(*) FROM reports) - count(*),
           (SELECT count(*) FROM exported_comments WHERE NOT visibility_known)
    FROM exported_reports"""


def read_warehouse(warehouse: Path, temporary_directory: Path, *, include_restricted: bool) -> ExportSource:
    """Copy one state of `warehouse` to `temporary_directory`, which must exist while the tables are read."""
    with open_warehouse_reader(warehouse) as connection, ThreadPoolExecutor(1) as executor:
        connection.execute("SET temp_directory = ?", [str(temporary_directory / "spill")])
        connection.execute(_VIEW_DEFINITIONS.format(include_restricted=include_restricted))
        # The terms are counted while DuckDB sorts the tables.
        term_columns = connection.table("exported_reports").select(*TERM_COLUMNS).to_arrow_table()
        pending_terms = executor.submit(find_project_terms, term_columns)
        tables = {}
        for name, order in _SORT_ORDERS.items():
            reader = connection.sql(f"FROM exported_{name} ORDER BY {order}").to_arrow_reader(BATCH_ROWS)
            tables[name] = _copy_table(reader, temporary_directory / name)
        identities, _ = query_identities(connection)
        withheld = WithheldReports() if include_restricted else query_withheld_reports(connection)
        ((sources, projects, withheld_count, unknown_count),) = connection.execute(_SUMMARY_QUERY).fetchall()
    terms = pending_terms.result()
    if withheld:
        tables["links"] = tables["links"].map_batches(withheld.filter_links)
        tables["changes"] = tables["changes"].map_batches(withheld.filter_changes)
    notes = [GENERATED_NOTE] if synthetic.SOURCE in sources else []
    if include_restricted:
        notes.append(RESTRICTED_NOTE)
    manifest = {"task": WAREHOUSE_TASK, "sources": sources, "projects": projects, "notes": notes}
    return ExportSource(
        manifest, list(tables.values()), identities, terms, withheld, withheld_count, unknown_count
    )


def _copy_table(reader: pa.RecordBatchReader, file: Path) -> ExportTable:
    """Arrow's stream format needs no encoding, so the warehouse is locked for less time than with Parquet."""
    with pa.OSFile(str(file), "wb") as sink, pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    return ExportTable(file.name, reader.schema, partial(_read_batches, file), _PERSON_COLUMNS)


def _read_batches(file: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(file)) as stream:
        yield from pa.ipc.open_stream(stream)
