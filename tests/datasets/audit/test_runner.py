import pytest

from bugmill import audit, build, classify, export
from tests.datasets.directories import read_export_text
from tests.report_factories import (
    make_duplicate,
    make_report,
    make_time,
    make_tracker_reports,
    store_reports,
)


def get_finding_counts(result):
    return {finding.check: finding.count for finding in result.findings}


def get_baseline_scores(result):
    return {(shortcut.name, shortcut.metric): shortcut.score for shortcut in result.shortcuts}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["triage", "pairs", "retrieval"])
def test_audit_finds_future_labels_only_under_a_random_split(generated_warehouse, tmp_path, task):
    assert audit(build(task, generated_warehouse, tmp_path / "time").path).faults == ()
    result = audit(build(task, generated_warehouse, tmp_path / "random", split="kfold", folds=2).path)
    assert (result.fold, [fault.check for fault in result.faults]) == (1, ["future_labels"])


def test_audit_reports_each_injected_fault(tmp_path):
    words = " ".join(f"word{number}" for number in range(60))
    reports = make_tracker_reports(
        make_report(1, summary="Same text", description="Twice over."),
        make_report(39, summary="same  TEXT:", description="twice over"),
        make_report(2, summary="", description=words),
        make_report(40, summary="", description=words + " more", reporter="dev0"),
        make_report(3, assignee="nobody@example.org"),
        make_report(38, assignee="newcomer"),
    )
    options = {"test_from": make_time(31), "keep_placeholders": True, "min_fixes": 0}
    result = audit(
        build("triage", store_reports(tmp_path / "warehouse", reports), tmp_path / "snapshot", **options).path
    )
    assert {finding.check: finding.examples for finding in result.findings if finding.count} == {
        "repeated_across_splits": ("P-1 and P-39",),
        "near_identical_across_splits": ("P-2 and P-40",),
        "repeated_texts": ("P-1 and P-39",),
        "placeholder_classes": ("nobody@example.org (1)",),
        "unseen_fixers": ("newcomer",),
    }
    assert get_baseline_scores(result) == {
        ("majority", "top-1"): 0.4,
        ("majority", "top-10"): 0.9,
        ("reporter", "top-1"): 0.1,
    }


@pytest.mark.slow
def test_audit_finds_reports_in_two_splits(generated_warehouse, tmp_path):
    found = get_finding_counts(
        audit(build("pairs", generated_warehouse, tmp_path / "snapshot", split="random", disjoint=False).path)
    )
    assert found["clusters_across_splits"] >= found["reports_across_splits"] > 0


@pytest.mark.slow
def test_time_gap_baseline_separates_random_negatives(tmp_path):
    warehouse = store_reports(
        tmp_path / "warehouse",
        make_tracker_reports(
            *(make_duplicate(number, number - 1) for number in range(100, 300, 4)), size=300
        ),
    )
    assert (
        get_baseline_scores(audit(build("pairs", warehouse, tmp_path / "p").path))["time_gap", "accuracy"]
        == 1
    )
    assert (
        get_baseline_scores(audit(build("retrieval", warehouse, tmp_path / "r").path))[
            "time_gap", "recall@10"
        ]
        == 1
    )


def test_audit_follows_the_warehouses_bot_classification_and_export_omits_it(tmp_path):
    reports = make_tracker_reports(make_report(3, assignee="genericqa"), make_report(4, assignee="mergetool"))
    warehouse = store_reports(tmp_path / "warehouse", reports)
    classify(warehouse, not_bot=["genericqa"], bot=["mergetool"])
    snapshot = build("triage", warehouse, tmp_path / "snapshot", min_fixes=0)
    assert "genericqa" in snapshot.read("train")["fixer"].to_pylist()
    counts = get_finding_counts(audit(snapshot.path))
    assert (counts["placeholder_classes"], counts["placeholders_removed"]) == (0, 1)
    content = read_export_text(export(snapshot.path, tmp_path / "out", key_file=tmp_path / "key").path)
    assert "genericqa" not in content
    assert "mergetool" not in content

    with_bots = build("triage", warehouse, tmp_path / "with_bots", min_fixes=0, keep_placeholders=True)
    assert [fault.examples for fault in audit(with_bots.path).faults] == [("mergetool (1)",)]
