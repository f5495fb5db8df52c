"""The reports that a retrieval model searches: their events, terms, embeddings and text, row for row."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import batched

import numpy as np
import pyarrow as pa

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER, to_microseconds
from bugmill.errors import UsageError
from bugmill.index import DocumentBatch, EventBatch, IndexState, InvertedIndex, LogView, VectorIndex
from bugmill.index.statistics import CollectionStatistics
from bugmill.models.fields import Fields, encode_reports, iterate_report_batches
from bugmill.models.index_cache import load_or_build_index
from bugmill.models.retrieval.query import Query
from bugmill.models.rows import ReportAtCreation, ReportInput, convert_report_rows, parse_time_argument
from bugmill.models.similarity import events
from bugmill.models.similarity.clusters import ClusterCursor, Clusters
from bugmill.models.similarity.embedding import VECTOR_NORM, ProjectedEncoder
from bugmill.models.similarity.term_vectors import TermMatcher, TermVector, build_inverted_index
from bugmill.snapshot import FILED, Snapshot

_CACHE_VERSION = 1
"""Increment it when the order of the rows, the extraction of terms or the computation of vectors changes."""
_REPORT_BATCH_SIZE = 4096
_MAX_BUFFERED_BATCHES = 64
_MAX_QUERY_BATCH_SIZE = 256
_MAX_COSINES_PER_BATCH = 1 << 24


class ReportIndex:
    """A snapshot's dated reports in filing order, followed by any that were added. This is `model.index`.

    `report`, `add`, `link`, `resolve` and `remove` are thread-safe, and change only this object, never the
    snapshot or the cache. Hold `lock` to use anything else while other threads may call them.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        fields: Fields,
        encoder: ProjectedEncoder | None,
        *,
        with_resolutions: bool = False,
    ) -> None:
        self.lock = threading.RLock()
        self._fields, self._encoder = fields, encoder
        self._window_days: int | None = snapshot.manifest.get("recipe", {}).get("window_days")
        self._fixed_resolutions = snapshot.fixed_resolutions
        self._snapshot_reports = events.read_dated_reports(snapshot, FILED.names)
        self._added_reports: list[ReportAtCreation] = []
        self._buffered_documents: list[DocumentBatch] = []

        self.log, self._has_resolutions = events.load_event_log(snapshot, with_resolutions=with_resolutions)
        self.terms = _load_inverted_index(snapshot, self._snapshot_reports, fields)
        self.vectors = _load_vector_index(snapshot, self._snapshot_reports, encoder) if encoder else None
        self.statistics = CollectionStatistics(self.terms)
        self.matcher = TermMatcher(self.terms)
        self._cluster_cursor = ClusterCursor(self.log)

    def __len__(self) -> int:
        return len(self.log) - len(self.log.removed_rows)

    def __contains__(self, key: object) -> bool:
        return key in self.log.rows

    def report(self, key: str) -> ReportAtCreation:
        """Return the report with `key`, as filed."""
        with self.lock:
            return self.get_reports([self.get_row(key)])[0]

    def add(self, records: Iterable[ReportInput]) -> None:
        """Make new reports searchable. Each needs a `key` that the index does not have.

        A report without `created_at` counts as filed at the latest time known.
        """
        reports = sorted(map(ReportAtCreation.from_record, records), key=_get_filing_time)
        if not reports:
            return
        documents = encode_reports(self._fields, reports)
        vectors = self._encoder.embed_reports(reports, use_cache=True) if self._encoder else None
        with self.lock:
            times = [to_microseconds(report.created_at) for report in reports if report.created_at]
            if undated_count := len(reports) - len(times):
                times += [max([self.log.latest_time, *times])] * undated_count
            self.log.append_reports([report.key for report in reports], times)
            self._buffered_documents.append(documents)
            if len(self._buffered_documents) >= _MAX_BUFFERED_BATCHES:
                self._flush_documents()
            if self.vectors is not None and vectors is not None:
                self.vectors.append(vectors)
            self._added_reports += reports

    def _flush_documents(self) -> None:
        """Index the buffered documents. One segment for many is cheaper than a segment for each."""
        self.terms.extend(self._buffered_documents)
        self._buffered_documents.clear()

    def link(self, key: str, other: str, at: datetime | str | None = None) -> None:
        """Record that two reports were marked as duplicates, by default at the latest time known."""
        with self.lock:
            time = self._parse_event_time(at)
            link = EventBatch([time], [self.get_row(key)], targets=[self.get_row(other)])
            self.log.append_events(events.LINK_STREAM, link)
            self._cluster_cursor.replay_from(time)

    def resolve(self, key: str, resolution: str | None, at: datetime | str | None = None) -> None:
        """Record a report's resolution, or None if it was reopened, by default at the latest time known."""
        # An index without resolutions treats every report as open, but the event still advances its time.
        kind = events.classify_resolution(
            resolution if self._has_resolutions else None, self._fixed_resolutions
        )
        with self.lock:
            time = self._parse_event_time(at)
            self.log.append_events(events.RESOLUTION_STREAM, EventBatch([time], [self.get_row(key)], kind))
            self._cluster_cursor.replay_from(time)

    def remove(self, *keys: str) -> None:
        """Remove reports with their links and events, as if they had never been indexed."""
        with self.lock:
            rows = self.get_rows(keys)
            self._flush_documents()
            self.log.remove_reports(rows)
            self.terms.remove(rows)
            if self.vectors is not None:
                self.vectors.remove(rows)
            self._cluster_cursor.reset()

    def get_row(self, key: str) -> int:
        if key not in self.log.rows:
            raise UsageError(f"There is no report {key!r} in the index; check the key, or add the report.")
        return self.log.rows[key]

    def get_rows(self, keys: Iterable[str]) -> list[int]:
        return [self.get_row(key) for key in keys]

    def get_reports(self, rows: Sequence[int]) -> list[ReportAtCreation]:
        table, first_added_row = self._snapshot_reports, len(self._snapshot_reports)
        # `Table.take` would first concatenate the chunks of every column.
        slices = [table.slice(row, 1) for row in rows if row < first_added_row]
        stored = iter(convert_report_rows(pa.concat_tables(slices)) if slices else ())
        return [
            next(stored) if row < first_added_row else self._added_reports[row - first_added_row]
            for row in rows
        ]

    def iterate_reports(self, first_row: int = 0) -> Iterator[ReportAtCreation]:
        """Yield one report for each row from `first_row` on, including the rows of removed reports."""
        table = self._snapshot_reports
        for start in range(first_row, len(table), _REPORT_BATCH_SIZE):
            yield from convert_report_rows(table.slice(start, _REPORT_BATCH_SIZE))
        yield from self._added_reports[max(first_row - len(table), 0) :]

    def get_clusters(self, query: Query) -> Clusters:
        """Return the duplicate clusters as of the query. The arrays are valid until the next query."""
        return self._cluster_cursor.get_clusters(query.history)

    def compute_pairwise_cosines(self, rows: Array) -> Array:
        """Return the embedding cosines of `rows` with each other. The index must have an encoder."""
        assert self.vectors is not None
        vectors = self.vectors.get_vectors(rows)
        return np.asarray(vectors @ vectors.T / VECTOR_NORM**2)

    def iterate_queries(self, reports: Sequence[ReportAtCreation]) -> Iterator[Query]:
        """Yield a `Query` for each report. Finish with one before taking the next.

        Many reports are fastest in filing order.
        """
        self._flush_documents()
        batch_size = min(max(_MAX_COSINES_PER_BATCH // max(len(self.log), 1), 1), _MAX_QUERY_BATCH_SIZE)
        for batch in batched(reports, batch_size):
            rows = [self.log.rows.get(report.key) for report in batch]
            reusable_rows = self._find_unchanged_rows(batch, rows)
            histories = [self._get_history(report, row) for report, row in zip(batch, rows, strict=True)]
            cosines = self._compute_query_cosines(batch, reusable_rows, histories)
            for number, (report, history) in enumerate(zip(batch, histories, strict=True)):
                self.statistics.seek(history.report_count)
                yield Query(
                    report=report,
                    row=rows[number],
                    history=history,
                    start=self._get_window_start(history),
                    terms=self._get_term_vector(report, reusable_rows[number]),
                    statistics=self.statistics,
                    embedding_cosines=cosines[number],
                )

    def _find_unchanged_rows(
        self, reports: Sequence[ReportAtCreation], rows: list[int | None]
    ) -> list[int | None]:
        """Keep the `rows` that hold exactly these `reports`, whose terms and vectors can be reused."""
        indexed = iter(self.get_reports([row for row in rows if row is not None]))
        return [
            row if row is not None and next(indexed) == report else None
            for report, row in zip(reports, rows, strict=True)
        ]

    def _get_history(self, report: ReportAtCreation, row: int | None) -> LogView:
        time = to_microseconds(report.created_at) if report.created_at else self.log.latest_time + 1
        return self.log.as_of(time, row)

    def _get_window_start(self, history: LogView) -> int:
        if not self._window_days:
            return 0
        return int(history.filing_times.searchsorted(history.time - self._window_days * MICROSECONDS_PER_DAY))

    def _get_term_vector(self, report: ReportAtCreation, row: int | None) -> TermVector:
        if row is None:
            return TermVector.from_report(self.terms, self._fields, report)
        return TermVector.from_row(self.terms, row)

    def _compute_query_cosines(
        self, reports: Sequence[ReportAtCreation], rows: list[int | None], histories: list[LogView]
    ) -> Sequence[Array | None]:
        if self._encoder is None or self.vectors is None:
            return [None] * len(reports)
        is_indexed = np.array([row is not None for row in rows])
        vectors = np.empty((len(reports), self.vectors.dimension), np.float32)
        vectors[is_indexed] = self.vectors.get_vectors(
            np.array([row for row in rows if row is not None], int)
        )
        if new_reports := [report for report, row in zip(reports, rows, strict=True) if row is None]:
            vectors[~is_indexed] = self._encoder.embed_reports(new_reports, use_cache=False)
        ends = np.array([history.report_count for history in histories])
        return self.vectors.compute_products(vectors / VECTOR_NORM**2, ends)

    def _parse_event_time(self, at: datetime | str | None) -> int:
        time = parse_time_argument(at, "at")
        return to_microseconds(time) if time else self.log.latest_time


def _get_filing_time(report: ReportAtCreation) -> int:
    return to_microseconds(report.created_at) if report.created_at else NEVER


def _load_inverted_index(snapshot: Snapshot, reports: pa.Table, fields: Fields) -> InvertedIndex:
    def build() -> dict[str, IndexState]:
        index = build_inverted_index(fields, iterate_report_batches(reports, "Indexing reports"))
        return {"terms": index.to_state()}

    states = load_or_build_index(
        snapshot, build, namespace="retrieval-terms", version=_CACHE_VERSION, dependencies=list(fields)
    )
    return InvertedIndex.from_state(states["terms"])


def _load_vector_index(snapshot: Snapshot, reports: pa.Table, encoder: ProjectedEncoder) -> VectorIndex:
    def build() -> dict[str, IndexState]:
        batches = iterate_report_batches(reports, "Reading vectors")
        blocks = [encoder.embed_reports(batch, use_cache=True).astype(np.int16) for batch in batches]
        # Without reports, a placeholder text is encoded to get the dimension.
        vectors = (
            np.concatenate(blocks)
            if blocks
            else encoder.embed_reports([ReportAtCreation()], use_cache=False)[:0]
        )
        index = VectorIndex(vectors.shape[1])
        index.append(vectors)
        return {"vectors": index.to_state()}

    dependencies: list[str | bytes] = [encoder.encoder.digest]
    for name, array in encoder.to_arrays().items():
        dependencies += [name, array.tobytes()]
    states = load_or_build_index(
        snapshot, build, namespace="retrieval-vectors", version=_CACHE_VERSION, dependencies=dependencies
    )
    return VectorIndex.from_state(states["vectors"])
