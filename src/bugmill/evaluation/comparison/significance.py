"""Significance tests of the differences between variants.

A block is a fold, a test row or a dataset on which every variant was evaluated. A score matrix has a row for
each block and a column for each variant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from bugmill.common.arrays import Array
from bugmill.errors import UsageError
from bugmill.evaluation.comparison.aggregation import AggregateMetrics, average_metric, count_distinct_rows
from bugmill.evaluation.metrics import LOWER_IS_BETTER_METRICS
from bugmill.evaluation.results import REPAIR_ADVICE, StoredResult, group_by_fold, group_by_variant

ALPHA = 0.05
ALL_DATASETS = "All datasets"
"""The `dataset` of a test whose blocks are datasets."""

_FOLD_UNIT, _ROW_UNIT, _DATASET_UNIT = "folds", "rows", "datasets"
_MIN_BLOCK_COUNT = 6
"""With fewer blocks, no two-sided rank test of two variants can be significant at `ALPHA`."""
_MAX_INDEPENDENT_REPEAT_FACTOR = 1.01
"""Folds count as disjoint if a test row occurs in at most this many of them on average."""
_TIE_DECIMALS = 12
"""Scores are rounded, so that floating-point error does not break ties."""

_NO_POSTHOCS_NOTE = "Nemenyi's test and its diagram need scikit-posthocs; run `bugmill compare` where it is."
_SINGLE_TEST_SET_NOTE = (
    "There is one test set, so its rows are the blocks, averaged over seeds. That tests these trained "
    "models, and not how training varies. On hits and misses, Friedman's test is Cochran's Q."
)
_SHARED_TRAINING_ROWS_NOTE = (
    "Folds share training rows, so they are not independent and p-values are somewhat small."
)
_SHARED_TEST_ROWS_NOTE = (
    "The folds repeat test rows ({repeat_factor:.1f} times each on average), so they are not independent. "
    "The test is then not valid: its p-values are too small."
)
_FEW_BLOCKS_NOTE = f"With under {_MIN_BLOCK_COUNT} blocks a test has little power, and its p-value is rough."
_RELATED_DATASETS_NOTE = (
    "This test holds only if the datasets are unrelated, which versions of one tracker's data are not."
)


@dataclass(frozen=True)
class PairwiseTest:
    """`first` has the better mean rank. `difference` is its mean score minus that of `second`."""

    first: str
    second: str
    difference: float
    p_value: float
    significant: bool
    """Whether both this `p_value` and that of the omnibus test are below `ALPHA`."""

    def to_json(self) -> dict[str, Any]:
        return {
            "first": self.first,
            "second": self.second,
            "difference": self.difference,
            "p_value": self.p_value,
            "significant": self.significant,
        }


@dataclass(frozen=True)
class SignificanceTest:
    """The omnibus `test` of all variants on one `metric`, and the post-hoc `pair_test` of all `pairs`."""

    dataset: str
    metric: str
    unit: str
    """What the blocks are: `folds`, `rows` or `datasets`."""
    blocks: int
    test: str
    statistic: float
    p_value: float
    ranks: dict[str, float]
    """The mean rank of each variant. Rank 1 is the best."""
    pair_test: str
    pairs: tuple[PairwiseTest, ...]
    critical_difference: float | None
    """The smallest significant difference of mean ranks. Only Nemenyi's test has one."""
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "metric": self.metric,
            "unit": self.unit,
            "blocks": self.blocks,
            "test": self.test,
            "statistic": self.statistic,
            "p_value": self.p_value,
            "ranks": self.ranks,
            "pair_test": self.pair_test,
            "pairs": [pair.to_json() for pair in self.pairs],
            "critical_difference": self.critical_difference,
            "notes": self.notes,
        }


@dataclass(frozen=True)
class _BlockDesign:
    """Describes the rows (`unit`) and the columns (`variants`) of a score matrix."""

    dataset: str
    unit: str
    variants: Sequence[str]
    note: str


@dataclass(frozen=True)
class _Outcome:
    """The result of a procedure. `pair_p_values` is keyed by two column indices of the score matrix."""

    test_name: str
    statistic: float
    p_value: float
    pair_test_name: str
    pair_p_values: dict[tuple[int, int], float]
    critical_difference: float | None = None
    notes: tuple[str, ...] = ()


