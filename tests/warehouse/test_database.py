import subprocess
import sys

import duckdb
import pytest

from bugmill.errors import BugmillError, FormatError
from bugmill.warehouse import Warehouse, database
from tests.warehouse.queries import query_rows
from tests.warehouse.writing import make_report, write_batches


def test_a_second_writer_is_rejected_while_readers_succeed(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "WRITER_LOCK_TIMEOUT_SECONDS", 0)
    with Warehouse(tmp_path).open_writer():
        assert query_rows(tmp_path, "SELECT count(*) FROM reports") == [(0,)]
        with pytest.raises(BugmillError, match="Another harvest or import"):
            write_batches(tmp_path, [])


@pytest.mark.slow
def test_a_reader_waits_for_another_process(tmp_path):
    write_batches(tmp_path, [make_report()])
    lock_script = (
        "import duckdb, sys, time; held = duckdb.connect(sys.argv[1]); print(flush=True); time.sleep(0.5)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", lock_script, Warehouse(tmp_path).file], stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert query_rows(tmp_path, "SELECT count(*) FROM reports") == [(1,)]


def test_a_newer_or_foreign_file_is_rejected_unchanged(tmp_path):
    write_batches(tmp_path, [make_report()])
    file = Warehouse(tmp_path).file
    with duckdb.connect(file) as connection:
        connection.execute("UPDATE meta SET value = '99'")
    before = file.read_bytes()
    with pytest.raises(FormatError, match=r"format 99.*upgrade bugmill"):
        write_batches(tmp_path, [make_report(id="2")])
    assert file.read_bytes() == before
    file.write_text("id,summary\n")
    with pytest.raises(FormatError, match="cannot be opened"):
        query_rows(tmp_path, "FROM reports")
