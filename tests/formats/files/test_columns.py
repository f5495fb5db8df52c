from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugmill import formats
from bugmill.formats.options import ParseOptions
from tests.formats.samples import encode_json


def parse_stored_row(cells, **columns):
    """Parse a payload whose options name only `columns`, as an earlier release would have stored it."""
    body = encode_json({"id": "stored", "cells": list(cells.items())})
    return formats.parse_report_version(
        "row", "import", body, ParseOptions(columns=tuple(columns.items())).encode()
    ).report


def get_link_targets(result):
    return {report.id: [link.target_id for link in report.links] for report in result.reports if report.links}


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("groups", "core-security", True),
        ("groups", "['core-security']", True),
        ("groups", "[]", False),
        ("confidential", "TRUE", True),
        ("confidential", "FALSCH", False),
        ("is_private", "1.0", True),
        ("is_private", "0.0", False),
        ("private", "✓", True),
        ("private", "нет", False),
        ("Niveau de sécurité", "Aucun", False),
        ("Säkerhetsnivå", "Intern", True),
        ("Security Level", "Public", True),
        ("visibility", "public", False),
        ("visibility", "internal", True),
        ("View Status", "private", True),
        ("View Status", "public", False),
        ("Custom field (Security Level)", "Staff", True),
        ("Custom field (Group)", "Storage", None),
        ("fields.security.name", "Staff", True),
    ],
)
def test_a_restriction_column_is_parsed_by_its_value(read_export, column, cell, expected):
    assert read_export(f"id,summary,{column}\n1,Crash,{cell}\n").reports[0].restricted is expected


@pytest.mark.parametrize("mapping", [{}, {"restricted": "private"}])
def test_any_restriction_column_restricts(read_export, mapping):
    table = "id,summary,private,groups,Security Level\n1,A,no,[],\n2,B,yes,,\n3,C,no,staff,\n4,D,no,,Staff\n"
    assert [report.restricted for report in read_export(table, mapping=mapping).reports] == [
        False,
        True,
        True,
        True,
    ]


def test_restrictions_in_json_may_be_lists_or_objects(read_export):
    values = [{"groups": []}, {"groups": ["staff"]}, {"security": {"id": "7"}}, {"confidential": False}]
    result = read_export(
        encode_json([{"id": index + 1, "title": "A", **value} for index, value in enumerate(values)])
    )
    assert [report.restricted for report in result.reports] == [False, True, True, False]


@pytest.mark.parametrize("mapping", [{"restricted": "#none"}, {"components": "group"}])
def test_a_mapping_can_exempt_a_column_from_restricting(read_export, mapping):
    assert read_export("id,summary,group\n1,Crash,Storage\n", mapping=mapping).reports[0].restricted is None


def test_a_column_listed_as_ignored_is_not_read(read_export):
    result = read_export(
        "id,summary,title,creator,reporter\n1,A,B,user01,\n", mapping={"description": "summary"}
    )
    assert result.tables[0].read == {"id": ["id"], "description": ["summary"], "reporter": ["reporter"]}
    assert result.tables[0].ignored == ["title", "creator"]
    assert (result.reports[0].summary, result.reports[0].reporter) == (None, "")


def test_stored_rows_gain_newly_recognised_columns():
    cells = {
        "Résumé": "Plantage",
        "Clé de ticket": "APP-3",
        "ID de ticket": "1003",
        "État": "Terminé",
        "Catégorie d'état": "Terminé",
        "Description": "Boum",
        "groups": "staff",
        "reported_time": "2024-01-13 09:30:00",
    }
    report = parse_stored_row(cells, description="Description")
    assert (report.id, report.key, report.summary, report.restricted) == ("stored", "APP-3", "Plantage", True)
    assert report.created_at == datetime(2024, 1, 13, 9, 30, tzinfo=UTC)
    assert report.terms[0].category == "Terminé"


def test_stored_rows_keep_the_users_mapping():
    cells = {"Titel": "A", "Zusammenfassung": "B", "Bearbeiter": "dev01", "groups": "Storage"}
    report = parse_stored_row(cells, summary="Titel", reporter="Bearbeiter", components="groups")
    assert (report.summary, report.reporter, report.assignee, report.restricted) == ("A", "dev01", None, None)


@pytest.mark.parametrize("cell", ["yesterday", "01/02/2024 10:00", "2024-01-02 10:00 IST"])
def test_stored_rows_ignore_an_invalid_or_ambiguous_date(cell):
    cells = {"title": "A", "reported_time": cell, "Kommentar": "99/xyz/24 9:30 AM;dev01;Text"}
    report = parse_stored_row(cells, summary="title")
    assert (report.summary, report.created_at, report.comments[0].body) == ("A", None, "Text")


