import csv
import json

import pytest

from bugmill import UsageError, compare
from tests.evaluation.comparison.results import make_ranks, write_fold_results, write_result


@pytest.mark.slow
def test_compare_writes_plots_and_escaped_tables_with_the_notes(tmp_path):
    markup = r"$\frac{ | <b> & _x"
    hit_counts = {"a": range(30, 36), markup: range(20, 26), "=c": range(10, 16)}
    results = write_fold_results(tmp_path / "results", hit_counts, notes=["A stand-in."])
    comparison = compare(results, tmp_path / "out")
    assert [name.rpartition("aaa-")[2] for name in comparison.plots] == [
        "boxes.png",
        "critical-difference.png",
    ]
    assert all((comparison.path / "plots" / name).read_bytes()[1:4] == b"PNG" for name in comparison.plots)
    tables_directory = comparison.path / "tables"
    assert all("A stand-in." in file.read_text() for file in tables_directory.iterdir())
    rows = csv.DictReader((tables_directory / "summary.csv").read_text().splitlines())
    expected = [("a", "81.25"), (markup, "56.25"), ("'=c", "31.25")]
    assert [(row["Model"], row["Top-1"]) for row in rows] == expected
    assert r"\$\\frac{ \| \<b\> \& \_x" in (tables_directory / "summary.md").read_text()
    assert r"\$\textbackslash{}frac\{" in (tables_directory / "summary.tex").read_text()


@pytest.mark.usefixtures("no_plots")
def test_comparison_json_has_the_keys_of_format_1(tmp_path):
    compare(write_fold_results(tmp_path / "results", {"a": [30], "b": [20]}), tmp_path / "out")
    stored = json.loads((tmp_path / "out/comparison.json").read_text())
    mean, test = stored["means"][0], stored["tests"][0]
    assert list(stored) == "format_version task means tests plots notes".split()
    assert list(mean) == "dataset variant runs folds seeds rows metrics intervals others by_fixes".split()
    assert list(mean["by_fixes"]["1-4"]) == ["rows", "metrics", "intervals"]
    assert list(test) == [
        *"dataset metric unit blocks test statistic p_value ranks".split(),
        *"pair_test pairs critical_difference notes".split(),
    ]
    assert list(test["pairs"][0]) == "first second difference p_value significant".split()


def test_compare_does_not_replace_other_files(tmp_path):
    result = write_result(tmp_path / "a", make_ranks(9), "a")
    with pytest.raises(UsageError, match="other files"):
        compare(result, result)
