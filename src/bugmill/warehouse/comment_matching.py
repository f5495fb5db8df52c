"""Record linkage for comments: which comments in different versions of a report are the same comment.

Formats disagree on ids (tables and pages only number comments), on times (truncated, or in an unknown zone)
and on text (rendered, or edited in between), so no single attribute identifies a comment.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from bugmill.records import Comment, ReportVersion
from bugmill.warehouse import chronology
from bugmill.warehouse.chronology import Interval, get_fidelity, is_table_row

_WORD = re.compile(r"[^\W_]+")
_NUMBERING_FORMATS = ("row", "bugzilla-page")


@dataclass
class Occurrence:
    """A comment as one version shows it. `version_index` is that version's index, oldest first."""

    comment: Comment
    version: ReportVersion
    version_index: int
    offset: timedelta | None

    @cached_property
    def words(self) -> list[str]:
        return split_words(self.comment.body)

    @cached_property
    def interval(self) -> Interval | None:
        time = self.comment.created_at
        return chronology.get_interval(time, self.version, self.offset) if time else None

    @property
    def exact_key(self) -> tuple[object, ...]:
        """Occurrences with equal keys are the same comment."""
        comment, format = self.comment, self.version.payload.format
        if format in _NUMBERING_FORMATS or comment.created_at is None:
            return (format, comment)
        return (comment.id, comment.created_at)


type Cluster = list[Occurrence]
"""The occurrences of one comment, at most one per version, by descending fidelity and then recency."""


def split_words(text: str) -> list[str]:
    """Return the case-folded words of `text`, which wiki markup and rendered text have in common."""
    return _WORD.findall(text.casefold())


def cluster_comments(versions: Sequence[ReportVersion], created_at: datetime | None) -> list[Cluster]:
    """Cluster the comments of `versions`, which are sorted oldest first. `created_at` is the report's."""
    clusters: list[Cluster] = []
    cluster_indices: dict[tuple[object, ...], int] = {}
    by_fidelity = sorted(enumerate(versions), key=lambda entry: get_fidelity(entry[1]))
    for version_index, version in reversed(by_fidelity):
        offset = chronology.estimate_offset(version, created_at)
        occurrences = [
            Occurrence(item, version, version_index, offset) for item in version.report.comments or ()
        ]
        matches = _match_occurrences(occurrences, clusters, cluster_indices)
        for index, occurrence in enumerate(occurrences):
            cluster_index = matches.get(index, len(clusters))
            if cluster_index == len(clusters):
                clusters.append([])
            clusters[cluster_index].append(occurrence)
            cluster_indices.setdefault(occurrence.exact_key, cluster_index)
    return clusters


def _match_occurrences(
    occurrences: list[Occurrence], clusters: list[Cluster], cluster_indices: dict[tuple[object, ...], int]
) -> dict[int, int]:
    """Map indices of `occurrences` to distinct indices of `clusters`: by key, then greedily by score."""
    matches: dict[int, int] = {}
    unmatched_clusters = set(range(len(clusters)))
    for index, occurrence in enumerate(occurrences):
        if (cluster_index := cluster_indices.get(occurrence.exact_key, -1)) in unmatched_clusters:
            matches[index] = cluster_index
            unmatched_clusters.remove(cluster_index)
    candidates = [
        (score, index, cluster_index)
        for index, occurrence in enumerate(occurrences)
        if index not in matches
        for cluster_index in sorted(unmatched_clusters)
        if (score := _score_match(occurrence, clusters[cluster_index]))
    ]
    for _, index, cluster_index in sorted(candidates, key=lambda entry: entry[0], reverse=True):
        if index not in matches and cluster_index in unmatched_clusters:
            matches[index] = cluster_index
            unmatched_clusters.remove(cluster_index)
    return matches


def _score_match(occurrence: Occurrence, cluster: Cluster) -> tuple[float, ...] | None:
    """Return a score that is higher for a likelier match, or None if `occurrence` is another comment."""
    other = cluster[0]
    same_time, same_text = _have_same_time(occurrence, other), occurrence.words == other.words
    same_id = occurrence.comment.id == other.comment.id and not is_table_row(occurrence.version)
    same_format = occurrence.version.payload.format == other.version.payload.format
    if not (occurrence.interval and other.interval):
        is_match = same_text or (same_id and same_format)
    elif same_format and not is_table_row(occurrence.version):
        # Migrated comments can share a timestamp. Where a wrong guess would disclose text, assume a match.
        is_match = same_time and (same_text or any(item.comment.private for item in (occurrence, *cluster)))
    else:
        is_match = same_time or (same_text and not same_format)
    if not is_match:
        return None
    words, other_words = set(occurrence.words), set(other.words)
    jaccard_index = len(words & other_words) / (len(words | other_words) or 1)
    same_author = occurrence.comment.author == other.comment.author
    return (same_time + same_text, jaccard_index, same_author, same_id)


def _have_same_time(first: Occurrence, second: Occurrence) -> bool:
    """Return whether both times can denote one instant. An unknown zone shifts a time by whole steps."""
    first_time, second_time = first.comment.created_at, second.comment.created_at
    if not (first_time and second_time and first.interval and second.interval):
        return False
    if not first.interval.overlaps_interval(second.interval):
        return False
    if not (chronology.has_unknown_zone(first_time) or chronology.has_unknown_zone(second_time)):
        return True
    first_minute, second_minute = (
        time.replace(second=0, microsecond=0) for time in (first_time, second_time)
    )
    return not (first_minute - second_minute) % chronology.OFFSET_STEP
