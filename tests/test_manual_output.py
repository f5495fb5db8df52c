import pytest

from tests.manual_output import matches_shown_output

OUTPUT = "Built f318fba2c91b in 3 s.\nModel   Top-1\n─────────────\nranker  80.2%  0.870\n131 rows\n"


@pytest.mark.parametrize(
    ("shown_output", "expected"),
    [
        ("Built 0123456789ab in 12 s.\nModel Top-1\nranker 79.4% 0.865\n131 rows\n", True),
        ("...\nranker 80.2% ...\n131 rows\n", True),
        ("Built ...\n", True),
        ("...\nranker 70.2% ...\n", False),
        ("...\nranker 80.2% 0.770\n...\n", False),
        ("...\n132 rows\n", False),
        ("...\n131 rows\n...\nranker ...\n", False),
        ("Model Top-1\n...\n", False),
        ("...\nModel Top-1\n", False),
    ],
)
def test_matches_shown_output_ignores_only_nondeterministic_text(shown_output, expected):
    assert matches_shown_output(OUTPUT, shown_output) is expected
