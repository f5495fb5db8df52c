import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bugmill.serving.precision_guard import PrecisionGuard


@pytest.mark.parametrize(
    ("correct_counts", "expected"),
    [({0.8: 40, 0.9: 45}, 0.8), ({0.8: 10, 0.9: 45}, 0.9), ({0.8: 10, 0.9: 20}, None)],
    ids=["kept", "raised", "unreachable"],
)
def test_find_threshold_follows_the_precision_on_the_test_set(tmp_path, correct_counts, expected):
    """`correct_counts` has, by claimed precision, how many of 50 predictions are correct."""
    rows = [
        {
            "ranking": ["dev00"],
            "fixer": "dev00" if index < correct_count else "dev01",
            "reporter": None,
            "assured": claimed_precision,
        }
        for claimed_precision, correct_count in correct_counts.items()
        for index in range(50)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "predictions.parquet")
    assert PrecisionGuard(tmp_path).find_threshold(0.8) == expected


def test_find_threshold_returns_the_target_without_a_result(tmp_path):
    assert PrecisionGuard(tmp_path / "absent").find_threshold(0.8) == 0.8
