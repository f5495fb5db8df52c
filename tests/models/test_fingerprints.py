"""`evaluate` refuses a snapshot that does not suit the model or overlaps its training data."""

from datetime import timedelta

import pytest

import bugmill
from tests.models import snapshots, svm_fixtures
from tests.models.svm_fixtures import REPORTS

snapshot = svm_fixtures.snapshot
model_path = svm_fixtures.model_path


def test_evaluate_rejects_another_task_and_an_empty_test_split(model_path, tmp_path):
    with pytest.raises(bugmill.UsageError, match="is a triage model"):
        bugmill.evaluate(
            model_path, snapshots.write_snapshot(tmp_path / "pairs", "pairs", REPORTS), tmp_path / "out"
        )
    with pytest.raises(bugmill.NotEnoughDataError, match="no test rows"):
        bugmill.evaluate(
            model_path,
            snapshots.write_snapshot(tmp_path / "none", "triage", REPORTS, test=[]),
            tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("training_report", [REPORTS[0], REPORTS[79]], ids=["trained", "tuned"])
def test_evaluate_rejects_training_and_validation_rows(model_path, tmp_path, training_report):
    other = snapshots.write_snapshot(
        tmp_path / "other", "triage", REPORTS, by_time=False, test=[training_report, REPORTS[99]]
    )
    with pytest.raises(bugmill.UsageError, match="tuned on 1 test row"):
        bugmill.evaluate(model_path, other, tmp_path / "out")


@pytest.mark.slow
def test_evaluate_rejects_a_test_period_that_overlaps_training(model_path, tmp_path):
    def write_shifted_snapshot(**delay):
        # The same keys at other times: another tracker's reports.
        reports = [report | {"created_at": report["created_at"] + timedelta(**delay)} for report in REPORTS]
        return snapshots.write_snapshot(tmp_path / "other", "triage", reports, test=reports[:5])

    # The last validation report was filed before this test period, but fixed during it.
    with pytest.raises(bugmill.UsageError, match="test period"):
        bugmill.evaluate(model_path, write_shifted_snapshot(hours=-23.5), tmp_path / "out")
    assert bugmill.evaluate(model_path, write_shifted_snapshot(hours=-22), tmp_path / "out").rows == 5


@pytest.mark.slow
@pytest.mark.parametrize(("task", "name"), [("triage", "svm"), ("pairs", "vsm")])
def test_evaluate_accepts_only_the_fold_of_the_model(tmp_path, task, name):
    halves = [
        rows if task == "triage" else snapshots.make_pairs(rows) for rows in (REPORTS[:60], REPORTS[60:])
    ]
    folds = [{"train": train, "valid": [], "test": test} for train, test in (halves, halves[::-1])]
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", task, REPORTS, folds=folds)
    with pytest.raises(bugmill.UsageError, match="--fold"):
        bugmill.train(snapshot, tmp_path / "model", model=name)
    model_path = bugmill.train(snapshot, tmp_path / "model", model=name, fold=2).path
    result = bugmill.evaluate(model_path, snapshot, tmp_path / "out")
    assert (result.fold, result.rows) == (2, 60)
    with pytest.raises(bugmill.UsageError, match="tuned on 40 test row"):
        bugmill.evaluate(model_path, snapshot, tmp_path / "out", fold=1)
