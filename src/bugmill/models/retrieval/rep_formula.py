"""REP's extended BM25F formula, and gradient descent on its pairwise RankNet loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bugmill.common import progress
from bugmill.common.arrays import Array

K1 = 2.0
TEXT_FIELD_COUNT = 2
"""Unigrams and bigrams."""

_LEARNING_RATE = 0.001
# These have one entry per column of `RepParameters.bm25f`.
_LOWER_BOUNDS = np.array([1e-3, 1e-3, 0, 0, 0])
_UPPER_BOUNDS = np.array([np.inf, np.inf, 1, 1, np.inf])
_TRAINABLE_BY_ROUND = (np.array([1, 1, 1, 1, 0]), np.array([0, 0, 0, 0, 1]))

SectionValues = Sequence[Array] | Array
"""An array for the summary, and one for the description."""


@dataclass
class RepParameters:
    """The defaults are the published initial values.

    `weights` are those of unigrams, bigrams, product, component, type, priority and version. `bm25f` has a
    row for unigrams and one for bigrams, with the columns w_summary, w_description, b_summary, b_description
    and k3.
    """

    weights: Array = field(default_factory=lambda: np.array([0.9, 0.2, 2, 0, 0.7, 0, 0]))
    bm25f: Array = field(default_factory=lambda: np.array([[3, 1, 0.5, 1, 0]] * TEXT_FIELD_COUNT))


@dataclass(frozen=True)
class SharedTerms:
    """Terms that a query and a document share, with their text `fields` and `idf`.

    The other arrays have a row for the summary and one for the description. `relative_lengths` are the
    document's lengths divided by the mean.
    """

    fields: Array
    idf: Array
    query_counts: Array
    document_counts: Array
    relative_lengths: Array


@dataclass(frozen=True)
class TripleBatch:
    """Triples of a query, a duplicate and a negative.

    Each of the `terms` has its triple's index in `owners`, and in `signs` 1 if the negative shares it or -1
    if the duplicate does. `metadata_differences` are the negative's features minus the duplicate's.
    """

    terms: SharedTerms
    owners: Array
    signs: Array
    metadata_differences: Array


def compute_query_weights(bm25f: Array, counts: SectionValues) -> Array:
    """Return the query's factor of each term's score. `bm25f` is a row of parameters, or one per term."""
    summary_weight, description_weight, _, _, k3 = bm25f
    frequencies = summary_weight * counts[0] + description_weight * counts[1]
    return np.asarray((k3 + 1) * frequencies / (k3 + frequencies))


def compute_document_weights(bm25f: Array, counts: SectionValues, relative_lengths: SectionValues) -> Array:
    """Return the document's factor of each term's score: its saturated, length-normalized frequency."""
    summary_weight, description_weight, summary_b, description_b, _ = bm25f
    frequencies = summary_weight * counts[0] / _compute_length_norms(summary_b, relative_lengths[0])
    frequencies += description_weight * counts[1] / _compute_length_norms(description_b, relative_lengths[1])
    return np.asarray(frequencies / (K1 + frequencies))


def _compute_length_norms(b: Array, relative_lengths: Array) -> Array:
    return np.asarray(np.maximum(1 - b + b * relative_lengths, 1e-9))


def compute_loss_and_gradient(parameters: RepParameters, batch: TripleBatch) -> tuple[float, RepParameters]:
    """Return the sum of log(1 + exp(negative's score - duplicate's score)), and its gradient.

    The gradient for w_summary and w_description assumes k3 = 0, which holds in the round that trains them.
    """
    terms, bm25f = batch.terms, parameters.bm25f.T[:, batch.terms.fields]
    section_weights, section_b, k3 = bm25f[:2], bm25f[2:4], bm25f[4]
    query_weights = compute_query_weights(bm25f, terms.query_counts)
    document_weights = compute_document_weights(bm25f, terms.document_counts, terms.relative_lengths)
    signed_idf, field_weights = batch.signs * terms.idf, parameters.weights[terms.fields]
    term_margins = field_weights * signed_idf * query_weights * document_weights
    margins = np.bincount(batch.owners, term_margins, len(batch.metadata_differences))
    margins = margins + batch.metadata_differences @ parameters.weights[TEXT_FIELD_COUNT:]
    losses = np.logaddexp(0, margins)

    margin_gradients = np.exp(margins - losses)
    term_gradients = margin_gradients[batch.owners] * signed_idf
    length_norms = _compute_length_norms(section_b, terms.relative_lengths)
    frequency_gradients = term_gradients * field_weights * query_weights * (1 - document_weights) ** 2 / K1
    section_weight_gradients = frequency_gradients * terms.document_counts / length_norms
    b_gradients = section_weight_gradients * section_weights * (1 - terms.relative_lengths) / length_norms
    query_frequencies = (section_weights * terms.query_counts).sum(0)
    k3_gradients = term_gradients * field_weights * document_weights * query_frequencies
    k3_gradients = k3_gradients * (query_frequencies - 1) / (k3 + query_frequencies) ** 2
    field_weight_gradients = term_gradients * query_weights * document_weights

    by_term = np.vstack([field_weight_gradients, section_weight_gradients, b_gradients, k3_gradients])
    by_field = by_term @ np.eye(TEXT_FIELD_COUNT)[terms.fields]
    weight_gradient = np.concatenate([by_field[0], margin_gradients @ batch.metadata_differences])
    return float(losses.sum()), RepParameters(weight_gradient, by_field[1:].T)


def fit_parameters(
    batches: Sequence[TripleBatch], epochs: int, random: np.random.Generator, *, use_versions: bool
) -> RepParameters:
    """Run two rounds of projected gradient descent: on all but k3, then on k3 and `weights`.

    The learning rate is halved after each epoch that increases the loss.
    """
    parameters = RepParameters()
    trainable_weights = np.ones_like(parameters.weights)
    trainable_weights[-1] = use_versions
    with progress.track_step("Training REP", len(_TRAINABLE_BY_ROUND) * epochs) as step:
        for trainable_bm25f in _TRAINABLE_BY_ROUND:
            learning_rate, previous_loss = _LEARNING_RATE, np.inf
            for _ in range(epochs):
                epoch_loss = 0.0
                for batch_index in random.permutation(len(batches)):
                    loss, gradient = compute_loss_and_gradient(parameters, batches[batch_index])
                    weights = parameters.weights - learning_rate * trainable_weights * gradient.weights
                    bm25f = parameters.bm25f - learning_rate * trainable_bm25f * gradient.bm25f
                    parameters = RepParameters(
                        np.maximum(weights, 0), bm25f.clip(_LOWER_BOUNDS, _UPPER_BOUNDS)
                    )
                    epoch_loss += loss
                if epoch_loss > previous_loss:
                    learning_rate /= 2
                previous_loss = epoch_loss
                step.advance()
    return parameters
