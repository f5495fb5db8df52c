import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

from bugmill.evaluation.metrics import compute_pair_metrics, compute_triage_metrics
from bugmill.evaluation.predictions import PAIR_PREDICTIONS, TRIAGE_PREDICTIONS


def evaluate_triage_rows(*rows):
    columns = ("ranking", "fixer", "reporter", "nameable", "fixes")
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    return compute_triage_metrics(pa.Table.from_pylist(records, TRIAGE_PREDICTIONS))


def evaluate_pairs(labels, scores):
    rows = [
        {"label": label, "score": score, "predicted": int(score >= 0.5)}
        for label, score in zip(labels, scores, strict=True)
    ]
    return compute_pair_metrics(pa.Table.from_pylist(rows, PAIR_PREDICTIONS)).overall.metrics


def test_triage_metrics_match_a_manual_calculation():
    result = evaluate_triage_rows(
        (["a", "b", "c"], "a", "a", True, 100),
        (["a", "b", "c"], "b", "u", True, 9),
        (["a", "b", "c"], "c", None, True, 5),
        (["a", "b", "c"], "z", "u", False, 0),
    )
    assert [result.overall.metrics[f"top_{k}"] for k in (1, 2, 3, 10)] == [0.25, 0.5, 0.75, 0.75]
    assert result.overall.metrics["mrr"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)
    assert (result.others.rows, result.others.metrics["mrr"], result.unnameable_share) == (2, 0.25, 0.25)
    bins = {name: (subset.rows, subset.metrics["top_2"]) for name, subset in result.by_fixes.items()}
    assert bins == {"0": (1, 0), "5-9": (2, 0.5), "100+": (1, 1)}


def test_others_list_removes_the_reporter_from_each_ranking():
    result = evaluate_triage_rows((["u", "a"], "a", "u", True, 1), (["b", "a", "u"], "a", "u", True, 1))
    assert (result.others.metrics["top_1"], result.others_list.metrics["top_1"]) == (0, 0.5)


def test_calibration_metrics_match_a_manual_calculation():
    rows = [
        {"ranking": ["a"], "fixer": fixer, "nameable": True, "fixes": 1, "score": score, "assured": bound}
        for fixer, score, bound in (("a", 0.95, 0.9), ("a", 0.75, 0.7), ("b", 0.75, 0.7), ("b", 0.1, 0))
    ]
    calibration = compute_triage_metrics(pa.Table.from_pylist(rows, TRIAGE_PREDICTIONS)).confidence
    assert calibration.calibration_error == pytest.approx((0.05 + 0.5 + 0.1) / 4)
    points = {point.asked: (point.coverage, point.precision) for point in calibration.abstention}
    assert [points[target] for target in (0.7, 0.9, 0.95)] == [(0.75, 2 / 3), (0.25, 1), (0, None)]


def test_triage_metrics_accept_one_row_with_an_empty_ranking_and_no_reporter():
    result = evaluate_triage_rows(([], "a", None, False, 0))
    assert result.overall.metrics["mrr"] == 0
    assert result.overall.intervals["mrr"] is None
    assert result.others is None


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([0, 0.3, 0.5, 0.9])), max_size=20))
def test_pair_metrics_match_scikit_learn(rows):
    labels, scores = zip((1, 0.5), (0, 0.3), *rows, strict=True)
    predicted_labels = np.array(scores) >= 0.5
    expected = {
        name: getattr(sklearn_metrics, f"{name}_score")(labels, predicted_labels)
        for name in ("precision", "recall", "f1", "accuracy")
    }
    expected["auc"] = sklearn_metrics.roc_auc_score(labels, scores)
    assert evaluate_pairs(labels, scores) == pytest.approx(expected)


def test_pair_metrics_match_a_manual_calculation():
    actual = evaluate_pairs([1, 1, 0, 0], [0.9, 0.3, 0.3, 0.1])
    assert actual == pytest.approx(
        {"precision": 1, "recall": 0.5, "f1": 2 / 3, "accuracy": 0.75, "auc": 7 / 8}
    )


def test_undefined_pair_metrics_are_none():
    actual = evaluate_pairs([0, 0], [0.1, 0.2])
    assert actual == {"precision": None, "recall": None, "f1": None, "accuracy": 1, "auc": None}
