"""A model's settings: a frozen dataclass, which may nest others.

Each field declares its name in `metadata["name"]`. That name, and never the attribute's, is used in `--set`,
in `model.json` and in a sweep's trial ids. Adding or removing a setting needs an entry in `migrations.py`.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, Field, field, fields, is_dataclass, replace
from typing import Any

from bugmill.errors import UsageError

_MAX_LIST_LENGTH = 16
_DEFAULT_NUMERIC_RANGE = (0, 10**9)
_UNLIMITED = "all"
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def bounded_field(name: str, default: Any, low: float, high: float) -> Any:
    """Declare the setting `name`: a number or tuple of numbers from `low` to `high`, typed as `default`."""
    return field(default=default, metadata={"name": name, "range": (low, high)})


def choice_field(name: str, choices: tuple[str, ...]) -> Any:
    """Declare the setting `name`: one of `choices`, by default the first."""
    return field(default=choices[0], metadata={"name": name, "choices": choices})


def boolean_field(name: str, *, default: bool) -> Any:
    """Declare the boolean setting `name`."""
    return field(default=default, metadata={"name": name})


def _iterate_settings(settings: Any) -> Iterator[tuple[str, Field[Any], Any]]:
    """Yield the declared name, the field and the value of each of the dataclass's own fields."""
    for setting_field in fields(settings):
        if "name" not in setting_field.metadata:
            raise TypeError(
                f"{type(settings).__name__}.{setting_field.name} has no `name` in its field's metadata"
            )
        yield setting_field.metadata["name"], setting_field, getattr(settings, setting_field.name)


def flatten_settings(settings: Any) -> dict[str, Any]:
    """Return every setting by its name, including those of nested dataclasses."""
    values: dict[str, Any] = {}
    for name, _, value in _iterate_settings(settings):
        values |= flatten_settings(value) if is_dataclass(value) else {name: value}
    return values


def override_settings[S](settings: S, changes: Mapping[str, Any]) -> S:
    """Return `settings` with `changes`, which are keyed by declared name. Unknown names are ignored.

    A value may be given as text. A limit whose default is None is removed by `all`. Raises `UsageError` for
    an invalid value.
    """
    new_values: dict[str, Any] = {}
    for name, setting_field, value in _iterate_settings(settings):
        if is_dataclass(value):
            new_values[setting_field.name] = override_settings(value, changes)
        elif name not in changes:
            continue
        elif setting_field.default is None and changes[name] in (_UNLIMITED, None):
            new_values[setting_field.name] = None
        else:
            template = value if setting_field.default in (None, MISSING) else setting_field.default
            new_values[setting_field.name] = _convert_value(
                name, changes[name], template, setting_field.metadata
            )
    return replace(settings, **new_values)  # type: ignore[type-var]


def _convert_value(name: str, raw_value: Any, template: Any, metadata: Mapping[str, Any]) -> Any:
    """Return `raw_value` in the type of `template`, after validating it against the field's `metadata`."""
    if choices := metadata.get("choices"):
        if raw_value not in choices:
            raise UsageError(f"`{name}` is {raw_value!r}; choose {' or '.join(choices)}.")
        return raw_value
    is_list = isinstance(template, tuple)
    item_type = int if template is None else type(template[0] if is_list else template)
    value = raw_value
    if isinstance(raw_value, str) and item_type is not str:
        with suppress(ValueError):
            value = json.loads(f"[{raw_value.strip('[]')}]" if is_list else raw_value.lower())
    items = value if is_list and isinstance(value, list | tuple) else [value]
    bounds = metadata.get("range", _DEFAULT_NUMERIC_RANGE if item_type in (int, float) else None)
    if 0 < len(items) <= _MAX_LIST_LENGTH and all(_is_valid_item(item, item_type, bounds) for item in items):
        return tuple(map(item_type, items)) if is_list else item_type(value)
    expected = _TYPE_DESCRIPTIONS[item_type]
    if bounds:
        expected += f" from {bounds[0]:,} to {bounds[1]:,}"
    if is_list:
        expected += f", or a list of up to {_MAX_LIST_LENGTH} of them"
    raise UsageError(f"`{name}` is {raw_value!r}; give {expected}.")


def _is_valid_item(item: Any, item_type: type, bounds: tuple[float, float] | None) -> bool:
    allowed_types = (int, float) if item_type is float else (item_type,)
    return type(item) in allowed_types and (bounds is None or bounds[0] <= item <= bounds[1])


def encode_settings(settings: Any) -> dict[str, Any]:
    """Return `settings` as nested dictionaries, by their declared names."""
    return {
        name: encode_settings(value) if is_dataclass(value) else value
        for name, _, value in _iterate_settings(settings)
    }


def decode_settings[S](template: S, stored: Mapping[str, Any]) -> S:
    """Invert `encode_settings` for settings of the type of `template`, none of whose values is used.

    Raises KeyError for a setting that `stored` lacks. `load_model` rejects the keys that no decoder reads.
    """
    values: dict[str, Any] = {}
    for name, setting_field, template_value in _iterate_settings(template):
        value = stored[name]
        if is_dataclass(template_value):
            value = decode_settings(template_value, value)
        values[setting_field.name] = tuple(value) if isinstance(value, list) else value
    return type(template)(**values)
