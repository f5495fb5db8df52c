"""The checks and trivial baselines of the triage task."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from bugmill.common.timestamps import NEVER
from bugmill.datasets.arrays import Mask
from bugmill.datasets.audit.auditor import Auditor, Check
from bugmill.datasets.audit.results import MAX_EXAMPLES, BaselineScore, Finding
from bugmill.datasets.drop_reasons import DropReason
from bugmill.datasets.splits import TEST, TRAIN
from bugmill.warehouse.vocabulary.bots import BotClassifier

_MAJORITY_DEPTHS = (1, 10)
_RELEASE_0_3_PLACEHOLDER_KEY = "placeholder or bot"
"""The key in `dropped` of a manifest that has no `drop_counts`."""


class TriageAuditor(Auditor):
    def list_checks(self) -> list[Check]:
        return [
            self.check_texts,
            self.check_future_labels,
            self.check_placeholders,
            self.check_unseen_fixers,
            self.check_final_fields,
        ]

    def find_late_labels(self) -> Mask:
        known_at = self._data.known_at[np.concatenate(self._data.newest_reports[:TEST])]
        return np.asarray((known_at >= self._data.cutoff) & (known_at != NEVER))

    def check_placeholders(self) -> Iterator[Finding]:
        manifest = self._data.snapshot.manifest
        if manifest["label_origin"] != "component":
            fix_counts = Counter(name for split in self._data.splits for name in split["fixer"].to_pylist())
            classifier = BotClassifier(manifest["recipe"]["placeholders"])
            overrides = manifest.get("bot_overrides", {})
            bot_counts = {
                name: count
                for name, count in fix_counts.most_common()
                if overrides.get(name, classifier.is_bot(name))
            }
            meaning = "rows have a placeholder or a bot as their fixer"
            row_count, examples = sum(bot_counts.values()), _format_examples(bot_counts)
            yield Finding(
                "placeholder_classes", row_count, fix_counts.total(), row_count > 0, meaning, examples
            )
        if removed_count := _get_removed_placeholder_count(manifest):
            meaning = "reports in scope were fixed under a placeholder or a bot, and the build left them out"
            examples = _format_examples(manifest["placeholders"])
            yield Finding(
                "placeholders_removed", removed_count, len(self._data.reports), False, meaning, examples
            )

    def check_unseen_fixers(self) -> Iterator[Finding]:
        training_fixers, test_fixers = (self._data.splits[split]["fixer"] for split in (TRAIN, TEST))
        is_unseen = ~np.asarray(pc.is_in(test_fixers, training_fixers.unique()))
        meaning = "test reports have a fixer with no training row, whom no frozen classifier can name"
        examples = (name for name, _ in Counter(test_fixers.filter(is_unseen).to_pylist()).most_common())
        yield Finding.from_mask("unseen_fixers", is_unseen, meaning, examples, is_fault=False)

    def score_baselines(self) -> Iterator[BaselineScore]:
        data = self._data
        test_fixers = data.splits[TEST]["fixer"]
        ranking = [name for name, _ in Counter(data.splits[TRAIN]["fixer"].to_pylist()).most_common()]
        for depth in _MAJORITY_DEPTHS:
            accuracy = np.isin(np.asarray(test_fixers), ranking[:depth]).mean()
            yield BaselineScore(
                "majority", f"top-{depth}", float(accuracy), "the most frequent fixers in training"
            )
        reporters = data.reports["reporter"].take(data.newest_reports[TEST])
        if reporters.null_count < len(reporters):
            accuracy = np.asarray(pc.equal(reporters, test_fixers).fill_null(False)).mean()
            yield BaselineScore("reporter", "top-1", float(accuracy), "the reporter")


def _get_removed_placeholder_count(manifest: Mapping[str, Any]) -> int:
    if "drop_counts" in manifest:
        return int(manifest["drop_counts"].get(DropReason.PLACEHOLDER, 0))
    return int(manifest["dropped"].get(_RELEASE_0_3_PLACEHOLDER_KEY, 0))


def _format_examples(counts: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(f"{name} ({count:,})" for name, count in islice(counts.items(), MAX_EXAMPLES))
