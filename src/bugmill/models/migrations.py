"""How the stored state of a model changed between releases. Every change is listed in `MIGRATIONS`."""

import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from bugmill.models.base import ModelState


@dataclass(frozen=True)
class Migration:
    """What `release` changed in `models`, each `TASK/NAME`. A nested setting has a dotted path.

    `added_settings` holds the values under which an earlier model predicts what it did. They are literals,
    because a setting's default may change. `renamed_arrays` maps earlier names to later ones. `convert` makes
    any other change, and leaves a state that is already in the later form as it is.
    """

    release: str
    models: tuple[str, ...]
    added_settings: Mapping[str, Any] = field(default_factory=dict)
    removed_settings: tuple[str, ...] = ()
    renamed_arrays: Mapping[str, str] = field(default_factory=dict)
    convert: Callable[[ModelState], ModelState] | None = None


def _convert_fixer_ranker(state: ModelState) -> ModelState:
    from bugmill.models.triage.ranker.migration import convert_to_index

    return convert_to_index(state)


MIGRATIONS = (
    Migration(
        "0.2.0",
        ("triage/cnn", "triage/svm", "pairs/dbr-cnn", "pairs/vsm"),
        added_settings={"tokenizer.clean": False},
    ),
    Migration(
        "0.2.0",
        ("triage/cnn", "pairs/dbr-cnn"),
        added_settings={
            "dimensions": 300,
            "whiten": True,
            "noise": 0.0,
            "rarity": 0.0,
            "word_dropout": 0.0,
            "filter_dropout": 0.0,
            "schedule.row_wise": True,
        },
        renamed_arrays={"encoder.table": "encoder.words.table"},
    ),
    Migration("0.2.0", ("triage/cnn",), added_settings={"opening": 0, "l2": 0.0}),
    Migration("0.2.0", ("triage/svm",), added_settings={"refit": False}),
    Migration(
        "0.2.0",
        ("pairs/dbr-cnn",),
        added_settings={"spans": [100_000], "centred": False},
        removed_settings=("dropout", "label_smoothing"),
    ),
    Migration("0.3.0", ("pairs/dbr-cnn", "pairs/siamese-cnn"), added_settings={"pairs": 10_000_000}),
    Migration("0.3.0", ("retrieval/dbr-cnn",), added_settings={"judge.pairs": 10_000_000}),
    Migration("0.4.0", ("triage/ranker",), convert=_convert_fixer_ranker),
)
"""In order of release."""


def migrate_info(info: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of a `model.json` with the top-level keys that format 2 added."""
    added = {"variant": info["model"], "caveats": []} if info["format_version"] < 2 else {}
    return {**added, **info}


def migrate_state(state: ModelState, task: str, model: str, release: str) -> ModelState:
    """Return `state`, which bugmill `release` stored, in the current form."""
    settings, tables, arrays = deepcopy(state.settings), state.tables, state.arrays
    for migration in MIGRATIONS:
        is_pending = _parse_release(release) < _parse_release(migration.release)
        if not is_pending or f"{task}/{model}" not in migration.models:
            continue
        for path, value in migration.added_settings.items():
            parent, name = _find_parent(settings, path)
            parent.setdefault(name, value)
        for path in migration.removed_settings:
            parent, name = _find_parent(settings, path)
            parent.pop(name, None)
        arrays = {migration.renamed_arrays.get(name, name): array for name, array in arrays.items()}
        if migration.convert:
            converted = migration.convert(ModelState(settings, tables, arrays))
            settings, tables, arrays = converted.settings, converted.tables, converted.arrays
    return ModelState(settings, tables, arrays)


def _parse_release(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]


def _find_parent(settings: dict[str, Any], path: str) -> tuple[dict[str, Any], str]:
    """Return the dictionary that holds the setting at `path`, and the setting's key in it."""
    *parent_names, name = path.split(".")
    for parent_name in parent_names:
        settings = settings[parent_name]
    return settings, name
