"""The checks that apply to every task, and the interface through which a task adds its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from bugmill.common.timestamps import NEVER
from bugmill.datasets.arrays import Mask
from bugmill.datasets.audit.data import AuditData
from bugmill.datasets.audit.results import BaselineScore, Finding
from bugmill.datasets.fingerprints import NO_MATCH, TextFingerprints
from bugmill.datasets.splits import TEST
from bugmill.datasets.tables import read_batches

Check = Callable[[], Iterator[Finding]]


class Auditor(ABC):
    def __init__(self, data: AuditData) -> None:
        self._data = data

    def list_checks(self) -> list[Check]:
        """Return the checks, in the order of their findings."""
        return [self.check_texts, self.check_future_labels, self.check_final_fields]

    @abstractmethod
    def score_baselines(self) -> Iterator[BaselineScore]:
        """Yield the test scores of the rules that read no text."""

    @abstractmethod
    def find_late_labels(self) -> Mask:
        """Return, for the training and then the validation rows, whether the label postdates the cut-off."""

    def check_texts(self) -> Iterator[Finding]:
        data = self._data
        batches = read_batches(data.snapshot.get_table_file("reports"), ["summary", "description"])
        fingerprints = TextFingerprints.from_batches(batches, len(data.reports))
        # Under a split by time a repeated text is realistic: a deployed model would see it too.
        is_fault = data.snapshot.test_from is None
        reports, identical = data.search_earlier_splits(fingerprints.find_identical)
        _, similar = data.search_earlier_splits(fingerprints.find_near_identical)
        similar[identical != NO_MATCH] = NO_MATCH
        for check, matches, degree in (
            ("repeated_across_splits", identical, "the"),
            ("near_identical_across_splits", similar, "nearly the"),
        ):
            meaning = f"validation and test reports have {degree} text of a report in an earlier split"
            examples = data.format_matches(reports, matches)
            yield Finding.from_mask(check, matches != NO_MATCH, meaning, examples, is_fault=is_fault)

        reports = np.unique(np.concatenate(data.split_members))
        originals = fingerprints.find_identical(reports, reports)
        originals[originals > reports] = NO_MATCH
        meaning = "reports repeat the text of another, in any split"
        examples = data.format_matches(reports, originals)
        yield Finding.from_mask("repeated_texts", originals != NO_MATCH, meaning, examples, is_fault=False)
        is_empty = fingerprints.is_empty[reports]
        examples = data.format_keys(reports[is_empty])
        yield Finding.from_mask("empty_texts", is_empty, "reports have no words", examples, is_fault=False)

    def check_future_labels(self) -> Iterator[Finding]:
        data = self._data
        reports = np.concatenate(data.newest_reports[:TEST])
        is_dated = data.created_at[reports] != NEVER
        meaning = (
            "training and validation rows have no filing time, so they may come from after the test reports"
        )
        yield Finding.from_mask("undated_rows", ~is_dated, meaning, is_fault=False)
        if is_dated.any():
            is_late = ((data.created_at[reports] >= data.cutoff) | self.find_late_labels())[is_dated]
            meaning = "training and validation labels became known only after the test period began"
            yield Finding.from_mask(
                "future_labels", is_late, meaning, data.format_keys(reports[is_dated][is_late])
            )

    def check_final_fields(self) -> Iterator[Finding]:
        has_final_fields = ~self._data.reports["rolled_back"].to_numpy()
        meaning = "reports have no history, so their fields are final values"
        yield Finding.from_mask("final_fields", has_final_fields, meaning, is_fault=False)
