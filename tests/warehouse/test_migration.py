"""The permissions of a warehouse, and the migration of format 1."""

import os
import stat
import tarfile
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from bugmill.warehouse import Warehouse, database
from tests.warehouse.jira_issues import import_issues, make_issue

FORMAT_1_ARCHIVE = Path(__file__).parents[1] / "stored" / "0.3.0.tar.xz"
OWNER_ONLY_MODES = (0o700, 0o600)
STATE_QUERY = """
    SELECT (SELECT value FROM meta WHERE name = 'format_version'), (SELECT count(*) FROM reports),
           (SELECT count(*) FROM comments), (SELECT count(*) FROM people), (SELECT count(*) FROM payloads)"""


@pytest.fixture(autouse=True)
def permissive_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


@pytest.fixture(scope="module")
def format_1_content():
    with tarfile.open(FORMAT_1_ARCHIVE) as archive:
        return archive.extractfile(f"harvested/{database.FILE_NAME}").read()


@pytest.fixture
def format_1_warehouse(tmp_path, format_1_content, permissive_umask):
    warehouse = Warehouse(tmp_path / "warehouse")
    warehouse.path.mkdir()
    warehouse.file.write_bytes(format_1_content)
    return warehouse


def get_modes(warehouse):
    return tuple(stat.S_IMODE(path.stat().st_mode) for path in (warehouse.path, warehouse.file))


def read_stored_state(warehouse):
    """Return the format version and row counts, without migrating."""
    with closing(duckdb.connect(warehouse.file, read_only=True)) as connection:
        return connection.execute(STATE_QUERY).fetchone()


def read_migrated_state(warehouse):
    with warehouse.reading() as connection:
        return connection.execute(STATE_QUERY).fetchone()


def test_a_new_warehouse_is_owner_only(tmp_path):
    assert get_modes(Warehouse(import_issues(tmp_path, [make_issue(1)]))) == OWNER_ONLY_MODES


def test_a_migrated_warehouse_is_owner_only(format_1_warehouse):
    assert get_modes(format_1_warehouse) == (0o755, 0o644)
    assert read_migrated_state(format_1_warehouse)[0] == str(database.FORMAT_VERSION)
    assert get_modes(format_1_warehouse) == OWNER_ONLY_MODES


def test_a_read_only_warehouse_is_read_through_a_copy(format_1_warehouse, format_1_content, monkeypatch):
    _, *row_counts = read_stored_state(format_1_warehouse)
    check_access = os.access

    def deny_warehouse_writes(path, mode, **options):
        is_denied = mode & os.W_OK and Path(path).is_relative_to(format_1_warehouse.path)
        return not is_denied and check_access(path, mode, **options)

    monkeypatch.setattr(os, "access", deny_warehouse_writes)
    assert read_migrated_state(format_1_warehouse) == (str(database.FORMAT_VERSION), *row_counts)
    assert format_1_warehouse.file.read_bytes() == format_1_content
    assert list(format_1_warehouse.path.iterdir()) == [format_1_warehouse.file]
    assert get_modes(format_1_warehouse) == (0o755, 0o644)


def test_an_interrupted_migration_leaves_format_1_intact(format_1_warehouse, monkeypatch):
    version, *row_counts = read_stored_state(format_1_warehouse)
    assert version == "1"
    assert all(row_counts)
    reparse_payloads = database.reparse_payloads

    def interrupt_after_reparse(writer):
        reparse_payloads(writer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(database, "reparse_payloads", interrupt_after_reparse)
        with pytest.raises(KeyboardInterrupt):
            read_migrated_state(format_1_warehouse)
    assert read_stored_state(format_1_warehouse) == ("1", *row_counts)
    assert read_migrated_state(format_1_warehouse) == (str(database.FORMAT_VERSION), *row_counts)
