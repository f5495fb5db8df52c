"""A network's input pipeline: its settings, tokenization, and the construction of its embedding layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bugmill.embeddings.embedding import PUBLISHED_KINDS, Embedding
from bugmill.embeddings.word_vectors import (
    DEFAULT_DIMENSIONS,
    WordVectors,
    create_random_vectors,
    whiten_partially,
)
from bugmill.models.base import ModelState, TrainingOptions
from bugmill.models.nn.corpus import ContextualCorpus, Corpus, TokenIdCorpus
from bugmill.models.nn.devices import choose_device
from bugmill.models.nn.embedding_layers import LookupEmbedding, ScalarMixEmbedding, WordEmbeddingLayer
from bugmill.models.nn.trainer import Schedule
from bugmill.models.nn.weights import EMBEDDING_TABLE, export_weights
from bugmill.models.rows import ReportAtCreation
from bugmill.models.settings import boolean_field, bounded_field, decode_settings, encode_settings
from bugmill.snapshot import Snapshot
from bugmill.text.idf import compute_clipped_idf
from bugmill.text.tokens import Tokenizer
from bugmill.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from bugmill.embeddings.contextual_features import ContextualFeatures

_UNKNOWN_WORD_STREAM = 1
_NOISE_STREAM = 2
"""Combined with the seed, these select independent random streams."""

_MIN_NORM = 1e-9
_LOOKUP_TABLE_SETTINGS = ("stem", "buckets", "whiten", "noise", "rarity", "word_dropout", "vector_pace")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """The settings of every network. Unknown words are hashed to `hash_bucket_count` vectors.

    With `whiten`, the initial word vectors are partially whitened and scaled to the mean norm `scale`. Each
    then gains a random vector of `noise_scale` times the mean norm, which separates related words. A nonzero
    `idf_exponent` makes each vector's norm proportional to that power of its word's IDF.
    """

    tokenizer: Tokenizer = field(default_factory=Tokenizer, metadata={"name": "tokenizer"})
    stem: bool = boolean_field("stem", default=False)
    hash_bucket_count: int = bounded_field("buckets", 1, 1, 10**6)
    dimensions: int = bounded_field("dimensions", DEFAULT_DIMENSIONS, 1, 4096)
    whiten: bool = boolean_field("whiten", default=True)
    scale: float = bounded_field("scale", 1.5, 0.001, 100)
    noise_scale: float = bounded_field("noise", 0.0, 0, 100)
    idf_exponent: float = bounded_field("rarity", 0.0, 0, 4)
    word_dropout: float = bounded_field("word_dropout", 0.0, 0, 0.9)
    schedule: Schedule = field(default_factory=Schedule, metadata={"name": "schedule"})

    def find_unused_settings(self, embedding: Embedding) -> dict[str, str]:
        """Return the declared name of each setting that has no effect, with the condition to report."""
        conditions = {} if self.schedule.row_wise else {"vector_pace": "unless `row_wise` is true"}
        if embedding.is_contextual:
            conditions |= dict.fromkeys(_LOOKUP_TABLE_SETTINGS, f"with {embedding.label}")
        elif embedding.kind in PUBLISHED_KINDS:
            conditions["dimensions"] = "with published vectors"
        return conditions

    def list_fallback_notes(self, effective_settings: "NetworkSettings") -> tuple[str, ...]:
        """Return a note for each way in which a fitted reader's `effective_settings` differ from these."""
        if self.stem == effective_settings.stem:
            return ()
        return ("Words were not stemmed, because PyStemmer was not installed.",)

    def fit_word_vectors(
        self, origin: str, reports: Sequence[ReportAtCreation], options: TrainingOptions
    ) -> WordVectors:
        """Return vectors for the words of the training `reports`, which `origin` identifies."""
        documents = [self.tokenizer(report.text) for report in reports]
        return options.embedding.create_vectors(
            documents, origin, stem=self.stem, seed=options.seed, dimensions=self.dimensions
        )


def identify_training_rows(snapshot: Snapshot) -> str:
    """Return the identifier of the snapshot's training rows, which a file of word vectors stores."""
    return f"{snapshot.hash}/{snapshot.fold or 0}"


