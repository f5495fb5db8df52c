import csv
import json
import re
import stat

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from bugmill import UsageError, build, export
from bugmill.common import filesystem
from bugmill.records import DUPLICATE, Comment, Link, Person
from tests.datasets.directories import read_export_text
from tests.report_factories import (
    make_change,
    make_duplicate,
    make_report,
    make_time,
    make_tracker_reports,
    store_reports,
)

FORMATS = ["parquet", "csv", "jsonl"]


SPECIAL_CHARACTERS = 'a "quote", a\r\nbreak, \u2028 \N{SNOWMAN}'


PRIVATE_TEXT_PATTERN = re.compile(r"dev\d|user07|example\.org|Developer One|ACCOUNT|secret|oldlogin|team-a")


@pytest.fixture(autouse=True)
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "data/bugmill/pseudonym.key"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    changes = (
        make_change(4.1, "cc", None, "dev0, user07"),
        make_change(4.2, "Reviewer", None, "Developer One"),
        make_change(4.3, "assignee", "ACCOUNT1", "dev0"),
        make_change(4.4, "summary", "ask dev0@example.org", "Summary 4"),
    )
    comments = (
        Comment("1", "dev1", make_time(5.1), "(In reply to Developer One from comment #1)"),
        Comment("2", "dev1", make_time(5.2), "secret", True),
    )
    reports = make_tracker_reports(
        make_report(1, summary="=1+1", description=SPECIAL_CHARACTERS, components=("A", "B")),
        make_report(2, summary="None", description="[~dev1] and @dev0, write to user07@example.org"),
        make_report(
            3, restricted=True, summary="secret", comments=(Comment("3", "dev1", make_time(3), "secret"),)
        ),
        make_report(4, changes=changes, description="at /Users/dev0/src"),
        make_report(5, comments=comments, people=(Person("dev1", "ACCOUNT1", "Developer One"),)),
        *(make_duplicate(number, number - 1) for number in (10, 15, 20, 25, 30, 38)),
        make_report(37, key="P 37"),
        make_duplicate(39, 37, links=(Link(DUPLICATE, True, "37", None),)),
    )
    return store_reports(tmp_path_factory.mktemp("export") / "warehouse", reports)


@pytest.fixture(scope="module")
def triage(warehouse):
    return build(
        "triage",
        warehouse,
        warehouse.parent / "triage",
        aliases={"oldlogin": "dev1"},
        placeholders=["team-a"],
    )


@pytest.mark.parametrize("format", FORMATS)
def test_export_contains_no_name_and_no_key(triage, warehouse, tmp_path, key_file, format):
    for source in (triage.path, warehouse):
        content = read_export_text(export(source, tmp_path / source.name, format=format).path)
        assert not PRIVATE_TEXT_PATTERN.findall(content)
        assert "Summary 40" in content
        assert key_file.read_text().strip() not in content
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600


def test_pseudonyms_are_stable_under_one_key_only(triage, warehouse, tmp_path):
    export(triage.path, tmp_path / "a")
    first, second = pq.read_table(tmp_path / "a/train.parquet").to_pylist()[:2]
    assert second["description"].startswith(f"[~{first['fixer']}] and @{second['fixer']}, write to person-")
    export(warehouse, tmp_path / "b")
    assert pq.read_table(tmp_path / "b/changes.parquet")["old_value"][2].as_py() == first["fixer"]
    export(triage.path, tmp_path / "c", key_file=tmp_path / "other.key")
    assert first["fixer"] not in read_export_text(tmp_path / "c")


@pytest.mark.parametrize("format", FORMATS)
def test_export_loads_in_pandas_and_duckdb(triage, tmp_path, format):
    file = export(triage.path, tmp_path / "out", format=format).path / f"train.{format}"
    read = {
        "parquet": pd.read_parquet,
        "csv": pd.read_csv,
        "jsonl": lambda file: pd.read_json(file, lines=True),
    }
    for frame in (read[format](file), duckdb.sql(f"FROM '{file}'").df()):
        assert list(frame["key"]) == triage.read("train")["key"].to_pylist()
        assert frame["description"][0] == SPECIAL_CHARACTERS
        assert pd.Timestamp(frame["created_at"][0]).timestamp() == make_time(1).timestamp()


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_export_loads_in_hugging_face_datasets(triage, tmp_path, hugging_face_datasets, format):
    datasets = hugging_face_datasets
    out = str(export(triage.path, tmp_path / "out", format=format).path)
    loaded = datasets.load_dataset(out, cache_dir=str(tmp_path / "cache"))
    assert {name: len(split) for name, split in loaded.items()} == {
        name.replace("valid", "validation"): len(triage.read(name)) for name in ("train", "valid", "test")
    }
    assert (loaded["train"][0]["description"], loaded["train"][1]["summary"]) == (SPECIAL_CHARACTERS, "None")
    assert len(datasets.load_dataset(out, "reports", cache_dir=str(tmp_path / "cache"))["train"]) == 39


@pytest.mark.slow
def test_csv_export_escapes_formulas_and_encodes_lists(triage, tmp_path, cli):
    assert cli("export", triage.path, "--out", tmp_path / "out", "--format", "csv").returncode == 0
    with (tmp_path / "out/train.csv").open(newline="") as stream:
        row = next(csv.DictReader(stream))
    assert (row["summary"], json.loads(row["components"])) == ("'=1+1", ["A", "B"])


@pytest.mark.slow
def test_retrieval_export_has_qrels_for_each_fold(warehouse, tmp_path):
    snapshot = build(
        "retrieval", warehouse, tmp_path / "snapshot", split="growing", folds=2, ratios=[8, 0, 2]
    )
    export(snapshot.path, tmp_path / "out")
    assert "P-39 0 P%2037 1\n" in (tmp_path / "out/folds/02/test.qrels").read_text()


def test_export_removes_the_files_of_an_earlier_export(triage, tmp_path):
    out = export(triage.path, tmp_path / "out", format="csv", keep_names=True).path
    assert "dev1" in read_export_text(out)
    (out / "notes.txt").write_text("mine")
    export(triage.path, out)
    assert not PRIVATE_TEXT_PATTERN.findall(read_export_text(out))
    assert (out / "notes.txt").exists()


def test_export_refuses_an_unsafe_output_directory_or_key(triage, tmp_path):
    with pytest.raises(UsageError, match="other files"):
        export(triage.path, triage.path)
    with pytest.raises(UsageError, match="published with the export"):
        export(triage.path, tmp_path / "out", key_file=tmp_path / "out/key")
    (tmp_path / "weak").write_text("abc")
    with pytest.raises(UsageError, match="guess"):
        export(triage.path, tmp_path / "out", key_file=tmp_path / "weak")


def test_interrupted_export_leaves_no_unlisted_file_of_the_earlier_export(triage, tmp_path, monkeypatch):
    def raise_interrupt(draft, target, marker):
        filesystem.mark_incomplete(target, marker)
        raise KeyboardInterrupt

    out = export(triage.path, tmp_path / "out", format="csv", keep_names=True).path
    with monkeypatch.context() as patch:
        patch.setattr(filesystem, "_replace_entries", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            export(triage.path, out)
    assert not PRIVATE_TEXT_PATTERN.findall(read_export_text(export(triage.path, out).path))
