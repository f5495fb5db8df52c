"""The fixer CNN of Zaidi et al. (2020): filters over word vectors, max-pooling, dropout and a softmax."""

from dataclasses import dataclass, replace
from typing import Any

from bugmill.models.nn.convolution import ConvEncoder, ConvolutionSettings
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer
from bugmill.models.nn.trainer import Schedule
from bugmill.models.triage.classifier import ClassifierSettings, NeuralClassifier
from bugmill.text.tokens import Tokenizer


@dataclass(frozen=True, kw_only=True)
class CnnSettings(ConvolutionSettings, ClassifierSettings):
    """The settings of a `ConvEncoder` and of the classifier around it."""


DEFAULT_SETTINGS = CnnSettings(
    tokenizer=Tokenizer(max_tokens=500),
    prefix_token_count=16,
    heights=(1, 2, 3),
    word_dropout=0.2,
    filter_dropout=0.5,
    label_smoothing=0.1,
    schedule=Schedule(
        epochs=16,
        patience=6,
        max_learning_rate=1.5e-3,
        min_learning_rate=1e-4,
        decay_epochs=6,
        embedding_lr_multiplier=4,
        weight_decay=0.2,
    ),
)
PAPER_SETTINGS = CnnSettings(
    tokenizer=Tokenizer(clean=True),
    whiten=False,
    dropout=0.5,
    l2_penalty=0.1,
    schedule=Schedule(
        epochs=20,
        patience=20,
        max_learning_rate=5e-3,
        min_learning_rate=1e-4,
        decay_epochs=2.5,
        row_wise=False,
    ),
)
"""Table 2 of Zaidi et al. (2020)."""
LEE_SETTINGS = replace(
    PAPER_SETTINGS, schedule=replace(PAPER_SETTINGS.schedule, max_learning_rate=1e-3, min_learning_rate=1e-3)
)
"""Lee et al. (2017): the same network at a constant learning rate."""


class Cnn(NeuralClassifier):
    defaults = DEFAULT_SETTINGS
    presets = {"paper": PAPER_SETTINGS, "lee": LEE_SETTINGS}  # noqa: RUF012

    @staticmethod
    def create_encoder(settings: CnnSettings, embedding: WordEmbeddingLayer[Any]) -> ConvEncoder:
        return ConvEncoder(embedding, settings)
