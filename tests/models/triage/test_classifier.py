"""Training data and ranking arguments of the triage classifiers."""

import pytest

import bugmill
from tests.models import snapshots
from tests.models.small_models import REPORTS, fit_triage_model

VALIDATION_REPORTS = snapshots.split_reports(REPORTS)["valid"]


def replace_fields(reports, **fields):
    return [report | fields for report in reports]


@pytest.mark.parametrize("name", ["cnn", "svm"])
def test_fit_rejects_a_single_fixer_or_empty_texts(name, tmp_path):
    with pytest.raises(bugmill.NotEnoughDataError, match="fewer than two fixers"):
        fit_triage_model(name, tmp_path, replace_fields(REPORTS, fixer="dev01"))
    with pytest.raises(bugmill.NotEnoughDataError, match="summaries"):
        fit_triage_model(name, tmp_path, replace_fields(REPORTS, summary="", description=" ... "))


@pytest.mark.parametrize("name", ["cnn", "svm"])
def test_fit_accepts_two_fixers_and_some_empty_texts(name, tmp_path):
    reports = [report for report in REPORTS if report["fixer"] != "dev03"]
    model, _ = fit_triage_model(
        name, tmp_path, replace_fields(reports[:4], summary="", description="") + reports[4:]
    )
    rankings = model.rank([{"summary": snapshots.TOPICS[person]} for person in ("dev01", "dev02")])
    assert [ranking.people for ranking in rankings] == [("dev01", "dev02"), ("dev02", "dev01")]


@pytest.mark.slow
def test_validation_counts_unknown_fixers_as_misses(tmp_path):
    unknown_fixer_reports = replace_fields(VALIDATION_REPORTS, fixer="dev09")
    known_only, mixed, unknown_only = (
        fit_triage_model("cnn", tmp_path, valid=rows)[1]
        for rows in (VALIDATION_REPORTS, VALIDATION_REPORTS + unknown_fixer_reports, unknown_fixer_reports)
    )
    assert mixed.chosen_epoch == known_only.chosen_epoch
    assert mixed.history[0].validation_score == pytest.approx(known_only.history[0].validation_score / 2)
    assert (unknown_only.validation_metric, unknown_only.chosen_epoch) == (None, 3)


def test_rank_returns_k_people_and_rejects_invalid_arguments(tmp_path):
    model, _ = fit_triage_model("svm", tmp_path)
    assert [len(model.rank(REPORTS[:1], k)[0].people) for k in (1, 10, None)] == [1, 3, 3]
    for reports in (REPORTS[0], ["disk"], [{"title": "disk"}], [{"summary": "a", "created_at": "soon"}]):
        with pytest.raises(bugmill.UsageError):
            model.rank(reports)
    with pytest.raises(bugmill.UsageError):
        model.rank(REPORTS, 0)
