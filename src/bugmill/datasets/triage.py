"""The triage task: fixed reports, each labelled with its fixer."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER
from bugmill.datasets import splits
from bugmill.datasets.arrays import IntArray, Mask, encode_categories
from bugmill.datasets.corpus import Corpus, Outcomes
from bugmill.datasets.drop_reasons import DropReason, RowFilter
from bugmill.datasets.fingerprints import TextFingerprints
from bugmill.datasets.fold_builder import FoldBuilder
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.splits import SPLIT_INDICES, TEST, TRAIN, VALID, Fold, Period, RowTimes
from bugmill.datasets.tables import REPORT_INDEX
from bugmill.errors import NotEnoughDataError
from bugmill.warehouse.vocabulary.summary import NameMapping, describe_unrecognized

_MAX_RECORDED_PLACEHOLDERS = 20
_MAX_LISTED_RESOLUTIONS = 10
_MISSING_LABEL_REASONS = {
    "assignee": DropReason.NO_ASSIGNEE,
    "resolver": DropReason.NO_RESOLVER,
    "component": DropReason.NO_SINGLE_COMPONENT,
}
_MISSING_LABEL_ADVICE = {
    "assignee": "use `bugmill import --map assignee=COLUMN`, or `bugmill build --label resolver`",
    "resolver": "harvest them with their history, or use `bugmill build --label assignee`",
    "component": "use `bugmill import --map components=COLUMN`, or `bugmill build --label assignee`",
}
_RESOLUTION_COUNTS_QUERY = """
    SELECT lower(final_reports.resolution), min(final_reports.resolution), count(*),
           count(*) FILTER (is_fix(final_reports.resolution) AND raw_reports.resolution IS NULL)
    FROM final_reports SEMI JOIN scope USING (warehouse_row) JOIN raw_reports USING (source, id)
    WHERE final_reports.resolution IS NOT NULL GROUP BY ALL ORDER BY ALL"""


class TriageFoldBuilder(FoldBuilder):
    example_noun = "fixed reports"

    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        final = corpus.query_outcomes()
        is_labeled = self._filter_labeled_reports(final).kept
        if not is_labeled.any():
            raise NotEnoughDataError(self._describe_missing_labels(final))
        is_fixed = final.has_resolution(corpus.fixed_resolutions)
        placeholders = final.label.filter(final.is_placeholder & is_fixed).to_pylist()
        self._placeholder_counts = dict(Counter(placeholders).most_common(_MAX_RECORDED_PLACEHOLDERS))
        self._notes = _describe_uncertain_resolutions(corpus)
        self._filed_at = corpus.created_at[is_labeled]
        self._has_fix_times = bool((final.known_at[is_labeled] != NEVER).any())

    @classmethod
    def get_label_origin(cls, recipe: Recipe) -> str:
        return recipe.label

    def compute_row_times(self) -> RowTimes:
        if not self._has_fix_times and (self._filed_at != NEVER).any():
            raise NotEnoughDataError(
                "These reports have no resolution times, so no label is known to precede the test period; "
                "give --split random to `bugmill build` or `bugmill run`, or give --map resolved_at=COLUMN "
                "to `bugmill import` or `bugmill run`."
            )
        return RowTimes.from_filing_times(self._filed_at)

    def build_time_fold(self, period: Period) -> Fold:
        created_at = self._corpus.created_at
        at_cutoff, final = self._corpus.query_outcomes(period.test_from), self._corpus.query_outcomes()
        is_before_cutoff = created_at < period.test_from
        row_filter = RowFilter(len(created_at))
        self._drop_unlabeled(row_filter, final, ~(is_before_cutoff & at_cutoff.is_resolved))
        splits.drop_rows_outside_fold(row_filter, created_at, period)
        row_filter.drop_rows(is_before_cutoff & ~at_cutoff.is_resolved, DropReason.LABEL_UNKNOWN)
        self._drop_unlabeled(row_filter, at_cutoff, is_before_cutoff)

        is_known = row_filter.kept & is_before_cutoff
        known_times = RowTimes.from_filing_times(created_at[is_known])
        valid_from = splits.compute_validation_start(known_times, self._recipe, period)
        split_indices = splits.assign_by_time(created_at, valid_from, period)
        if self._recipe.active_days:
            active_from = period.test_from - self._recipe.active_days * MICROSECONDS_PER_DAY
            recent_fix_counts = _count_same_label(at_cutoff, is_known & (at_cutoff.known_at >= active_from))
            row_filter.drop_rows(
                (split_indices == TRAIN) & (recent_fix_counts == 0), DropReason.INACTIVE_FIXER
            )
        self._apply_min_fixes(row_filter, at_cutoff, split_indices == TRAIN)
        tables = [
            _create_label_table(row_filter.kept & (split_indices == index), outcomes)
            for index, outcomes in ((TRAIN, at_cutoff), (VALID, at_cutoff), (TEST, final))
        ]
        return Fold(tables, row_filter.drop_counts, list(self._notes), valid_from, self._placeholder_counts)

    def build_final_label_folds(self) -> Iterator[Fold]:
        final = self._corpus.query_outcomes()
        row_filter = self._filter_labeled_reports(final)
        if self._recipe.distinct_texts:
            fingerprints = TextFingerprints.from_batches(self._corpus.stream_texts(), len(self._corpus))
            row_filter.drop_rows(fingerprints.find_repeated_texts(row_filter.kept), DropReason.REPEATED_TEXT)
        self._apply_min_fixes(row_filter, final, np.ones(len(self._corpus), dtype=bool))
        notes = list(self._notes)
        if (min_fixes := self._recipe.min_fixes) > 1:
            notes.append(f"As in the papers, the threshold of {min_fixes} fixes was applied to all splits.")
        assignments: Iterable[IntArray]
        if self._recipe.split == "ordered":
            sort_keys, order_description = _get_filing_order(self._corpus)
            row_filter.drop_rows(sort_keys == NEVER, DropReason.UNDATED)
            assignments = [splits.assign_in_order(row_filter.kept, sort_keys, self._recipe)]
            notes.append(
                f"The ordered split sorts the reports by their {order_description}. It trains on final "
                "labels, some of which may have become known only during the test period."
            )
        else:
            assignments = splits.assign_rows_randomly(row_filter.kept, self._recipe)
        for split_indices in assignments:
            tables = [_create_label_table(split_indices == index, final) for index in SPLIT_INDICES]
            yield Fold(tables, Counter(row_filter.drop_counts), list(notes), None, self._placeholder_counts)

    def _filter_labeled_reports(self, outcomes: Outcomes) -> RowFilter:
        row_filter = RowFilter(len(self._corpus))
        self._drop_unlabeled(row_filter, outcomes, row_filter.kept.copy())
        return row_filter

    def _drop_unlabeled(self, row_filter: RowFilter, outcomes: Outcomes, mask: Mask) -> None:
        """Drop the reports in `mask` that are not fixed or have no real fixer."""
        is_fixed = outcomes.has_resolution(self._corpus.fixed_resolutions)
        lacks_label = np.asarray(outcomes.label.is_null())
        row_filter.drop_rows(mask & ~is_fixed, DropReason.NOT_FIXED)
        row_filter.drop_rows(mask & lacks_label, _MISSING_LABEL_REASONS[self._recipe.label])
        row_filter.drop_rows(mask & outcomes.is_placeholder, DropReason.PLACEHOLDER)

    def _apply_min_fixes(self, row_filter: RowFilter, outcomes: Outcomes, mask: Mask) -> None:
        """Drop the reports in `mask` whose fixer has fewer than `min_fixes` of them."""
        min_fixes, is_candidate = self._recipe.min_fixes, row_filter.kept & mask
        fix_counts = _count_same_label(outcomes, is_candidate)
        row_filter.drop_rows(mask & (fix_counts < min_fixes), DropReason.BELOW_MIN_FIXES)
        fixer_count = len(outcomes.label.filter(row_filter.kept & mask).unique())
        if is_candidate.any() and fixer_count < 2:
            advice = (
                ", or give a lower --min-fixes to `bugmill build` or `bugmill run`" if min_fixes > 1 else ""
            )
            raise NotEnoughDataError(
                f"Fewer than two fixers have at least {max(min_fixes, 1)} of the {int(is_candidate.sum()):,} "
                f"reports that could be trained on; add more reports{advice}."
            )

    def _describe_missing_labels(self, final: Outcomes) -> str:
        if not final.is_resolved.any():
            return (
                f"None of the {len(self._corpus):,} reports in scope has a resolution; if they are all "
                "fixed, give --set resolution=Fixed to `bugmill import` or `bugmill run`."
            )
        fixed_count = int(final.has_resolution(self._corpus.fixed_resolutions).sum())
        if not fixed_count:
            resolutions = sorted(final.resolution.drop_null().unique().to_pylist())[:_MAX_LISTED_RESOLUTIONS]
            return (
                f"No report in scope is fixed. Their resolutions are {', '.join(resolutions)}; name those "
                "that are fixes with `bugmill classify -w WAREHOUSE --fixed NAME`."
            )
        label = self._recipe.label
        advice = _MISSING_LABEL_ADVICE[label]
        return f"None of the {fixed_count:,} fixed reports in scope has a real {label}; {advice}."


def _count_same_label(outcomes: Outcomes, mask: Mask) -> IntArray:
    """Return, for each report, the number of reports in `mask` that have its label."""
    label_codes = encode_categories(outcomes.label)
    return np.asarray(np.bincount(label_codes[mask], minlength=label_codes.max() + 1)[label_codes])


def _create_label_table(mask: Mask, outcomes: Outcomes) -> pa.Table:
    return pa.table({REPORT_INDEX: np.flatnonzero(mask), "fixer": outcomes.label.filter(mask)})


def _get_filing_order(corpus: Corpus) -> tuple[IntArray, str]:
    """Return each report's sort key or `NEVER`, and a description: filing times if any, else key numbers."""
    if (corpus.created_at != NEVER).any():
        return corpus.created_at, "filing times"
    numbers = pc.extract_regex(corpus.keys, r"^(?P<number>[0-9]{1,15})(?:#\w+)?$")
    if numbers.null_count or len(corpus.sources) > 1:
        raise NotEnoughDataError(
            "These reports have neither filing times nor one tracker's numbers to order them by; give "
            "--split random to `bugmill build` or `bugmill run`, or if their rows are in filing order, use "
            "`bugmill import --map 'id=#row'`."
        )
    return numbers.field("number").cast(pa.int64()).to_numpy(), "numbers, as they have no filing times"


def _describe_uncertain_resolutions(corpus: Corpus) -> list[str]:
    """Return notes on the resolutions in scope that are unrecognized, or inferred from a status."""
    rows = corpus.workspace.connection.execute(_RESOLUTION_COUNTS_QUERY).fetchall()
    mappings, total_status_fix_count = [], 0
    for lowercase_name, name, report_count, status_fix_count in rows:
        total_status_fix_count += status_fix_count
        if classification := corpus.vocabulary.classifications.get(("resolution", lowercase_name)):
            mappings.append(NameMapping("resolution", name, *classification, report_count))
    notes = []
    if not corpus.recipe.resolutions and (unrecognized := describe_unrecognized(mappings)):
        notes.append(unrecognized)
    if total_status_fix_count:
        notes.append(
            f"Reports with no resolution that count as fixed by their status: {total_status_fix_count:,}."
        )
    return notes
