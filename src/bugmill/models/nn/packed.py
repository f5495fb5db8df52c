"""Convolution with max-pooling over concatenated reports: the CPU implementation.

It has three optimizations. A batch repeats its words, so each distinct vector is multiplied by the filters
once, and a window's response is a sum of rows of that product. Reports are not padded to a common length.
After max-pooling only one window per report and filter has a gradient, so the backward pass is two sparse
sums instead of two convolutions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag, max_pool2d, pad

from bugmill.models.nn.corpus import IndexArray

_WINDOWS_PER_CHUNK = 16
"""Windows are pooled first in chunks of this size, which vectorizes, and then per report."""

_ROW_MULTIPLE = 64
"""oneDNN compiles a kernel for each new shape, which takes longer than the product, so shapes are rounded."""

_RESPONSES_PER_BLOCK = 1 << 19
"""This many filter responses stay in the CPU cache between summation and pooling."""

Gradients = NDArray[np.float32]


def convolve_and_pool(
    vectors: Tensor,
    weight: Tensor,
    tokens: IndexArray,
    lengths: IndexArray,
    heights: Sequence[int],
    precision: torch.dtype,
) -> Tensor:
    """Return each filter's maximum response in each report, without bias, as (reports, heights * filters).

    `tokens` holds the concatenated reports, of `lengths`, as row indexes of `vectors`. A report shorter than
    a filter is padded with zeros. `weight` has a row per height, offset and filter, in that order.
    """
    layout = _WindowLayout(tokens, lengths, len(vectors))
    pooled: Tensor = _ConvolveAndPool.apply(vectors, weight, layout, heights, precision)
    return pooled


class _WindowLayout:
    """The convolution windows of a batch. A report's last window is repeated to fill its last chunk."""

    def __init__(self, tokens: IndexArray, lengths: IndexArray, padding_token: int) -> None:
        chunk_counts = np.maximum(-(-lengths // _WINDOWS_PER_CHUNK), 1)
        window_counts = chunk_counts * _WINDOWS_PER_CHUNK
        first_windows = np.repeat(window_counts.cumsum() - window_counts, window_counts)
        self._report_count = len(lengths)
        self._tokens = np.append(tokens, padding_token).astype(np.int32)
        # These three have one entry per window.
        self._report_offsets = np.repeat(lengths.cumsum() - lengths, window_counts)
        self._report_lengths = np.repeat(lengths, window_counts)
        self._positions = np.arange(window_counts.sum()) - first_windows
        self.chunk_reports = torch.from_numpy(np.repeat(np.arange(len(lengths)), chunk_counts))

    def gather_tokens(self, height: int) -> IndexArray:
        """Return the tokens of every window, with shape (height, windows)."""
        window_starts = np.minimum(self._positions, np.maximum(self._report_lengths - height, 0))
        positions = window_starts + np.arange(height)[:, None]
        return self._tokens[np.where(positions < self._report_lengths, self._report_offsets + positions, -1)]

    def reduce_chunks(self, chunk_values: Tensor) -> Tensor:
        """Return the maximum over each report's rows of `chunk_values`, which has a row per chunk."""
        maxima = chunk_values.new_full((self._report_count, chunk_values.shape[1]), -torch.inf)
        return maxima.scatter_reduce_(
            0, self.chunk_reports[:, None].expand_as(chunk_values), chunk_values, "amax"
        )


class _ConvolveAndPool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        weight: Tensor,
        layout: _WindowLayout,
        heights: Sequence[int],
        precision: torch.dtype,
    ) -> Tensor:
        filter_count = len(weight) // sum(heights)
        # The zero rows that round the shape also serve as the padding token's vector.
        table = pad(vectors, (0, 0, 0, _ROW_MULTIPLE - len(vectors) % _ROW_MULTIPLE))
        cast_table, weight = table.to(precision), weight.to(precision)
        window_tokens = [layout.gather_tokens(height) for height in heights]
        kernels = weight.split([height * filter_count for height in heights])
        results = [
            _compute_chunk_maxima(cast_table, kernel, tokens)
            for kernel, tokens in zip(kernels, window_tokens, strict=True)
        ]
        chunk_maxima, chunk_argmax = (torch.cat(tensors, 1) for tensors in zip(*results, strict=True))
        pooled = layout.reduce_chunks(chunk_maxima)
        ctx.save_for_backward(table, weight, chunk_maxima, chunk_argmax, pooled)
        ctx.vector_count, ctx.layout, ctx.window_tokens = len(vectors), layout, window_tokens
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        table, weight, chunk_maxima, chunk_argmax, pooled = ctx.saved_tensors
        is_report_maximum = pooled.index_select(0, ctx.layout.chunk_reports).eq_(chunk_maxima)
        argmax = ctx.layout.reduce_chunks(is_report_maximum.mul_(chunk_argmax))
        height_count = len(ctx.window_tokens)
        argmax_by_height = argmax.int().T.contiguous().chunk(height_count)
        gradient_by_height = gradient.T.contiguous().chunk(height_count)
        results = map(_gather_argmax_tokens, ctx.window_tokens, argmax_by_height, gradient_by_height)
        tokens, gradients, counts = map(np.concatenate, zip(*results, strict=True))
        # NumPy uses radix sort, in linear time, for 16-bit keys.
        order = np.argsort(tokens.astype(np.min_scalar_type(len(table))), kind="stable")
        weight_rows = np.repeat(np.arange(len(weight), dtype=np.int32), counts)
        token_counts = np.bincount(tokens, minlength=len(table))
        table_gradient = _sum_weighted_rows(
            weight, weight_rows.take(order), gradients.take(order), token_counts
        )
        weight_gradient = _sum_weighted_rows(table, tokens, gradients, counts)
        return table_gradient[: ctx.vector_count].float(), weight_gradient, None, None, None


def _compute_chunk_maxima(vectors: Tensor, kernel: Tensor, tokens: IndexArray) -> tuple[Tensor, Tensor]:
    """Return each chunk's maximum response to the filters of one height, and the index of that window."""
    height = len(tokens)
    products = (vectors @ kernel.T).view(len(vectors) * height, -1)
    filter_count = products.shape[1]
    product_rows = np.ascontiguousarray(tokens.T * height + np.arange(height, dtype=np.int32))
    block_size = _WINDOWS_PER_CHUNK * max(_RESPONSES_PER_BLOCK // (_WINDOWS_PER_CHUNK * filter_count), 1)
    maxima, argmax = torch.empty(2, len(product_rows) // _WINDOWS_PER_CHUNK, filter_count)
    for start in range(0, len(product_rows), block_size):
        end = start + block_size
        responses = embedding_bag(torch.from_numpy(product_rows[start:end]), products, mode="sum")
        # PyTorch vectorizes max-pooling with indices only for channels-last images.
        image = responses[None, None].permute(0, 3, 1, 2)
        block_maxima, block_argmax = max_pool2d(image, (1, _WINDOWS_PER_CHUNK), return_indices=True)
        chunks = slice(start // _WINDOWS_PER_CHUNK, end // _WINDOWS_PER_CHUNK)
        maxima[chunks] = block_maxima[0, :, 0].T
        argmax[chunks] = block_argmax[0, :, 0].T + start
    return maxima, argmax


def _gather_argmax_tokens(
    tokens: IndexArray, argmax: Tensor, gradient: Tensor
) -> tuple[IndexArray, Gradients, IndexArray]:
    """Return the tokens in one height's `argmax` windows, their gradients, and their count per weight row.

    Windows with a zero gradient, the majority after dropout and ReLU, are omitted.
    """
    nonzero = np.flatnonzero(gradient.numpy() != 0)
    counts = np.diff(nonzero.searchsorted(np.arange(len(gradient) + 1) * gradient.shape[1]))
    argmax_tokens = tokens.take(argmax.numpy().take(nonzero), axis=1)
    height = len(tokens)
    return argmax_tokens.ravel(), np.tile(gradient.numpy().take(nonzero), height), np.tile(counts, height)


def _sum_weighted_rows(table: Tensor, rows: IndexArray, factors: Gradients, counts: IndexArray) -> Tensor:
    """Return the sums of `table[rows] * factors` over consecutive segments whose lengths are `counts`."""
    offsets = torch.from_numpy((counts.cumsum() - counts).astype(np.int32))
    weights = torch.from_numpy(factors).to(table.dtype)
    return embedding_bag(
        torch.from_numpy(rows), table.detach(), offsets, mode="sum", per_sample_weights=weights
    )
