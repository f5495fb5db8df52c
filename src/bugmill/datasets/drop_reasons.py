"""The reasons for which a build leaves out a report or a pair."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum

import numpy as np

from bugmill.datasets.arrays import Mask


class DropReason(StrEnum):
    """The values are stored in manifests and hashed, and sql/scope.sql returns the first six."""

    OTHER_PROJECT = "other_project"
    RESTRICTED = "restricted"
    VANISHED = "vanished"
    FILED_IN_FUTURE = "filed_in_future"
    OUTSIDE_DATES = "outside_dates"
    OTHER_TYPE = "other_type"
    UNDATED = "undated"
    LABEL_UNKNOWN = "label_unknown"
    AFTER_FOLD = "after_fold"
    NOT_FIXED = "not_fixed"
    NO_ASSIGNEE = "no_assignee"
    NO_RESOLVER = "no_resolver"
    NO_SINGLE_COMPONENT = "no_single_component"
    PLACEHOLDER = "placeholder"
    REPEATED_TEXT = "repeated_text"
    INACTIVE_FIXER = "inactive_fixer"
    BELOW_MIN_FIXES = "below_min_fixes"
    CLUSTER_IN_EARLIER_SPLIT = "cluster_in_earlier_split"
    UNLINKED_DUPLICATE = "unlinked_duplicate"
    LINK_OUT_OF_SCOPE = "link_out_of_scope"
    BEYOND_MAX_PARTNERS = "beyond_max_partners"
    INDIRECT_PAIR = "indirect_pair"
    ORIGINAL_OUT_OF_SCOPE = "original_out_of_scope"


DESCRIPTIONS = {
    DropReason.OTHER_PROJECT: "filed in another project",
    DropReason.RESTRICTED: "restricted",
    DropReason.VANISHED: "deleted or hidden since",
    DropReason.FILED_IN_FUTURE: "filed in the future",
    DropReason.OUTSIDE_DATES: "filed outside the dates",
    DropReason.OTHER_TYPE: "of another type",
    DropReason.UNDATED: "no filing time",
    DropReason.LABEL_UNKNOWN: "label not known by the cut-off",
    DropReason.AFTER_FOLD: "filed after this fold",
    DropReason.NOT_FIXED: "not fixed",
    DropReason.NO_ASSIGNEE: "no assignee",
    DropReason.NO_RESOLVER: "no resolver in the history",
    DropReason.NO_SINGLE_COMPONENT: "not exactly one component",
    DropReason.PLACEHOLDER: "placeholder or bot",
    DropReason.REPEATED_TEXT: "repeats an earlier text",
    DropReason.INACTIVE_FIXER: "fixer no longer active",
    DropReason.BELOW_MIN_FIXES: "fixer below the threshold",
    DropReason.CLUSTER_IN_EARLIER_SPLIT: "pair whose cluster is in an earlier split",
    DropReason.UNLINKED_DUPLICATE: "resolved as a duplicate without a link",
    DropReason.LINK_OUT_OF_SCOPE: "link to a report out of scope",
    DropReason.BEYOND_MAX_PARTNERS: "pair beyond max_partners",
    DropReason.INDIRECT_PAIR: "pair without a direct link",
    DropReason.ORIGINAL_OUT_OF_SCOPE: "resolved as a duplicate of no report in scope",
}
"""For display only: no hash or lookup depends on these texts."""


def describe_drop_counts(drop_counts: Mapping[DropReason, int]) -> dict[str, int]:
    """Return `drop_counts` keyed by description, in alphabetical order."""
    return dict(sorted((DESCRIPTIONS[reason], count) for reason, count in drop_counts.items()))


class RowFilter:
    """Tracks the `kept` rows, and counts each dropped row under the first reason that applied to it."""

    def __init__(self, row_count: int) -> None:
        self.kept: Mask = np.ones(row_count, dtype=bool)
        self.drop_counts: Counter[DropReason] = Counter()

    def drop_rows(self, mask: Mask, reason: DropReason) -> None:
        if count := int((self.kept & mask).sum()):
            self.drop_counts[reason] += count
            self.kept &= ~mask
