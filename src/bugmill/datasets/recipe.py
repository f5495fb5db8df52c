"""Recipes: the settings that, with the reports, determine a snapshot."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from bugmill.common.timestamps import parse_iso_time
from bugmill.errors import UsageError
from bugmill.tasks import TASKS, get_task

_BUILT_IN_DIRECTORY = Path(__file__).parent / "recipes"
_TIME_SETTINGS = ("filed_from", "filed_before", "valid_from", "test_from")
_CHOICE_SETTINGS = ("task", "split", "label", "negatives")
_DEFAULT_FOLD_COUNT = 10
_MAX_ALIAS_NESTING = 10
_Share = Annotated[float, Meta(ge=0, le=1e6)]
_Days = Annotated[int, Meta(ge=1, le=100_000)]

_LIST_SETTINGS = ("projects", "types", "resolutions", "placeholders")
_OMITTED_IF_FALSE = {"distinct_texts"}
"""Settings that are newer than the snapshot format. Older manifests lack them, and must compare equal."""


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of a build. docs/recipes.md describes each."""

    task: str
    title: str = ""
    tracker: str = ""

    projects: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    filed_from: datetime | None = None
    filed_before: datetime | None = None
    include_restricted: bool = False

    split: Literal["time", "growing", "random", "kfold", "ordered"] = "time"
    ratios: tuple[_Share, _Share, _Share] = (70.0, 10.0, 20.0)
    valid_from: datetime | None = None
    test_from: datetime | None = None
    folds: Annotated[int, Meta(ge=2, le=100)] = _DEFAULT_FOLD_COUNT
    repeats: Annotated[int, Meta(ge=1, le=20)] = 1
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    aliases: dict[str, str] = {}
    placeholders: tuple[str, ...] = ()
    keep_placeholders: bool = False

    label: Literal["assignee", "resolver", "component"] = "assignee"
    resolutions: tuple[str, ...] = ()
    min_fixes: Annotated[int, Meta(ge=0)] = 5
    active_days: _Days | None = None
    distinct_texts: bool = False

    negatives: Literal["random", "time", "hard"] = "random"
    negative_ratio: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    transitive: bool = True
    disjoint: bool = True
    max_partners: Annotated[int, Meta(ge=1, le=1_000_000)] = 100

    window_days: _Days | None = None

    def __post_init__(self) -> None:
        if not (self.ratios[0] and self.ratios[2] and math.isfinite(sum(self.ratios))):
            raise ValueError("the training and test ratios must be above zero")
        if self.split != "time" and (self.test_from or self.valid_from):
            raise ValueError(f"test_from and valid_from belong to the time split, not to {self.split}")
        if self.valid_from and not (self.test_from and self.valid_from < self.test_from):
            raise ValueError("valid_from needs a later test_from")
        if self.active_days and not self.is_split_by_time:
            raise ValueError("active_days needs a split by time")
        if self.distinct_texts and self.is_split_by_time:
            raise ValueError("distinct_texts belongs to the random, kfold and ordered splits")
        if self.split == "ordered" and not get_task(self.task).supports_ordered_split:
            raise ValueError("the ordered split belongs to triage")
        if self.repeats > 1 and self.split not in ("kfold", "random"):
            raise ValueError("repeats belongs to the kfold and random splits")
        if self.folds != _DEFAULT_FOLD_COUNT and self.split not in ("growing", "kfold"):
            raise ValueError("folds belongs to the growing and kfold splits")
        _validate_aliases(self.aliases)

    @property
    def is_split_by_time(self) -> bool:
        return self.split in ("time", "growing")

    @property
    def fold_count(self) -> int:
        """The number of folds in the snapshot, or 0 if it has one set of splits."""
        count = self.repeats * (self.folds if self.split in ("kfold", "growing") else 1)
        return count if count > 1 else 0

    @property
    def has_validation_split(self) -> bool:
        return bool(self.ratios[1] or self.valid_from)

    def to_manifest_settings(self) -> dict[str, Any]:
        """Return the settings that apply to this recipe's task, as JSON values."""
        values = msgspec.json.decode(msgspec.json.encode(self))
        omitted = _list_other_task_settings(self.task) | {
            name for name in _OMITTED_IF_FALSE if not values[name]
        }
        return {name: value for name, value in values.items() if name not in omitted}