@pytest.mark.parametrize(
    "cell", [{"created.$date": "2024-05-14T09:30:00Z"}, {"created.$date.$numberLong": "1715679000000"}]
)
def test_stored_rows_gain_their_mongodb_dates(cell):
    report = parse_stored_row({"title": "A", **cell}, summary="title")
    assert report.created_at == datetime(2024, 5, 14, 9, 30, tzinfo=UTC)


@settings(max_examples=100, derandomize=True)
@given(
    st.dictionaries(st.sampled_from(["Erstellt", "Kommentar", "groups", "État", "Clé"]), st.text(min_size=1))
)
@pytest.mark.slow
def test_no_previously_ignored_cell_fails_a_stored_row(cells):
    assert parse_stored_row({"title": "A", **cells}, summary="title").summary == "A"


def test_a_newly_recognised_time_column_does_not_change_content_ids(read_export):
    (known,) = read_export("title,reported_time\nCrash,2024-01-13 09:30\n").reports
    (unknown,) = read_export("title,whenever\nCrash,2024-01-13 09:30\n").reports
    assert known.id == unknown.id


@pytest.mark.parametrize("separator", [",", ".", " ", "\xa0", "'"])
def test_grouped_digits_in_a_link_cell_are_one_number(read_export, separator):
    table = "id|title|duplicate_of\n950|A|1_201\n1_202|B|1_201; 7\n1_203|C|1_201, 1_202\n"
    targets = get_link_targets(read_export(table.replace("1_", f"1{separator}")))
    assert targets == {"950": ["1201"], "1202": ["1201", "7"], "1203": ["1201", "1202"]}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1202|A|1,201", {"1202": ["1201"]}),
        ("1202|A|1201.00", {"1202": ["1201"]}),
        ("105|A|101,102", {"105": ["101", "102"]}),
        ("1202|A|1,201\n1203|B|1202", {"1202": ["1", "201"], "1203": ["1202"]}),
    ],
)
def test_other_cells_decide_whether_a_comma_groups_digits(read_export, rows, expected):
    assert get_link_targets(read_export(f"id|title|blocks\n{rows}\n")) == expected


def test_a_duplicate_column_is_read_only_in_a_links_file(read_export):
    assert get_link_targets(read_export("Issue_id,Duplicate\n5,NULL\n6,5\n7,5;6\n")) == {
        "6": ["5"],
        "7": ["5", "6"],
    }
    assert get_link_targets(read_export("id,title,Duplicate\n5,Crash,1\n")) == {}
    assert "--map duplicate_of=COLUMN" in read_export("Issue_id,Twin\n6,5\n").problems[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Sammanfattning,Nyckel,Skapad,Status,Description\nA,B,C,D,E\n", "almost no fields"),
        ("Release notes\nSummary\nThe first line.\nThe second line.\n", "almost no fields"),
        ("id,title,problem\n1,,Crash\n2,,Hang\n", "no row has text in 'title'"),
        ("Notes\n<description/>\n<b>x</b>\n", "no column is named like"),
    ],
)
def test_a_table_of_almost_empty_reports_is_refused(read_export, table, message):
    result = read_export(table, rejects_sparse_tables=True)
    assert result.reports == []
    assert [message in problem for problem in result.problems] == [True]


@pytest.mark.parametrize(
    ("table", "mapping"),
    [
        ("description,assignee,a,b,c\nCrash,dev01,1,2,3\n", {}),
        ("summary,severity\nCrash,major\n", {}),
        ("summary,a,b\nCrash,1,2\n", {"summary": "summary"}),
    ],
)
def test_a_small_or_mapped_table_is_accepted(read_export, table, mapping):
    assert len(read_export(table, mapping=mapping, rejects_sparse_tables=True).reports) == 1


def test_a_rounded_link_target_is_refused(read_export):
    result = read_export("id,title,duplicate_of\n1,A,1.2E+07\n2,B,1\n")
    assert get_link_targets(result) == {"2": ["1"]}
    assert "rounded 'duplicate_of' to 1.2E+07" in result.problems[0]


def test_a_column_that_is_named_like_a_time_but_holds_words_is_ignored(read_export):
    result = read_export("ID;Titel;Erstellt;Erledigt\n1;Absturz;2024-03-01;ja\n2;Leck;2024-03-02;nein\n")
    assert result.problems == []
    assert [(report.created_at.day, report.resolved_at) for report in result.reports] == [
        (1, None),
        (2, None),
    ]
