"""What every retrieval model in the registry must do."""

import json
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import bugmill
from bugmill.embeddings.embedding import Embedding
from bugmill.index import segments
from bugmill.models import index_cache, registry
from bugmill.models.base import TrainingOptions
from bugmill.snapshot import Snapshot
from tests.models import snapshots
from tests.models.test_contract import EDGE_CASE_REPORTS as EDGE_CASE_REPORTS

REPORTS = snapshots.make_reports(160)
TEST_REPORTS = snapshots.split_reports(REPORTS)["test"]
ROWS = {report["key"]: row for row, report in enumerate(REPORTS)}
NEW_REPORT = REPORTS[-1] | {"key": "new", "created_at": REPORTS[-1]["known_at"] + timedelta(days=1)}
OPTIONS = {"epochs": 2, "device": "cpu"}


@dataclass
class ModelCase:
    name: str
    encoder: str
    snapshot_path: Path
    model_path: Path

    def train_model(self, snapshot_path, model_path):
        bugmill.train(
            snapshot_path, model_path, model=self.name, embedding="random", encoder=self.encoder, **OPTIONS
        )

    def load_model(self, history=None, model_path=None):
        model = bugmill.load_model(model_path or self.model_path, device="cpu")
        return model.with_history(history or self.snapshot_path)


CASES = [
    pytest.param(name, marks=[pytest.mark.slow] if name in ("dbr-cnn", "rep") else [])
    for name in [*registry.MODELS["retrieval"], "ranker none"]
]


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory, tiny_encoder):
    name, _, encoder = request.param.partition(" ")
    directory = tmp_path_factory.mktemp("case")
    snapshot_path = snapshots.write_snapshot(directory / "data", "retrieval", REPORTS)
    case = ModelCase(name, encoder or tiny_encoder, snapshot_path, directory / "model")
    case.train_model(case.snapshot_path, case.model_path)
    return case


def search_probabilities(model, reports):
    return [{hit.key: hit.probability for hit in hits} for hits in model.search(reports)]


def approx_each(probabilities):
    return [pytest.approx(by_key, abs=1e-4) for by_key in probabilities]


def test_a_saved_model_equals_a_freshly_fitted_one_with_the_same_seed(case):
    options = TrainingOptions(Embedding("random"), encoder=case.encoder, **OPTIONS)
    fitted, _ = registry.load_model_class("retrieval", case.name).fit(
        Snapshot.open(case.snapshot_path), options
    )
    queries = TEST_REPORTS + EDGE_CASE_REPORTS
    assert fitted.search(queries) == case.load_model().search(queries)
    assert {path.suffix for path in case.model_path.iterdir()} == {".json", ".npz", ".npy"}
    assert json.loads((case.model_path / "model.json").read_text())["uses_history"]


def test_hits_do_not_depend_on_the_batch_or_its_order(case):
    model, queries = case.load_model(), EDGE_CASE_REPORTS + TEST_REPORTS[:8]
    one_by_one = [search_probabilities(model, [report])[0] for report in reversed(queries)]
    assert one_by_one[::-1] == approx_each(search_probabilities(model, queries))


def test_hits_are_distinct_earlier_reports_with_descending_probabilities(case):
    model, queries = case.load_model(), REPORTS[:40]
    for report, hits, ranking in zip(queries, model.search(queries), model.rank(queries), strict=True):
        keys, probabilities = [hit.key for hit in hits], [hit.probability for hit in hits]
        assert len(set(ranking.keys)) == min(ROWS[report["key"]], 10)
        assert all(ROWS[key] < ROWS[report["key"]] for key in ranking.keys)
        assert keys == list(ranking.keys[: len(keys)])
        assert probabilities == sorted(probabilities, reverse=True)
        assert ranking.probability == (probabilities[0] if probabilities else 0)


def test_edge_case_reports_get_valid_probabilities(case):
    model = case.load_model()
    assert all(0 <= hit.probability <= 1 for hits in model.search(EDGE_CASE_REPORTS) for hit in hits)
    assert not model.rank(EDGE_CASE_REPORTS)[0].alarm
    assert model.search([]) == []


