"""The network of DBR-CNN: a siamese CNN's cosine and three metadata features, under a logistic layer."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, pad

from bugmill.models.nn.convolution import ConvEncoder, ConvolutionSettings
from bugmill.models.nn.corpus import Batch, Corpus
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer
from bugmill.models.nn.reader import NetworkSettings
from bugmill.models.settings import boolean_field, bounded_field
from bugmill.text.tokens import MAX_CHARACTERS

_PRIOR_WEIGHTS = (1.0, 0.5, 1.0, 0.0)
"""For the cosine, component, time and priority. A positive cosine weight draws duplicates together."""
_PRIOR_PRECISION = 0.3
"""Keeps the logistic layer's weights finite if the training pairs are separable."""
_LOGIT_SCALE = 10
"""Adam moves all weights at a similar rate, and the logistic layer's must move further than the filters'."""
_NEWTON_STEPS = 12
_MIN_INPUT_STD = 1e-4
_PAIR_BATCH_SIZE = 1024


@dataclass(frozen=True, kw_only=True)
class DbrSettings(ConvolutionSettings, NetworkSettings):
    """A report is encoded once for each of the `spans`: its summary, and that many characters of description.

    The cosines of the spans are averaged. `center_activations` subtracts each vector's own mean first. The
    network is trained on a sample of at most `max_training_pairs` pairs.
    """

    spans: tuple[int, ...] = bounded_field("spans", (MAX_CHARACTERS,), 0, MAX_CHARACTERS)
    center_activations: bool = boolean_field("centred", default=False)
    max_training_pairs: int = bounded_field("pairs", 10**7, 100, 10**7)


@dataclass(frozen=True)
class EncodedPairs:
    """`sides` holds rows of `corpus`, with the shape (2, spans, pairs). `metadata` has a row per pair."""

    corpus: Corpus
    sides: Batch
    metadata: Tensor


class DbrNetwork(nn.Module):
    """The logistic layer standardizes its inputs by `input_mean` and `input_std`. A missing one becomes 0."""

    input_mean: Tensor
    input_std: Tensor

    def __init__(self, settings: DbrSettings, words: WordEmbeddingLayer[Any]) -> None:
        super().__init__()
        self.encoder = ConvEncoder(words, settings)
        self._center_activations = settings.center_activations
        self.weight = nn.Parameter(torch.zeros(len(_PRIOR_WEIGHTS)))
        self.bias = nn.Parameter(torch.zeros(()))
        self.register_buffer("input_mean", torch.zeros(len(_PRIOR_WEIGHTS)))
        self.register_buffer("input_std", torch.ones(len(_PRIOR_WEIGHTS)))

    def forward(self, pairs: EncodedPairs, batch: Batch) -> Tensor:
        """Return the logits of the pairs in `batch`."""
        host_rows = pairs.sides.host_indexes[..., batch.host_indexes]
        text_rows = Batch(host_rows.ravel(), pairs.sides.device_indexes[..., batch.device_indexes].flatten())
        first, second = self._apply_activation(self.encoder(pairs.corpus, text_rows)).unflatten(
            0, host_rows.shape
        )
        return self._compute_logits(_join_inputs(first, second, pairs.metadata[batch.device_indexes]))

    @torch.no_grad()
    def predict_logits(self, pairs: EncodedPairs) -> Tensor:
        """Return the logits of all `pairs`, encoding each distinct text once."""
        return self._compute_logits(self._compute_inputs(pairs, self._encode_corpus(pairs.corpus)))

    @torch.no_grad()
    def initialize_from_data(self, pairs: EncodedPairs, labels: Tensor) -> None:
        """Center the filters and the logistic layer's inputs on the training pairs, and fit that layer.

        Max-pooled features are nearly always positive, so without centering every cosine starts close to 1.
        The layer is fitted before training, because afterwards the cosine is overfitted to these pairs.
        """
        features = self.eval()._encode_corpus(pairs.corpus)
        self.encoder.bias.sub_(features.mean(0))
        inputs = self._compute_inputs(pairs, features - features.mean(0))
        self.input_mean = inputs.nanmean(0).nan_to_num()
        input_std = (inputs - self.input_mean).square().nanmean(0).sqrt()
        # An input that was constant in training has no fitted weight, so it must have no effect later.
        self.input_std = input_std.where(input_std > _MIN_INPUT_STD, torch.inf)
        inputs_with_bias = pad(self._standardize_inputs(inputs), (0, 1), value=1)
        weights = _fit_logistic_layer(inputs_with_bias, labels) / _LOGIT_SCALE
        self.weight.copy_(weights[:-1])
        self.bias.copy_(weights[-1])

    def _encode_corpus(self, corpus: Corpus) -> Tensor:
        return torch.cat([self.encoder(corpus, rows) for rows in corpus.iterate_batches()])

    def _compute_inputs(self, pairs: EncodedPairs, features: Tensor) -> Tensor:
        vectors = self._apply_activation(features)
        side_batches = pairs.sides.device_indexes.split(_PAIR_BATCH_SIZE, 2)
        metadata_batches = pairs.metadata.split(_PAIR_BATCH_SIZE)
        batches = zip(side_batches, metadata_batches, strict=True)
        return torch.cat(
            [_join_inputs(vectors[sides[0]], vectors[sides[1]], metadata) for sides, metadata in batches]
        )

    def _apply_activation(self, features: Tensor) -> Tensor:
        activations = features.tanh()
        # A longer text has higher maxima throughout, so without centering any two long texts look similar.
        return activations - activations.mean(1, keepdim=True) if self._center_activations else activations

    def _compute_logits(self, inputs: Tensor) -> Tensor:
        return _LOGIT_SCALE * (self._standardize_inputs(inputs) @ self.weight + self.bias)

    def _standardize_inputs(self, inputs: Tensor) -> Tensor:
        return (inputs - self.input_mean).nan_to_num() / self.input_std


def _join_inputs(first_vectors: Tensor, second_vectors: Tensor, metadata: Tensor) -> Tensor:
    """Return the logistic layer's inputs: the mean cosine over the spans, followed by `metadata`."""
    mean_cosines = cosine_similarity(first_vectors, second_vectors, 2).mean(0)
    return torch.cat([mean_cosines[:, None], metadata], 1)


def _fit_logistic_layer(inputs: Tensor, labels: Tensor) -> Tensor:
    """Fit the weights and the bias by Newton's method, without copying `inputs` from their device."""
    prior_mean = inputs.new_tensor([*_PRIOR_WEIGHTS, 0])
    prior_precision = _PRIOR_PRECISION * torch.ones_like(prior_mean).diag()
    weights = torch.zeros_like(prior_mean)
    for _ in range(_NEWTON_STEPS):
        probabilities = (inputs @ weights).sigmoid()
        gradient = (probabilities - labels) @ inputs + prior_precision @ (weights - prior_mean)
        hessian = (inputs.T * probabilities * (1 - probabilities)) @ inputs + prior_precision
        weights -= torch.linalg.solve_ex(hessian, gradient).result
    return weights
