"""Batching a corpus."""

import numpy as np
import torch

from bugmill.models.nn.corpus import TokenIdCorpus

CPU = torch.device("cpu")


def test_iterate_batches_yields_every_row_once_in_order():
    corpus = TokenIdCorpus([np.ones(length, np.int32) for length in [0, 9000, 500, 0] * 20], CPU)
    batches = [batch.host_indexes for batch in corpus.iterate_batches()]
    assert len(batches) > 1
    assert np.concatenate(batches).tolist() == list(range(80))
