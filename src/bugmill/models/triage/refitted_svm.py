"""The baseline `svm-refitted`: a linear SVM on TF-IDF, refitted on a sliding window of the latest fixes."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC

from bugmill.common import progress
from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER, to_microseconds
from bugmill.models.rows import ReportAtCreation, convert_report_rows
from bugmill.models.triage.fixes import FIXES, build_fix_log
from bugmill.models.triage.svm import SvmSettings
from bugmill.snapshot import FILED, Snapshot
from bugmill.text.tokens import Tokenizer

VERSION = 1
"""Increment it when a change to the training rows, the tokenizer or the SVM changes the rankings."""

_MAX_FIT_COUNT = 50
_MIN_BLOCK_SIZE = 10
_WINDOW_SIZE = 1000
"""The number of fixes in a training set. Larger windows are no more accurate, because fixers leave."""
_SOLVER_TOLERANCE = 0.1


def rank_with_refitted_svm(
    snapshot: Snapshot, reports: Sequence[ReportAtCreation], k: int
) -> list[list[str]]:
    """Return the `k` most likely fixers of each of the dated `reports`.

    The reports are split into blocks by filing time. Each block is ranked by an SVM that is fitted on the
    fixes that were known before the block's first report.
    """
    log, fixed_reports = build_fix_log(snapshot, FILED.names)
    times = np.array(
        [to_microseconds(report.created_at) if report.created_at else NEVER for report in reports]
    )
    block_count = min(_MAX_FIT_COUNT, math.ceil(len(reports) / _MIN_BLOCK_SIZE))
    blocks = np.array_split(times.argsort(kind="stable"), block_count)
    windows = [log.as_of(int(times[block[0]]))[FIXES].rows[-_WINDOW_SIZE:] for block in blocks]

    # Each text is tokenized once. The extra text keeps the vocabulary from being empty.
    training_rows = np.unique(np.concatenate(windows))
    training_reports = fixed_reports.take(training_rows)
    texts = [report.text for report in (*convert_report_rows(training_reports), *reports)]
    term_counts = CountVectorizer(analyzer=Tokenizer()).fit_transform([*texts, "word"])
    fixers = np.array(training_reports["fixer"].to_pylist())

    rankings: dict[int, list[str]] = {}
    with progress.track_step("Refitting the SVM", len(blocks)) as step:
        for block, window in zip(blocks, windows, strict=True):
            indexes = training_rows.searchsorted(window)
            query_counts = term_counts[len(training_rows) + block]
            block_rankings = _fit_and_rank(term_counts[indexes], fixers[indexes], query_counts, k)
            rankings.update(zip(block.tolist(), block_rankings, strict=True))
            step.advance()
    return [rankings[index] for index in range(len(reports))]


def _fit_and_rank(training_counts: Any, fixers: Array, query_counts: Any, k: int) -> list[list[str]]:
    """Fit on sparse term counts, and rank the queries. Without terms or two classes, rank by fix count."""
    terms, fix_counts = np.unique(training_counts.indices), Counter(fixers.tolist())
    if len(fix_counts) < 2 or not len(terms):
        return [[person for person, _ in fix_counts.most_common(k)] for _ in range(query_counts.shape[0])]
    tfidf = TfidfTransformer(sublinear_tf=True)
    svm = LinearSVC(C=SvmSettings().cost, dual=True, tol=_SOLVER_TOLERANCE, random_state=0)
    # With many classes for few rows, scikit-learn warns that the target may be a regression target.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        svm.fit(tfidf.fit_transform(training_counts[:, terms]), fixers)
    scores = svm.decision_function(tfidf.transform(query_counts[:, terms]))
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    top_classes = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return list(svm.classes_[top_classes].tolist())
