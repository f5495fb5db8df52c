"""Assigns rows to the training, validation and test splits: by time, in order or at random."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from bugmill.common.timestamps import NEVER, to_microseconds
from bugmill.datasets.arrays import IntArray, Mask
from bugmill.datasets.drop_reasons import DropReason, RowFilter
from bugmill.datasets.recipe import Recipe
from bugmill.errors import NotEnoughDataError

TRAIN, VALID, TEST = SPLIT_INDICES = (0, 1, 2)
UNASSIGNED = -1


@dataclass(frozen=True)
class Period:
    """The filing times that a test split covers. `test_from` is the cut-off."""

    test_from: int
    test_before: int = NEVER


@dataclass
class Fold:
    """The three splits. A table either is complete, or holds `tables.REPORT_INDEX` and the label columns."""

    tables: list[pa.Table]
    drop_counts: Counter[DropReason]
    notes: list[str] = field(default_factory=list)
    valid_from: int | None = None
    placeholder_counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RowTimes:
    """When each row was filed, when its label became known, and when the first row of its group was filed."""

    filed_at: IntArray
    known_at: IntArray
    group_started_at: IntArray

    @classmethod
    def from_filing_times(cls, filed_at: IntArray) -> "RowTimes":
        """Return the times of rows that are in no group, and whose labels count as known at filing."""
        return cls(filed_at, filed_at, filed_at)


def compute_test_periods(times: RowTimes, recipe: Recipe) -> list[Period]:
    """Return one period for a time split. For N growing folds, return the last N of N + 1 equal parts."""
    filed_at = np.sort(times.filed_at[times.filed_at != NEVER])
    if not len(filed_at):
        raise NotEnoughDataError(
            "These reports have no filing times to split by; give --split random to `bugmill build` or "
            "`bugmill run`, or give --map created_at=COLUMN to `bugmill import` or `bugmill run`."
        )
    if recipe.test_from:
        return [Period(to_microseconds(recipe.test_from))]
    if recipe.split == "time":
        return [Period(_find_cutoff(times, _get_test_share(recipe)))]
    part_count = recipe.folds + 1
    starts = [int(filed_at[len(filed_at) * part // part_count]) for part in range(1, part_count)]
    return [Period(*bounds) for bounds in pairwise([*starts, NEVER])]


def compute_validation_start(times: RowTimes, recipe: Recipe, period: Period) -> int:
    """Return the start of the validation period. `times` holds only the rows known by the cut-off."""
    if recipe.valid_from:
        return to_microseconds(recipe.valid_from)
    if not recipe.has_validation_split or not len(times.filed_at):
        return period.test_from
    return _find_cutoff(times, _get_validation_share(recipe))


def drop_rows_outside_fold(row_filter: RowFilter, filed_at: IntArray, period: Period) -> None:
    row_filter.drop_rows(filed_at == NEVER, DropReason.UNDATED)
    row_filter.drop_rows(filed_at >= period.test_before, DropReason.AFTER_FOLD)


def assign_by_time(filed_at: IntArray, valid_from: int, period: Period) -> IntArray:
    """Return each row's split index."""
    return (filed_at >= valid_from).astype(np.int64) + (filed_at >= period.test_from)


def assign_groups_randomly(group_sizes: IntArray, recipe: Recipe) -> Iterator[IntArray]:
    """Yield each group's split index, for each fold of each repeat."""
    fold_count = recipe.folds if recipe.split == "kfold" else 1
    test_start = 1 - (1 / fold_count if fold_count > 1 else _get_test_share(recipe))
    validation_start = test_start * (1 - _get_validation_share(recipe))
    for repeat in range(recipe.repeats):
        # RandomState's stream, unlike Generator's, is frozen across NumPy versions.
        order = np.random.RandomState([recipe.seed, repeat]).permutation(len(group_sizes))
        midpoints = np.cumsum(group_sizes[order]) - group_sizes[order] / 2
        quantiles = np.empty(len(group_sizes))
        quantiles[order] = midpoints / max(int(group_sizes.sum()), 1)
        for fold in range(fold_count):
            rotated = (quantiles + fold / fold_count) % 1
            yield np.digitize(rotated, [validation_start, test_start]).astype(np.int64)


def assign_rows_randomly(mask: Mask, recipe: Recipe) -> Iterator[IntArray]:
    """Yield each row's split index, for each fold of each repeat. Rows outside `mask` are `UNASSIGNED`."""
    for assigned in assign_groups_randomly(np.ones(int(mask.sum()), dtype=np.int64), recipe):
        split_indices = np.full(len(mask), UNASSIGNED)
        split_indices[mask] = assigned
        yield split_indices


def assign_in_order(mask: Mask, sort_keys: IntArray, recipe: Recipe) -> IntArray:
    """Return each row's split index, by ascending `sort_keys`. Rows outside `mask` are `UNASSIGNED`."""
    rows = np.flatnonzero(mask)[np.argsort(sort_keys[mask], kind="stable")]
    boundaries = np.cumsum(recipe.ratios[:TEST]) / sum(recipe.ratios)
    split_indices = np.full(len(mask), UNASSIGNED)
    split_indices[rows] = np.digitize(np.arange(len(rows)) + 0.5, boundaries * len(rows))
    return split_indices


def _find_cutoff(times: RowTimes, later_share: float) -> int:
    """Return the filing time that leaves closest to `later_share` of the usable rows at or after it."""
    is_dated = times.filed_at != NEVER
    candidates = np.unique(times.filed_at[is_dated])
    earlier_counts = np.searchsorted(np.sort(times.known_at[is_dated]), candidates)
    later_counts = is_dated.sum() - np.searchsorted(np.sort(times.group_started_at[is_dated]), candidates)
    shares = later_counts / np.maximum(earlier_counts + later_counts, 1)
    return int(candidates[np.argmin(np.abs(shares - later_share))])


def _get_test_share(recipe: Recipe) -> float:
    return recipe.ratios[TEST] / sum(recipe.ratios)


def _get_validation_share(recipe: Recipe) -> float:
    """Return the validation rows' share of the training and validation rows."""
    return recipe.ratios[VALID] / (recipe.ratios[TRAIN] + recipe.ratios[VALID])
