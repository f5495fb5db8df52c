"""The contract of every triage and pairs model in the registry."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import bugmill
from bugmill.embeddings.embedding import Embedding
from bugmill.models import registry, serialization
from bugmill.models.base import TrainingOptions
from bugmill.snapshot import Snapshot
from tests.models import snapshots

REPORTS = snapshots.make_reports(160)
TEST_REPORTS = snapshots.split_reports(REPORTS)["test"]
EDGE_CASE_REPORTS = [
    {"summary": ""},
    {"summary": None, "description": "disk"},
    {"summary": "ディスク 💥 \x00 \ud800 naïve", "components": "disk", "created_at": "2020-03-01"},
    {"description": "socket never-seen-word " * 20_000, "priority": float("nan")},
]
pytestmark = pytest.mark.slow
EPOCHS = 3
EMBEDDING = "skipgram" if find_spec("gensim") else "random"


@dataclass
class ModelCase:
    task: str
    name: str
    snapshot: Path
    path: Path
    model: object

    def train(self, snapshot, out, **options):
        options |= {"embedding": EMBEDDING}
        bugmill.train(snapshot, out, model=self.name, epochs=EPOCHS, device="cpu", encoder="none", **options)
        return serialization.load_model(out, device="cpu")

    def make_inputs(self, reports):
        return (
            reports if self.task == "triage" else list(zip(reports, reports[1:] + reports[:1], strict=True))
        )

    def predict_scores(self, model, inputs):
        """Return one dictionary of scores for each input."""
        if self.task == "triage":
            return [dict(zip(ranking.people, ranking.scores, strict=True)) for ranking in model.rank(inputs)]
        return [vars(prediction) for prediction in model.compare(inputs)]


REGISTERED_MODELS = [(task, name) for task in ("triage", "pairs") for name in registry.MODELS[task]]


@pytest.fixture(scope="module", params=REGISTERED_MODELS, ids="-".join)
def case(request, tmp_path_factory):
    task, name = request.param
    directory = tmp_path_factory.mktemp(name)
    case = ModelCase(
        task, name, snapshots.write_snapshot(directory / "snapshot", task, REPORTS), directory / "model", None
    )
    case.model = case.train(case.snapshot, case.path)
    return case


def test_loaded_model_predicts_the_same_as_a_fitted_one_with_the_same_seed(case):
    options = TrainingOptions(Embedding(EMBEDDING), epochs=EPOCHS, device="cpu", encoder="none")
    fitted_model, _ = registry.load_model_class(case.task, case.name).fit(
        Snapshot.open(case.snapshot), options
    )
    inputs = case.make_inputs(TEST_REPORTS + EDGE_CASE_REPORTS)
    assert case.predict_scores(fitted_model, inputs) == case.predict_scores(case.model, inputs)


def test_scores_do_not_depend_on_the_batch(case):
    inputs = case.make_inputs(EDGE_CASE_REPORTS + TEST_REPORTS)
    batch_scores = case.predict_scores(case.model, inputs)
    for single_input, expected in zip(inputs, batch_scores, strict=True):
        assert case.predict_scores(case.model, [single_input]) == [pytest.approx(expected, abs=1e-5)]


def test_unusual_reports_get_finite_scores_and_empty_input_gets_none(case):
    for scores in case.predict_scores(case.model, case.make_inputs(EDGE_CASE_REPORTS)):
        assert scores
        assert np.isfinite(list(scores.values())).all()
    assert case.predict_scores(case.model, []) == []


def test_prediction_ignores_the_label_in_a_record(case):
    relabeled = [{**report, "fixer": "dev09", "known_at": None} for report in TEST_REPORTS]
    assert case.predict_scores(case.model, case.make_inputs(relabeled)) == case.predict_scores(
        case.model, case.make_inputs(TEST_REPORTS)
    )


def test_training_ignores_the_test_period(case, tmp_path):
    altered = [{**report, "summary": "unheard unheard of", "fixer": "dev09"} for report in TEST_REPORTS]
    other = snapshots.write_snapshot(
        tmp_path / "snapshot", case.task, REPORTS[: -len(TEST_REPORTS)] + altered
    )
    inputs = case.make_inputs(
        [{**report, "created_at": TEST_REPORTS[0]["created_at"]} for report in TEST_REPORTS]
    )
    assert case.predict_scores(case.train(other, tmp_path / "model"), inputs) == case.predict_scores(
        case.model, inputs
    )


def test_model_directory_has_metadata_and_no_pickle(case):
    info = json.loads((case.path / "model.json").read_text())
    assert (info["task"], info["model"], info["seed"]) == (case.task, case.name, 0)
    assert info["snapshot"] == Snapshot.open(case.snapshot).hash
    assert info["versions"]["numpy"] == np.__version__
    assert {file.suffix for file in case.path.iterdir()} == {".json", ".npz", ".npy"}
    with np.load(case.path / "weights.npz", allow_pickle=False) as weights:
        assert all(array.dtype.kind in "fiu" for array in weights.values())


def test_evaluation_covers_every_test_row_and_beats_chance(case, tmp_path):
    result = bugmill.evaluate(case.path, case.snapshot, tmp_path, device="cpu")
    keys = ["key"] if case.task == "triage" else ["key_a", "key_b"]
    expected = Snapshot.open(case.snapshot).read("test", keys)
    assert pq.read_table(tmp_path / "predictions.parquet", columns=keys).equals(expected)
    assert json.loads((tmp_path / "metrics.json").read_text())["metrics"] == result.metrics
    assert (result.rows, result.notes[0]) == (len(expected), "These reports are made up.")
    if case.name == "recent":
        assert result.metrics["top_3"] == 1
    else:
        assert result.metrics["mrr" if case.task == "triage" else "auc"] > 0.75


def test_training_succeeds_without_validation_rows(case, tmp_path):
    model = case.train(
        snapshots.write_snapshot(tmp_path / "snapshot", case.task, REPORTS, valid=[]), tmp_path / "model"
    )
    assert all(case.predict_scores(model, case.make_inputs(TEST_REPORTS)))
    sets_threshold = case.task == "pairs" and case.name != "ranker"
    assert bool(model.info["notes"]) == (sets_threshold or bool(model.info["history"]))


def test_training_without_rows_raises_and_writes_nothing(case, tmp_path):
    unlabeled = [{**report, "fixer": None} for report in REPORTS]
    empty = snapshots.write_snapshot(tmp_path / "snapshot", case.task, unlabeled, train=[], valid=[])
    with pytest.raises(bugmill.NotEnoughDataError):
        case.train(empty, tmp_path / "model")
    assert [entry.name for entry in tmp_path.iterdir()] == ["snapshot"]
