import json
from datetime import timedelta

import numpy as np
import pytest

import bugmill
from bugmill.models.retrieval.examples import read_queries
from bugmill.models.retrieval.query_forms import FULL_REPORT
from bugmill.models.rows import ReportAtCreation
from bugmill.models.similarity import projection
from bugmill.models.similarity.default_weights import load_defaults
from bugmill.snapshot import Snapshot
from tests.models import snapshots

REPORTS = snapshots.make_reports(60)
STACK_TRACE = "\n\tat org.demo.io.BlockReader.read(BlockReader.java:{})\n\tat org.demo.Main.run(Main.java:7)"


def train_ranker(directory, reports=REPORTS, encoder="none", **tables):
    snapshot_path = snapshots.write_snapshot(directory / "snapshot", "retrieval", reports, **tables)
    bugmill.train(snapshot_path, directory / "model", encoder=encoder)
    return bugmill.load_model(directory / "model").with_history(snapshot_path)


@pytest.mark.parametrize(
    "tables", [{}, {"links": [], "train": [], "valid": [], "test": []}], ids=["few", "none"]
)
def test_default_weights_find_duplicates_without_enough_training_data(tmp_path, tables):
    model = train_ranker(tmp_path, REPORTS[:40], **tables)
    assert model.info["settings"]["weights"] == load_defaults("retrieval", has_encoder=False)["weights"]
    assert [note.split(",")[0] for note in model.info["notes"]] == [
        "There were too few duplicates to learn from",
        "Probabilities and alarms are rough",
    ]
    originals, rankings = REPORTS[20:40:2], model.rank(REPORTS[21:40:2], 5)
    assert (
        sum(original["key"] in ranking.keys for original, ranking in zip(originals, rankings, strict=True))
        >= 8
    )


def test_weights_are_fitted_given_enough_duplicates(ranker_path):
    info = json.loads((ranker_path / "model.json").read_text())
    assert info["settings"]["weights"] != load_defaults("retrieval", has_encoder=True)["weights"]
    assert info["notes"] == []


def test_probabilities_and_alarms_are_calibrated_on_test_rows(generated_snapshot, ranker_path):
    queries = read_queries(generated_snapshot, "test")
    model = bugmill.load_model(ranker_path).with_history(generated_snapshot)
    rankings = model.rank([query.report for query in queries])
    is_correct = np.array(
        [ranking.keys[0] in query.duplicates for ranking, query in zip(rankings, queries, strict=True)]
    )
    probabilities = np.array([ranking.probability for ranking in rankings])
    alarms = np.array([ranking.alarm for ranking in rankings])
    assert probabilities.mean() == pytest.approx(is_correct.mean(), abs=0.05)
    assert np.mean((probabilities - is_correct) ** 2) < 0.7 * is_correct.var()
    assert alarms[is_correct].mean() > 0.4
    assert alarms[~is_correct].mean() < 0.1


def test_a_summary_only_query_finds_its_report_and_usually_sets_the_alarm(
    generated_reports, generated_snapshot, ranker_path
):
    model, recent = bugmill.load_model(ranker_path).with_history(generated_snapshot), generated_reports[-20:]
    top_hits = [hits[0] for hits in model.search([{"summary": report.summary} for report in recent])]
    assert np.mean([hit.probability >= model.threshold for hit in top_hits]) >= 0.6
    assert all(report.key in (hit.key, *hit.cluster) for report, hit in zip(recent, top_hits, strict=True))
    assert not model.rank([{"summary": "Please translate the manual into Welsh"}])[0].alarm


def test_evidence_lists_shared_terms_frames_and_fields(tmp_path):
    model = train_ranker(tmp_path)
    original = {"key": "old", "summary": "Quokka disk crashes", "description": STACK_TRACE.format(1)}
    model.index.add([original | {"components": ["IO"], "priority": "Major"}])
    query = {
        "summary": "The disk quokkas crashed badly",
        "description": STACK_TRACE.format(2),
        "reporter": "user08",
        "components": ["io", "net"],
        "priority": "Minor",
    }
    [[hit]] = model.search([query], 1)
    assert (hit.key, hit.summary, hit.cluster) == ("old", "Quokka disk crashes", ())
    assert [term for term in hit.evidence.terms if term in query["summary"]] == ["quokkas", "crashed", "disk"]
    assert hit.evidence.frames == ("BlockReader.read", "Main.run")
    assert hit.evidence.fields == {"components": ("io",)}