def _validate_aliases(aliases: Mapping[str, str]) -> None:
    people: dict[str, str] = {}
    for login, person in aliases.items():
        if not person:
            raise ValueError(f"the alias of {login} is empty")
        if people.setdefault(login.casefold(), person.casefold()) != person.casefold():
            raise ValueError(f"the aliases map {login} to two people")
    try:
        TopologicalSorter({old: [new] for old, new in people.items() if old != new}).prepare()
    except CycleError as error:
        raise ValueError(f"the aliases of {error.args[1][0]} form a cycle") from error


def read_built_in_recipes() -> dict[str, dict[str, Any]]:
    """Return the settings of each built-in recipe, by name."""
    recipes: dict[str, dict[str, Any]] = {}
    for file in sorted(_BUILT_IN_DIRECTORY.glob("*.toml")):
        entries = _read_toml(file)
        tables = {name: entries.pop(name) for name in list(entries) if isinstance(entries[name], dict)}
        recipes |= {f"{file.stem}-{name}": entries | table for name, table in tables.items()}
    return recipes


def load_recipe(recipe: str | Path | None, task: str | None = None, **overrides: object) -> Recipe:
    """Read a TOML file or a built-in recipe, and apply the `overrides` that are not None."""
    settings = _lowercase_choices(_read_settings(recipe) if recipe is not None else {})
    if task is not None and settings.setdefault("task", task) != task:
        raise UsageError(f"{recipe} is a recipe for {settings['task']}, not for {task}; build that instead.")
    settings |= _lowercase_choices({name: value for name, value in overrides.items() if value is not None})
    task_name = get_task(str(settings.get("task"))).name
    if inapplicable := sorted(_list_other_task_settings(task_name) & settings.keys()):
        raise UsageError(f"The setting {inapplicable[0]} does not apply to {task_name}; remove it.")
    try:
        return msgspec.convert(_normalize_settings(settings), Recipe, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "")
        raise UsageError(
            f"The recipe is invalid: {problem}; `bugmill build --help` lists the settings."
        ) from error


def _lowercase_choices(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {
        name: str(settings[name]).strip().lower() for name in _CHOICE_SETTINGS if name in settings
    }


def _list_other_task_settings(task_name: str) -> set[str]:
    return {name for task in TASKS.values() if task.name != task_name for name in task.recipe_settings}


def _read_settings(recipe: str | Path) -> dict[str, Any]:
    file = Path(recipe)
    if not file.is_file():
        if str(recipe) not in read_built_in_recipes():
            raise UsageError(
                f"{recipe} is neither a file nor one of the recipes {', '.join(read_built_in_recipes())}."
            )
        return read_built_in_recipes()[str(recipe)]
    settings = _read_toml(file)
    if isinstance(settings.get("aliases"), str):
        settings["aliases"] = file.parent / settings["aliases"]
    return settings


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML in UTF-8 ({error}); correct it.") from error


def _normalize_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` in canonical form, so that equivalent recipes give the same snapshot."""
    settings = settings | {
        name: _parse_utc_time(name, settings[name]) for name in _TIME_SETTINGS if name in settings
    }
    for name in _LIST_SETTINGS:
        values = settings.get(name, ())
        values = [values] if isinstance(values, str) else values
        if name in settings and isinstance(values, list | tuple | set):
            settings[name] = sorted(
                {str(value) if name == "projects" else str(value).lower() for value in values}
            )
    if not settings.get("types"):
        settings["types"] = [get_task(settings["task"]).default_report_type]
    if isinstance(settings.get("aliases"), str | Path):
        file = Path(settings["aliases"])
        if not file.is_file():
            raise UsageError(f"There is no alias file {file}; correct the path.")
        entries = _read_toml(file)
        settings["aliases"] = entries["aliases"] if isinstance(entries.get("aliases"), dict) else entries
    if isinstance(settings.get("aliases"), Mapping):
        settings["aliases"] = dict(sorted(_flatten_aliases(settings["aliases"]), key=lambda alias: alias[0]))
    return settings


def _flatten_aliases(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads the login in an unquoted `first.last = "person"` as a table within a table."""
    for key, value in table.items():
        login = f"{prefix}{key}".strip()
        if isinstance(value, Mapping) and login.count(".") < _MAX_ALIAS_NESTING:
            yield from _flatten_aliases(value, f"{login}.")
        elif isinstance(value, str):
            yield login, value.strip()
        else:
            raise UsageError(
                f'The value of {login} in aliases is not a string; write each as "login" = "person".'
            )


def _parse_utc_time(name: str, value: object) -> datetime:
    try:
        return parse_iso_time(value).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{name} is {value!r}, which is not a date; write it like 2020-01-31.") from error
