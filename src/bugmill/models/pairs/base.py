"""The base class of pairs models: a score for two reports, and a decision threshold."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from bugmill.common.arrays import Array
from bugmill.errors import NotEnoughDataError, UsageError
from bugmill.models.base import Model
from bugmill.models.calibration import find_best_f1_threshold
from bugmill.models.rows import Pair, ReportAtCreation, ReportInput, read_pair_rows
from bugmill.snapshot import Snapshot


@dataclass(frozen=True)
class PairPrediction:
    """`score` runs from 0 to 1; `duplicate` says whether it reaches the model's threshold."""

    score: float
    duplicate: bool


class LabeledPairs(NamedTuple):
    """Pairs, and their `labels`: 1 for duplicates, else 0."""

    pairs: list[Pair]
    labels: list[int]


class PairModel(Model):
    """A subclass implements `score_pairs`."""

    threshold: float

    def compare(self, pairs: Iterable[Sequence[ReportInput]]) -> list[PairPrediction]:
        """Classify each pair of reports. The order within a pair does not matter."""
        parsed_pairs = [_parse_pair(pair) for pair in pairs]
        scores = self.score_pairs(parsed_pairs).tolist() if parsed_pairs else []
        return [PairPrediction(score, score >= self.threshold) for score in scores]

    @abstractmethod
    def score_pairs(self, pairs: Sequence[Pair]) -> Array:
        """Return a score from 0 to 1 for each of one or more `pairs`."""

    def _fit_threshold(self, snapshot: Snapshot) -> tuple[str, ...]:
        """Set the threshold with the best F1 on the validation pairs. Return notes for the results."""
        pairs, labels = read_pairs(snapshot, "valid")
        notes: tuple[str, ...] = ()
        if not has_both_labels(labels):
            pairs, labels = read_pairs(snapshot, "train")
            notes = ("The validation pairs were too few, so the training pairs set the threshold.",)
        self.threshold = find_best_f1_threshold(labels, self.score_pairs(pairs))
        return notes


def _parse_pair(pair: Sequence[ReportInput]) -> Pair:
    if not isinstance(pair, Sequence) or len(pair) != 2:
        raise UsageError("Give a list of pairs, each a tuple of two reports.")
    return ReportAtCreation.from_record(pair[0]), ReportAtCreation.from_record(pair[1])


def has_both_labels(labels: Iterable[int]) -> bool:
    return len(set(labels)) == 2


def read_pairs(snapshot: Snapshot, split: str) -> LabeledPairs:
    return LabeledPairs(*read_pair_rows(snapshot, split))


def read_training_pairs(snapshot: Snapshot) -> LabeledPairs:
    """Return the training split. Raises `NotEnoughDataError` unless it has both labels."""
    train = read_pairs(snapshot, "train")
    if not has_both_labels(train.labels):
        raise NotEnoughDataError(
            "Training needs both duplicate and non-duplicate pairs; add reports with duplicate links."
        )
    return train


def get_distinct_reports(pairs: Iterable[Pair]) -> list[ReportAtCreation]:
    """Return the reports of `pairs` in order of first appearance."""
    return list(dict.fromkeys(report for pair in pairs for report in pair))


def compute_days_apart(first: ReportAtCreation, second: ReportAtCreation) -> float:
    """Return the days between two filings, or NaN unless both reports have a filing time."""
    if first.created_at is None or second.created_at is None:
        return math.nan
    return abs(first.created_at - second.created_at) / timedelta(days=1)
