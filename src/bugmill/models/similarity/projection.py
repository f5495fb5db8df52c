"""Adapting a frozen sentence encoder to one project with a linear map, which takes seconds to fit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bugmill.common.arrays import Array
from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.models.rows import ReportAtCreation
from bugmill.models.similarity.embedding import VECTOR_NORM, ProjectedEncoder

MIN_CENTERING_REPORTS = 50
MIN_WHITENING_REPORTS = 500
MIN_CONTRASTIVE_PAIRS = 1000
"""With fewer duplicate pairs, the projection overfits."""

_MAX_WHITENING_REPORTS = 3000
_WHITENING_REGULARIZATION = 2.5
_MAX_CONTRASTIVE_PAIRS = 30_000
_EPOCHS = 6
_BATCH_SIZE = 500
_LEARNING_RATE = 1e-3
_INVERSE_TEMPERATURE = 20
_ADAM_BETA1, _ADAM_BETA2, _ADAM_EPSILON = 0.9, 0.999, 1e-8


class DuplicatePair(NamedTuple):
    """`cluster` is any name that is the same for all pairs of one duplicate cluster."""

    query: ReportAtCreation
    duplicate: ReportAtCreation
    cluster: str


def sample_evenly[T](items: Sequence[T], max_count: int) -> Sequence[T]:
    """Return at most `max_count` of one or more `items`, at a constant stride."""
    return items[:: math.ceil(len(items) / max_count)]


def fit_whitening(encoder: SentenceEncoder, reports: Sequence[ReportAtCreation]) -> ProjectedEncoder:
    """Fit the center and a whitening projection, as far as `reports` suffice. This needs no labels."""
    identity = ProjectedEncoder(encoder)
    if len(reports) < MIN_CENTERING_REPORTS:
        return identity
    sample = sample_evenly(reports, _MAX_WHITENING_REPORTS)
    centered = replace(identity, center=np.rint(identity.embed_reports(sample, use_cache=True).mean(0)))
    with_description = [report for report in sample if report.description.strip()]
    if len(with_description) < MIN_WHITENING_REPORTS:
        return centered
    return centered.with_projection(_compute_whitening_matrix(identity, with_description))


def _compute_whitening_matrix(encoder: ProjectedEncoder, reports: Sequence[ReportAtCreation]) -> Array:
    """Whiten the differences between reports and their own summaries (within-class covariance normalization).

    This shrinks the directions that encode a report's format and not its subject.
    """
    summaries = [replace(report, description="") for report in reports]
    report_vectors = encoder.embed_reports(reports, use_cache=True)
    differences = report_vectors - encoder.embed_reports(summaries, use_cache=True)
    variances, directions = np.linalg.eigh(np.cov(differences.T))
    relative_variances = variances.clip(0) / max(variances.mean(), 1e-9)
    return np.asarray(directions / np.sqrt(relative_variances + _WHITENING_REGULARIZATION))


def fit_contrastive_projection(
    encoder: ProjectedEncoder, pairs: Sequence[DuplicatePair], seed: int
) -> ProjectedEncoder:
    """Return `encoder` followed by a linear map that minimizes the InfoNCE loss of `pairs`."""
    queries, duplicates, clusters = zip(*pairs[-_MAX_CONTRASTIVE_PAIRS:], strict=True)
    sides = [
        encoder.embed_reports(reports, use_cache=True) / VECTOR_NORM for reports in (queries, duplicates)
    ]
    cluster_ids = np.unique(clusters, return_inverse=True)[1]
    matrix = _minimize_infonce_loss(np.stack(sides), cluster_ids, np.random.default_rng(seed))
    return encoder.with_projection(matrix if encoder.projection is None else encoder.projection @ matrix)


def _minimize_infonce_loss(vectors: Array, cluster_ids: Array, random: np.random.Generator) -> Array:
    """Run Adam from the identity matrix. `vectors` has the shape (2, pairs, dimension).

    It is written in NumPy so that training the served rankers does not need torch.
    """
    matrix = np.eye(vectors.shape[2], dtype=np.float32)
    first_moment, second_moment = np.zeros_like(matrix), np.zeros_like(matrix)
    for step, batch in enumerate(_iterate_batches(len(cluster_ids), random), 1):
        gradient = _compute_infonce_gradient(matrix, vectors[:, batch], cluster_ids[batch])
        first_moment = _ADAM_BETA1 * first_moment + (1 - _ADAM_BETA1) * gradient
        second_moment = _ADAM_BETA2 * second_moment + (1 - _ADAM_BETA2) * gradient**2
        denominator = np.sqrt(second_moment / (1 - _ADAM_BETA2**step)) + _ADAM_EPSILON
        matrix -= _LEARNING_RATE * first_moment / (1 - _ADAM_BETA1**step) / denominator
    return matrix


def _iterate_batches(pair_count: int, random: np.random.Generator) -> Iterator[Array]:
    for _ in range(_EPOCHS):
        yield from np.array_split(random.permutation(pair_count), math.ceil(pair_count / _BATCH_SIZE))


def _compute_infonce_gradient(matrix: Array, vectors: Array, cluster_ids: Array) -> Array:
    """Return the gradient for `matrix`, up to a constant factor. Other clusters' pairs are the negatives."""
    projected = vectors @ matrix
    norms = np.linalg.norm(projected, axis=2, keepdims=True)
    unit_vectors = projected / norms
    queries, duplicates = unit_vectors
    is_positive = np.eye(len(cluster_ids), dtype=bool)
    is_negative = cluster_ids[:, None] != cluster_ids
    odds = np.exp(_INVERSE_TEMPERATURE * (queries @ duplicates.T - 1)) * (is_positive | is_negative)
    errors = odds / odds.sum(1, keepdims=True) - is_positive
    unit_gradients = np.stack([errors @ duplicates, errors.T @ queries])
    radial_parts = unit_vectors * (unit_gradients * unit_vectors).sum(2, keepdims=True)
    projected_gradients = (unit_gradients - radial_parts) / norms
    return np.asarray(vectors.reshape(-1, len(matrix)).T @ projected_gradients.reshape(-1, len(matrix)))
