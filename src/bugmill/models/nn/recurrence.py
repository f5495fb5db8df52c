"""A bidirectional LSTM with soft attention."""

from typing import Any

import torch
from torch import Tensor, nn

from bugmill.models.nn.corpus import Batch, Corpus, IndexArray
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer


class AttentionLstmEncoder(nn.Module):
    """Encodes a report as `feature_count` numbers, from each direction's last and attended states."""

    def __init__(self, embedding: WordEmbeddingLayer[Any], hidden_size: int, feature_count: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.feature_count = feature_count
        self.lstms = nn.ModuleList(
            nn.LSTM(embedding.dimensions, hidden_size, batch_first=True) for _ in range(2)
        )
        self.attention = nn.ModuleList(nn.Linear(hidden_size, 1, bias=False) for _ in range(2))
        self.dense = nn.Linear(4 * hidden_size, feature_count)

    def get_graph_key(self, corpus: Corpus, rows: IndexArray) -> None:
        """Return None: cuDNN launches few kernels for an LSTM, so steps are not captured as CUDA graphs."""

    def forward(self, corpus: Corpus, batch: Batch) -> Tensor:
        report_indexes = torch.arange(len(batch.host_indexes), device=corpus.device)
        max_length = max(int(corpus.lengths[batch.host_indexes].max()), 1)
        positions = torch.arange(max_length, device=corpus.device)
        vectors = self.embedding.embed_positions(
            corpus, batch, report_indexes, positions.expand(len(report_indexes), -1)
        )
        last_positions = (corpus.device_lengths[batch.device_indexes] - 1).clamp(min=0)
        # Padding follows the words in both directions, so it affects no state that is used.
        reversed_vectors = vectors[
            report_indexes[:, None], (last_positions[:, None] - positions).clamp(min=0)
        ]
        is_padding = (positions > last_positions[:, None])[:, :, None]
        pooled_states = []
        for lstm, attention, inputs in zip(
            self.lstms, self.attention, (vectors, reversed_vectors), strict=True
        ):
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=self.training):
                states, _ = lstm(inputs)
            attention_logits = attention(states).masked_fill(is_padding, -torch.inf)
            pooled_states.append(states[report_indexes, last_positions])
            pooled_states.append((attention_logits.softmax(1) * states).sum(1))
        features: Tensor = self.dense(torch.cat(pooled_states, 1))
        return features
