"""Rebuild every derived table from the stored payloads."""

from bugmill import progress
from bugmill.warehouse.memory import drop_cached_blocks
from bugmill.warehouse.writer import BATCH_REPORTS, Writer


def reparse_payloads(writer: Writer) -> int:
    """Parse all payloads with the current parsers, in one transaction. Return the number of reports."""
    with writer.transaction() as connection:
        query = "SELECT source, report_id, min(rowid), max(rowid) FROM payloads GROUP BY ALL ORDER BY 3"
        report_ids = connection.sql(query).to_arrow_table()
        connection.execute("DELETE FROM people; DELETE FROM display_names; DELETE FROM terms")
        with progress.step("Parsing payloads", report_ids.num_rows) as step:
            for batch in report_ids.to_batches(BATCH_REPORTS):
                sources, ids, first_rows, last_rows = batch.to_pydict().values()
                writer.reparse(list(zip(sources, ids, strict=True)), min(first_rows), max(last_rows))
                drop_cached_blocks(connection)
                step.advance(batch.num_rows)
        return int(connection.sql("SELECT count(*) FROM reports").fetchall()[0][0])
