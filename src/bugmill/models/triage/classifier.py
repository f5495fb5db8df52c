"""The base class of the triage networks: a text encoder, ReLU, dropout, and a softmax over the fixers."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from bugmill.embeddings.word_vectors import WordVectors
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.nn.convolution import ConvEncoder
from bugmill.models.nn.corpus import Batch, Corpus, IndexArray
from bugmill.models.nn.devices import seed_torch
from bugmill.models.nn.embedding_layers import WordEmbeddingLayer
from bugmill.models.nn.reader import NetworkSettings, TextReader, identify_training_rows
from bugmill.models.nn.recurrence import AttentionLstmEncoder
from bugmill.models.nn.trainer import Trainer, TrainingProblem
from bugmill.models.nn.weights import load_weights
from bugmill.models.rows import ReportAtCreation, read_triage_rows
from bugmill.models.settings import bounded_field
from bugmill.models.triage.base import Scores, TriageModel
from bugmill.models.triage.labels import list_classes
from bugmill.snapshot import Snapshot

Encoder = ConvEncoder | AttentionLstmEncoder
LabeledReports = tuple[list[ReportAtCreation], list[str]]
"""Reports, and the fixer of each."""


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(NetworkSettings):
    """The loss includes `l2_penalty` / 2 times the squared norm of the output layer's parameters.

    A nonzero `prefix_token_count` also encodes that many leading tokens alone, and adds their features.
    Max-pooling discards positions, and the prefix is the summary even if the data has no column for it.
    """

    prefix_token_count: int = bounded_field("opening", 0, 0, 1000)
    dropout: float = bounded_field("dropout", 0.0, 0, 0.95)
    label_smoothing: float = bounded_field("label_smoothing", 0.0, 0, 0.9)
    l2_penalty: float = bounded_field("l2", 0.0, 0, 100)


class ClassifierNetwork(nn.Module):
    """Returns class logits. With a `prefix_token_count`, the second half of a corpus holds the prefixes."""

    def __init__(self, encoder: Encoder, settings: ClassifierSettings, class_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = settings.dropout
        self.prefix_token_count = settings.prefix_token_count
        self.output = nn.Linear(encoder.feature_count, class_count)
        nn.init.xavier_uniform_(self.output.weight)

    def forward(self, corpus: Corpus, batch: Batch) -> Tensor:
        if self.prefix_token_count:
            prefix_indexes = batch.device_indexes + self._count_reports(corpus)
            batch = Batch(
                self._append_prefix_rows(corpus, batch.host_indexes),
                torch.cat([batch.device_indexes, prefix_indexes]),
            )
        # ReLU is monotonic, so it commutes with max-pooling.
        features = self.encoder(corpus, batch).relu()
        if self.prefix_token_count:
            features = features.unflatten(0, (2, -1)).sum(0) / 2**0.5
        if self.training and self.dropout:
            # Three times as fast as torch's dropout on a CPU.
            features = features * torch.rand_like(features).ge_(self.dropout).div_(1 - self.dropout)
        logits: Tensor = self.output(features)
        return logits

    @torch.no_grad()
    def predict_logits(self, corpus: Corpus) -> Tensor:
        """Return the logits of every report in `corpus`."""
        return torch.cat(
            [self(corpus, batch) for batch in corpus.iterate_batches(self._count_reports(corpus))]
        )

    def get_graph_key(self, corpus: Corpus, rows: IndexArray) -> Hashable | None:
        return self.encoder.get_graph_key(corpus, self._append_prefix_rows(corpus, rows))

    def _count_reports(self, corpus: Corpus) -> int:
        return len(corpus.lengths) // (2 if self.prefix_token_count else 1)

    def _append_prefix_rows(self, corpus: Corpus, rows: IndexArray) -> IndexArray:
        return np.concatenate([rows, rows + self._count_reports(corpus)]) if self.prefix_token_count else rows


@dataclass
class NeuralClassifier(TriageModel):
    """A score is the fixer's softmax probability. `people` are the classes."""

    used_options: ClassVar[tuple[str, ...]] = ("embedding", "device")

    reader: TextReader[Any]
    network: ClassifierNetwork
    people: list[str]

    @staticmethod
    @abstractmethod
    def create_encoder(settings: Any, embedding: WordEmbeddingLayer[Any]) -> Encoder:
        """Return the model's text encoder, whose first layer is `embedding`."""

    @classmethod
    def fit_word_vectors(cls, snapshot: Snapshot, options: TrainingOptions) -> WordVectors:
        """Return the word vectors from which `fit` would start."""
        settings: NetworkSettings = cls.resolve_settings(options)
        reports, _ = read_triage_rows(snapshot, "train")
        return settings.fit_word_vectors(identify_training_rows(snapshot), reports, options)

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        reports, fixers = read_triage_rows(snapshot, "train")
        validation_rows = read_triage_rows(snapshot, "valid")
        people = list_classes(fixers)
        settings = cls.resolve_settings(options)
        reader, table = TextReader.fit(settings, identify_training_rows(snapshot), reports, options)
        with seed_torch(options.seed, reader.device):
            model = cls.create_untrained(reader, reader.create_embedding_layer(table), people)
            problem = model.create_problem((reports, fixers), validation_rows)
            result = Trainer(problem, settings.schedule, options).run("Training the network")
        return model, replace(result, notes=result.notes + settings.list_fallback_notes(reader.settings))

    @classmethod
    def create_untrained(
        cls, reader: TextReader[Any], embedding: WordEmbeddingLayer[Any], people: list[str]
    ) -> Self:
        network = ClassifierNetwork(
            cls.create_encoder(reader.settings, embedding), reader.settings, len(people)
        )
        return cls(reader, network.to(reader.device), people)

    def create_problem(
        self, training_rows: LabeledReports, validation_rows: LabeledReports
    ) -> TrainingProblem:
        """Return the cross-entropy objective on `training_rows`, validated by mean reciprocal rank."""
        corpus, labels = self._encode_rows(*training_rows)
        validation_corpus, validation_labels = self._encode_rows(*validation_rows)
        network, settings = self.network, self.reader.settings

        def compute_loss(batch: Batch) -> Tensor:
            logits = network(corpus, batch)
            loss = cross_entropy(
                logits, labels[batch.device_indexes], label_smoothing=settings.label_smoothing
            )
            if settings.l2_penalty:
                squared_norm = sum(parameter.square().sum() for parameter in network.output.parameters())
                loss += settings.l2_penalty / 2 * squared_norm
            return loss

        def compute_mean_reciprocal_rank() -> float:
            logits = network.predict_logits(validation_corpus)
            ranks = (logits >= logits.gather(1, validation_labels[:, None])).sum(1)
            # A report whose fixer is not a class counts as a miss, as in evaluation.
            return (1 / ranks).sum().item() / len(validation_rows[0])

        validate = compute_mean_reciprocal_rank if len(validation_labels) else None
        return TrainingProblem(
            network, len(labels), compute_loss, "mrr", validate, partial(network.get_graph_key, corpus)
        )

    def _encode_rows(self, reports: list[ReportAtCreation], fixers: list[str]) -> tuple[Corpus, Tensor]:
        """Return the corpus and the class indexes of the rows whose fixer is one of `people`."""
        class_indexes = {person: index for index, person in enumerate(self.people)}
        kept_reports = [
            report for report, fixer in zip(reports, fixers, strict=True) if fixer in class_indexes
        ]
        labels = [class_indexes[fixer] for fixer in fixers if fixer in class_indexes]
        return self._tokenize_reports(kept_reports), torch.tensor(
            labels, dtype=torch.int64, device=self.reader.device
        )

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        logits = self.network.predict_logits(self._tokenize_reports(reports))
        return self.people, logits.double().softmax(1).cpu().numpy()

    def _tokenize_reports(self, reports: Sequence[ReportAtCreation]) -> Corpus:
        return self.reader.create_corpus(reports, self.network.prefix_token_count)

    def export_state(self) -> ModelState:
        return self.reader.export_state(self.network, {}, {"people": self.people})

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        reader, embedding = TextReader.restore(cls.defaults, state, device)
        model = cls.create_untrained(reader, embedding, state.tables["people"])
        load_weights(model.network.eval(), state.arrays)
        return model
