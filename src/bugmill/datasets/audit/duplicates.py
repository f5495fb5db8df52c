"""The checks and trivial baselines of the pairs and retrieval tasks."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER
from bugmill.datasets.arrays import IntArray, Mask, encode_categories
from bugmill.datasets.audit.auditor import Auditor, Check
from bugmill.datasets.audit.results import BaselineScore, Finding
from bugmill.datasets.splits import TEST, TRAIN, VALID

_RECALL_DEPTH = 10


class _DuplicateAuditor(Auditor):
    @abstractmethod
    def list_positive_pairs(self, split: int) -> tuple[IntArray, IntArray]:
        """Return the row and the earlier report of each pair that `split` labels as duplicates."""

    def find_late_labels(self) -> Mask:
        data = self._data
        ids_at_cutoff, final_ids = data.compute_cluster_ids(data.cutoff), data.compute_cluster_ids()
        masks = []
        for split in (TRAIN, VALID):
            rows, earlier = self.list_positive_pairs(split)
            later = data.newest_reports[split][rows]
            is_linked_late = (ids_at_cutoff[earlier] != ids_at_cutoff[later]) & (
                final_ids[earlier] == final_ids[later]
            )
            is_late = np.zeros(len(data.splits[split]), dtype=bool)
            is_late[rows[is_linked_late]] = True
            masks.append(is_late)
        return np.concatenate(masks)


class PairsAuditor(_DuplicateAuditor):
    def list_checks(self) -> list[Check]:
        return [self.check_texts, self.check_split_overlap, self.check_future_labels, self.check_final_fields]

    def list_positive_pairs(self, split: int) -> tuple[IntArray, IntArray]:
        rows = np.flatnonzero(self._data.splits[split]["label"].to_numpy())
        return rows, self._data.oldest_reports[split][rows]

    def check_split_overlap(self) -> Iterator[Finding]:
        data = self._data
        reports, is_shared = data.search_earlier_splits(np.isin)
        meaning = "validation and test reports are also in an earlier split"
        yield Finding.from_mask(
            "reports_across_splits", is_shared, meaning, data.format_keys(reports[is_shared])
        )

        # Training and validation were separated by the links known at the cut-off.
        final_ids = data.compute_cluster_ids()
        ids_at_cutoff = data.compute_cluster_ids(data.cutoff) if data.snapshot.test_from else final_ids
        train, valid, test = data.split_members
        is_valid_shared = np.isin(ids_at_cutoff[valid], ids_at_cutoff[train])
        is_test_shared = np.isin(final_ids[test], final_ids[np.union1d(train, valid)])
        is_shared = np.concatenate([is_valid_shared, is_test_shared])
        meaning = "validation and test reports are in a duplicate cluster that an earlier split uses"
        yield Finding.from_mask(
            "clusters_across_splits", is_shared, meaning, data.format_keys(reports[is_shared])
        )

        is_negative = np.concatenate([split["label"].to_numpy() == 0 for split in data.splits])
        earlier = np.concatenate(data.oldest_reports)[is_negative]
        later = np.concatenate(data.newest_reports)[is_negative]
        is_linked = final_ids[later] == final_ids[earlier]
        meaning = "negative pairs have since been linked as duplicates"
        examples = data.format_matches(later[is_linked], earlier[is_linked])
        yield Finding.from_mask("linked_negatives", is_linked, meaning, examples)

    def score_baselines(self) -> Iterator[BaselineScore]:
        data = self._data
        training_labels, test_labels = (
            data.splits[split]["label"].to_numpy() == 1 for split in (TRAIN, TEST)
        )
        predictions = np.full(len(test_labels), training_labels.mean() > 0.5)
        yield from _score_predictions(
            "majority", predictions, test_labels, "the most frequent label in training"
        )
        if data.has_reporters:
            reporters = data.reports["reporter"]
            is_same = pc.equal(
                reporters.take(data.newest_reports[TEST]), reporters.take(data.oldest_reports[TEST])
            )
            predictions = np.asarray(is_same.fill_null(False))
            yield from _score_predictions("reporter", predictions, test_labels, "one person filed both")
        if (data.created_at != NEVER).any():
            created_at = data.created_at.astype(float)  # As an integer, NEVER could overflow.
            training_gaps, test_gaps = (
                np.abs(created_at[data.newest_reports[split]] - created_at[data.oldest_reports[split]])
                for split in (TRAIN, TEST)
            )
            order = np.argsort(training_gaps, kind="stable")
            accuracy_gains = np.cumsum(np.where(training_labels[order], 1, -1))
            threshold = training_gaps[order][np.argmax(accuracy_gains)]
            rule = f"filed within {threshold / MICROSECONDS_PER_DAY:,.1f} days"
            yield from _score_predictions("time_gap", test_gaps <= threshold, test_labels, rule)


class RetrievalAuditor(_DuplicateAuditor):
    def list_positive_pairs(self, split: int) -> tuple[IntArray, IntArray]:
        duplicates = self._data.splits[split]["duplicates"].combine_chunks()
        rows = np.asarray(pc.list_parent_indices(duplicates), dtype=np.int64)
        return rows, self._data.find_reports(duplicates.flatten())

    def score_baselines(self) -> Iterator[BaselineScore]:
        data = self._data
        rows, earlier = self.list_positive_pairs(TEST)
        queries = data.newest_reports[TEST][rows]
        positive_count, metric = len(np.unique(rows)), f"recall@{_RECALL_DEPTH}"

        def compute_recall(is_retrieved: Mask) -> float:
            return len(np.unique(rows[is_retrieved])) / positive_count

        accuracy = 1 - positive_count / len(data.splits[TEST])
        yield BaselineScore("majority", "accuracy", accuracy, "no report has a duplicate")
        if data.has_reporters:
            reporters = data.reports["reporter"]
            codes = encode_categories(reporters)
            ranks = np.argsort(np.argsort(codes, kind="stable"))  # By reporter, then by filing time.
            has_same_reporter = (codes[earlier] == codes[queries]) & np.asarray(reporters.is_valid())[earlier]
            recall = compute_recall(has_same_reporter & (ranks[queries] - ranks[earlier] <= _RECALL_DEPTH))
            yield BaselineScore("reporter", metric, recall, "the reporter's latest reports")
        yield BaselineScore(
            "time_gap", metric, compute_recall(queries - earlier <= _RECALL_DEPTH), "the latest reports"
        )


def _score_predictions(name: str, predictions: Mask, labels: Mask, rule: str) -> Iterator[BaselineScore]:
    f1_score = 2 * (predictions & labels).sum() / (predictions.sum() + labels.sum())
    yield BaselineScore(name, "accuracy", float((predictions == labels).mean()), rule)
    yield BaselineScore(name, "F1", float(f1_score), rule)
