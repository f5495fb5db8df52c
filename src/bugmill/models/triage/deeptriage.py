"""DeepTriage of Mani et al. (2019): a bidirectional LSTM with attention over a report's first words."""

from dataclasses import dataclass
from typing import Any

from bugmill.models.nn.embedding_layers import WordEmbeddingLayer
from bugmill.models.nn.recurrence import AttentionLstmEncoder
from bugmill.models.nn.trainer import Schedule
from bugmill.models.settings import bounded_field
from bugmill.models.triage.classifier import ClassifierSettings, NeuralClassifier
from bugmill.text.tokens import Tokenizer


@dataclass(frozen=True, kw_only=True)
class DeepTriageSettings(ClassifierSettings):
    """The number of units in each direction's LSTM, and in the dense layer after them."""

    lstm_size: int = bounded_field("units", 300, 1, 4096)
    hidden_size: int = bounded_field("hidden", 1000, 1, 16_384)


class DeepTriage(NeuralClassifier):
    defaults = DeepTriageSettings(
        tokenizer=Tokenizer(max_tokens=50, clean=True),
        dimensions=200,
        scale=6,
        dropout=0.5,
        word_dropout=0.1,
        schedule=Schedule(epochs=20, max_learning_rate=2e-3, decay_epochs=5, embedding_lr_multiplier=0),
    )

    @staticmethod
    def create_encoder(
        settings: DeepTriageSettings, embedding: WordEmbeddingLayer[Any]
    ) -> AttentionLstmEncoder:
        return AttentionLstmEncoder(embedding, settings.lstm_size, settings.hidden_size)