@dataclass(frozen=True)
class TextReader[S: NetworkSettings]:
    """Converts reports to a `Corpus` on `device`, with `contextual_features` or else `vocabulary`."""

    settings: S
    device: torch.device
    embedding_kind: str
    vocabulary: Vocabulary
    contextual_features: "ContextualFeatures | None" = None

    @classmethod
    def fit(
        cls, settings: S, origin: str, reports: Sequence[ReportAtCreation], options: TrainingOptions
    ) -> tuple[Self, Tensor | None]:
        """Return a reader for the training `reports`, and the initial embedding table if it has one."""
        device, embedding = choose_device(options.device), options.embedding
        if embedding.is_contextual:
            return cls(
                settings, device, embedding.kind, Vocabulary({}), embedding.load_features(device)
            ), None
        vectors = settings.fit_word_vectors(origin, reports, options)
        table = _create_initial_table(vectors.matrix, settings, options.seed)
        settings = replace(settings, stem=vectors.vocabulary.stemmed, dimensions=table.shape[1])
        reader = cls(settings, device, embedding.kind, vectors.vocabulary)
        if settings.idf_exponent:
            table = reader._scale_by_idf(table, reports)
        return reader, torch.from_numpy(table)

    def _scale_by_idf(
        self, table: NDArray[np.float32], reports: Sequence[ReportAtCreation]
    ) -> NDArray[np.float32]:
        """Return `table` with longer vectors for rare words, so that max-pooling tends to select them."""
        distinct_ids = np.concatenate([np.unique(token_ids) for token_ids in self._encode_reports(reports)])
        idf = compute_clipped_idf(np.bincount(distinct_ids, minlength=len(table)), len(reports))
        norms = np.linalg.norm(table, axis=1)
        target_norms = (idf / idf.max()) ** self.settings.idf_exponent * norms.mean()
        factors: NDArray[np.float32] = (target_norms / norms.clip(min=_MIN_NORM)).astype(np.float32)
        return table * factors[:, None]

    def _encode_reports(self, reports: Sequence[ReportAtCreation]) -> list[NDArray[np.int32]]:
        tokenizer, bucket_count = self.settings.tokenizer, self.settings.hash_bucket_count
        return [self.vocabulary.encode(tokenizer(report.text), bucket_count) for report in reports]

    def create_embedding_layer(self, table: Tensor | None) -> WordEmbeddingLayer[Any]:
        """Return a network's first layer. Raises KeyError if it needs an embedding `table` and has none."""
        settings = self.settings
        if self.contextual_features:
            encoder = self.contextual_features.encoder
            return ScalarMixEmbedding(
                encoder.layer_count, encoder.hidden_size, settings.dimensions, settings.scale
            )
        if table is None:
            raise KeyError(EMBEDDING_TABLE)
        return LookupEmbedding(table, settings.word_dropout)

    def create_corpus(self, reports: Sequence[ReportAtCreation], prefix_token_count: int = 0) -> Corpus:
        """Return a row per report.

        A nonzero `prefix_token_count` appends a row per report, truncated to it.
        """
        documents: list[Any] = []
        if self.contextual_features:
            documents += [self.settings.tokenizer.split_preserving_case(report.text) for report in reports]
        else:
            documents += self._encode_reports(reports)
        if prefix_token_count:
            documents += [document[:prefix_token_count] for document in documents]
        if self.contextual_features:
            return ContextualCorpus(documents, self.contextual_features, self.device)
        return TokenIdCorpus(documents, self.device)

    def export_state(
        self, network: nn.Module, settings: dict[str, Any], tables: dict[str, Any]
    ) -> ModelState:
        """Return the state of this reader and its `network`, with the model's own `settings` and `tables`."""
        reader_settings = encode_settings(self.settings) | {"embedding": self.embedding_kind}
        if features := self.contextual_features:
            reader_settings |= {"source": features.source, "fingerprint": features.fingerprint}
        reader_tables = {"vocabulary": self.vocabulary.ids_by_word}
        return ModelState(reader_settings | settings, reader_tables | tables, export_weights(network))

    @classmethod
    def restore(
        cls, template: S, state: ModelState, device_name: str | None
    ) -> tuple[Self, WordEmbeddingLayer[Any]]:
        """Return the stored reader, whose settings have the type of `template`, and its embedding layer."""
        stored, device = state.settings, choose_device(device_name)
        features = None
        if "source" in stored:
            embedding = Embedding(stored["embedding"], stored["source"])
            features = embedding.load_features(device, stored["fingerprint"])
        vocabulary = Vocabulary(state.tables["vocabulary"], stored["stem"])
        reader = cls(decode_settings(template, stored), device, stored["embedding"], vocabulary, features)
        table = state.arrays.get(EMBEDDING_TABLE)
        return reader, reader.create_embedding_layer(None if table is None else torch.from_numpy(table))


def _create_initial_table(
    vectors: NDArray[np.float32], settings: NetworkSettings, seed: int
) -> NDArray[np.float32]:
    """Return a zero row for padding, the transformed word `vectors`, and a random row per hash bucket."""
    word_count, dimensions = vectors.shape
    if settings.whiten:
        vectors = whiten_partially(vectors) * settings.scale
    if settings.noise_scale:
        noise_norm = settings.noise_scale * np.linalg.norm(vectors, axis=1).mean()
        vectors = vectors + noise_norm * create_random_vectors(word_count, dimensions, (seed, _NOISE_STREAM))
    unknown_vectors = create_random_vectors(
        settings.hash_bucket_count, dimensions, (seed, _UNKNOWN_WORD_STREAM)
    )
    mean_norm = np.linalg.norm(vectors, axis=1).mean()
    return np.concatenate([np.zeros_like(vectors[:1]), vectors, unknown_vectors * mean_norm])