def compare_within_dataset(
    results: Sequence[StoredResult], metrics: Sequence[str]
) -> Iterator[SignificanceTest]:
    """Test the variants in `results`, which are of one dataset, on the folds that all of them have.

    With a single such fold, its rows are the blocks. A metric that is undefined in any block is skipped.
    """
    runs_by_variant = {variant: group_by_fold(runs) for variant, runs in group_by_variant(results).items()}
    runs_by_fold = group_by_fold(results)
    shared_folds = [fold for fold in runs_by_fold if all(fold in runs for runs in runs_by_variant.values())]
    if len(runs_by_variant) < 2 or not shared_folds:
        return
    blocks = [[runs[fold] for runs in runs_by_variant.values()] for fold in shared_folds]
    if len(blocks) == 1:
        unit, note = _ROW_UNIT, _SINGLE_TEST_SET_NOTE
        _require_same_rows([run for runs in blocks[0] for run in runs])
    else:
        unit, note = _FOLD_UNIT, _describe_fold_overlap([runs_by_fold[fold][0] for fold in shared_folds])
    design = _BlockDesign(results[0].dataset, unit, list(runs_by_variant), note)
    for metric in metrics:
        if unit == _ROW_UNIT:
            scores = _stack_row_scores(blocks[0], metric)
        else:
            scores = np.array([[average_metric(runs, metric) for runs in block] for block in blocks], float)
        if scores is not None and len(scores) and not np.isnan(scores).any():
            yield _run_test(design, metric, scores)


def compare_across_datasets(
    aggregates: Sequence[AggregateMetrics], metrics: Sequence[str]
) -> Iterator[SignificanceTest]:
    """Test the variants that ran on every dataset, with the datasets as blocks (Demšar's procedure)."""
    means = {(aggregate.dataset, aggregate.variant): aggregate.metrics for aggregate in aggregates}
    datasets = list(dict.fromkeys(aggregate.dataset for aggregate in aggregates))
    variants = [
        variant
        for variant in dict.fromkeys(aggregate.variant for aggregate in aggregates)
        if all((dataset, variant) in means for dataset in datasets)
    ]
    if len(datasets) < 2 or len(variants) < 2:
        return
    design = _BlockDesign(ALL_DATASETS, _DATASET_UNIT, variants, _RELATED_DATASETS_NOTE)
    for metric in metrics:
        rows = [[means[dataset, variant].get(metric) for variant in variants] for dataset in datasets]
        scores = np.array(rows, float)
        if not np.isnan(scores).any():
            yield _run_test(design, metric, scores)


def get_metric_sign(metric: str) -> int:
    """Return the factor that makes higher values of `metric` better."""
    return -1 if metric in LOWER_IS_BETTER_METRICS else 1


def _describe_fold_overlap(fold_results: Sequence[StoredResult]) -> str:
    """Return the note on the dependence between folds. `fold_results` has one result for each fold."""
    row_count = sum(len(result.row_hashes) for result in fold_results)
    repeat_factor = row_count / max(count_distinct_rows(fold_results), 1)
    if repeat_factor > _MAX_INDEPENDENT_REPEAT_FACTOR:
        return _SHARED_TEST_ROWS_NOTE.format(repeat_factor=repeat_factor)
    return _SHARED_TRAINING_ROWS_NOTE


def _require_same_rows(results: Sequence[StoredResult]) -> None:
    first = results[0]
    for result in results:
        if not np.array_equal(result.row_hashes, first.row_hashes):
            raise UsageError(
                f"{first.path} and {result.path} have the same snapshot hash but different test rows; "
                f"{REPAIR_ADVICE}."
            )


def _stack_row_scores(variant_runs: Sequence[Sequence[StoredResult]], metric: str) -> Array | None:
    """Return the score matrix of test rows, averaged over seeds, or None if `metric` has no row scores."""
    if metric not in variant_runs[0][0].row_scores:
        return None
    columns = [np.mean([run.row_scores[metric] for run in runs], axis=0) for runs in variant_runs]
    return np.column_stack(columns)


