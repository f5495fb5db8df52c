"""Top-k selection, and the posting budget that bounds a query's cost."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bugmill
from bugmill.index import postings
from bugmill.index.postings import POSTING_BUDGET, PostingLists, select_terms_within_budget
from bugmill.models.retrieval.candidates import generate_candidates
from bugmill.models.retrieval.query import select_top_indexes
from bugmill.models.rows import ReportAtCreation
from bugmill.snapshot import Snapshot
from tests.models import snapshots


@given(st.lists(st.integers(0, 5), max_size=300), st.integers(1, 9))
def test_top_indexes_equal_those_of_a_stable_sort(scores, count):
    expected = sorted(range(len(scores)), key=scores.__getitem__)[-count:]
    assert sorted(select_top_indexes(np.array(scores), count)) == sorted(expected)


@given(st.lists(st.integers(0, POSTING_BUDGET * 2), max_size=12))
def test_the_rarest_terms_are_selected_until_the_budget_is_exhausted(counts):
    frequencies = np.array(counts, np.int32)
    indexes = select_terms_within_budget(frequencies)
    selected, skipped = frequencies[indexes], np.delete(frequencies, indexes)
    assert selected.sum() - selected.max(initial=0) < POSTING_BUDGET
    assert not len(skipped) or (selected.sum() >= POSTING_BUDGET and selected.max() <= skipped.min())


@pytest.mark.parametrize("task", ["retrieval", "triage"])
def test_frequent_words_are_skipped_and_a_rare_word_still_finds_an_old_report(task, tmp_path, monkeypatch):
    query = {"summary": "zeppelin marzipan", "description": "it fails on every start"}
    reports = [report | {"description": query["description"]} for report in snapshots.make_reports(400)]
    reports[3] |= {"summary": query["summary"], "fixer": "dev77"}
    snapshot_path = snapshots.write_snapshot(tmp_path / "snapshot", task, reports)
    bugmill.train(snapshot_path, tmp_path / "model", encoder="none")
    model = bugmill.load_model(tmp_path / "model").with_history(Snapshot.open(snapshot_path))
    posting_counts, compute_scores = [], PostingLists.compute_scores

    def record_posting_count(lists, *arguments):
        posting_counts.append(len(lists.rows))
        return compute_scores(lists, *arguments)

    def count_postings_read(budget):
        monkeypatch.setattr(postings, "POSTING_BUDGET", budget)
        posting_counts.clear()
        if task == "retrieval":
            assert 3 in generate_candidates(
                model.index, next(model.index.iterate_queries([ReportAtCreation.from_record(query)]))
            )
        else:
            [fixer] = [fixer for fixer in model.advise([query])[0].fixers if fixer.person == "dev77"]
            assert reports[3]["key"] in fixer.reports
        return max(posting_counts)

    monkeypatch.setattr(PostingLists, "compute_scores", record_posting_count)
    assert count_postings_read(2) == 2
    assert count_postings_read(POSTING_BUDGET) > 1000
