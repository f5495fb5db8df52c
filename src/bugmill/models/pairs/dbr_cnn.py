"""DBR-CNN of Xie et al. (2018) as a pairs model: its settings, training and storage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bugmill.common.arrays import Array
from bugmill.common.auc import compute_auc
from bugmill.embeddings.word_vectors import WordVectors
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.nn.corpus import Batch
from bugmill.models.nn.devices import seed_torch
from bugmill.models.nn.reader import TextReader, identify_training_rows
from bugmill.models.nn.trainer import Schedule, Trainer, TrainingProblem
from bugmill.models.nn.weights import load_weights
from bugmill.models.pairs.base import (
    LabeledPairs,
    PairModel,
    compute_days_apart,
    get_distinct_reports,
    has_both_labels,
    read_pairs,
    read_training_pairs,
)
from bugmill.models.pairs.dbr_network import DbrNetwork, DbrSettings, EncodedPairs
from bugmill.models.rows import Pair, ReportAtCreation
from bugmill.snapshot import Snapshot
from bugmill.text.tokens import MAX_CHARACTERS, Tokenizer

DEFAULT_SETTINGS = DbrSettings(
    tokenizer=Tokenizer(max_tokens=500, drop_stop_words=True),
    stem=True,
    hash_bucket_count=4096,
    idf_exponent=0.3,
    noise_scale=1,
    spans=(0, 400, MAX_CHARACTERS),
    center_activations=True,
    heights=(1,),
    filters_per_height=3072,
    schedule=Schedule(epochs=12, patience=2, max_learning_rate=1e-4, min_learning_rate=1e-4),
)
PAPER_SETTINGS = DbrSettings(
    tokenizer=Tokenizer(drop_stop_words=True),
    stem=True,
    hash_bucket_count=4096,
    whiten=False,
    heights=(4, 5, 6),
    filters_per_height=100,
    schedule=Schedule(epochs=12, patience=3, max_learning_rate=1e-3, min_learning_rate=1e-4, decay_epochs=8),
)


@dataclass
class DbrCnn(PairModel):
    """A score is the logistic layer's output. It is a probability only among balanced pairs."""

    defaults = DEFAULT_SETTINGS
    presets = {"paper": PAPER_SETTINGS}  # noqa: RUF012
    used_options = ("embedding", "device")

    reader: TextReader[DbrSettings]
    network: DbrNetwork
    threshold: float = 0.5

    @staticmethod
    def compute_metadata_features(
        first: ReportAtCreation, second: ReportAtCreation
    ) -> tuple[float, float, float]:
        """Return: a shared component, -log(1 + days apart), and equal priority. A missing field gives NaN."""
        shares_component = same_priority = math.nan
        if first.components and second.components:
            shares_component = float(not {*first.components}.isdisjoint(second.components))
        if first.priority and second.priority:
            same_priority = float(first.priority == second.priority)
        return shares_component, -math.log1p(compute_days_apart(first, second)), same_priority

    @classmethod
    def fit_word_vectors(cls, snapshot: Snapshot, options: TrainingOptions) -> WordVectors:
        settings: DbrSettings = cls.resolve_settings(options)
        reports = get_distinct_reports(read_training_pairs(snapshot).pairs)
        return settings.fit_word_vectors(identify_training_rows(snapshot), reports, options)

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        train, valid = read_training_pairs(snapshot), read_pairs(snapshot, "valid")
        model, fit = cls.fit_network(train, valid, identify_training_rows(snapshot), options)
        return model, replace(fit, notes=(*fit.notes, *model._fit_threshold(snapshot)))

    @classmethod
    def fit_network(
        cls, train: LabeledPairs, valid: LabeledPairs, origin: str, options: TrainingOptions
    ) -> tuple[Self, FitResult]:
        """Fit the network, but not the threshold. `origin` comes from `identify_training_rows`."""
        settings = cls.resolve_settings(options)
        reader, embedding_table = TextReader.fit(settings, origin, get_distinct_reports(train.pairs), options)
        sample = _sample_pairs(train, settings.max_training_pairs, options.seed)
        with seed_torch(options.seed, reader.device):
            model = cls(
                reader,
                DbrNetwork(reader.settings, reader.create_embedding_layer(embedding_table)).to(reader.device),
            )
            fit = Trainer(model._create_problem(sample, valid), settings.schedule, options).run(
                "Training DBR-CNN"
            )
        notes = fit.notes + settings.list_fallback_notes(reader.settings)
        if len(sample.pairs) < len(train.pairs):
            notes += (f"It learned from {len(sample.pairs):,} of the {len(train.pairs):,} training pairs.",)
        return model, replace(fit, notes=notes)

    def _create_problem(self, train: LabeledPairs, valid: LabeledPairs) -> TrainingProblem:
        train_pairs, valid_pairs = self._encode_pairs(train.pairs), self._encode_pairs(valid.pairs)
        labels = torch.tensor(train.labels, dtype=torch.float32, device=self.reader.device)
        self.network.initialize_from_data(train_pairs, labels)

        def compute_loss(batch: Batch) -> Tensor:
            return binary_cross_entropy_with_logits(
                self.network(train_pairs, batch), labels[batch.device_indexes]
            )

        def compute_validation_auc() -> float:
            logits = self.network.predict_logits(valid_pairs).cpu().numpy()
            is_duplicate = np.array(valid.labels, bool)
            return compute_auc(logits[is_duplicate], logits[~is_duplicate])

        validate = compute_validation_auc if has_both_labels(valid.labels) else None
        corpus, text_rows = train_pairs.corpus, train_pairs.sides.host_indexes
        return TrainingProblem(
            self.network,
            len(labels),
            compute_loss,
            "auc",
            validate,
            get_graph_key=lambda batch: self.network.encoder.get_graph_key(
                corpus, text_rows[..., batch].ravel()
            ),
        )

    def _encode_pairs(self, pairs: Sequence[Pair]) -> EncodedPairs:
        spans, device = self.reader.settings.spans, self.reader.device
        rows_by_text: dict[ReportAtCreation, int] = {}
        span_rows_by_report = {}
        for report in get_distinct_reports(pairs):
            truncated = [replace(report, description=report.description[:span]) for span in spans]
            span_rows_by_report[report] = [
                rows_by_text.setdefault(text, len(rows_by_text)) for text in truncated
            ]
        rows = np.array([[span_rows_by_report[report] for report in pair] for pair in pairs], np.int64)
        sides = rows.reshape(len(pairs), 2, len(spans)).transpose(1, 2, 0).copy()
        metadata = torch.tensor([self.compute_metadata_features(*pair) for pair in pairs], device=device)
        return EncodedPairs(
            self.reader.create_corpus(list(rows_by_text)), Batch.from_indexes(device, sides), metadata
        )

    def score_pairs(self, pairs: Sequence[Pair]) -> Array:
        encoded = self._encode_pairs(pairs)
        scores = self.network.predict_logits(encoded).double().sigmoid().cpu().numpy()
        # All reports without words have the same features, and would look like duplicates of each other.
        have_words = encoded.corpus.has_words[encoded.sides.host_indexes].any(1).all(0)
        return np.where(have_words, scores, 0)

    def export_state(self) -> ModelState:
        return self.reader.export_state(self.network, {"threshold": self.threshold}, {})

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        reader, words = TextReader.restore(DEFAULT_SETTINGS, state, device)
        network = DbrNetwork(reader.settings, words)
        load_weights(network, state.arrays)
        return cls(reader, network.to(reader.device).eval(), state.settings["threshold"])


class SiameseCnn(DbrCnn):
    """The paper's traditional CNN: the cosine alone."""

    @staticmethod
    def compute_metadata_features(
        first: ReportAtCreation, second: ReportAtCreation
    ) -> tuple[float, float, float]:
        return math.nan, math.nan, math.nan


def _sample_pairs(labeled: LabeledPairs, max_count: int, seed: int) -> LabeledPairs:
    indexes = np.sort(np.random.default_rng(seed).permutation(len(labeled.pairs))[:max_count]).tolist()
    return LabeledPairs(
        [labeled.pairs[index] for index in indexes], [labeled.labels[index] for index in indexes]
    )
