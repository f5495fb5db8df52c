"""The `--embedding` option: static word vectors, or the layers of a frozen contextual encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from bugmill.common import extras
from bugmill.embeddings import weight_files
from bugmill.embeddings.word_vectors import DEFAULT_DIMENSIONS, WordVectors, create_random_vectors
from bugmill.errors import BugmillError, NotEnoughDataError, UsageError
from bugmill.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from bugmill.embeddings.contextual_features import ContextualFeatures

_FITTED_KINDS = ("skipgram", "random")
PUBLISHED_KINDS = ("word2vec", "glove")
_FILE_KINDS = ("vectors", *PUBLISHED_KINDS)
_CONTEXTUAL_KINDS = ("elmo", "hf")
_MIN_HUB_PATH_PARTS = {"hf": 1, "elmo": 2}
_MIN_HUB_FILE_PARTS = 3
"""OWNER/REPOSITORY/FILE"""

_REQUIRED_LIBRARIES = {
    "skipgram": ("gensim", "diskcache"),
    "word2vec": ("gensim",),
    "glove": ("gensim",),
    "elmo": ("h5py", "diskcache"),
    "hf": ("transformers", "diskcache"),
}


@dataclass(frozen=True)
class Embedding:
    """`source` is an absolute path or an `hf://` address, for the kinds that have one."""

    kind: str
    source: str = ""

    @classmethod
    def parse(cls, spec: str) -> "Embedding":
        """Return the embedding that `spec`, `KIND` or `KIND:SOURCE`, names. Nothing is read or downloaded."""
        kind, _, source = spec.partition(":")
        if spec in _FITTED_KINDS:
            return cls(spec)
        if kind in _FILE_KINDS + _CONTEXTUAL_KINDS and source:
            min_parts = _MIN_HUB_PATH_PARTS.get(kind, _MIN_HUB_FILE_PARTS)
            return cls(kind, weight_files.resolve_weights_source(source, min_hub_parts=min_parts))
        raise UsageError(
            f"There is no embedding {spec!r}; choose skipgram, random, vectors:PATH, word2vec:PATH, "
            "glove:PATH, elmo:PATH or hf:NAME."
        )

    @property
    def spec(self) -> str:
        """The text that parses to this embedding, from any working directory."""
        return f"{self.kind}:{self.source}" if self.source else self.kind

    @property
    def label(self) -> str:
        """The kind and the base name of the file or model, for tables and notes."""
        return f"{self.kind}:{weight_files.get_base_name(self.source)}" if self.source else self.kind

    @property
    def is_contextual(self) -> bool:
        """Whether `load_features` applies, rather than `create_vectors`."""
        return self.kind in _CONTEXTUAL_KINDS

    def create_vectors(
        self,
        documents: Sequence[Sequence[str]],
        origin: str,
        *,
        stem: bool,
        seed: int,
        dimensions: int = DEFAULT_DIMENSIONS,
    ) -> WordVectors:
        """Return vectors for the words of the training `documents`, which `origin` identifies.

        `stem` has no effect without PyStemmer. Vectors from a file keep their own `dimensions`.
        """
        if self.is_contextual:
            raise UsageError(
                f"{self.label} has no fixed vector for a word; choose skipgram, random, word2vec:PATH "
                "or glove:PATH."
            )
        if self.kind == "vectors":
            return _load_saved_vectors(weight_files.fetch_file(self.source), origin, stem)
        self.require_libraries(
            " Or use `bugmill train --embedding random`, or `bugmill train --embedding vectors:PATH` with a "
            "file from `bugmill vectors` on another machine."
        )
        vocabulary = Vocabulary.fit(documents, stem=stem and bool(find_spec("Stemmer")))
        if not vocabulary.size:
            raise NotEnoughDataError(
                "No word occurs twice in the training reports; check that their summaries were imported."
            )
        if self.kind == "random":
            matrix = create_random_vectors(vocabulary.size, dimensions, seed)
        elif self.kind == "skipgram":
            from bugmill.embeddings import skipgram

            matrix = skipgram.fit_skipgram(vocabulary, documents, dimensions, seed)
        else:
            from bugmill.embeddings import published

            matrix = published.look_up_vectors(weight_files.fetch_file(self.source), vocabulary, seed)
        return WordVectors(vocabulary, matrix, origin)

    def load_features(self, device: "torch.device", fingerprint: str | None = None) -> "ContextualFeatures":
        """Load the frozen encoder on `device`.

        A stored model passes the `fingerprint` that it was trained with.
        """
        self.require_libraries()
        from bugmill.embeddings.contextual_features import ContextualFeatures

        return ContextualFeatures.load(self.kind, self.source, device, fingerprint)

    def require_libraries(self, alternatives: str = "") -> None:
        """Raise `BugmillError` if a library for this kind is missing. `alternatives` ends the message."""
        for library in _REQUIRED_LIBRARIES.get(self.kind, ()):
            if not find_spec(library):
                raise BugmillError(extras.format_install_hint(library) + alternatives)


def _load_saved_vectors(path: Path, origin: str, stem: bool) -> WordVectors:
    """Return the vectors in the file `path`, after checking that they match `origin` and `stem`."""
    vectors = WordVectors.load(path)
    if vectors.origin != origin:
        raise UsageError(
            f"{path} was fitted on another snapshot or fold, whose text may include the test reports; "
            "make it again with `bugmill vectors`."
        )
    if vectors.vocabulary.stemmed != stem:
        raise UsageError(
            f"This model reads {'stems' if stem else 'whole words'}, and {path} does not hold those; make it "
            "again with `bugmill vectors` and the same `--model`."
        )
    return vectors
