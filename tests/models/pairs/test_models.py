import math
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import bugmill
from bugmill.embeddings.embedding import Embedding
from bugmill.models.base import TrainingOptions
from bugmill.models.calibration import find_best_f1_threshold
from bugmill.models.pairs.clustering import Clustering
from bugmill.models.pairs.dbr_cnn import DbrCnn
from bugmill.models.registry import MODELS, load_model_class
from bugmill.models.rows import ReportAtCreation, read_pair_rows
from bugmill.snapshot import Snapshot
from tests.models import snapshots

REPORTS = snapshots.make_reports(60)
OPTIONS = TrainingOptions(Embedding("random"), epochs=2, device="cpu", encoder="none")


def fit_model(name, directory, reports=REPORTS, **splits):
    snapshot = Snapshot.open(snapshots.write_snapshot(directory, "pairs", reports, **splits))
    return load_model_class("pairs", name).fit(snapshot, OPTIONS)[0]


def predict_scores(model, pairs):
    return [prediction.score for prediction in model.compare(pairs)]


@pytest.mark.parametrize("name", MODELS["pairs"])
def test_threshold_comes_from_validation_rows_and_scores_are_symmetric(name, tmp_path):
    model = fit_model(name, tmp_path)
    pairs, labels = read_pair_rows(Snapshot.open(tmp_path), "valid")
    scores = predict_scores(model, pairs)
    assert model.threshold == (0.5 if name == "ranker" else find_best_f1_threshold(labels, scores))
    assert predict_scores(model, (pair[::-1] for pair in pairs)) == pytest.approx(scores)
    with pytest.raises(bugmill.UsageError, match="pairs"):
        model.compare(REPORTS[:2])


@pytest.mark.parametrize("name", MODELS["pairs"])
def test_training_requires_both_labels(name, tmp_path):
    with pytest.raises(bugmill.NotEnoughDataError, match="both"):
        fit_model(name, tmp_path, train=[pair for pair in snapshots.make_pairs(REPORTS) if pair["label"]])


@pytest.mark.parametrize("name", [name for name in MODELS["pairs"] if name != "time-gap"])
def test_reports_without_words_are_not_duplicates(name, tmp_path):
    empty, stop_words_only = {"summary": ""}, {"summary": "...", "description": "the"}
    pairs = [(empty, empty), (empty, stop_words_only), (REPORTS[0], REPORTS[0])]
    predictions = fit_model(name, tmp_path).compare(pairs)
    assert [prediction.score > 0 for prediction in predictions] == [False, False, True]
    assert [prediction.duplicate for prediction in predictions] == [False, False, True]


def test_ranker_uses_the_earlier_reports_status_at_the_later_filing(tmp_path):
    reports = snapshots.make_reports(160)
    earlier, later = (ReportAtCreation.from_record(report) for report in reports[150:152])
    snapshot_path = snapshots.write_snapshot(tmp_path / "snapshot", "pairs", reports)
    model = bugmill.load_model(bugmill.train(snapshot_path, tmp_path / "model", encoder="none").path)

    def score_with_comments(*hours_after_filing):
        times = [later.created_at + timedelta(hours=hours) for hours in hours_after_filing]
        activity = [{"key": earlier.key, "action": "commented", "at": time} for time in times]
        history = snapshots.write_snapshot(tmp_path / "history", "pairs", reports, activity=activity)
        return predict_scores(model.with_history(history), [(earlier, later), (later, earlier)])

    scores = score_with_comments()
    assert scores == score_with_comments(0, 1) != score_with_comments(-1)
    assert scores[0] == pytest.approx(scores[1])
    unknown_pair = [(replace(earlier, key="unknown"), later)]
    assert model.with_history(snapshot_path).compare(unknown_pair) == model.compare(unknown_pair)


def test_dbr_cnn_metadata_features_match_a_hand_calculation():
    first = ReportAtCreation.from_record(
        {"summary": "", "components": ["x", "y"], "priority": "Major", "created_at": "2020-01-04"}
    )
    second = ReportAtCreation.from_record(
        {"summary": "", "components": "y", "priority": "Minor", "created_at": "2020-01-01T01:00+01:00"}
    )
    assert DbrCnn.compute_metadata_features(first, second) == (1, -math.log(4), 0)
    assert np.isnan(DbrCnn.compute_metadata_features(first, ReportAtCreation())).all()


def test_dbr_cnn_ignores_fields_that_were_absent_in_training(tmp_path):
    text_only = [report | {"components": None, "priority": None, "created_at": None} for report in REPORTS]
    model = fit_model("dbr-cnn", tmp_path, text_only)
    assert model.compare([REPORTS[:2]]) == model.compare([text_only[:2]])
    assert predict_scores(model, [text_only[:2]]) > predict_scores(model, [text_only[1:3]])


def test_siamese_cnn_reads_only_text_and_time_gap_only_dates(tmp_path):
    first, second = REPORTS[:2]
    other_metadata = second | {"created_at": "2030-01-01", "components": "other"}
    other_text = second | {"summary": "other"}
    cases = (("siamese-cnn", other_metadata, other_text), ("time-gap", other_text, other_metadata))
    for name, equivalent, different in cases:
        scores = predict_scores(
            fit_model(name, tmp_path), [(first, second), (first, equivalent), (first, different)]
        )
        assert scores[0] == pytest.approx(scores[1], abs=1e-6)
        assert scores[0] > scores[2]


def test_clustering_features_match_a_hand_calculation():
    model = Clustering(0.5, [["disk", "full"], ["disk", "lost"], ["font"]], np.zeros(4))
    pair = (
        ReportAtCreation(summary="Disks", description="a log"),
        ReportAtCreation(summary="full", description="log log of mine"),
    )
    assert model.extract_features([pair]).tolist() == [pytest.approx([0, 5 / 34**0.5, 1 / 4])]


def test_an_empty_filing_time_is_parsed_as_unknown():
    assert ReportAtCreation.from_record({"summary": "x", "created_at": ""}).created_at is None
