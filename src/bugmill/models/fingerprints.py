"""Fingerprints of a model's training rows, which keep it from being evaluated on them."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bugmill.errors import UsageError
from bugmill.models.rows import convert_to_list
from bugmill.snapshot import Snapshot
from bugmill.tasks import PAIRS, RETRIEVAL, TRIAGE, get_task

RowKey = tuple[str, ...]
"""The keys of a row's reports."""

LabelTimes = dict[RowKey, datetime | None]
"""When each row's label became known."""


@dataclass(frozen=True)
class TrainingFingerprints:
    """Hashes of the training and validation rows, and their latest creation or label time."""

    seen_row_hashes: NDArray[np.uint64]
    last_event_at: datetime | None

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        row_keys = _read_split_keys(snapshot, "train") + _read_split_keys(snapshot, "valid")
        creation_times = _read_creation_times(snapshot)
        label_times = _LABEL_TIME_READERS[snapshot.task](snapshot)
        event_times = [label_times.get(row_key) for row_key in row_keys]
        event_times += [creation_times.get(key) for row_key in row_keys for key in row_key]
        hashes = np.unique(compute_fingerprints(row_keys, creation_times))
        return cls(hashes, max(filter(None, event_times), default=None))

    def require_unseen_test_rows(self, snapshot: Snapshot) -> None:
        """Raise `UsageError` if the training data overlaps the test rows or the test period of `snapshot`."""
        test_hashes = compute_fingerprints(_read_split_keys(snapshot, "test"), _read_creation_times(snapshot))
        advice = "train a model on that snapshot" + (" and fold." if snapshot.fold else ".")
        if overlap_count := int(np.isin(test_hashes, self.seen_row_hashes).sum()):
            raise UsageError(
                f"The model was trained or tuned on {overlap_count:,} test rows of "
                f"{snapshot.location}; {advice}"
            )
        test_from = snapshot.test_from
        if test_from and self.last_event_at and self.last_event_at >= test_from:
            raise UsageError(
                f"The model saw events up to {self.last_event_at:%Y-%m-%d}, but the test period of "
                f"{snapshot.location} begins on {test_from:%Y-%m-%d}; {advice}"
            )


def compute_fingerprints(
    row_keys: list[RowKey], creation_times: dict[str, datetime | None]
) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row, from its reports' keys and `creation_times`.

    The times distinguish reports of different trackers that have the same key.
    """
    digests = []
    for row_key in row_keys:
        identity = "\n".join(f"{key} {creation_times.get(key)}" for key in sorted(row_key))
        digests.append(blake2b(identity.encode(), digest_size=8).digest())
    return np.frombuffer(b"".join(digests), "<u8")


def _list_row_keys(table: pa.Table, key_columns: tuple[str, ...]) -> list[RowKey]:
    return list(zip(*(convert_to_list(table, name) for name in key_columns), strict=True))


def _read_split_keys(snapshot: Snapshot, split: str) -> list[RowKey]:
    key_columns = get_task(snapshot.task).key_columns
    return _list_row_keys(snapshot.read(split, list(key_columns)), key_columns)


def _read_creation_times(snapshot: Snapshot) -> dict[str, datetime | None]:
    table = snapshot.read("reports", ["key", "created_at"])
    return dict(zip(convert_to_list(table, "key"), convert_to_list(table, "created_at"), strict=True))


def _read_known_times(
    snapshot: Snapshot, table_name: str, key_columns: tuple[str, ...]
) -> list[tuple[RowKey, datetime | None]]:
    """Return the `key_columns` and `known_at` of each row of the snapshot's table `table_name`."""
    table = snapshot.read(table_name, [*key_columns, "known_at"])
    return list(zip(_list_row_keys(table, key_columns), convert_to_list(table, "known_at"), strict=True))


def _read_triage_label_times(snapshot: Snapshot) -> LabelTimes:
    return dict(_read_known_times(snapshot, "reports", TRIAGE.key_columns))


def _read_pair_label_times(snapshot: Snapshot) -> LabelTimes:
    return dict(_read_known_times(snapshot, "links", PAIRS.key_columns))


def _read_retrieval_label_times(snapshot: Snapshot) -> LabelTimes:
    """A query's label is its resolution and its links. Return the last of their times before the cut-off."""
    events = _read_known_times(snapshot, "reports", RETRIEVAL.key_columns)
    for (key_a, key_b), time in _read_known_times(snapshot, "links", PAIRS.key_columns):
        events += [((key_a,), time), ((key_b,), time)]
    cutoff = snapshot.test_from
    known_events = [(time, row_key) for row_key, time in events if time and not (cutoff and time >= cutoff)]
    return {row_key: time for time, row_key in sorted(known_events)}


_LABEL_TIME_READERS = {
    TRIAGE.name: _read_triage_label_times,
    PAIRS.name: _read_pair_label_times,
    RETRIEVAL.name: _read_retrieval_label_times,
}