def _run_test(design: _BlockDesign, metric: str, scores: Array) -> SignificanceTest:
    block_count = len(scores)
    signed_scores = scores.round(_TIE_DECIMALS) * get_metric_sign(metric)
    mean_ranks = stats.rankdata(-signed_scores, axis=1).mean(axis=0)
    column_pairs = list(combinations(np.argsort(mean_ranks, kind="stable").tolist(), 2))
    outcome = _apply_procedure(signed_scores, column_pairs, design.unit)
    mean_scores = scores.mean(axis=0)
    pairs = tuple(
        PairwiseTest(
            first=design.variants[better],
            second=design.variants[worse],
            difference=float(mean_scores[better] - mean_scores[worse]),
            p_value=float(p_value),
            significant=bool(max(outcome.p_value, p_value) < ALPHA),
        )
        for (better, worse), p_value in outcome.pair_p_values.items()
    )
    power_notes = [_FEW_BLOCKS_NOTE] if block_count < _MIN_BLOCK_COUNT else []
    return SignificanceTest(
        dataset=design.dataset,
        metric=metric,
        unit=design.unit,
        blocks=block_count,
        test=outcome.test_name,
        statistic=float(outcome.statistic),
        p_value=float(outcome.p_value),
        ranks=dict(zip(design.variants, mean_ranks.tolist(), strict=True)),
        pair_test=outcome.pair_test_name,
        pairs=pairs,
        critical_difference=outcome.critical_difference,
        notes=(design.note, *power_notes, *outcome.notes),
    )


def _apply_procedure(scores: Array, column_pairs: Sequence[tuple[int, int]], unit: str) -> _Outcome:
    """Choose and run the tests for `scores`, in which higher is better. docs/experiments.md lists them."""
    is_binary = unit == _ROW_UNIT and np.isin(scores, (0, 1)).all()
    paired_test_name, run_paired_test = (
        ("McNemar", _run_mcnemar) if is_binary else ("Wilcoxon", _run_wilcoxon)
    )
    if scores.shape[1] == 2:
        statistic, p_value = run_paired_test(*scores.T)
        return _Outcome(paired_test_name, statistic, p_value, paired_test_name, {column_pairs[0]: p_value})

    statistic, p_value = stats.friedmanchisquare(*scores.T) if np.ptp(scores, axis=1).any() else (0, 1)
    if unit == _ROW_UNIT:
        # Most rows are ties, which would leave Nemenyi's test almost no power.
        raw_p_values = [run_paired_test(scores[:, left], scores[:, right])[1] for left, right in column_pairs]
        pair_p_values = dict(zip(column_pairs, _apply_holm_correction(raw_p_values), strict=True))
        return _Outcome("Friedman", statistic, p_value, f"{paired_test_name}, Holm", pair_p_values)
    if not find_spec("scikit_posthocs"):
        return _Outcome("Friedman", statistic, p_value, "none", {}, notes=(_NO_POSTHOCS_NOTE,))
    p_value_matrix, critical_difference = _run_nemenyi(scores)
    pair_p_values = {pair: p_value_matrix[pair] for pair in column_pairs}
    return _Outcome("Friedman", statistic, p_value, "Nemenyi", pair_p_values, critical_difference)


def _run_mcnemar(first: Array, second: Array) -> tuple[float, float]:
    """Return the statistic and p-value of McNemar's exact test: a sign test on the discordant rows."""
    win_count, loss_count = int((first > second).sum()), int((first < second).sum())
    if win_count + loss_count == 0:
        return 0, 1
    return min(win_count, loss_count), stats.binomtest(win_count, win_count + loss_count).pvalue


def _run_wilcoxon(first: Array, second: Array) -> tuple[float, float]:
    """Return the statistic and p-value of the Wilcoxon signed-rank test."""
    differences = (first - second).round(_TIE_DECIMALS)
    statistic, p_value = stats.wilcoxon(differences) if differences.any() else (0, 1)
    return statistic, p_value


def _apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return list(np.minimum(adjusted, 1)[np.argsort(order)])


def _run_nemenyi(scores: Array) -> tuple[Array, float]:
    """Return the matrix of pairwise p-values, and the critical difference of mean ranks at `ALPHA`."""
    from scikit_posthocs import posthoc_nemenyi_friedman

    block_count, variant_count = scores.shape
    standard_error = (variant_count * (variant_count + 1) / (12 * block_count)) ** 0.5
    critical_difference = stats.studentized_range.isf(ALPHA, variant_count, np.inf) * standard_error
    return posthoc_nemenyi_friedman(scores).to_numpy(), float(critical_difference)
