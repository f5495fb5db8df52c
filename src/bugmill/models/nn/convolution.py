"""The encoder of the CNNs: filters of several heights over word vectors, with max-over-time pooling."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from bugmill.models.nn import chunked, packed
from bugmill.models.nn.corpus import Batch, Corpus, IndexArray, TokenIdCorpus
from bugmill.models.nn.devices import get_training_precision
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer
from bugmill.models.settings import bounded_field


@dataclass(frozen=True, kw_only=True)
class ConvolutionSettings:
    """The filters of a `ConvEncoder`. Each training batch omits the fraction `filter_dropout` of them."""

    heights: tuple[int, ...] = bounded_field("heights", (3, 4, 5), 1, 16)
    filters_per_height: int = bounded_field("filters", 256, 1, 4096)
    filter_dropout: float = bounded_field("filter_dropout", 0.0, 0, 0.9)


class ConvEncoder(nn.Module):
    """Encodes a report as `feature_count` pooled filter responses, before any activation.

    `weight` has a row per height, offset and filter, in that order. Only training uses reduced precision,
    whose rounding would make a prediction depend on its batch.
    """

    device_heights: Tensor
    first_weight_rows: Tensor
    """The row of `weight` for the first filter, by height and offset."""
    is_valid_offset: Tensor
    """Whether the offset is less than the height, by height and offset."""

    def __init__(self, embedding: WordEmbeddingLayer[Any], settings: ConvolutionSettings) -> None:
        super().__init__()
        self.embedding = embedding
        self.heights = settings.heights
        self.filter_count = settings.filters_per_height
        self.feature_count = len(self.heights) * self.filter_count
        self._kept_filter_count = max(round(self.filter_count * (1 - settings.filter_dropout)), 1)
        kernels = [
            nn.init.xavier_uniform_(torch.empty(self.filter_count, embedding.dimensions, height))
            for height in self.heights
        ]
        self.weight = nn.Parameter(torch.cat([kernel.permute(2, 0, 1).flatten(0, 1) for kernel in kernels]))
        self.bias = nn.Parameter(torch.zeros(self.feature_count))
        heights, offsets = torch.tensor(self.heights), torch.arange(max(self.heights))
        first_weight_rows = ((heights.cumsum(0) - heights)[:, None] + offsets) * self.filter_count
        self.register_buffer("device_heights", heights, persistent=False)
        self.register_buffer("first_weight_rows", first_weight_rows, persistent=False)
        self.register_buffer("is_valid_offset", offsets < heights[:, None], persistent=False)

    def get_graph_key(self, corpus: Corpus, rows: IndexArray) -> Hashable | None:
        """Return the values that determine a step's tensor shapes, or None if it reads from the host."""
        if not isinstance(corpus, TokenIdCorpus):
            return None
        return len(rows), chunked.count_chunks(corpus.lengths[rows])

    def forward(self, corpus: Corpus, batch: Batch) -> Tensor:
        device = self.weight.device
        precision = get_training_precision(device) if self.training else torch.float32
        pool = self.pool_packed if device.type == "cpu" else self.pool_chunked
        if not self.training or self._kept_filter_count == self.filter_count:
            return pool(corpus, batch, precision) + self.bias
        # One mask per batch gives dropout's usual expected gradient, and dropped filters are not computed.
        shuffled_filters = torch.rand(len(self.heights), self.filter_count, device=device).argsort(1)
        kept_filters = shuffled_filters[:, : self._kept_filter_count]
        first_columns = torch.arange(0, self.feature_count, self.filter_count, device=device)
        columns = (kept_filters + first_columns[:, None]).flatten()
        pooled = pool(corpus, batch, precision, kept_filters) + self.bias.index_select(0, columns)
        dropout_scale = self.filter_count / self._kept_filter_count
        return pooled.new_zeros(len(pooled), self.feature_count).index_copy(
            1, columns, pooled * dropout_scale
        )

    def pool_packed(
        self, corpus: Corpus, batch: Batch, precision: torch.dtype, kept_filters: Tensor | None = None
    ) -> Tensor:
        """Return the pooled responses without bias. `kept_filters` has a row of filter indexes per height."""
        weight: Tensor = self.weight
        if kept_filters is not None:
            weight_rows = (self.first_weight_rows[:, :, None] + kept_filters[:, None])[self.is_valid_offset]
            weight = weight.index_select(0, weight_rows.flatten())
        vectors, tokens = self.embedding.embed_unique(corpus, batch)
        lengths = corpus.lengths[batch.host_indexes]
        return packed.convolve_and_pool(vectors, weight, tokens, lengths, self.heights, precision)

    def pool_chunked(
        self, corpus: Corpus, batch: Batch, precision: torch.dtype, kept_filters: Tensor | None = None
    ) -> Tensor:
        """Return the same values as `pool_packed`, by the GPU implementation."""
        if kept_filters is None:
            kept_filters = torch.arange(self.filter_count, device=corpus.device)[None]
        # Invalid offsets select row 0, a row of zeros that is prepended to the weight.
        weight_rows = (self.first_weight_rows[:, None] + kept_filters[:, :, None] + 1) * self.is_valid_offset[
            :, None
        ]
        padded_weight = pad(self.weight, (0, 0, 1, 0))
        kernel = padded_weight.index_select(0, weight_rows.flatten()).view(*weight_rows.shape, -1)
        return chunked.convolve_and_pool(
            self.embedding, corpus, batch, kernel, self.device_heights, precision
        )
