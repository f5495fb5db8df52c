"""The combinations of model and training options in a grid block, independent of snapshots and folds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bugmill.embeddings import weight_files
from bugmill.embeddings.embedding import Embedding
from bugmill.embeddings.sentence_encoder import NO_ENCODER
from bugmill.errors import UsageError
from bugmill.experiments.sweeps.grid import DEFAULT_CHOICE, GridBlock
from bugmill.models import registry
from bugmill.models.base import Model, TrainingOptions
from bugmill.models.settings import flatten_settings
from bugmill.models.training import choose_default_model


class ModelConfiguration(NamedTuple):
    """`options` are normalized: they hold only what the model reads, and what differs from its defaults."""

    model: str
    model_class: type[Model]
    options: TrainingOptions

    @property
    def uses_device(self) -> bool:
        return "device" in self.model_class.used_options

    @property
    def uses_embedding(self) -> bool:
        return "embedding" in self.model_class.used_options

    def get_weight_paths(self) -> dict[str, Path]:
        """Return the local paths in `options`, by their keys in `cell.json`."""
        paths = {
            "embedding": Path(self.options.embedding.source),
            "encoder": Path(self.options.encoder or ""),
        }
        return {key: path for key, path in paths.items() if path.is_absolute()}


def validate_configurations(blocks: Sequence[GridBlock], task: str, device: str | None) -> None:
    """Raise `UsageError` for an invalid model, option or path in `blocks`, or for an unavailable `device`.

    `device` is checked only if a model uses it. No snapshot is opened.
    """
    configurations = [item for block in blocks for item in generate_configurations(block, task)]
    for path in {path for item in configurations for path in item.get_weight_paths().values()}:
        if not path.exists():
            raise UsageError(f"There is no file or directory {path}; check the path of the weights.")
    if device and any(configuration.uses_device for configuration in configurations):
        from bugmill.models.nn.devices import choose_device  # Imports torch.

        choose_device(device)


def generate_configurations(block: GridBlock, task: str) -> Iterator[ModelConfiguration]:
    """Yield the configurations of `block`, including equal ones.

    A preset or setting applies only to the models that have it. One that no model has is passed to every
    model, which then raises `UsageError` with its valid names.
    """
    model_classes = _load_model_classes(block, task)
    known_presets = {DEFAULT_CHOICE}.union(*(model_class.presets for model_class in model_classes.values()))
    known_settings = {
        name for model_class in model_classes.values() for name in flatten_settings(model_class.defaults)
    }
    embeddings = [_resolve_embedding(spec, block.base_directory) for spec in block.embeddings]
    encoders = [_resolve_encoder(name, block.base_directory) for name in block.encoders]
    for model, model_class in model_classes.items():
        presets = _select_presets(block.presets, model_class, known_presets)
        setting_axes = _select_settings(block.settings, model_class, known_settings)
        combinations = product(presets, embeddings, encoders, block.seeds, product(*setting_axes.values()))
        for preset, embedding, encoder, seed, setting_values in combinations:
            settings = dict(zip(setting_axes, setting_values, strict=True))
            options = TrainingOptions(embedding, seed=seed, preset=preset, settings=settings, encoder=encoder)
            try:
                yield ModelConfiguration(model, model_class, model_class.normalize_options(options))
            except UsageError as error:
                raise UsageError(f"The grid's model {model}: {error}") from error


def _load_model_classes(block: GridBlock, task: str) -> dict[str, type[Model]]:
    named_presets = [preset for preset in block.presets if preset != DEFAULT_CHOICE]
    default_model = choose_default_model(task, block.embeddings, named_presets)
    names = [registry.resolve_model_name(task, name or default_model) for name in block.models]
    return {name: registry.load_model_class(task, name) for name in names}


def _select_presets(
    presets: Sequence[str], model_class: type[Model], known_presets: set[str]
) -> list[str | None]:
    """Return the `presets` that apply to `model_class`. None stands for no preset."""
    selected: list[str | None] = [
        preset for preset in presets if preset in model_class.presets or preset not in known_presets
    ]
    if DEFAULT_CHOICE in presets or not selected:
        selected.append(None)
    return selected


def _select_settings(
    setting_axes: Mapping[str, list[Any]], model_class: type[Model], known_settings: set[str]
) -> dict[str, list[Any]]:
    """Return the `setting_axes` that apply to `model_class`."""
    defaults = flatten_settings(model_class.defaults)
    selected = {
        name: values
        for name, values in setting_axes.items()
        if name in defaults or name not in known_settings
    }
    for name, values in selected.items():
        if isinstance(defaults.get(name), tuple) and len(values) > 1 and isinstance(values[0], int | float):
            raise UsageError(
                f"`{name}` takes a list, so {values} could be one value or {len(values)}; write "
                f"{[values]} for one value, or a list for each."
            )
    return selected


def _resolve_embedding(spec: str, base_directory: Path) -> Embedding:
    kind, separator, source = spec.partition(":")
    return Embedding.parse(kind + separator + _resolve_if_local(source, base_directory))


def _resolve_encoder(name: str, base_directory: Path) -> str | None:
    if name == DEFAULT_CHOICE:
        return None
    if name.lower() == NO_ENCODER:
        return NO_ENCODER
    return weight_files.resolve_weights_source(_resolve_if_local(name, base_directory), min_hub_parts=2)


def _resolve_if_local(source: str, base_directory: Path) -> str:
    """Return `source` as an absolute path if it exists relative to `base_directory`, else unchanged."""
    path = base_directory / Path(source).expanduser()
    return str(path.absolute()) if source and path.exists() else source
