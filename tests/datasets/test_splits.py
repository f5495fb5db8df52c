import random
from collections import Counter

import pytest

from bugmill import NotEnoughDataError, audit, build, import_
from bugmill.snapshot import SPLITS, Snapshot
from tests.report_factories import (
    make_report,
    make_time,
    make_tracker_reports,
    read_rows_by_key,
    store_reports,
)

PAPER_SETTINGS = {"min_fixes": 0, "ratios": (50, 25, 25)}


def import_table(directory, lines, name="bugs.csv", **options):
    (directory / name).write_text("\n".join(["assignee,description", *lines]))
    assert import_(directory / name, directory / "warehouse", set={"resolution": "Fixed"}, **options).complete
    return directory / "warehouse"


def read_descriptions(snapshot):
    return [sorted(snapshot.read(split)["description"].to_pylist()) for split in SPLITS]


@pytest.mark.slow
def test_ordered_split_follows_the_row_numbers(tmp_path):
    texts = [f"text {number:02}" for number in range(12)]
    lines = [f"dev{number % 2},{text}" for number, text in enumerate(texts)]
    warehouse = import_table(tmp_path, [*lines[:3], ",", *lines[3:]], map={"id": "#row"})
    snapshot = build("triage", warehouse, tmp_path / "snapshot", split="ordered", **PAPER_SETTINGS)
    assert read_descriptions(snapshot) == [texts[:6], texts[6:9], texts[9:]]
    assert "no filing times" in snapshot.manifest["notes"][-1]
    import_table(tmp_path, ["dev0,another file's first row"], "more.csv", map={"id": "#row"})
    assert (
        len(build("triage", warehouse, tmp_path / "second", split="random", **PAPER_SETTINGS).read("reports"))
        == 13
    )


def test_ordered_split_prefers_filing_times_and_needs_no_resolution_times(tmp_path):
    reports = [
        make_report(number, key=str(number), created_at=make_time(-number), resolved_at=None)
        for number in range(1, 9)
    ]
    warehouse = store_reports(tmp_path / "warehouse", [*reports, make_report(9, created_at=None)])
    snapshot = build("triage", warehouse, tmp_path / "snapshot", split="ordered", **PAPER_SETTINGS)
    assert set(read_rows_by_key(snapshot, "test")) == {"1", "2"}
    assert snapshot.manifest["dropped"] == {"no filing time": 1}


def test_ordered_split_is_refused_without_times_or_numbers(tmp_path):
    warehouse = import_table(tmp_path, [f"dev{number % 2},text {number}" for number in range(12)])
    with pytest.raises(NotEnoughDataError, match="id=#row"):
        build("triage", warehouse, tmp_path / "snapshot", split="ordered", **PAPER_SETTINGS)


@pytest.mark.slow
def test_distinct_texts_keeps_the_first_copy_and_satisfies_the_audit(tmp_path):
    text = " ".join(f"word{number}" for number in random.Random(0).sample(range(999), 200))
    copies = [
        make_report(number, summary="Same", description=text.upper() if number % 2 else text)
        for number in range(3, 13)
    ]
    near = [
        make_report(number, summary="Same", description=f"{text} more{number}") for number in range(20, 30)
    ]
    warehouse = store_reports(tmp_path / "warehouse", make_tracker_reports(*copies, *near))
    plain = build("triage", warehouse, tmp_path / "plain", split="random", **PAPER_SETTINGS)
    clean = build(
        "triage", warehouse, tmp_path / "clean", split="random", distinct_texts=True, **PAPER_SETTINGS
    )
    leaks = {"repeated_across_splits", "near_identical_across_splits"}
    assert leaks <= {fault.check for fault in audit(plain.path).faults}
    assert not leaks & {fault.check for fault in audit(clean.path).faults}
    assert clean.manifest["dropped"] == {"repeats an earlier text": 19}
    assert any("P-3" in read_rows_by_key(clean, split) for split in SPLITS)
    assert "distinct_texts" not in plain.manifest["recipe"], "earlier releases' recipes must compare equal"


@pytest.mark.slow
def test_repeats_of_a_random_split_are_folds(generated_warehouse, tmp_path):
    once = build("triage", generated_warehouse, tmp_path / "once", split="random")
    twice = build("triage", generated_warehouse, tmp_path / "twice", split="random", repeats=2)
    first, second = (set(read_rows_by_key(Snapshot.open(twice.path, fold), "test")) for fold in (1, 2))
    assert first == set(read_rows_by_key(once, "test")) != second


@pytest.mark.slow
def test_growing_folds_train_on_all_earlier_reports(generated_warehouse, tmp_path):
    build("triage", generated_warehouse, tmp_path / "snapshot", split="growing", folds=3)
    folds = [Snapshot.open(tmp_path / "snapshot", fold) for fold in (1, 2, 3)]
    known = read_rows_by_key(folds[0], "reports")
    for fold in folds:
        assert all(
            known[key]["known_at"] < fold.test_from
            for key in read_rows_by_key(fold, "train") | read_rows_by_key(fold, "valid")
        )
        assert min(row["created_at"] for row in read_rows_by_key(fold, "test").values()) == fold.test_from
    assert len(folds[0].read("train")) < len(folds[1].read("train")) < len(folds[2].read("train"))
    assert max(Counter(key for fold in folds for key in read_rows_by_key(fold, "test")).values()) == 1


@pytest.mark.slow
def test_repeated_kfold_tests_each_report_once_per_repeat(generated_warehouse, tmp_path):
    snapshot = build("triage", generated_warehouse, tmp_path / "snapshot", split="kfold", folds=3, repeats=2)
    folds = [
        [set(read_rows_by_key(Snapshot.open(snapshot.path, fold), split)) for split in SPLITS]
        for fold in range(1, 7)
    ]
    all_values = set().union(*folds[0])
    assert all(sum(map(len, fold)) == len(all_values) for fold in folds)
    for repeat in (folds[:3], folds[3:]):
        assert sorted(key for fold in repeat for key in fold[2]) == sorted(all_values)
    assert folds[0][2] != folds[3][2]
    assert any("papers' protocol" in note for note in snapshot.manifest["notes"])
