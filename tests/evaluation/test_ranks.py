import math

import pytest

from bugmill.evaluation.ranks import find_first_relevant_rank


@pytest.mark.parametrize(
    ("relevant", "expected"),
    [(["a"], 1), (["c", "b"], 2), (["x", "c"], 3), (["x"], math.inf), ([], math.inf)],
)
def test_find_first_relevant_rank_counts_from_one(relevant, expected):
    assert find_first_relevant_rank(["a", "b", "c"], relevant) == expected
