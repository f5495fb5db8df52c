"""Whether a Jira Service Management comment is internal, according to its entity properties."""

from typing import Any

import msgspec

SERVICE_PROJECT_TYPE = "service_desk"

_VISIBILITY_KEYS = frozenset({"sd.public.comment", "sd.allow.public.comment", "sd.comment.public"})
_PUBLIC_FLAG_VALUES = {"internal": "false", "allow": "true"}


def has_internal_property(properties: Any) -> bool:
    """Return True if `properties` has a visibility property whose value is not explicitly public.

    `properties` is a list of `{key, value}` objects, as in the REST API, or a mapping from key to value.
    """
    if isinstance(properties, dict):
        entries = list(properties.items())
    elif isinstance(properties, list):
        entries = [(entry.get("key"), entry.get("value")) for entry in properties if isinstance(entry, dict)]
    else:
        return False
    return any(str(key).lower() in _VISIBILITY_KEYS and not _is_public_value(value) for key, value in entries)


def _is_public_value(value: Any) -> bool:
    """Clients write the flags as booleans or as strings, and some exports serialize the whole value."""
    if isinstance(value, str):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError):
            return False
    if not isinstance(value, dict):
        return False
    flags = value.keys() & _PUBLIC_FLAG_VALUES.keys()
    return bool(flags) and all(str(value[flag]).lower() == _PUBLIC_FLAG_VALUES[flag] for flag in flags)
