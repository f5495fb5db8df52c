from hypothesis import given
from hypothesis import strategies as st

from bugmill.common.escaping import escape_latex, escape_markdown
from bugmill.evaluation.tables import Column, Table

TABLE = Table(
    "name",
    "Title",
    [Column("Model"), Column("Paper", "percent"), Column("Ours", "interval"), Column("p", "p")],
    [["a", 0.4955, (0.5, 0.25, 0.75), 0.0001], ["b", None, (0.5, None, None), 0.25]],
    ["A note."],
)
SPECIAL_TEXT = st.text("\\{}$&%#_^~[]*|<>`\n ab")


def test_format_rows_rounds_halves_up_and_marks_missing_values():
    expected = [["a", "49.6", "50.0 (25.0 to 75.0)", "<0.001"], ["b", "-", "50.0", "0.250"]]
    assert list(TABLE.format_rows()) == expected


def test_to_csv_splits_intervals_and_repeats_the_notes():
    assert TABLE.to_csv().splitlines() == [
        "Model,Paper,Ours,Ours low,Ours high,p,Notes",
        "a,49.55,50.0,25.0,75.0,0.0001,A note.",
        "b,,50.0,,,0.25,A note.",
    ]


@given(SPECIAL_TEXT)
def test_escape_latex_leaves_no_special_character(text):
    remainder = escape_latex(text)
    for name in ("backslash", "asciicircum", "asciitilde", "less", "greater", "bar"):
        remainder = remainder.replace(f"\\text{name}{{}}", "")
    for escape_sequence in (*(f"\\{character}" for character in "{}$&%#_"), "{[}", "{]}", "{*}"):
        remainder = remainder.replace(escape_sequence, "")
    assert set(remainder) <= set("`ab ")


@given(SPECIAL_TEXT)
def test_escape_markdown_leaves_no_special_character(text):
    prefix, *escaped_parts = escape_markdown(text).replace("\\\\", "").split("\\")
    remainder = prefix + "".join(part[1:] for part in escaped_parts)
    assert not set(remainder) & set("|<>`[]*_$\n")
