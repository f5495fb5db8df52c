"""The experiments of a protocol that the user selected, and the grid that runs them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bugmill.embeddings.embedding import Embedding
from bugmill.errors import UsageError
from bugmill.experiments.reproduction.protocol import Experiment, Protocol, load_protocol
from bugmill.snapshot import Snapshot

MAX_REPEATS = 20


@dataclass(frozen=True)
class Plan:
    """A protocol with the user's options. Raises `UsageError` if they are invalid or select nothing."""

    study: str
    protocol: Protocol
    quick: bool
    folds: int
    repeats: int
    datasets: Sequence[str] = ()
    """Empty for all."""
    models: Sequence[str] = ()
    """Names of methods or models. Empty for all."""
    weight_paths: Mapping[str, str] = field(default_factory=dict)
    """The supplied pretrained embeddings, by kind."""

    def __post_init__(self) -> None:
        protocol = self.protocol
        _require_count("folds", self.folds, protocol.folds)
        _require_count("repeats", self.repeats, MAX_REPEATS)
        _require_known_names("dataset", self.datasets, protocol.datasets)
        model_names = (method.model for method in protocol.methods.values())
        _require_known_names("model", self.models, [*protocol.methods, *model_names])
        if unused_kinds := self.weight_paths.keys() - protocol.weight_titles.keys():
            raise UsageError(f"The study {self.study} does not use {min(unused_kinds)} weights; omit them.")
        if not self.list_experiments():
            raise UsageError(
                "No table has the selected models on the selected datasets; choose others, or omit --quick."
            )

    def list_experiments(self) -> list[Experiment]:
        """Return the selected experiments."""
        experiments = self.protocol.list_experiments()
        return [experiment for experiment in experiments if not self.get_exclusion_reason(experiment)]

    def get_exclusion_reason(self, experiment: Experiment) -> str | None:
        """Return a sentence that names the option that excludes `experiment`, or None if it is selected."""
        if self.datasets and experiment.dataset not in self.datasets:
            return "Left out by --dataset."
        if self.models and not self._is_method_selected(experiment.method):
            return "Left out by --model."
        quick_methods = self.protocol.quick_methods.get(experiment.condition, {}).get(experiment.dataset, ())
        if self.quick and experiment.method not in quick_methods:
            return "Left out by --quick."
        return None

    def get_missing_weights_title(self, method_name: str) -> str | None:
        """Return the title of the method's pretrained embedding if the user did not supply it, else None."""
        kind = self.protocol.methods[method_name].weights
        return self.protocol.weight_titles[kind] if kind and kind not in self.weight_paths else None

    def build_method_entries(self, method_name: str, dataset_name: str = "") -> dict[str, Any]:
        """Return the entries of a grid block that configure a method, with the settings for a dataset."""
        method = self.protocol.methods[method_name]
        entries: dict[str, Any] = {"models": method.model}
        if method.preset:
            entries["presets"] = method.preset
        if method.weights and method.weights in self.weight_paths:
            entries["embeddings"] = Embedding.parse(
                f"{method.weights}:{self.weight_paths[method.weights]}"
            ).spec
        elif method.embedding:
            entries["embeddings"] = method.embedding
        if settings := method.settings | method.dataset_settings.get(dataset_name, {}):
            entries["settings"] = {name: [value] for name, value in settings.items()}
        return entries

    def build_grid_block(
        self, experiment: Experiment, snapshot: Snapshot, grid_directory: Path
    ) -> dict[str, Any]:
        """Return the block that runs `experiment`. On a snapshot without folds, each repeat is a seed."""
        title = self.protocol.format_snapshot_title(experiment.snapshot_key)
        block = {
            "snapshots": {title: snapshot.path.relative_to(grid_directory).as_posix()},
            **self.build_method_entries(experiment.method, experiment.dataset),
        }
        fold_count, recipe = snapshot.manifest["folds"], snapshot.manifest["recipe"]
        if not fold_count:
            block["seeds"] = list(range(self.repeats))
        elif recipe["split"] == "kfold" and self.folds < recipe["folds"]:
            block["folds"] = [
                index + 1 for index in range(fold_count) if index % recipe["folds"] < self.folds
            ]
        return block

    def _is_method_selected(self, method_name: str) -> bool:
        # A method's name takes precedence over a model's, so `cnn` selects one method and not every preset.
        model = self.protocol.methods[method_name].model
        return method_name in self.models or (model in self.models and model not in self.protocol.methods)


def create_plan(
    study: str,
    *,
    quick: bool = False,
    folds: int | None = None,
    repeats: int | None = None,
    datasets: Sequence[str] = (),
    models: Sequence[str] = (),
    weight_paths: Mapping[str, str] | None = None,
) -> Plan:
    """Return the plan for `study`. `folds` and `repeats` default to the protocol's, or fewer if `quick`."""
    protocol = load_protocol(study)
    if folds is None:
        folds = 1 if quick else protocol.folds
    if repeats is None:
        repeats = protocol.quick_repeats if quick else protocol.repeats
    return Plan(study, protocol, quick, folds, repeats, datasets, models, weight_paths or {})


def format_grid(blocks: Sequence[Mapping[str, Any]]) -> str:
    """Return the content of a grid file with `blocks`."""
    tables = ["".join(f"{key} = {_format_toml(value)}\n" for key, value in block.items()) for block in blocks]
    return "\n[[grid]]\n".join(["# Generated by `bugmill reproduce`, which overwrites this file.\n", *tables])


def _format_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        members = (f"{_format_toml(key)} = {_format_toml(member)}" for key, member in value.items())
        return "{ " + ", ".join(members) + " }"
    return json.dumps(value, ensure_ascii=False)


def _require_count(parameter: str, value: int, maximum: int) -> None:
    if not 1 <= value <= maximum:
        raise UsageError(f"`{parameter}` is {value}; give a number from 1 to {maximum}.")


def _require_known_names(kind: str, names: Sequence[str], known_names: Iterable[str]) -> None:
    choices = dict.fromkeys(known_names)
    for name in names:
        if name not in choices:
            raise UsageError(f"This study has no {kind} {name!r}; choose from {', '.join(choices)}.")
