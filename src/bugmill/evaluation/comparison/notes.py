"""The notes of many results, deduplicated, each prefixed with the datasets or variants that it applies to."""

import re
from collections.abc import Iterable, Sequence

from bugmill.evaluation.results import StoredResult, group_by_dataset, group_by_variant

_NUMBER = re.compile(r"(?<![^\s(])(\d+(?:[,.]\d+)*)(?=%?[.,;:)]?(?:\s|$))")
"""A number that is a word of its own, unlike the 6 of `glove.6B`."""
_UNEQUAL_FOLDS_NOTE = (
    "{dataset}: the models did not all run on the same folds, so their means are not strictly comparable. "
    "Only folds that all of them have are tested."
)

_Scope = tuple[str, str]
"""A dataset and a variant."""
_Template = tuple[str, ...]
"""The text of a note before, between and after its numbers."""


def collect_result_notes(results: Sequence[StoredResult]) -> list[str]:
    """Return the notes that every table and plot of `results` must show."""
    notes = []
    for dataset, dataset_runs in group_by_dataset(results).items():
        fold_sets = {frozenset(run.fold for run in runs) for runs in group_by_variant(dataset_runs).values()}
        if len(fold_sets) > 1:
            notes.append(_UNEQUAL_FOLDS_NOTE.format(dataset=dataset))
    return notes + merge_notes([((result.dataset, result.variant), result.notes) for result in results])


def merge_notes(scoped_notes: Sequence[tuple[_Scope, Iterable[str]]]) -> list[str]:
    """Merge the notes that differ only in their numbers into one, which has the range of each number.

    A note that does not apply to every scope of `scoped_notes` gets a prefix that names its scopes.
    """
    occurrences_by_template: dict[_Template, list[tuple[_Scope, list[str]]]] = {}
    for scope, notes in scoped_notes:
        for note in notes:
            parts = _NUMBER.split(note)
            template, numbers = tuple(parts[::2]), parts[1::2]
            occurrences_by_template.setdefault(template, []).append((scope, numbers))
    all_scopes = list(dict.fromkeys(scope for scope, _ in scoped_notes))
    merged_notes = []
    for template, occurrences in occurrences_by_template.items():
        scopes, number_lists = zip(*occurrences, strict=True)
        ranges = [_format_range(numbers) for numbers in zip(*number_lists, strict=True)]
        note = "".join(text + number for text, number in zip(template, [*ranges, ""], strict=True))
        merged_notes.append(_format_scope_prefix(list(dict.fromkeys(scopes)), all_scopes) + note)
    return merged_notes


def _format_range(numbers: Sequence[str]) -> str:
    sorted_numbers = sorted(numbers, key=_parse_number_parts)
    low, high = sorted_numbers[0], sorted_numbers[-1]
    return low if low == high else f"{low} to {high}"


def _parse_number_parts(number: str) -> list[int]:
    """Return the integers between the periods of `number`, which may be a version such as 0.1.0."""
    return [int(part) for part in number.replace(",", "").split(".")]


def _format_scope_prefix(scopes: Sequence[_Scope], all_scopes: Sequence[_Scope]) -> str:
    """Name `scopes` by their datasets if that identifies them, else by their variants, else by both."""
    if len(scopes) == len(all_scopes):
        return ""
    for field_index in (0, 1):
        names = dict.fromkeys(scope[field_index] for scope in scopes)
        if sum(scope[field_index] in names for scope in all_scopes) == len(scopes):
            return "; ".join(names) + ": "
    return "; ".join(f"{variant} on {dataset}" for dataset, variant in scopes) + ": "
