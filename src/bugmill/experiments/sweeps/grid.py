"""Parsing a grid, and validating its structure. docs/experiments.md describes the format."""

import tomllib
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from bugmill.common import object_storage
from bugmill.errors import UsageError

MAX_FILE_BYTES = 1_000_000
DEFAULT_CHOICE = "default"
"""In `presets` and `encoders`, stands for the model's default."""

_BLOCK_KEYS = ("snapshots", "models", "presets", "embeddings", "encoders", "seeds", "folds", "settings")
_TYPE_DESCRIPTIONS = {int: "integers", Mapping: "tables, each under [[grid]]"}


@dataclass(frozen=True)
class GridBlock:
    """Each element of the Cartesian product of these lists is a trial."""

    base_directory: Path
    """Relative paths of weights start here."""
    snapshots: list[tuple[str, Path]]
    """Each snapshot's name, with its absolute path or S3 address."""
    settings: dict[str, list[Any]]
    models: list[str | None]
    """None stands for the task's default model."""
    presets: list[str]
    embeddings: list[str]
    encoders: list[str]
    seeds: list[int]
    folds: list[int]
    """Empty for all folds."""

    def count_trials_per_fold(self) -> int:
        axes: list[Sized] = [self.models, self.presets, self.embeddings, self.encoders, self.seeds]
        axes += self.settings.values()
        return prod(len(axis) for axis in axes)


def read_grid(grid: str | Path | Mapping[str, Any]) -> list[GridBlock]:
    """Return the blocks of `grid`, a TOML file or its content. Raises `UsageError` if it is malformed."""
    if isinstance(grid, Mapping):
        base_directory, content = Path(), grid
    else:
        base_directory, content = Path(grid).parent, _read_toml(Path(grid))
    shared_entries = {key: value for key, value in content.items() if key != "grid"}
    blocks = []
    for block_entries in _parse_list("grid", content.get("grid", {}), Mapping):
        settings = _parse_settings(shared_entries) | _parse_settings(block_entries)
        blocks.append(_parse_block(base_directory, {**shared_entries, **block_entries}, settings))
    return blocks


def _read_toml(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise UsageError(f"There is no grid file {file}; check the path.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file} exceeds a grid's limit of {MAX_FILE_BYTES:,} bytes; check the path.")
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML in UTF-8 ({error}); correct it.") from error


def _parse_settings(entries: Mapping[str, Any]) -> dict[str, list[Any]]:
    settings = entries.get("settings", {})
    if not isinstance(settings, Mapping):
        raise UsageError(
            f"The grid's `settings` is {settings!r:.60}; it must be a table, as in {{ epochs = [5, 10] }}."
        )
    return {name: _parse_list(name, values, object) for name, values in settings.items()}


def _parse_block(
    base_directory: Path, entries: Mapping[str, Any], settings: dict[str, list[Any]]
) -> GridBlock:
    if unknown_keys := entries.keys() - _BLOCK_KEYS:
        raise UsageError(
            f"A grid has no key {min(unknown_keys)!r}; its keys are {', '.join(_BLOCK_KEYS)} and grid, and a "
            "model's settings go under `settings`."
        )

    def parse_axis(key: str, item_type: type, default: list[Any]) -> list[Any]:
        return _parse_list(key, entries[key], item_type) if key in entries else default

    return GridBlock(
        base_directory=base_directory,
        snapshots=_parse_snapshots(base_directory, entries.get("snapshots")),
        settings=settings,
        models=parse_axis("models", str, [None]),
        presets=parse_axis("presets", str, [DEFAULT_CHOICE]),
        embeddings=parse_axis("embeddings", str, ["skipgram"]),
        encoders=parse_axis("encoders", str, [DEFAULT_CHOICE]),
        seeds=parse_axis("seeds", int, [0]),
        folds=parse_axis("folds", int, []),
    )


def _parse_snapshots(base_directory: Path, value: Any) -> list[tuple[str, Path]]:
    """Return each snapshot's name and location. `value` is a location, a list of them, or a table by name."""
    if not value:
        raise UsageError('The grid has no `snapshots`; add a line such as snapshots = ["snapshots/triage"].')
    has_names = isinstance(value, Mapping)
    paths = []
    for location in _parse_list("snapshots", list(value.values()) if has_names else value, str | Path):
        if "\0" in str(location):
            raise UsageError(f"The grid's `snapshots` has a null character in {location!r:.60}; remove it.")
        path = Path(location)
        paths.append(
            path if object_storage.is_s3_path(path) else (base_directory / path.expanduser()).resolve()
        )
    names = list(value) if has_names else [path.name for path in paths]
    return list(zip(names, paths, strict=True))


def _parse_list(key: str, value: Any, item_type: Any) -> list[Any]:
    """Return `value` as a non-empty list of `item_type`. A scalar stands for a list of one."""
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise UsageError(f"The grid's `{key}` is empty; give at least one value, or omit the key.")
    for item in items:
        if not isinstance(item, item_type) or (item_type is int and isinstance(item, bool)):
            expected = _TYPE_DESCRIPTIONS.get(item_type, "strings")
            raise UsageError(f"The grid's `{key}` contains {item!r:.60}; expected {expected}.")
    return items
