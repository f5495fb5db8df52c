"""The one-hot CNN of Johnson and Zhang (2015): convolution over one-hot words, with no embedding.

A filter's response to one-hot words is a sum of one weight per word and offset. So those weights are stored
as a lookup table with a row per word, and a fixed identity kernel sums them.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from bugmill.embeddings.embedding import Embedding
from bugmill.errors import UsageError
from bugmill.models.base import FitResult, TrainingOptions
from bugmill.models.nn.convolution import ConvEncoder, ConvolutionSettings
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer
from bugmill.models.nn.trainer import Schedule
from bugmill.models.settings import bounded_field
from bugmill.models.triage.classifier import ClassifierSettings, NeuralClassifier
from bugmill.snapshot import Snapshot
from bugmill.text.tokens import Tokenizer


@dataclass(frozen=True, kw_only=True)
class OneHotCnnSettings(ClassifierSettings):
    """Each filter spans `region_size` words, so there are `dimensions / region_size` filters."""

    region_size: int = bounded_field("region", 3, 1, 16)

    def __post_init__(self) -> None:
        if self.dimensions % self.region_size:
            raise UsageError(
                f"`dimensions` is {self.dimensions}; give `region` ({self.region_size}) times the number "
                "of filters."
            )


class OneHotCnn(NeuralClassifier):
    used_options = ("device",)
    defaults = OneHotCnnSettings(
        tokenizer=Tokenizer(max_tokens=500, clean=True),
        dimensions=3 * 256,
        whiten=False,
        dropout=0.5,
        schedule=Schedule(epochs=20, max_learning_rate=2e-3, decay_epochs=6, embedding_lr_multiplier=2),
    )

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        return super().fit(snapshot, replace(options, embedding=Embedding("random")))

    @staticmethod
    def create_encoder(settings: OneHotCnnSettings, embedding: WordEmbeddingLayer[Any]) -> ConvEncoder:
        convolution_settings = ConvolutionSettings(
            heights=(settings.region_size,), filters_per_height=settings.dimensions // settings.region_size
        )
        encoder = ConvEncoder(embedding, convolution_settings)
        encoder.weight.requires_grad_(False).copy_(torch.eye(settings.dimensions))
        return encoder
