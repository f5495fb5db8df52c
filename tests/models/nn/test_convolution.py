"""Both convolution implementations, compared with `torch.nn.Conv1d`."""

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from bugmill.models.nn.convolution import ConvEncoder, ConvolutionSettings
from bugmill.models.nn.corpus import Batch, TokenIdCorpus
from bugmill.models.nn.embedding_layers import LookupEmbedding

WORD_COUNT = 300
DIMENSIONS = 6
FILTER_COUNT = 5
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
METHODS_AND_DEVICES = [
    ("pool_packed", "cpu"),
    ("pool_chunked", "cpu"),
    pytest.param("pool_chunked", "cuda", marks=needs_cuda),
]


def make_encoder_and_documents(lengths, heights, seed, word_count=WORD_COUNT, **dropout):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    table = torch.randn(WORD_COUNT + 1, DIMENSIONS)
    table[0] = 0
    documents = [rng.integers(1, word_count + 1, length) for length in lengths]
    settings = ConvolutionSettings(heights=tuple(heights), filters_per_height=FILTER_COUNT, **dropout)
    return ConvEncoder(LookupEmbedding(table), settings), documents


def pool_with_conv1d(encoder, documents, output_gradient):
    """Return the pooled values and the gradients of the table and the weight, one report at a time."""
    table, weight = (
        value.detach().clone().requires_grad_() for value in (encoder.embedding.table, encoder.weight)
    )
    kernels = weight.split([height * FILTER_COUNT for height in encoder.heights])
    pooled = []
    for document in documents:
        for height, kernel in zip(encoder.heights, kernels, strict=True):
            vectors = nn.functional.pad(table[document].T, (0, max(height - len(document), 0)))
            weights = {"weight": kernel.view(height, FILTER_COUNT, -1).permute(1, 2, 0)}
            convolution = nn.Conv1d(DIMENSIONS, FILTER_COUNT, height, bias=False)
            pooled.append(torch.func.functional_call(convolution, weights, vectors).max(1).values)
    values = torch.cat(pooled).view(len(documents), -1)
    return values, *torch.autograd.grad(values, (table, weight), output_gradient)


def pool_with_method(encoder, documents, output_gradient, method, device, precision=torch.float32):
    device = torch.device(device)
    values = getattr(encoder.to(device), method)(
        TokenIdCorpus(documents, device), Batch.from_indexes(device, np.arange(len(documents))), precision
    )
    values.backward(output_gradient.to(device))
    return values.cpu(), encoder.embedding.table.grad.to_dense().cpu(), encoder.weight.grad.cpu()


@pytest.mark.slow
@pytest.mark.parametrize(("method", "device"), METHODS_AND_DEVICES)
@given(
    lengths=st.lists(st.integers(0, 70), min_size=1, max_size=6),
    heights=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    word_count=st.sampled_from([1, 3, WORD_COUNT]),
    gradient_dropout=st.sampled_from([0, 0.5, 1]),
    seed=st.integers(0, 99),
)
@example(lengths=[0], heights=[3], word_count=3, gradient_dropout=0, seed=0)
@example(
    lengths=[500, 0, 2, 15, 16, 17, 32],
    heights=[3, 4, 5],
    word_count=WORD_COUNT,
    gradient_dropout=0.5,
    seed=0,
)
def test_pooling_values_and_gradients_match_conv1d(
    method, device, lengths, heights, word_count, gradient_dropout, seed
):
    encoder, documents = make_encoder_and_documents(lengths, heights, seed, word_count)
    output_gradient = nn.functional.dropout(
        torch.randn(len(lengths), encoder.feature_count), gradient_dropout
    )
    expected = pool_with_conv1d(encoder, documents, output_gradient)
    torch.testing.assert_close(
        pool_with_method(encoder, documents, output_gradient, method, device), expected, atol=1e-4, rtol=1e-4
    )


def test_packed_pooling_does_not_depend_on_the_block_size(monkeypatch):
    actual = []
    for size in (1 << 30, 3 * 16 * FILTER_COUNT, 1):
        monkeypatch.setattr("bugmill.models.nn.packed._RESPONSES_PER_BLOCK", size)
        encoder, documents = make_encoder_and_documents([500, 0, 2, 17, 70], [1, 4], 0)
        actual.append(
            pool_with_method(encoder, documents, torch.randn(5, encoder.feature_count), "pool_packed", "cpu")
        )
    torch.testing.assert_close(actual[1:], actual[:1] * 2, atol=0, rtol=0)


@pytest.mark.parametrize(("method", "device"), METHODS_AND_DEVICES)
def test_bfloat16_pooling_approximates_conv1d(method, device):
    encoder, documents = make_encoder_and_documents([40, 3, 90, 17] * 4, (3, 4, 5), 0)
    output_gradient = torch.randn(len(documents), encoder.feature_count)
    expected = pool_with_conv1d(encoder, documents, output_gradient)
    actual = pool_with_method(encoder, documents, output_gradient, method, device, torch.bfloat16)
    torch.testing.assert_close(actual[0], expected[0], atol=0.05, rtol=0.02)
    # Rounding may pick another of two nearly equal windows, so gradients agree only in direction.
    for actual_gradient, expected_gradient in zip(actual[1:], expected[1:], strict=True):
        assert torch.cosine_similarity(actual_gradient.flatten(), expected_gradient.flatten(), 0) > 0.95


@pytest.mark.parametrize(("method", "device"), METHODS_AND_DEVICES)
def test_filter_dropout_keeps_filters_of_each_height_and_rescales_them(method, device, monkeypatch):
    monkeypatch.setattr("bugmill.models.nn.convolution.get_training_precision", lambda device: torch.float32)
    monkeypatch.setattr(ConvEncoder, "pool_packed", getattr(ConvEncoder, method))
    encoder, documents = make_encoder_and_documents([40, 3, 17], (2, 3, 4), 0, filter_dropout=0.6)
    corpus = TokenIdCorpus(documents, torch.device(device))
    [batch] = corpus.iterate_batches()
    with_dropout, without_dropout = (encoder.to(device).train(mode)(corpus, batch) for mode in (True, False))
    kept = with_dropout[0] != 0
    assert kept.view(3, FILTER_COUNT).sum(1).tolist() == [2, 2, 2]
    torch.testing.assert_close(with_dropout, without_dropout * kept * FILTER_COUNT / 2)
    gradients = (
        torch.autograd.grad(output.sum(), encoder.weight)
        for output in (with_dropout, without_dropout * kept * FILTER_COUNT / 2)
    )
    torch.testing.assert_close(*gradients)
