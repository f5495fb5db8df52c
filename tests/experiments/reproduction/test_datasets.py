import pytest

from bugmill import BugmillError, reproduce
from bugmill.experiments.reproduction.datasets import remove_advice


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("It contains no reports.", "It contains no reports."),
        ("a.csv: no summary column; name one with --map summary=COLUMN.", "a.csv: no summary column."),
        (
            "No reports are in scope (3 open; 2 empty); use --resolution.",
            "No reports are in scope (3 open; 2 empty).",
        ),
        ("There are no dates. Use --split random.", "There are no dates."),
        ("--map applies only to tables; omit --map.", "map applies only to tables."),
    ],
)
def test_remove_advice_keeps_only_the_problem(message, expected):
    assert remove_advice(message) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    ["these,columns\nsay,nothing", "Assignee,Description\nann,disk full"],
    ids=["import fails", "build fails"],
)
def test_reproduce_does_not_advise_options_of_other_commands(tmp_path, content):
    (tmp_path / "gcc_data.csv").write_text(content)
    with pytest.raises(BugmillError, match=r"gcc_data\.csv cannot be used") as raised:
        reproduce("triage", tmp_path, tmp_path / "out", models="svm", prepare=True)
    assert "--" not in str(raised.value)


@pytest.mark.slow
def test_snapshot_names_equal_those_of_release_0_3(tmp_path):
    rows = [f"dev{number % 2},disk error number {number}" for number in range(60)]
    (tmp_path / "classifier_data_0.csv").write_text("\n".join(["owner,description", *rows]))
    reproduce("triage", tmp_path, tmp_path / "out", models="deeptriage", repeats=1, prepare=True)
    assert [path.name for path in (tmp_path / "out/snapshots").iterdir()] == ["firefox-0-paper-3c81fb00"]
