"""Hard negative mining: earlier reports whose summaries share a report's rarest words.

A report's candidates depend only on the reports before it, so they are valid for every split and cut-off.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bugmill.common.arrays import expand_ranges
from bugmill.datasets.arrays import IntArray
from bugmill.datasets.tokenization import normalize_texts, split_tokens

_MAX_POSTINGS_PER_TERM = 50
"""Only this many of the latest reports with each term are scored."""
_MAX_CANDIDATES = 200
_QUERY_BATCH_SIZE = 2048
_WEIGHT_SCALE = 16
_SCORE_BITS = 20
_REPORT_BITS = 31


class HardNegativeMiner:
    """Ranks by the squared point-in-time IDF of the shared terms, over the root of the candidate's length."""

    def __init__(self, summaries: pa.Array, project_codes: IntArray) -> None:
        token_lists = split_tokens(normalize_texts(summaries))
        is_token = pc.not_equal(token_lists.flatten(), "")
        tokens = token_lists.flatten().filter(is_token).dictionary_encode()
        token_reports = np.asarray(pc.list_parent_indices(token_lists).filter(is_token))
        entries = (np.ones(len(tokens), dtype=bool), (token_reports, np.asarray(tokens.indices)))
        self._report_terms = csr_array(entries, (len(project_codes), len(tokens.dictionary)))
        reports, terms = self._report_terms.nonzero()
        self._postings = np.sort(self._compute_posting_bases(project_codes[reports], terms) + reports)
        self._candidates: dict[tuple[int, int], NDArray[np.int32]] = {}

    def mine_candidates(self, reports: IntArray, project_codes: IntArray) -> None:
        """Rank and cache the candidates of each of `reports` in the corresponding project."""
        queries = set(zip(reports.tolist(), project_codes.tolist(), strict=True))
        new_queries = sorted(queries - self._candidates.keys())
        for start in range(0, len(new_queries), _QUERY_BATCH_SIZE):
            batch = new_queries[start : start + _QUERY_BATCH_SIZE]
            rankings = _select_top_candidates(self._score_candidates(*np.array(batch).T))
            self._candidates.update(zip(batch, rankings, strict=True))

    def get_candidates(self, report: int, project_code: int) -> NDArray[np.int32]:
        """Return the candidates that `mine_candidates` cached, best first."""
        return self._candidates[report, project_code]

    def _compute_posting_bases(self, project_codes: IntArray, terms: IntArray) -> IntArray:
        """Return the base of each (project, term). A posting is its base plus its report's index."""
        report_count, term_count = self._report_terms.shape
        return np.asarray((project_codes * term_count + terms) * report_count)

    def _score_candidates(self, reports: IntArray, project_codes: IntArray) -> csr_array:
        """Return integer scores, with a row for each of `reports` and a column for each report."""
        report_count = self._report_terms.shape[0]
        rows, terms = self._report_terms[reports].nonzero()
        bases = self._compute_posting_bases(project_codes[rows], terms)
        ends = np.searchsorted(self._postings, bases + reports[rows])
        document_frequencies = ends - np.searchsorted(self._postings, bases)
        idf = np.log1p(reports[rows] / np.maximum(document_frequencies, 1))
        # Integer weights make the ranking independent of floating-point rounding.
        weights = np.round(_WEIGHT_SCALE * idf**2)
        counts = np.minimum(document_frequencies, _MAX_POSTINGS_PER_TERM)
        candidates = self._postings[expand_ranges(ends - counts, counts)] % report_count
        entries = (np.repeat(weights, counts), (np.repeat(rows, counts), candidates))
        scores = csr_array(entries, (len(reports), report_count))
        candidate_lengths = np.diff(self._report_terms.indptr)[scores.indices]
        scores.data = (scores.data / np.sqrt(candidate_lengths)).astype(np.int64)
        return scores


def _select_top_candidates(scores: csr_array) -> list[NDArray[np.int32]]:
    """Return the best columns of each row of `scores`, by one sort of packed (row, -score, column) keys."""
    candidate_counts = np.diff(scores.indptr)
    rows = np.repeat(np.arange(len(candidate_counts)), candidate_counts)
    inverted_scores = (2**_SCORE_BITS - 1 - scores.data).clip(0)
    sort_keys = np.sort((rows << _SCORE_BITS | inverted_scores) << _REPORT_BITS | scores.indices)
    kept_counts = np.minimum(candidate_counts, _MAX_CANDIDATES)
    columns = sort_keys[expand_ranges(scores.indptr[:-1], kept_counts)] % 2**_REPORT_BITS
    return np.split(columns.astype(np.int32), np.cumsum(kept_counts)[:-1])
