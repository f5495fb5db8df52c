"""Classification of types, resolutions and statuses."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.classes import Classification
from bugmill.warehouse.vocabulary.known_names import (
    contains_known_name,
    is_known_name,
    load_known_names,
    mentions_duplicate,
)
from bugmill.warehouse.vocabulary.overrides import Overrides

_DEFAULT_CLASSES = {"type": classes.NOT_BUG, "resolution": classes.UNRECOGNIZED, "status": classes.NOT_FINAL}


@dataclass
class FieldValue:
    """All that a warehouse records of one name. `synonyms` are the other names of the same value: the
    changelog's untranslated name, and names from before a rename."""

    field_name: str
    name: str
    synonyms: set[str] = field(default_factory=set)
    jira_ids: set[str] = field(default_factory=set)
    categories: set[str] = field(default_factory=set)


def classify_value(value: FieldValue, overrides: Overrides) -> Classification:
    """Use the first evidence that applies: an override, the status category, the name, a synonym, the id."""
    synonyms = sorted(value.synonyms)
    for name in (value.name, *synonyms):
        if meaning := overrides.get((value.field_name, name.casefold())):
            return Classification(meaning, "override")
    if value.categories and not _has_conflicting_categories(value):
        return _classify_by_category(value)
    look_up = _LOOKUPS[value.field_name]
    if meaning := look_up(value.name):
        return Classification(meaning, "known name")
    for name in synonyms:
        if meaning := look_up(name):
            return Classification(meaning, "other name")
    default_ids = load_known_names()["jira_ids"].get(value.field_name, {})
    for jira_id in sorted(value.jira_ids & default_ids.keys()):
        return Classification(default_ids[jira_id], "id")
    return Classification(_DEFAULT_CLASSES[value.field_name], "default")


def _has_category(status: FieldValue, list_name: str) -> bool:
    return any(is_known_name(category, "status", list_name) for category in status.categories)


def _has_conflicting_categories(status: FieldValue) -> bool:
    """Two projects or trackers can each have a status of this name, final in only one of them."""
    return _has_category(status, "final_categories") and _has_category(status, "open_categories")


def _classify_by_category(status: FieldValue) -> Classification:
    """A final status is a fix unless its name says otherwise."""
    if not _has_category(status, "final_categories"):
        return Classification(classes.NOT_FINAL, "status category")
    if is_known_name(status.name, "status", "neutral"):
        return Classification(classes.NOT_FINAL, "known name")
    for name in (status.name, *sorted(status.synonyms)):
        if (meaning := _look_up_final_status(name)) in (classes.DUPLICATE, classes.NOT_FIXED):
            return Classification(meaning, "known name" if name == status.name else "other name")
    return Classification(classes.FIXED, "status category")


def _look_up_type(name: str) -> str | None:
    if is_known_name(name, "type", "bug"):
        return classes.BUG
    return classes.NOT_BUG if is_known_name(name, "type", "not_bug") else None


def _look_up_resolution(name: str) -> str | None:
    if is_known_name(name, "resolution", "fixed"):
        return classes.FIXED
    if is_known_name(name, "resolution", "not_fixed") or is_known_name(name, "status", "not_fixed"):
        return classes.NOT_FIXED
    if is_known_name(name, "resolution", "duplicate") or mentions_duplicate(name):
        return classes.DUPLICATE
    return None


def _look_up_final_status(name: str) -> str | None:
    """Match `name` as a resolution, else by the words in it that deny a fix, as in "Closed - Won't Fix"."""
    if meaning := _look_up_resolution(name):
        return meaning
    # One word of a resolution is not enough: "Moved to Production" is a fix.
    denies_fix = contains_known_name(name, "status", "not_fixed") or contains_known_name(
        name, "resolution", "not_fixed", min_word_count=2
    )
    return classes.NOT_FIXED if denies_fix or contains_known_name(name, "status", "denials") else None


def _look_up_status(name: str) -> str | None:
    if is_known_name(name, "status", "fixed"):
        return classes.FIXED
    if is_known_name(name, "status", "not_fixed"):
        return classes.NOT_FIXED
    is_single_word = len(name.split()) == 1  # "Possible Duplicate" is not final.
    return classes.DUPLICATE if is_single_word and mentions_duplicate(name) else None


_LOOKUPS: dict[str, Callable[[str], str | None]] = {
    "type": _look_up_type,
    "resolution": _look_up_resolution,
    "status": _look_up_status,
}
