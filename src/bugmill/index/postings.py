"""The posting lists of a query's terms, and the budget that limits how many are read."""

from dataclasses import dataclass

import numpy as np

from bugmill.common.arrays import Array

POSTING_BUDGET = 250_000


@dataclass(frozen=True)
class PostingLists:
    """A sparse matrix of `row_count` documents by query terms, in CSC layout.

    Query term `i` occurs in the increasing `rows[offsets[i]:offsets[i + 1]]`, with the matching `values`.
    """

    rows: Array
    values: Array
    offsets: Array
    row_count: int

    def get_list(self, term_index: int) -> tuple[Array, Array]:
        """Return the rows and values of one query term."""
        start, stop = self.offsets[term_index : term_index + 2]
        return self.rows[start:stop], self.values[start:stop]

    def compute_scores(self, posting_weights: Array, term_weights: Array) -> Array:
        """Return each document's dot product with the query, in the type of `posting_weights`.

        `posting_weights` parallels `rows`. Sums follow the query's term order, so that rounding does not
        depend on how the index was built.
        """
        from scipy.sparse import csc_array

        matrix = csc_array((posting_weights, self.rows, self.offsets), (self.row_count, len(term_weights)))
        return np.asarray(matrix @ term_weights.astype(posting_weights.dtype))


def select_terms_within_budget(document_frequencies: Array) -> Array:
    """Return the sorted indexes of the rarest terms, up to the one that exhausts `POSTING_BUDGET`.

    The most frequent terms cost the most to read and have the lowest IDF.
    """
    if document_frequencies.sum() < POSTING_BUDGET:
        return np.arange(len(document_frequencies))
    order = document_frequencies.argsort(kind="stable")
    postings_before = document_frequencies[order].cumsum() - document_frequencies[order]
    return np.sort(order[postings_before < POSTING_BUDGET])
