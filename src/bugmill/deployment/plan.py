"""The options of a run's build and training stages."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec

from bugmill.common import extras
from bugmill.deployment.links import validate_url_template
from bugmill.embeddings.sentence_encoder import NO_ENCODER, SentenceEncoder
from bugmill.errors import BugmillError, UsageError
from bugmill.models import registry
from bugmill.models.base import TrainingOptions

type ModelId = tuple[str, str]
"""A task's name and a model's name."""

_DEFAULT_EMBEDDING = "skipgram"
_RANDOM_EMBEDDING = "random"
_ENCODER_HASH_LENGTH = 8
_ENCODER_UNAVAILABLE_WARNING = (
    "The sentence encoder could not be downloaded from the Hugging Face hub, so duplicate search uses only "
    "lexical features. The next run tries again; `--encoder none` skips the download, and "
    "`--encoder DIRECTORY` uses a local copy."
)
_RANDOM_EMBEDDING_HINT = (
    "No word vectors were trained for the comparison networks. This does not affect suggestions."
)


@dataclass(frozen=True)
class Plan:
    """The options that `bugmill.run` documents. They are validated here, before any report is collected."""

    projects: Sequence[str] | None = None
    split: str | None = None
    min_fixes: int | None = None
    epochs: int | None = None
    device: str | None = None
    seed: int = 0
    encoder: str | None = None
    link: str | None = None
    types: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.split not in (None, "time", "random"):
            raise UsageError(
                f"`split` is {self.split!r}; a run accepts time or random, and `bugmill build` the others."
            )
        TrainingOptions(epochs=self.epochs, seed=self.seed)
        if self.link:
            validate_url_template(self.link)
        extras.require_modules(*extras.MODULES)
        if self.device:
            from bugmill.models.nn.devices import choose_device

            choose_device(self.device)
        if self.encoder and self._sentence_encoder:
            # Encoding a text loads the encoder's files, which may exist but be unreadable.
            self._sentence_encoder.encode(["test"])

    def choose_encoder(self, task: str, model: str) -> str | None:
        """Return the `encoder` training option: None for the default, or if the model uses no encoder."""
        if not _accepts_option(task, model, "encoder"):
            return None
        return self.encoder or (None if self._sentence_encoder else NO_ENCODER)

    def choose_embedding(self, task: str, model: str) -> str:
        """Return the `embedding` training option. Without gensim, a network starts from random vectors."""
        if _accepts_option(task, model, "embedding") and not find_spec("gensim"):
            return _RANDOM_EMBEDDING
        return _DEFAULT_EMBEDDING

    def format_directory_name(self, task: str, model: str) -> str:
        """Return a name with every option that affects the model. The snapshot's hash covers the seed."""
        parts = [model]
        if self.epochs:
            parts.append(f"epochs{self.epochs}")
        if self.choose_encoder(task, model):
            parts += ["encoder", self._hash_encoder()]
        if self.choose_embedding(task, model) == _RANDOM_EMBEDDING:
            parts.append(_RANDOM_EMBEDDING)
        return "-".join(parts)

    def list_warnings(self, models: Collection[ModelId]) -> list[str]:
        """Return the fallbacks for `models` that affect suggestions, and so are shown to every user."""
        needs_default = not self.encoder and any(_accepts_option(*model, "encoder") for model in models)
        return [_ENCODER_UNAVAILABLE_WARNING] if needs_default and not self._sentence_encoder else []

    def list_hints(self, models: Collection[ModelId]) -> list[str]:
        """Return the fallbacks for `models` that concern only the operator of the run."""
        if any(self.choose_embedding(*model) == _RANDOM_EMBEDDING for model in models):
            return [f"{_RANDOM_EMBEDDING_HINT} {extras.format_install_hint('gensim')}"]
        return []

    def _hash_encoder(self) -> str:
        if not self._sentence_encoder:
            return NO_ENCODER
        description = json.dumps(self._sentence_encoder.describe_identity())
        return hashlib.sha256(description.encode()).hexdigest()[:_ENCODER_HASH_LENGTH]

    @cached_property
    def _sentence_encoder(self) -> SentenceEncoder | None:
        """None for `none`, or if the default is unavailable. Any other unavailable encoder is an error."""
        try:
            return SentenceEncoder.from_name(self.encoder)
        except BugmillError:
            if self.encoder:
                raise
            return None


def _accepts_option(task: str, model: str, option: str) -> bool:
    return option in registry.load_model_class(task, model).used_options
