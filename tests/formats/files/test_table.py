import csv
import io
import json
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugmill.formats.options import ParseOptions
from bugmill.records import Link

HEADER = ["Bug ID", "Summary", "Assigned To", "Created", "Description"]
ROWS = [
    ["1", 'Café; "quoted"', "dev01", "2020-03-01 09:00:00", "One,\ntwo"],
    ["2", "Hang", "", "2020-03-25 17:30:00", "Three"],
]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def format_csv_with_dates(pattern):
    return format_csv(
        [HEADER, *([*row[:3], datetime.fromisoformat(row[3]).strftime(pattern), row[4]] for row in ROWS)]
    )


def make_workbook():
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Bugs")
    for row in [
        ["Bugs"],
        [],
        HEADER,
        *([int(row[0]), *row[1:3], datetime.fromisoformat(row[3]), row[4]] for row in ROWS),
    ]:
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def make_parquet():
    pq.write_table(pa.Table.from_pylist(OBJECTS), file := io.BytesIO())
    return file.getvalue()


OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
PLAIN_CSV = format_csv([HEADER, *ROWS])
CONTENT_BY_VARIANT = {
    "semicolons": format_csv([HEADER, *ROWS], delimiter=";"),
    "tabs in utf-16": format_csv([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "windows-1252": PLAIN_CSV.encode("cp1252"),
    "capitals": format_csv([[name.upper().replace(" ", "_") for name in HEADER], *ROWS]),
    "title, gaps and footer": format_csv(
        [["Summary"], [], HEADER, ROWS[0], [""] * 5, HEADER, ROWS[1], ["2 rows"], ["Total", "2"]]
    ),
    "index column": format_csv([["", *HEADER], *([index, *row] for index, row in enumerate(ROWS))]),
    "day first": format_csv_with_dates("%d/%m/%Y %H:%M"),
    "month first": format_csv_with_dates("%m/%d/%y %I:%M %p"),
    "jira dates": format_csv_with_dates("%d/%b/%y %H:%M"),
    "words": format_csv_with_dates("%B %d, %Y %H:%M"),
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "workbook": make_workbook(),
    "parquet": make_parquet(),
}


@pytest.mark.parametrize("variant", CONTENT_BY_VARIANT)
def test_every_table_format_gives_the_reports_of_plain_csv(read_export, variant):
    result = read_export(CONTENT_BY_VARIANT[variant])
    assert result.problems == []
    assert result.reports == read_export(PLAIN_CSV).reports


def test_known_column_names_are_matched(read_export):
    first, second = read_export(PLAIN_CSV).reports
    assert (first.id, first.summary, first.assignee, first.description) == ("1", *ROWS[0][1:3], "One,\ntwo")
    assert (second.assignee, second.resolution) == ("", None)
    assert second.created_at == datetime(2020, 3, 25, 17, 30, tzinfo=UTC)


def test_ambiguous_dates_are_rejected_with_a_valid_date_format(read_export):
    table = "summary,created\nA,01/02/2020 10:00\nB,03/04/2020 11:00\n"
    ambiguous = read_export(table)
    assert ambiguous.reports == []
    assert "--date-format '%d/%m/%Y %H:%M'" in ambiguous.problems[0]
    with_format = read_export(table, options=ParseOptions(date_format="%d/%m/%Y %H:%M", zone="Europe/Berlin"))
    assert with_format.reports[0].created_at == datetime(2020, 2, 1, 9, tzinfo=UTC)


def test_dates_with_conflicting_orders_are_rejected(read_export):
    assert (
        "differ in day and month order"
        in read_export("summary,created\nA,25/02/2020\nB,03/24/2020\n").problems[0]
    )


def test_invalid_rows_are_reported_and_the_rest_are_read(read_export):
    result = read_export("id,summary,created\n1,A,soon\n2,B,2020-01-01\n3,C,D,2020-01-01\n1.2E+07,E,\n4,F\n")
    assert [report.id for report in result.reports] == ["2", "4"]
    assert [problem.split(", ")[1][:6] for problem in result.problems] == ["line 2", "line 4", "line 5"]


def test_overflow_columns_extend_the_description(read_export):
    (report,) = read_export("who,description,,\ndev01,one, two,three\n", mapping={"assignee": "WHO"}).reports
    assert (report.assignee, report.description) == ("dev01", "one, two, three")


def test_repeated_rows_are_all_kept_unless_a_key_is_named(read_export):
    assert [report.id for report in read_export("bug_id,summary\n5,A\n5,A\n").reports] == ["5", "5#2"]
    assert [
        row.id for row in read_export("bug_id,summary\n5,A\n5,A\n", mapping={"key": "bug_id"}).reports
    ] == ["5", "5"]
    first, second = read_export("owner,summary\ndev01,A\ndev01,A\n").reports
    assert second.id == f"{first.id}#2"
    assert read_export("TITLE;ASSIGNEE\nA;dev01\n").reports[0].id == first.id


def test_an_unrecognized_header_suggests_the_map_option(read_export):
    assert "--map summary=COLUMN" in read_export("a,b\n1,2\n").problems[0]
    assert "no column 'Text'" in read_export("a,summary\n1,2\n", mapping={"description": "Text"}).problems[0]


def test_repeated_jira_columns_give_components_comments_and_links(read_export):
    header = (
        "Summary,Issue key,Issue id,Component/s,Component/s,Outward issue link (Duplicate),Comment,Comment"
    )
    (report,) = read_export(f"{header}\nA,APP-1,1001,Core,UI,APP-7,01/Mar/20 09:05;dev01;a;b,plain\n").reports
    assert (report.id, report.key, report.project, report.components) == (
        "1001",
        "APP-1",
        "APP",
        ("Core", "UI"),
    )
    assert report.links == (Link("duplicate", True, None, "APP-7"),)
    assert [(comment.author, comment.body) for comment in report.comments] == [
        ("dev01", "a;b"),
        (None, "plain"),
    ]


def test_nested_objects_give_their_names(read_export):
    row = {"number": 3, "title": "A", "user": {"login": "user01"}, "assignee": {"login": "dev01"}}
    (report,) = read_export(json.dumps([row]), mapping={"reporter": "user.login"}).reports
    assert (report.id, report.reporter, report.assignee) == ("3", "user01", "dev01")


@given(
    texts=st.lists(
        st.text(st.characters(exclude_characters="\r\0\ufeff", codec="utf-8")), min_size=1, max_size=4
    ),
    separator=st.sampled_from(",;\t|"),
)
@pytest.mark.slow
def test_cell_text_round_trips_with_any_separator(read_export, texts, separator):
    rows = [[index + 1, "A", text] for index, text in enumerate(texts)]
    result = read_export(format_csv([["id", "summary", "description"], *rows], delimiter=separator))
    assert [report.description for report in result.reports] == [text.strip() for text in texts]


def test_a_jira_export_saved_again_by_pandas_keeps_its_repeated_columns(read_export):
    link = "Outward issue link (Duplicate)"
    (report,) = read_export(
        f"Issue key,Summary,Component/s,Component/s.1,Comment,Comment.1,{link},{link}.1,"
        "Description,Unnamed: 9\n"
        "APP-3,Crash,Core,UI,One,Two,APP-1,APP-2,Start,end\n"
    ).reports
    assert (report.components, report.description) == (("Core", "UI"), "Start, end")
    assert [comment.body for comment in report.comments] == ["One", "Two"]
    assert [link.target_key for link in report.links] == ["APP-1", "APP-2"]


def test_a_header_alone_is_an_empty_page(read_export):
    assert read_export("id,title\n").skipped == ["empty pages"]


def test_jira_cloud_csv_identifies_people_by_account_id(read_export):
    (report,) = read_export("Summary,Issue key,Assignee,Assignee Id\nCrash,APP-1,Dev One,5b10a2\n").reports
    assert (report.assignee, report.people[0].display_name) == ("5b10a2", "Dev One")


@pytest.mark.parametrize("placeholder", ["None", "0000-00-00 00:00:00", "0001-01-01T00:00:00+01:00"])
def test_a_placeholder_date_is_null(read_export, placeholder):
    (report,) = read_export(f"id,title,resolved\n1,Crash,{placeholder}\n").reports
    assert report.resolved_at is None


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('"[""Network"",""Gr\\u00f6\\u00dfe""]"', ("Network", "Größe")),
        ('"[\'Network\', ""User\'s page""]"', ("Network", "User's page")),
        ("[]", ()),
        ("[Network]", ("[Network]",)),
        ("['Network'] legacy", ("['Network'] legacy",)),
    ],
)
def test_a_list_cell_in_json_or_python_syntax_gives_its_members(read_export, cell, expected):
    [report] = read_export(f"id,summary,components\n1,Crash,{cell}\n").reports
    assert report.components == expected
