import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from bugmill import compare
from bugmill.evaluation.intervals import estimate_proportion
from tests.evaluation.comparison.results import make_ranks, write_fold_results, write_result

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.slow
def test_friedman_and_nemenyi_match_a_manual_calculation(tmp_path):
    """The ranks are 1, 2, 3 in all six folds, so the statistic is 12. Demšar's table gives q = 2.343."""
    hit_counts = {"a": range(30, 36), "b": range(20, 26), "c": range(10, 16)}
    comparison = compare(write_fold_results(tmp_path / "results", hit_counts), tmp_path / "out")
    test = comparison.tests[0]
    assert (test.test, test.unit, test.blocks, test.statistic) == ("Friedman", "folds", 6, pytest.approx(12))
    assert test.p_value == pytest.approx(np.exp(-6))
    assert test.ranks == {"a": 1, "b": 2, "c": 3}
    assert test.critical_difference == pytest.approx(2.343 * (12 / 36) ** 0.5, abs=1e-3)
    assert [(pair.first, pair.second) for pair in test.pairs if pair.significant] == [("a", "c")]
    assert "not independent" in test.notes[0]
    assert [mean.metrics["top_1"] for mean in comparison.means] == pytest.approx([0.8125, 0.5625, 0.3125])
    assert comparison.means[0].by_fixes["1-4"].rows == 240


def test_two_variants_are_paired_by_shared_fold_with_seeds_averaged(tmp_path):
    hit_counts = {"a": [5, 35, 15, 25, 10, 30], "b": [4, 33, 12, 21, 5, 24, 40]}
    results = write_fold_results(tmp_path / "results", hit_counts)
    write_result(results / "second-seed", make_ranks(7), "a", fold=1, seed=1)
    comparison = compare(results, tmp_path / "out")
    test = comparison.tests[0]
    assert (test.test, test.blocks, test.p_value) == ("Wilcoxon", 6, pytest.approx(2 / 64))
    assert comparison.means[0].metrics["top_1"] == pytest.approx(121 / 240)
    assert "did not all run on the same folds" in comparison.notes[0]


def test_two_variants_on_one_test_set_get_mcnemars_test(tmp_path):
    test = compare(write_fold_results(tmp_path / "results", {"a": [30], "b": [22]}), tmp_path / "out").tests[
        0
    ]
    assert (test.test, test.unit, test.blocks) == ("McNemar", "rows", 40)
    assert test.p_value == pytest.approx(2 / 2**8)


def test_three_variants_on_one_test_set_get_cochrans_q_and_holms_correction(tmp_path):
    results = write_fold_results(tmp_path / "results", {"a": [30], "b": [22], "c": [21]})
    comparison = compare(results, tmp_path / "out")
    test = comparison.tests[0]
    cochran_q = 2 * (3 * (30**2 + 22**2 + 21**2) - 73**2) / (3 * 73 - (21 * 9 + 4 + 8))
    assert test.statistic == pytest.approx(cochran_q)
    assert [pair.p_value for pair in test.pairs] == pytest.approx([2 * 2 / 2**8, 3 * 2 / 2**9, 1])
    expected_interval = estimate_proportion(np.arange(40) < 30).interval
    assert comparison.means[0].intervals["top_1"] == pytest.approx(expected_interval)


def test_repeated_test_rows_do_not_narrow_the_interval_and_invalidate_the_test(tmp_path):
    hit_counts = {"a": [20] * 9, "b": [20] * 9}
    distinct = compare(write_fold_results(tmp_path / "distinct", hit_counts), tmp_path / "out1")
    repeated = compare(write_fold_results(tmp_path / "repeated", hit_counts, first_key=0), tmp_path / "out2")
    distinct_width = np.ptp(distinct.means[0].intervals["top_1"])
    assert distinct_width > 0
    assert np.ptp(repeated.means[0].intervals["top_1"]) == pytest.approx(3 * distinct_width)
    assert "not valid" in repeated.tests[0].notes[0]
    assert repeated.tests[0].p_value == 1


@pytest.mark.slow
def test_several_datasets_are_tested_as_blocks(tmp_path):
    hit_counts_by_variant = {"a": [30, 20, 25, 9], "b": [20, 10, 26, 8], "c": [10, 15, 5, 7]}
    for variant, hit_counts in hit_counts_by_variant.items():
        for index, hit_count in enumerate(hit_counts):
            path = tmp_path / "results" / f"{variant}{index}"
            write_result(path, make_ranks(hit_count), variant, snapshot=str(index) * 64)
    tests = compare(tmp_path / "results", tmp_path / "out").tests
    test = next(test for test in tests if test.unit == "datasets")
    expected_p_value = stats.friedmanchisquare(*hit_counts_by_variant.values()).pvalue
    assert (test.blocks, test.p_value) == (4, pytest.approx(expected_p_value))


def test_retrieval_is_tested_on_the_rows_that_have_duplicates(tmp_path):
    for variant, ranking, recall, false_alarms in (("a", ["1", "2"], 1, 0.5), ("b", ["2", "1"], 0, 0.1)):
        metrics = {"recall_1": recall, "false_alarms": false_alarms, "undefined": None}
        path = tmp_path / "results" / variant
        write_result(path, [1], variant, task="retrieval", metrics=metrics, by_fixes={})
        rows = [
            {"key": str(key), "ranking": ranking, "duplicates": ["1"] if key < 7 else []} for key in range(9)
        ]
        pq.write_table(pa.Table.from_pylist(rows), path / "predictions.parquet")
    comparison = compare(tmp_path / "results", tmp_path / "out")
    assert [(test.metric, test.blocks, test.p_value) for test in comparison.tests] == [
        ("recall_1", 7, 2 / 2**7)
    ]
    assert comparison.means[1].metrics == {"recall_1": 0, "false_alarms": 0.1, "undefined": None}
