"""Convolution with max-pooling over reports split into fixed-width chunks: the GPU implementation.

On a GPU, kernel launches cost more than arithmetic. So all filter heights share one matrix product, and a
batch's tensor shapes depend on one rounded chunk count, which lets a few CUDA graphs serve every batch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from bugmill.models.nn.corpus import Batch, Corpus, IndexArray
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer

_WINDOWS_PER_CHUNK = 16
_ALIGNMENT = 8
"""Tensor cores run at full speed on rows whose length is a multiple of this."""


def count_chunks(lengths: IndexArray) -> int:
    """Return the number of chunks for reports of `lengths`, rounded up to 4 significant bits and to 8."""
    required_count = int(np.maximum(-(-lengths // _WINDOWS_PER_CHUNK), 1).sum())
    multiple = 1 << max(required_count.bit_length() - 4, 3)
    return -(-required_count // multiple) * multiple


def convolve_and_pool(
    embedding: WordEmbeddingLayer[Any],
    corpus: Corpus,
    batch: Batch,
    kernel: Tensor,
    heights: Tensor,
    precision: torch.dtype,
) -> Tensor:
    """Return the same values as `packed.convolve_and_pool`.

    `kernel` has shape (heights, filters, offsets, dimensions), and is zero at offsets beyond each height.
    """
    device, (_, filter_count, max_height, dimensions) = kernel.device, kernel.shape
    lengths = corpus.device_lengths[batch.device_indexes]
    chunk_counts = (lengths + _WINDOWS_PER_CHUNK - 1).clamp_(min=_WINDOWS_PER_CHUNK) // _WINDOWS_PER_CHUNK
    chunk_ends = chunk_counts.cumsum(0)
    chunk_indexes = torch.arange(count_chunks(corpus.lengths[batch.host_indexes]), device=device)
    # Padding chunks belong to the last report, beyond its end.
    report_indexes = torch.searchsorted(chunk_ends[:-1], chunk_indexes, right=True)
    first_positions = (chunk_indexes - (chunk_ends - chunk_counts)[report_indexes]) * _WINDOWS_PER_CHUNK
    positions = first_positions[:, None] + torch.arange(_WINDOWS_PER_CHUNK + max_height - 1, device=device)

    alignment_padding = (0, -dimensions % _ALIGNMENT)
    vectors = pad(
        embedding.embed_positions(corpus, batch, report_indexes, positions).to(precision), alignment_padding
    )
    windows = vectors.flatten(1).unfold(1, max_height * vectors.shape[2], vectors.shape[2])
    # A matrix product, because cuDNN's convolution plans again for each shape and rounds float32 to TF32.
    responses = (
        windows.flatten(0, 1) @ pad(kernel.to(precision), alignment_padding).view(-1, windows.shape[2]).T
    )

    is_out_of_range = positions[:, :_WINDOWS_PER_CHUNK, None] > (
        lengths[report_indexes, None, None] - heights
    ).clamp_(min=0)
    additive_mask = torch.zeros_like(is_out_of_range, dtype=precision).masked_fill_(
        is_out_of_range, -torch.inf
    )
    chunk_maxima = (
        (responses.view(*is_out_of_range.shape, filter_count) + additive_mask[..., None])
        .max(1)
        .values.flatten(1)
        .float()
    )
    initial_maxima = chunk_maxima.new_full((len(lengths), chunk_maxima.shape[1]), -torch.inf)
    return initial_maxima.scatter_reduce(
        0, report_indexes[:, None].expand_as(chunk_maxima), chunk_maxima, "amax"
    )
