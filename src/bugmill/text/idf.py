"""Variants of inverse document frequency. Stored models depend on their exact values."""

import numpy as np

from bugmill.common.arrays import Array


def compute_smooth_idf(document_frequencies: Array, document_count: int) -> Array:
    """Return 1 + log((N + 1) / (df + 1)). This is scikit-learn's variant, which `tfidf.py` gets from it."""
    return np.asarray(1 + np.log((document_count + 1) / (document_frequencies + 1)))


def compute_clipped_idf(document_frequencies: Array, document_count: int) -> Array:
    """Return log((N + 2) / max(df, 1)), which is positive and finite for every term."""
    return np.asarray(np.log((document_count + 2) / document_frequencies.clip(min=1)))


def compute_laplace_idf(document_frequencies: Array, document_count: Array | int) -> Array:
    """Return log((N + 2) / (df + 1)), the negative log of a term's Laplace-smoothed probability."""
    return np.asarray(np.log((document_count + 2) / (document_frequencies + 1)))


def compute_laplace_idf_float32(document_frequencies: Array, document_count: int) -> Array:
    """As `compute_laplace_idf`, with every operation in single precision."""
    return np.asarray(np.log(np.float32(document_count + 2) / (document_frequencies.astype(np.float32) + 1)))


def compute_bm25_idf(document_frequencies: Array, document_count: int) -> Array:
    """Return log(1 + (N - df + 0.5) / (df + 0.5)). This is Lucene's variant."""
    return np.asarray(np.log1p((document_count - document_frequencies + 0.5) / (document_frequencies + 0.5)))


def compute_log2_idf(document_frequencies: Array, document_count: int) -> Array:
    """Return log2(N / max(df, 1)), which REP uses."""
    return np.asarray(np.log2(document_count / document_frequencies.clip(1)))
