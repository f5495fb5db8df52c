"""Recovering the edits that were made to a Bugzilla field within one second.

Bugzilla lists the edits of one second in no defined order, and joins adjacent ones with spaces
(`get_activity`). A to B to C is shown as removed "A B", added "B C", or as removed "B A", added "C B". Values
can contain spaces too. In any order, each intermediate value is both removed and added, so as word multisets

    first value = removed - (added - last value)

where the last value is known from the following edit or from the report.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from msgspec.structs import replace

from bugmill.formats.bugzilla.common_fields import normalize_choice
from bugmill.records import Change, Report

_WORD = re.compile(r"\S+")
_LOGIN_FIELDS = frozenset({"assignee", "reporter", "qa_contact"})
_OPTIONAL_FIELDS = frozenset(
    {"type", "resolution", "priority", "severity", "qa_contact", "target_milestone", "whiteboard"}
)
"""Fields that can be empty, which drop-down lists show as dashes."""
_RENAMABLE_FIELDS = _LOGIN_FIELDS | {
    *("type", "status", "resolution", "priority", "severity", "project", "component", "version"),
}
"""Single-valued fields whose values an administrator can rename without a history entry."""
_SINGLE_VALUED_FIELDS = _RENAMABLE_FIELDS | _OPTIONAL_FIELDS | {"summary", "op_sys", "platform"}


def split_joined_edits(report: Report) -> tuple[Change, ...]:
    """Return the changes of a Bugzilla `report`, with the edits of each second separate and in order."""
    changes = report.changes or ()
    indices: dict[str, dict[datetime, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, change in enumerate(changes):
        if change.field in _SINGLE_VALUED_FIELDS:
            indices[change.field][change.changed_at].append(index)
    replacements: dict[int, list[Change]] = {}
    for field, indices_by_time in indices.items():
        next_value, groups = _get_current_value(report, field), list(indices_by_time.values())
        while groups:
            group = groups.pop()
            entries = [changes[index] for index in group]
            previous_value = changes[groups[-1][-1]].new if groups else None
            if edits := _recover_edits(entries, previous_value, next_value):
                replacements |= {index: [] for index in group} | {group[0]: edits}
            next_value = (edits or entries)[0].old or ""
    return tuple(edit for index, change in enumerate(changes) for edit in replacements.get(index, [change]))


def _get_current_value(report: Report, field: str) -> str | None:
    if field in ("component", "version"):
        members = report.components if field == "component" else report.versions
        return members[0] if members and len(members) == 1 else None
    return getattr(report, field, None)


def _recover_edits(entries: list[Change], previous_value: str | None, next_value: str | None) -> list[Change]:
    """Return the edits behind one field's `entries` of one second, or nothing if `entries` are right.

    `previous_value` and `next_value` are the field's values before and after them, or None if unknown.
    """
    is_chain = all(earlier.new == later.old for earlier, later in pairwise(entries))
    if is_chain and (entries[-1].new or "") == next_value:
        return []
    values = None if next_value is None else _solve_from_last_value(entries, next_value)
    is_confirmed = is_chain and previous_value is not None and entries[0].old == previous_value
    if not values and entries[0].field in _RENAMABLE_FIELDS:
        values = _solve_after_rename(entries, next_value, is_confirmed=is_confirmed)
    if not values or (is_chain and (values[0], values[-1]) == (entries[0].old or "", entries[-1].new or "")):
        return []
    last_entry = next((entry for entry in reversed(entries) if values[-1] in (entry.new or "")), entries[-1])
    return [replace(last_entry, old=old or None, new=new or None) for old, new in pairwise(values)]


def _solve_from_last_value(entries: list[Change], last_value: str) -> list[str] | None:
    """Return the field's successive values, or None if `entries` cannot end in `last_value`."""
    field = entries[0].field
    removed_texts, added_texts = [entry.old for entry in entries], [entry.new for entry in entries]
    removed, added = _count_words(removed_texts, field), _count_words(added_texts, field)
    last_words = _count_words([last_value], field)
    intermediate = added - last_words
    if not (last_words <= added and intermediate <= removed):
        return None
    # Unless the last edit is listed last, the order is probably reversed.
    from_end = not (entries[0].new or "").endswith(last_value or "--")
    first_value = _find_phrase(removed_texts, removed - intermediate, field, from_end=from_end)
    if first_value is None:
        return None
    # Several words may be one value or several. Then only the net edit is certain, except among logins.
    is_separable = intermediate.total() == 1 or field in _LOGIN_FIELDS
    return [first_value, *(intermediate.elements() if is_separable else ()), last_value]


def _solve_after_rename(
    entries: list[Change], next_value: str | None, *, is_confirmed: bool
) -> list[str] | None:
    """Return the field's successive values, taking all words both removed and added for intermediate ones.

    `is_confirmed` says that the previous edit added what `entries` remove, which is then a single value.
    """
    field = entries[0].field
    removed_texts, added_texts = [entry.old for entry in entries], [entry.new for entry in entries]
    removed, added = _count_words(removed_texts, field), _count_words(added_texts, field)
    if not removed & added:
        return None
    if removed == added:  # The edits cancel out.
        return None if next_value is None else [next_value, next_value]
    if is_confirmed:
        return None
    if len(entries) == 1:
        old_words, new_words = (entries[0].old or "").split(), (entries[0].new or "").split()
        # Related names, such as "DOM: Core" and "DOM: Events", share a word at the same end.
        shares_affix = old_words[0] == new_words[0] or old_words[-1] == new_words[-1]
        if shares_affix and field not in _LOGIN_FIELDS | {"resolution"}:
            return None
    last_value = _find_phrase(added_texts, added - removed, field)
    return _solve_from_last_value(entries, last_value) if last_value else None


def _count_words(texts: Sequence[str | None], field: str) -> Counter[str]:
    words = (word for text in texts if text for word in text.split())
    return Counter(filter(normalize_choice, words) if field in _OPTIONAL_FIELDS else words)


def _find_phrase(
    texts: Sequence[str | None], words: Counter[str], field: str, *, from_end: bool = False
) -> str | None:
    """Return consecutive words in one of `texts` that equal the multiset `words`, preferably at either end.

    With `from_end`, the end of a text is tried before its start.
    """
    if not words:
        return "" if field in _OPTIONAL_FIELDS else None
    length = words.total()
    for text in filter(None, texts):
        matches = list(_WORD.finditer(text))
        last_start = len(matches) - length
        if last_start < 0:
            continue
        for start in (*sorted((0, last_start), reverse=from_end), *range(1, last_start)):
            window = matches[start : start + length]
            if Counter(match[0] for match in window) == words:
                return text[window[0].start() : window[-1].end()]
    return None
