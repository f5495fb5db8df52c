"""The ranker's events and text search."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from bugmill.common.timestamps import NEVER
from bugmill.models.rows import ReportAtCreation
from bugmill.models.triage.ranker import index_builder, text_search
from bugmill.models.triage.ranker.activity import EventKind
from bugmill.models.triage.ranker.index import ACTIVITY
from bugmill.models.triage.ranker.neighborhoods import solve_kernel_ridge
from bugmill.models.triage.ranker.query import Query
from tests.models.triage.ranker import project
from tests.models.triage.ranker.project import DAY, HOUR, REPORTS


def test_each_event_has_its_kind(tmp_path):
    report = REPORTS[0] | {"reporter": "user07", "fixer": "dev01", "known_at": REPORTS[0]["created_at"] + DAY}
    people = ["user07", "dev02", "dev01", "dev02", "dev01"]
    activity = [project.make_comment(report, person, hours * HOUR) for hours, person in enumerate(people, 1)]
    activity[-1]["action"] = "assigned"
    index = index_builder.load_triage_index(project.write_snapshot(tmp_path, [report], activity))
    assert index.log.as_of(NEVER)[ACTIVITY].kinds.tolist() == [
        EventKind.FILING,
        EventKind.REPORTER_RESPONSE,
        EventKind.FIRST_RESPONSE,
        EventKind.LATER_RESPONSE,
        EventKind.REPEAT_RESPONSE,
        EventKind.ASSIGNMENT,
        EventKind.FIX,
    ]


def test_a_large_index_is_built_once(tmp_path, monkeypatch):
    snapshot = project.write_snapshot(tmp_path, project.make_reports(1000), [])
    built_index = index_builder.load_triage_index(snapshot)
    monkeypatch.delattr(index_builder, "_build_index")
    np.testing.assert_equal(index_builder.load_triage_index(snapshot).flatten(), built_index.flatten())


def test_appending_in_several_batches_gives_the_same_similarities(snapshot, monkeypatch):
    reports, query = snapshot.read("reports"), ReportAtCreation.from_record(REPORTS[-1])
    indexes = [text_search.build_term_index(reports)]
    monkeypatch.setattr("bugmill.models.fields._REPORT_BATCH_SIZE", 3)
    indexes.append(text_search.build_term_index(reports))
    single, several = (text_search.TextSearch(each, query, 299).compute_cosines("words") for each in indexes)
    assert single.max() > 0.5
    assert np.array_equal(single, several)


def test_pairwise_similarities_match_those_of_a_query(ranker):
    query = Query(ranker.index, ReportAtCreation.from_record(REPORTS[100]))
    later_query = Query(ranker.index, ReportAtCreation.from_record(REPORTS[-1]))
    kernel = later_query.text_search.compute_pairwise_similarities(np.arange(101))
    assert query.similarities.max() > 0.2
    assert kernel[100, :100] == pytest.approx(query.similarities, abs=1e-6)


def test_kernel_ridge_weights_match_scikit_learn():
    vectors = normalize(np.random.default_rng(0).random((21, 200)) ** 8)
    training, query, labels = vectors[:20], vectors[20], np.eye(4)[np.arange(20) % 4]
    [expected] = KernelRidge(alpha=0.5).fit(training, labels).predict([query])
    weights = solve_kernel_ridge(training @ training.T, training @ query)
    assert weights @ labels == pytest.approx(expected, abs=1e-5)
