"""The interface of every model: it is fitted on a snapshot, and its state is JSON and arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

from bugmill.common.arrays import Array
from bugmill.embeddings.embedding import Embedding
from bugmill.errors import UsageError
from bugmill.models.settings import flatten_settings, override_settings
from bugmill.snapshot import Snapshot

REFIT_CAVEAT = "Learned from the validation rows as well as the training rows."
MAX_SEED = 2**32 - 1
_EMBEDDING_CAVEATS = {
    "skipgram": "The word vectors are skip-gram, fitted on the training rows, and not published ones.",
    "random": "The word vectors started at random.",
    "vectors": "The word vectors are from `bugmill vectors`: skip-gram, unless it was given others.",
}


@dataclass(frozen=True)
class TrainingOptions:
    """The user's training options. None selects the model's default.

    `settings` override the model's defaults, or those of its `preset`. A model ignores `embedding`, `encoder`
    (a sentence encoder's name, or `none`) and `device` unless its `used_options` lists them. A network saves
    each epoch in the file `checkpoint`, and resumes from it.
    """

    embedding: Embedding = field(default_factory=lambda: Embedding("skipgram"))
    epochs: int | None = None
    patience: int | None = None
    device: str | None = None
    seed: int = 0
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    encoder: str | None = None
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        for name, value in (("epochs", self.epochs), ("patience", self.patience)):
            if value is not None and value < 1:
                raise UsageError(f"`{name}` is {value}; give 1 or more.")
        if not 0 <= self.seed <= MAX_SEED:
            raise UsageError(f"`seed` is {self.seed}; give a number from 0 to {MAX_SEED}.")

    def describe_identity(self) -> dict[str, Any]:
        """Return, as JSON, the options that determine a model. Sweep trial ids are hashed from it."""
        return {
            "seed": self.seed,
            "preset": self.preset,
            "set": dict(sorted(self.settings.items())),
            "embedding": self.embedding.spec,
            "encoder": self.encoder,
        }


@dataclass(frozen=True)
class Epoch:
    """One pass over the training rows. A higher `validation_score` is better."""

    epoch: int
    training_loss: float
    validation_score: float | None
    seconds: float

    def to_json(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "training_loss": self.training_loss,
            "validation_score": self.validation_score,
            "seconds": self.seconds,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["epoch"], stored["training_loss"], stored["validation_score"], stored["seconds"])


@dataclass(frozen=True)
class FitResult:
    """The record of a fit. `history` has one entry per epoch; `notes` are repeated in every result."""

    history: tuple[Epoch, ...] = ()
    validation_metric: str | None = None
    chosen_epoch: int | None = None
    device: str = "cpu"
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelState:
    """The stored form of a model: `settings` in `model.json`, `tables.json`, and `arrays` in `weights.npz`.

    Every key is part of the model format: write it as a string literal, and see `migrations.py` to change it.
    """

    settings: dict[str, Any]
    tables: dict[str, Any]
    arrays: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class NoSettings:
    """The settings of a model that has none."""


class Model(ABC):
    """A fitted model."""

    defaults: ClassVar[Any] = NoSettings()
    """The settings that users can change; see `settings.py`."""

    presets: ClassVar[Mapping[str, Any]] = {}
    """Named alternatives to `defaults`."""

    used_options: ClassVar[tuple[str, ...]] = ()
    """Which of the options `embedding`, `encoder` and `device` the model uses."""

    uses_history: ClassVar[bool] = False
    """Whether a prediction uses the tracker's events before the report's creation, besides the weights."""

    caveats: ClassVar[tuple[str, ...]] = ()
    """Sentences about the method that every table of its results includes."""

    info: Mapping[str, Any] = MappingProxyType({})
    """The content of `model.json`, for a model that was loaded."""

    @classmethod
    def resolve_settings(cls, options: TrainingOptions) -> Any:
        """Return the defaults or `options.preset`, overridden by `options`.

        Raises `UsageError` if invalid.
        """
        if options.preset is not None and options.preset not in cls.presets:
            advice = f"choose {' or '.join(cls.presets)}" if cls.presets else "leave it out"
            raise UsageError(f"This model has no preset {options.preset!r}; {advice}.")
        base_settings = cls.presets[options.preset] if options.preset else cls.defaults
        known_names = flatten_settings(base_settings).keys()
        if unknown_names := options.settings.keys() - known_names:
            advice = f"choose from {', '.join(known_names)}" if known_names else "leave it out"
            raise UsageError(f"This model has no setting {min(unknown_names)!r}; {advice}.")
        changes = dict(options.settings)
        if options.epochs:
            changes["epochs"] = options.epochs
        if options.patience:
            changes["patience"] = options.patience
        return override_settings(base_settings, changes)

    @classmethod
    def normalize_options(cls, options: TrainingOptions) -> TrainingOptions:
        """Validate `options` and return their canonical form, in which equivalent options are equal.

        Options that the model ignores have their defaults, and `settings` holds exactly the values that
        differ from the defaults or the preset.
        """
        settings = cls.resolve_settings(options)
        base_values = flatten_settings(cls.resolve_settings(TrainingOptions(preset=options.preset)))
        values = flatten_settings(settings)
        changes = {name: value for name, value in values.items() if value != base_values[name]}
        if hasattr(settings, "find_unused_settings"):
            conditions = settings.find_unused_settings(options.embedding)
            if unused_names := changes.keys() & conditions.keys():
                name = min(unused_names)
                raise UsageError(f"`{name}` does nothing {conditions[name]}; leave it out.")
        used_values = {name: getattr(options, name) for name in cls.used_options}
        return TrainingOptions(**used_values, seed=options.seed, preset=options.preset, settings=changes)

    @classmethod
    def list_caveats(cls, options: TrainingOptions) -> tuple[str, ...]:
        """Return `caveats`, followed by those that result from `options`."""
        caveats = list(cls.caveats)
        if "embedding" in cls.used_options and options.embedding.kind in _EMBEDDING_CAVEATS:
            caveats.append(_EMBEDDING_CAVEATS[options.embedding.kind])
        if flatten_settings(cls.resolve_settings(options)).get("refit"):
            caveats.append(REFIT_CAVEAT)
        return tuple(caveats)

    @classmethod
    @abstractmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        """Fit on the snapshot's training rows, and tune on its validation rows."""

    @abstractmethod
    def export_state(self) -> ModelState:
        """Return the state to store."""

    @classmethod
    @abstractmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        """Return the model that `state` came from. Raise KeyError for a missing key; never use a default."""

    def with_history(self, snapshot: Snapshot) -> Self:
        """Return this model with the events of `snapshot`. A prediction uses only those before its report."""
        return self