def test_a_cluster_is_one_hit_once_its_link_is_known(tmp_path):
    model, link_time = train_ranker(tmp_path), REPORTS[11]["known_at"]
    queries = [
        REPORTS[10] | {"key": "", "created_at": link_time + timedelta(seconds=delay)} for delay in (0, 1)
    ]
    hits_before, hits_after = model.search(queries, 2)
    assert {(hit.key, hit.cluster) for hit in hits_before} == {("A-10", ()), ("A-11", ())}
    assert sorted([hits_after[0].key, *hits_after[0].cluster]) == ["A-10", "A-11"]
    assert hits_after[1].key not in ("A-10", "A-11")


def test_the_contrastive_projection_brings_duplicates_closer(tmp_path, tiny_encoder, monkeypatch):
    reports = snapshots.make_reports(160)
    baseline = train_ranker(tmp_path / "baseline", reports, tiny_encoder).encoder
    monkeypatch.setattr(projection, "MIN_CONTRASTIVE_PAIRS", 30)
    monkeypatch.setattr(projection, "_EPOCHS", 100)
    projected = train_ranker(tmp_path / "projected", reports, tiny_encoder).encoder

    def compute_top_1_accuracy(encoder):
        vectors = encoder.embed_reports(
            [ReportAtCreation.from_record(report) for report in reports[:64]], use_cache=False
        )
        products = vectors[::2] @ vectors[1::2].T
        return np.mean(products.diagonal() == products.max(1))

    assert compute_top_1_accuracy(projected) > compute_top_1_accuracy(baseline)


def test_invalid_calls_raise_and_leave_the_index_unchanged(tmp_path):
    model = train_ranker(tmp_path)
    for call, message in (
        (lambda: model.search(REPORTS[:1], 101), "from 1 to 100"),
        (lambda: model.search(["text"]), "dictionary"),
        (lambda: model.index.add([{"key": "new", "summary": "x"}, REPORTS[0]]), "'A-0' is empty or taken"),
        (lambda: model.index.link("A-0", "new"), "no report 'new'"),
        (lambda: model.index.remove("A-0", "new"), "no report 'new'"),
        (lambda: bugmill.load_model(tmp_path / "model").search(REPORTS[:1]), "with_history"),
    ):
        with pytest.raises(bugmill.UsageError, match=message):
            call()
    assert len(model.index) == len(REPORTS)


def test_calibration_includes_reports_still_open_at_the_cutoff(tmp_path):
    open_reports = [report | {"key": f"B-{row}", "known_at": None} for row, report in enumerate(REPORTS[:40])]
    links = snapshots.make_links(REPORTS)
    splits = snapshots.split_reports(snapshots.make_queries(REPORTS, links))
    reports = sorted(REPORTS + open_reports, key=lambda report: report["created_at"])
    model = train_ranker(tmp_path, reports, links=links, **splits)
    rankings = model.collect_calibration_rankings(Snapshot.open(tmp_path / "snapshot"))[FULL_REPORT]
    # The first report has no candidates.
    assert len(rankings) == len(splits["train"] + splits["valid"] + open_reports) - 1


def test_resolutions_are_ignored_in_a_history_without_real_resolution_times(ranker_path, tmp_path):
    model, unresolved = bugmill.load_model(ranker_path), [report | {"known_at": None} for report in REPORTS]
    partly_resolved, never_resolved = (
        model.with_history(snapshots.write_snapshot(tmp_path / name, "retrieval", reports, links=[]))
        for name, reports in (("partly", REPORTS[:50] + unresolved[50:]), ("never", unresolved))
    )
    partly_resolved.index.resolve("A-55", "Fixed", REPORTS[55]["known_at"])
    assert model.uses_resolutions
    assert partly_resolved.search(REPORTS[-1:]) == never_resolved.search(REPORTS[-1:])
