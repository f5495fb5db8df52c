"""Embedding layers, which map each token of a report to a vector."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from bugmill.models.nn.corpus import Batch, ContextualCorpus, Corpus, IndexArray, TokenIdCorpus
from bugmill.text.vocabulary import PADDING_ID


class WordEmbeddingLayer[C: Corpus](nn.Module, ABC):
    dimensions: int

    @abstractmethod
    def embed_unique(self, corpus: C, batch: Batch) -> tuple[Tensor, IndexArray]:
        """Return the distinct vectors of `batch`, and each token's index in them, report by report."""

    @abstractmethod
    def embed_positions(self, corpus: C, batch: Batch, report_indexes: Tensor, positions: Tensor) -> Tensor:
        """Return the vectors at `positions[i]` in report `report_indexes[i]` of `batch`; 0 past its end."""


class LookupEmbedding(WordEmbeddingLayer[TokenIdCorpus]):
    """A trainable vector per word id.

    That of `PADDING_ID` stays zero. Training zeroes `dropout` of the words.
    """

    def __init__(self, table: Tensor, dropout: float = 0) -> None:
        super().__init__()
        self.dimensions = table.shape[1]
        self.dropout = dropout
        self.table = nn.Parameter(table)

    def embed_unique(self, corpus: TokenIdCorpus, batch: Batch) -> tuple[Tensor, IndexArray]:
        token_ids = np.concatenate([corpus.documents[row] for row in batch.host_indexes.tolist()])
        if self.training and self.dropout:
            token_ids[torch.rand(len(token_ids)).numpy() < self.dropout] = PADDING_ID
        unique_ids, vector_indexes = np.unique(token_ids, return_inverse=True)
        padding_count = int(PADDING_ID in unique_ids[:1])
        vectors = embedding(torch.from_numpy(unique_ids[padding_count:]), self.table, sparse=True)
        return (pad(vectors, (0, 0, 1, 0)) if padding_count else vectors), vector_indexes

    def embed_positions(
        self, corpus: TokenIdCorpus, batch: Batch, report_indexes: Tensor, positions: Tensor
    ) -> Tensor:
        rows = batch.device_indexes[report_indexes, None]
        is_token = positions < corpus.device_lengths[rows]
        if self.training and self.dropout:
            is_token &= torch.rand(positions.shape, device=positions.device) >= self.dropout
        token_ids = corpus.token_ids[(corpus.offsets[rows] + positions) * is_token]
        # The mask gives the padding row a zero gradient; `padding_idx` would synchronize with the device.
        return embedding(token_ids, self.table, sparse=True) * is_token[:, :, None]


class ScalarMixEmbedding(WordEmbeddingLayer[ContextualCorpus]):
    """ELMo's scalar mix: a learned, scaled softmax over a frozen encoder's layers, then a projection.

    Each layer is normalized first, because the layers differ in scale.
    """

    def __init__(self, layer_count: int, hidden_size: int, dimensions: int, scale: float) -> None:
        super().__init__()
        self.dimensions = dimensions
        self.layer_logits = nn.Parameter(torch.zeros(layer_count))
        self.scale = nn.Parameter(torch.tensor(float(scale)))
        self.projection = nn.Parameter(torch.randn(hidden_size, dimensions) / dimensions**0.5)

    def embed_unique(self, corpus: ContextualCorpus, batch: Batch) -> tuple[Tensor, IndexArray]:
        states = corpus.load_hidden_states(batch.host_indexes)
        normalized_states = nn.functional.layer_norm(states, states.shape[2:])
        layer_weights = self.layer_logits.softmax(0) * self.scale / states.shape[2] ** 0.5
        return layer_weights @ normalized_states @ self.projection, np.arange(len(states))

    def embed_positions(
        self, corpus: ContextualCorpus, batch: Batch, report_indexes: Tensor, positions: Tensor
    ) -> Tensor:
        lengths = corpus.device_lengths[batch.device_indexes]
        offsets = 1 + lengths.cumsum(0) - lengths
        vectors = pad(self.embed_unique(corpus, batch)[0], (0, 0, 1, 0))
        is_token = positions < lengths[report_indexes, None]
        return embedding((offsets[report_indexes, None] + positions) * is_token, vectors)
