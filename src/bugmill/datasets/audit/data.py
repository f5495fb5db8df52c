"""The tables of a snapshot, with reports as indices and times as integers."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER, to_microseconds
from bugmill.datasets.arrays import IntArray
from bugmill.datasets.clusters import compute_cluster_ids
from bugmill.datasets.fingerprints import NO_MATCH
from bugmill.datasets.splits import TEST
from bugmill.snapshot import SPLITS, Snapshot
from bugmill.tasks import get_task


class AuditData:
    """Each list has an entry for each split.

    `splits` holds the key and label columns. `newest_reports` and `oldest_reports` hold each row's reports,
    which differ only in a pair.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        task = get_task(snapshot.task)
        self.snapshot = snapshot
        self.reports = snapshot.read("reports", ["key", "reporter", "created_at", "known_at", "rolled_back"])
        self.created_at = _to_microseconds(self.reports["created_at"])
        self.known_at = _to_microseconds(self.reports["known_at"])
        self.splits = [snapshot.read(name, [*task.key_columns, task.label_column]) for name in SPLITS]
        key_indices = [[self.find_reports(split[name]) for split in self.splits] for name in task.key_columns]
        self.oldest_reports, self.newest_reports = key_indices[0], key_indices[-1]

    @cached_property
    def split_members(self) -> list[IntArray]:
        """The distinct reports of each split."""
        return list(map(np.union1d, self.newest_reports, self.oldest_reports))

    @cached_property
    def cutoff(self) -> int:
        """The start of the test period. Under a random split, that is when its first report was filed."""
        if test_from := self.snapshot.test_from:
            return to_microseconds(test_from)
        return int(self.created_at[self.newest_reports[TEST]].min())

    @property
    def has_reporters(self) -> bool:
        return bool(self.reports["reporter"].null_count < len(self.reports))

    def find_reports(self, keys: pa.ChunkedArray) -> IntArray:
        return np.asarray(pc.index_in(keys, self.reports["key"]), dtype=np.int64)

    def format_keys(self, reports: IntArray) -> Iterator[str]:
        return (self.reports["key"][report].as_py() for report in reports)

    def format_matches(self, reports: IntArray, matches: IntArray) -> Iterator[str]:
        """Yield "MATCH and REPORT" for each of `reports` that has a match."""
        is_matched = matches != NO_MATCH
        return map(
            "{} and {}".format, self.format_keys(matches[is_matched]), self.format_keys(reports[is_matched])
        )

    def compute_cluster_ids(self, cutoff: int | None = None) -> IntArray:
        """Return each report's duplicate cluster, by the links known before `cutoff`, or else by all."""
        links = self.snapshot.read("links")
        if cutoff is not None:
            links = links.filter(_to_microseconds(links["known_at"]) < cutoff)
        earlier, later = self.find_reports(links["key_a"]), self.find_reports(links["key_b"])
        return compute_cluster_ids(len(self.reports), earlier, later)

    def search_earlier_splits(self, search: Callable[[IntArray, IntArray], Array]) -> tuple[IntArray, Array]:
        """Return the validation and test reports, and `search(reports, reports of the earlier splits)`."""
        train, valid, test = self.split_members
        results = [search(valid, train), search(test, np.union1d(train, valid))]
        return np.concatenate([valid, test]), np.concatenate(results)


def _to_microseconds(column: pa.ChunkedArray) -> IntArray:
    return np.asarray(column.cast(pa.int64()).fill_null(NEVER))
