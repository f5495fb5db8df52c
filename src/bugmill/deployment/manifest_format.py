"""The keys of `current.json` and its migration. Renaming a field in `manifest` does not change the file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

_HEADER = b'{\n  "format_version": '
_DEFAULT_WEIGHTS_REASON_OF_0_3_0 = (
    "It has default weights and rough probabilities, because too few duplicates are known."
)


class _Member(NamedTuple):
    """A stored `key` and the dataclass field that holds its value.

    If the value is a list or a map of records, `item_members` are the members of each record.
    """

    key: str
    field_name: str
    item_members: Sequence["_Member"] = ()


_DEPLOYED_MODEL = (
    _Member("model", "model"),
    _Member("candidate", "candidate"),
    _Member("reason", "reason"),
    _Member("reports", "reports"),
    _Member("candidate_mrr", "candidate_mrr"),
    _Member("earlier_mrr", "earlier_mrr"),
    _Member("has_default_weights", "has_default_weights"),
)
_PROJECT_STATISTICS = (
    _Member("source", "source"),
    _Member("project", "project"),
    _Member("reports", "reports"),
    _Member("first", "first"),
    _Member("last", "last"),
    _Member("fixed", "fixed"),
    _Member("duplicates", "duplicates"),
    _Member("with_history", "with_history"),
)
_MODEL_SCORES = (
    _Member("model", "model"),
    _Member("about", "about"),
    _Member("metrics", "metrics"),
    _Member("others", "others"),
)
_TASK_SUMMARY = (
    _Member("task", "task"),
    _Member("title", "title"),
    _Member("question", "question"),
    _Member("headings", "headings"),
    _Member("scores", "scores", _MODEL_SCORES),
    _Member("notes", "notes"),
    _Member("missing", "missing"),
)
_MANIFEST = (
    _Member("format_version", "format_version"),
    _Member("updated_at", "updated_at"),
    _Member("scope", "selected_projects"),
    _Member("histories", "histories"),
    _Member("models", "models", _DEPLOYED_MODEL),
    _Member("missing", "missing"),
    _Member("warnings", "warnings"),
    _Member("projects", "projects", _PROJECT_STATISTICS),
    _Member("results", "results", _TASK_SUMMARY),
    _Member("links", "links"),
)


def encode_manifest(fields: Mapping[str, Any]) -> bytes:
    """Return the file content for `fields`, the result of `asdict` on a manifest."""
    return msgspec.json.format(msgspec.json.encode(_encode_record(fields, _MANIFEST))) + b"\n"


def decode_manifest(content: bytes) -> dict[str, Any]:
    """Return the values in `content` by field name. Unknown keys are dropped. Raises `DecodeError`."""
    stored = msgspec.json.decode(content, type=dict[str, Any])
    _add_default_weights_flags(stored)
    return _decode_record(stored, _MANIFEST)


def is_truncated_header(content: bytes) -> bool:
    """Return whether `content` is a manifest cut off before its version. A crash can leave null bytes."""
    return _HEADER.startswith(content.rstrip(b"\0"))


def _add_default_weights_flags(stored: dict[str, Any]) -> None:
    """Migrate a file of release 0.3.0, which recorded default weights only in the text of `reason`."""
    models = msgspec.convert(stored.get("models", {}), dict[str, dict[str, Any]])
    stored["models"] = {
        task: {"has_default_weights": model.get("reason") == _DEFAULT_WEIGHTS_REASON_OF_0_3_0, **model}
        for task, model in models.items()
    }


def _encode_record(fields: Mapping[str, Any], members: Sequence[_Member]) -> dict[str, Any]:
    return {
        member.key: _convert_items(fields[member.field_name], member, _encode_record) for member in members
    }


def _decode_record(stored: object, members: Sequence[_Member]) -> dict[str, Any]:
    values = msgspec.convert(stored, dict[str, Any])
    return {
        member.field_name: _convert_items(values[member.key], member, _decode_record)
        for member in members
        if member.key in values
    }


def _convert_items(
    value: object, member: _Member, convert_record: Callable[[Any, Sequence[_Member]], object]
) -> object:
    """Return `value`, with `convert_record` applied to its items if `member` holds records."""
    if member.item_members and isinstance(value, dict):
        return {name: convert_record(item, member.item_members) for name, item in value.items()}
    if member.item_members and isinstance(value, list):
        return [convert_record(item, member.item_members) for item in value]
    return value
