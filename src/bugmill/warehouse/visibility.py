"""Merging restrictions: what one version marks as restricted or private, others do not make public.

`versions` is always all the versions of one report, oldest first.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from msgspec.structs import replace

from bugmill.formats.bugzilla.common_fields import MAX_DESCRIPTION_DELAY
from bugmill.records import Change, Comment, Report, ReportVersion
from bugmill.warehouse import chronology
from bugmill.warehouse.chronology import get_fidelity, is_dated, is_provably_newer, is_table_row
from bugmill.warehouse.comment_matching import Cluster, Occurrence, cluster_comments, split_words

_COMMENT_TEXT_FIELDS = ("comment", "comment_revision")
"""History fields that hold the text of a deleted or edited comment, but not its visibility."""
_MIN_SHARED_BIGRAM_FRACTION = 0.5


def merge_restricted(versions: Sequence[ReportVersion]) -> bool | None:
    """Return True unless each restricted version has a provably newer public one, or None if unknown."""
    restricted_versions = [version for version in versions if version.report.restricted]
    public_versions = [version for version in versions if version.report.restricted is False]
    for restricted_version in restricted_versions:
        if not any(is_provably_newer(version, restricted_version) for version in reversed(public_versions)):
            return True
    return False if public_versions else None


def merge_comments(versions: Sequence[ReportVersion], created_at: datetime | None) -> tuple[Comment, ...]:
    """Return each comment once, from its highest-fidelity version. It is private if any version marks it so.

    A private comment is kept when later versions lack it, because an account without access cannot see it.
    """
    clusters = cluster_comments(versions, created_at)
    merged = [(cluster, _merge_cluster(cluster)) for cluster in clusters]
    private_occurrences = [item for cluster, comment in merged if comment.private for item in cluster]
    comments = []
    for cluster, comment in merged:
        if not (comment.private and comment.visibility_known) and _is_withdrawn(cluster, versions):
            continue
        is_leak = not comment.visibility_known and any(
            _repeats_text(cluster[0], other) for other in private_occurrences
        )
        comments.append(replace(comment, private=True) if is_leak else comment)
    return tuple(sorted(comments, key=lambda comment: comment.created_at or chronology.MIN_TIME))


def is_description_private(report: Report, versions: Sequence[ReportVersion]) -> bool:
    """Return whether Bugzilla's comment 0 is private in any version, or absent from the newest dated one."""
    with_comments = [
        version for version in versions if is_bugzilla(version) and version.report.comments is not None
    ]
    dated_versions = [version for version in with_comments if is_dated(version)]
    if dated_versions and dated_versions[-1].report.description == "":
        return True
    return any(
        comment.private and _is_description(comment, version.report.created_at or report.created_at, report)
        for version in with_comments
        if version.report.description == ""
        for comment in version.report.comments or ()
    )


def redact_changes(changes: Sequence[Change], *, description_private: bool) -> tuple[Change, ...]:
    """Clear the values of the `changes` that may hold private text, keeping their times and authors."""
    fields = (*_COMMENT_TEXT_FIELDS, "description") if description_private else _COMMENT_TEXT_FIELDS
    return tuple(
        replace(change, old=None, new=None) if change.field.lower() in fields else change
        for change in changes
    )


def is_bugzilla(version: ReportVersion) -> bool:
    return "bugzilla" in version.payload.format


def _merge_cluster(cluster: Cluster) -> Comment:
    """Return the first comment of `cluster` with the visibility that all its occurrences imply.

    A parser presumes a comment private where the format omits that fact, as for Jira's internal comments.
    A presumption yields to a version that shows the comment as public, unless that version is provably older.
    """
    known = [item for item in cluster if item.comment.visibility_known]
    private = any(item.comment.private for item in known)
    is_presumed_private = not private and any(
        item.comment.private and all(is_provably_newer(item.version, other.version) for other in known)
        for item in cluster
    )
    return replace(
        cluster[0].comment,
        private=private or is_presumed_private,
        visibility_known=bool(known) and not is_presumed_private,
    )


def _is_withdrawn(cluster: Cluster, versions: Sequence[ReportVersion]) -> bool:
    """Return whether a complete list without this comment shows that it was deleted or is hidden."""
    non_table_occurrences = [occurrence for occurrence in cluster if not is_table_row(occurrence.version)]
    latest = max(non_table_occurrences or cluster, key=lambda occurrence: occurrence.version_index)
    containing_indices = {occurrence.version_index for occurrence in cluster}
    return any(
        _supersedes_occurrence(version, index, latest)
        for index, version in enumerate(versions)
        if index not in containing_indices and version.report.has_all("comments")
    )


def _supersedes_occurrence(version: ReportVersion, version_index: int, occurrence: Occurrence) -> bool:
    """Return whether a comment's absence from `version` outweighs its `occurrence` in another."""
    if get_fidelity(version) == get_fidelity(occurrence.version):
        return version_index > occurrence.version_index and is_dated(version)
    if get_fidelity(version) < get_fidelity(occurrence.version):
        return not is_table_row(version) and is_provably_newer(version, occurrence.version)
    if not is_table_row(occurrence.version) and is_provably_newer(occurrence.version, version):
        return False
    state_interval = chronology.get_interval(chronology.get_state_time(version), version)
    return not (occurrence.interval and occurrence.interval.is_after(state_interval))


def _repeats_text(occurrence: Occurrence, private: Occurrence) -> bool:
    """Return whether `occurrence` holds the text of `private`, as a cell with all comments in it does."""
    if occurrence.interval and private.interval and occurrence.interval.is_after(private.interval):
        return occurrence.words == private.words
    return _contains_most_bigrams(occurrence.words, private.words)


def _is_description(comment: Comment, created_at: datetime | None, report: Report) -> bool:
    if comment.created_at and created_at and abs(comment.created_at - created_at) <= MAX_DESCRIPTION_DELAY:
        return True
    return _contains_most_bigrams(split_words(report.description or ""), split_words(comment.body))


def _contains_most_bigrams(words: list[str], private_words: list[str]) -> bool:
    bigrams = set(pairwise(private_words))
    if not bigrams:
        return not set(private_words).isdisjoint(words)
    return len(bigrams.intersection(pairwise(words))) >= _MIN_SHARED_BIGRAM_FRACTION * len(bigrams)
