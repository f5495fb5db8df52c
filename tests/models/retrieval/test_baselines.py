"""The baselines' scores against independent implementations of their formulas."""

from collections import Counter
from math import log2

import bm25s
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from bugmill.models.fields import extract_english_words
from bugmill.models.retrieval.bm25 import Bm25
from bugmill.models.retrieval.rep import Rep, RepSettings, extract_bigrams, extract_unigrams
from bugmill.models.retrieval.rep_formula import (
    RepParameters,
    SharedTerms,
    TripleBatch,
    compute_loss_and_gradient,
)
from bugmill.models.rows import ReportAtCreation
from tests.models import snapshots

RECORDS = snapshots.make_reports(30)
*DOCUMENTS, QUERY = map(ReportAtCreation.from_record, RECORDS)
BM25F_PARAMETERS = (3, 0.5, 0.4, 0.9, 0.3)


def score_documents(model, directory):
    """Return the scores of `DOCUMENTS` for `QUERY`, relative to the highest."""
    model = model.with_history(snapshots.write_snapshot(directory, "retrieval", RECORDS))
    _, rows, scores = model.score_candidates(next(model.index.iterate_queries([QUERY])))
    return scores[rows.argsort()] / scores.max()


def compute_bm25f(extract_terms, row):
    summary_weight, description_weight, summary_b, description_b, k3 = BM25F_PARAMETERS
    documents = [[Counter(section) for section in extract_terms(report)] for report in DOCUMENTS]
    query_summary, query_description = map(Counter, extract_terms(QUERY))
    mean_lengths = np.mean([[section.total() for section in document] for document in documents], 0)
    summary, description = documents[row]
    summary_norm = 1 - summary_b + summary_b * summary.total() / mean_lengths[0]
    description_norm = 1 - description_b + description_b * description.total() / mean_lengths[1]
    score = 0
    for term in (query_summary | query_description) & (summary | description):
        idf = log2(len(documents) / sum(term in first | second for first, second in documents))
        tf = (
            summary_weight * summary[term] / summary_norm
            + description_weight * description[term] / description_norm
        )
        query_tf = summary_weight * query_summary[term] + description_weight * query_description[term]
        score += idf * tf / (2 + tf) * (k3 + 1) * query_tf / (k3 + query_tf)
    return score


def test_bm25_equals_bm25s(tmp_path):
    analyzed = map(extract_english_words, [*DOCUMENTS, QUERY])
    *documents, query = ([*summary, *description] for summary, description in analyzed)
    reference = bm25s.BM25()
    reference.index(documents, show_progress=False)
    expected = reference.get_scores(query)
    assert score_documents(Bm25(), tmp_path) == pytest.approx(expected / expected.max(), abs=1e-5)


def test_rep_equals_the_published_formula(tmp_path):
    expected = np.array(
        [
            0.9 * compute_bm25f(extract_unigrams, row)
            + 0.2 * compute_bm25f(extract_bigrams, row)
            + 1.5 * (report.components == QUERY.components)
            + 0.4 / (1 + (report.priority != QUERY.priority))
            for row, report in enumerate(DOCUMENTS)
        ]
    )
    parameters = RepParameters(np.array([0.9, 0.2, 2, 1.5, 0.7, 0.4, 0]), np.array([BM25F_PARAMETERS] * 2))
    model = Rep(RepSettings(), [["Major", "Minor"], []], parameters)
    assert score_documents(model, tmp_path) == pytest.approx(expected / expected.max())


def test_rep_gradient_equals_finite_differences():
    random = np.random.default_rng(0)
    terms = SharedTerms(random.integers(0, 2, 40), random.random(40), *random.uniform(0.5, 3, (3, 2, 40)))
    batch = TripleBatch(terms, random.integers(0, 6, 40), random.choice([-1, 1], 40), random.random((6, 5)))

    def evaluate_at(values):
        return compute_loss_and_gradient(RepParameters(values[:7], values[7:].reshape(2, 5)), batch)

    point = np.append(random.random(7), [3, 1, 0.5, 0.7, 0] * 2)
    _, gradient = evaluate_at(point)
    expected = approx_fprime(point, lambda values: evaluate_at(values)[0])
    assert np.append(gradient.weights, gradient.bm25f) == pytest.approx(expected, abs=1e-5)
