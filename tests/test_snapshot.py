import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bugmill import FormatError, UsageError
from bugmill.snapshot import Snapshot, compute_file_hash


@pytest.fixture
def snapshot_directory(tmp_path):
    (tmp_path / "folds/02").mkdir(parents=True)
    pq.write_table(pa.table({"key": ["P-1"]}), tmp_path / "folds/02/test.parquet")
    manifest = {
        "format_version": 1,
        "folds": 2,
        "test_from": None,
        "periods": [{"test_from": f"{year}-01-01T00:00:00+00:00"} for year in (2020, 2021)],
        "files": {"folds/02/test.parquet": {"sha256": compute_file_hash(tmp_path / "folds/02/test.parquet")}},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return tmp_path


def test_a_fold_has_its_own_rows_and_cut_off(snapshot_directory):
    snapshot = Snapshot.open(snapshot_directory, 2)
    assert (snapshot.read("test").to_pylist(), snapshot.test_from.year) == ([{"key": "P-1"}], 2021)
    with pytest.raises(UsageError, match="choose one"):
        Snapshot.open(snapshot_directory).read("test")
    with pytest.raises(UsageError, match="no fold 3"):
        Snapshot.open(snapshot_directory, 3)


def test_a_changed_file_is_refused(snapshot_directory):
    pq.write_table(pa.table({"key": ["P-2"]}), snapshot_directory / "folds/02/test.parquet")
    with pytest.raises(FormatError, match="changed after the build"):
        Snapshot.open(snapshot_directory, 2).read("test")


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 2}', "upgrade bugmill"), ("[]", "damaged"), ("{", "damaged")]
)
def test_a_newer_or_damaged_manifest_is_refused(snapshot_directory, text, message):
    (snapshot_directory / "manifest.json").write_text(text)
    with pytest.raises(FormatError, match=message):
        Snapshot.open(snapshot_directory)
