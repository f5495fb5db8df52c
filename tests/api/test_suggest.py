import pytest

import bugmill


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give one of"),
        ({"summary": "a", "key": "ALPHA-1"}, "Give one of"),
        ({"reporter": "a"}, "Give one of"),
        ({"summary": "a", "top": 0}, "`top`"),
        ({"summary": "a", "precision": 80}, "such as 0.8"),
        ({"summary": "a", "encoding": "cp1251"}, "only to --file"),
        ({"file": "absent.csv"}, "no file"),
        ({"summary": "a"}, "not a run directory"),
    ],
)
def test_suggest_explains_invalid_arguments(tmp_path, options, message):
    with pytest.raises(bugmill.UsageError, match=message):
        bugmill.suggest(tmp_path, **options)
