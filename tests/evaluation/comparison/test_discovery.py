import re

import pytest

from bugmill import FormatError, UsageError, compare
from tests.evaluation.comparison.results import make_ranks, write_result

pytestmark = pytest.mark.usefixtures("no_plots")


def test_results_without_a_variant_are_named_by_directory(tmp_path):
    paths = [
        write_result(
            tmp_path / "results" / name, make_ranks(hit_count), "", omitted_keys=("variant", "by_fixes")
        )
        for name, hit_count in (("x", 9), ("y", 5))
    ]
    assert [mean.variant for mean in compare(paths, tmp_path / "out").means] == ["cnn [x]", "cnn [y]"]
    assert [mean.runs for mean in compare([paths[0]] * 2, tmp_path / "out").means] == [1]
    with pytest.raises(UsageError, match="one by one"):
        compare(tmp_path / "results", tmp_path / "out")


@pytest.mark.parametrize(
    ("overrides", "error_class", "message"),
    [
        ({"task": "pairs"}, UsageError, "one task at a time"),
        ({"snapshot": "b" * 64}, UsageError, "same test rows"),
        ({"fold": 2}, UsageError, "same test rows"),
        ({"first_key": 500}, UsageError, "different test rows"),
        ({"format_version": 2}, FormatError, "upgrade"),
        ({"task": "unknown"}, FormatError, "damaged"),
        ({"metrics": {"top_1": "high"}}, FormatError, "damaged"),
        ({"omitted_keys": ["seed"]}, FormatError, "damaged"),
    ],
)
def test_compare_rejects_incompatible_results(tmp_path, overrides, error_class, message):
    paths = [
        write_result(tmp_path / "a", make_ranks(9), "a"),
        write_result(tmp_path / "b", make_ranks(5), "b", **overrides),
    ]
    with pytest.raises(error_class, match=message):
        compare(paths, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("file_name", ["metrics.json", "predictions.parquet"])
@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "truncated"])
@pytest.mark.parametrize("pass_parent", [True, False], ids=["parent", "each"])
def test_compare_names_a_missing_or_damaged_file(tmp_path, file_name, is_deleted, pass_parent):
    paths = [write_result(tmp_path / "results" / variant, make_ranks(9), variant) for variant in "ab"]
    file = paths[1] / file_name
    if is_deleted:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:20])
    with pytest.raises(FormatError, match=re.escape(str(file))):
        compare(tmp_path / "results" if pass_parent else paths, tmp_path / "out")


def test_compare_names_a_path_without_results(tmp_path):
    with pytest.raises(UsageError, match=re.escape(f"no result in {tmp_path / 'missing'}")):
        compare([write_result(tmp_path / "a", make_ranks(9), "a"), tmp_path / "missing"], tmp_path / "out")