def test_adding_reports_equals_a_rebuild(case, tmp_path):
    model = case.load_model(snapshots.write_snapshot(tmp_path, "retrieval", REPORTS[:130]))
    model.search(EDGE_CASE_REPORTS)
    for report in REPORTS[130:140]:
        model.index.add([report])
    model.index.add(reversed(REPORTS[140:]))
    for link in snapshots.make_links(REPORTS[130:]):
        model.index.link(link["key_a"], link["key_b"], link["known_at"])
    queries = [*TEST_REPORTS, NEW_REPORT]
    assert search_probabilities(model, queries) == approx_each(
        search_probabilities(case.load_model(), queries)
    )


def test_removing_reports_equals_a_rebuild(case, tmp_path):
    removed_keys = {f"A-{row}" for row in (0, 20, 21, 140, 158)}
    remaining = [report for report in REPORTS if report["key"] not in removed_keys]
    model = case.load_model()
    rebuilt = case.load_model(
        snapshots.write_snapshot(tmp_path, "retrieval", remaining, links=snapshots.make_links(REPORTS))
    )
    model.search([NEW_REPORT])
    model.index.remove(*removed_keys)
    queries = [REPORTS[1], REPORTS[141], REPORTS[159], NEW_REPORT]
    assert search_probabilities(model, queries) == approx_each(search_probabilities(rebuilt, queries))
    assert (len(model.index), "A-20" in model.index) == (len(remaining), False)


def test_a_cached_index_of_several_segments_gives_the_same_hits(case, tmp_path, monkeypatch):
    queries = [*TEST_REPORTS[:4], NEW_REPORT]
    expected = case.load_model().search(queries)
    monkeypatch.setenv("BUGMILL_CACHE", str(tmp_path))
    monkeypatch.setattr(index_cache, "MIN_CACHED_REPORTS", 1)
    monkeypatch.setattr(segments, "MAX_SEGMENT_ROWS", 50)
    case.load_model().index.remove("A-127")
    monkeypatch.delattr(index_cache, "save_index")
    assert case.load_model().search(queries) == expected


def test_the_test_period_does_not_affect_training(case, tmp_path):
    altered = [report | {"summary": "unheard unheard of", "priority": "Odd"} for report in TEST_REPORTS]
    snapshot_path = snapshots.write_snapshot(tmp_path / "data", "retrieval", REPORTS[:128] + altered)
    case.train_model(snapshot_path, tmp_path / "model")
    retrained = case.load_model(model_path=tmp_path / "model")
    assert retrained.search(TEST_REPORTS) == case.load_model().search(TEST_REPORTS)


def test_evaluation_covers_every_test_row_and_beats_chance(case, tmp_path):
    result = bugmill.evaluate(case.model_path, case.snapshot_path, tmp_path, device="cpu")
    rows = pq.read_table(tmp_path / "predictions.parquet").to_pylist()
    assert [row["key"] for row in rows] == [report["key"] for report in TEST_REPORTS]
    assert min(len(row["ranking"]) for row in rows) >= 20
    assert result.with_duplicates == 16
    assert result.metrics["recall_10"] > 0.7


def test_a_window_limits_the_candidates(case, tmp_path):
    model = case.load_model(
        snapshots.write_snapshot(tmp_path, "retrieval", REPORTS, recipe={"window_days": 3})
    )
    assert sorted(map(ROWS.get, model.rank(REPORTS[-1:])[0].keys)) == [156, 157, 158]
    model.index.remove("A-156", "A-157", "A-158")
    assert model.search(REPORTS[-1:]) == [[]]


def test_an_index_without_dated_reports_accepts_new_ones(case, tmp_path):
    undated = [report | {"created_at": None} for report in REPORTS[:10]]
    model = case.load_model(snapshots.write_snapshot(tmp_path, "retrieval", undated))
    assert model.search(undated[:1]) == [[]]
    model.index.add([{"key": "first", "summary": "disk full"}, {"key": "second", "summary": "font lost"}])
    assert {hit.key for hit in model.search([{"summary": "disk full"}])[0]} == {"first", "second"}
