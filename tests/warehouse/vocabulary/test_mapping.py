import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bugmill
from bugmill.errors import UsageError
from bugmill.records import Term
from tests.report_factories import make_report, make_time, read_rows_by_key, store_reports
from tests.warehouse.jira_issues import OPEN, import_issues, make_edit, make_issue, make_link
from tests.warehouse.queries import build_triage, count_fixes, query_rows


def get_meanings(warehouse):
    return {(row.field, row.name): (row.meaning, row.evidence) for row in bugmill.stats(warehouse).mapping}


@pytest.mark.slow
def test_unknown_names_are_classified_by_changelog_name_then_by_id(tmp_path):
    fix, edit = ("10400", "Korjattu"), make_edit(1.5, "resolution", None, ("10400", "Fixed"))
    issues = [
        make_issue(1, edit, issuetype=("1", "Vika"), resolution=fix),
        make_issue(2, issuetype=("1", "Vika"), resolution=fix),
        make_issue(3, issuetype=("10002", "Tehtava"), resolution=("3", "Kaksoiskappale")),
        make_issue(4, resolution=("10000", "Hylatty")),
    ]
    warehouse = import_issues(tmp_path, issues)
    assert get_meanings(warehouse) == {
        ("type", "Vika"): ("bug", "other name"),
        ("type", "Bug"): ("bug", "known name"),
        ("type", "Tehtava"): ("not a bug", "default"),
        ("resolution", "Korjattu"): ("fixed", "other name"),
        ("resolution", "Kaksoiskappale"): ("duplicate", "id"),
        ("resolution", "Hylatty"): ("unrecognized", "default"),
    }
    assert (count_fixes(warehouse), bugmill.stats(warehouse)[0].duplicates) == (2, 1)


@pytest.mark.slow
def test_translated_values_have_one_name_whether_or_not_they_were_edited_later(tmp_path):
    german = {"issuetype": ("1", "Fehler"), "resolution": ("1", "Behoben")}
    priority = {"id": "3", "name": "Schwer"}
    issues = [make_issue(number, **german, priority=priority) for number in range(3, 21)]
    retyped = [
        make_edit(50, "issuetype", ("1", "Bug"), ("3", "Task")),
        make_edit(51, "priority", ("3", "Major"), ("4", "Minor")),
    ]
    issues.append(make_issue(1, *retyped, issuetype=("3", "Aufgabe"), resolution=("1", "Behoben")))
    reopened = [
        make_edit(2.5, "resolution", None, ("1", "Fixed")),
        make_edit(50, "resolution", ("1", "Fixed"), None),
    ]
    issues.append(make_issue(2, *reopened, issuetype=("1", "Fehler"), resolution=None, status=OPEN))
    warehouse = import_issues(tmp_path, issues)
    snapshot = build_triage(warehouse, test_from=make_time(15), ratios=(80, 0, 20))
    reports = read_rows_by_key(snapshot, "reports")
    assert {(row["type"], row["resolution"]) for row in reports.values()} == {("Fehler", "Behoben")}
    assert reports["P-1"]["priority"] == "Schwer"
    assert len(snapshot.read("train")) == 14
    assert "behoben" in snapshot.fixed_resolutions
    by_english_names = build_triage(warehouse, "english", types=["Bug"], resolutions=["Fixed"])
    assert len(by_english_names.read("reports")) == 20
    assert len(by_english_names.read("test")) == 4


@pytest.mark.parametrize(
    ("status", "category", "resolution", "expected"),
    [
        ("Live", "Done", None, (1, 0)),
        ("Live", "Fertig", None, (1, 0)),
        ("Done", None, None, (1, 0)),
        ("Closed", None, None, (0, 0)),
        ("Done", "In Progress", None, (0, 0)),
        ("Cancelled", "done", None, (0, 0)),
        ("Cancelled", "done", "Done", (0, 0)),
        ("Duplicate", "done", "Done", (0, 1)),
        ("Done", "done", "Won't Do", (0, 0)),
    ],
)
@pytest.mark.slow
def test_a_final_status_replaces_a_missing_resolution(tmp_path, status, category, resolution, expected):
    terms = (Term("status", status, category=category),)
    warehouse = store_reports(tmp_path, [make_report(1, status=status, resolution=resolution, terms=terms)])
    assert (count_fixes(warehouse), bugmill.stats(warehouse)[0].duplicates) == expected


@pytest.mark.slow
def test_a_fix_by_status_follows_the_rule_of_time(tmp_path):
    live, cancelled = ("7", "Live", "done"), ("8", "Cancelled", "done")

    def make_finished(number, finished_day, *later_edits, **fields):
        finishing = make_edit(finished_day, "status", OPEN, live)
        return make_issue(number, finishing, *later_edits, **{"status": live, "resolution": None} | fields)

    issues = [make_finished(number, number + 0.5) for number in range(5, 21)]
    issues += [
        make_finished(1, 30),
        make_finished(2, 2.5, make_edit(30, "status", live, OPEN), status=OPEN),
        make_finished(3, 3.5, make_edit(30, "status", live, cancelled), status=cancelled),
        make_finished(
            4, 4.5, make_edit(30, "resolution", None, ("2", "Won't Fix")), resolution=("2", "Won't Fix")
        ),
    ]
    snapshot = build_triage(import_issues(tmp_path, issues), test_from=make_time(15), ratios=(80, 0, 20))
    assert list(read_rows_by_key(snapshot, "train")) == [f"P-{number}" for number in range(2, 15)]
    assert read_rows_by_key(snapshot, "reports")["P-1"]["known_at"] == make_time(30)
    assert any("fixed by their status: 17" in note for note in snapshot.manifest["notes"])


LINKED_ISSUES = [
    make_issue(1),
    make_issue(2, issuelinks=[make_link(1, "Дубликат", "дублирует")]),
    make_issue(3, issuelinks=[make_link(1, "Twin", "duplicates")]),
    make_issue(4, issuelinks=[make_link(1, "Cloners", "clones")]),
    make_issue(
        5,
        make_edit(40, "Link", None, ("P-1", "This issue is the same as P-1")),
        issuelinks=[make_link(1, "Duplicate", "is the same as")],
    ),
    make_issue(6, make_edit(41, "Link", ("P-1", "This issue is the same as P-1"), None)),
    make_issue(7, make_edit(42, "Link", None, ("DUPLICATES-1", "This issue clones DUPLICATES-1"))),
]


@settings(max_examples=3)
@given(issues=st.permutations(LINKED_ISSUES), split=st.integers(1, 6))
@pytest.mark.slow
def test_duplicate_links_are_recognized_in_any_order_of_arrival(tmp_path_factory, issues, split):
    warehouse = import_issues(tmp_path_factory.mktemp("links"), issues[:split], issues[split:])
    assert query_rows(warehouse, "SELECT report_id, type FROM links ORDER BY ALL") == [
        ("1002", "duplicate"),
        ("1003", "duplicate"),
        ("1004", "cloners"),
        ("1005", "duplicate"),
    ]
    assert query_rows(warehouse, "SELECT report_id, field, old_value, new_value FROM changes ORDER BY 1") == [
        ("1005", "link", None, "P-1"),
        ("1006", "link", "P-1", None),
        ("1007", "Link", None, "This issue clones DUPLICATES-1"),
    ]


@pytest.mark.slow
def test_a_description_that_arrives_later_reclassifies_stored_history(tmp_path):
    warehouse = import_issues(tmp_path, [LINKED_ISSUES[5]])
    assert query_rows(warehouse, "SELECT field FROM changes") == [("Link",)]
    import_issues(tmp_path, [LINKED_ISSUES[4]])
    assert query_rows(warehouse, "SELECT field FROM changes") == [("link",), ("link",)]


@pytest.mark.slow
def test_an_app_account_is_a_bot(tmp_path):
    def make_resolved(number):
        author = {"accountId": f"account{number % 3}", "accountType": "atlassian" if number % 3 else "app"}
        return make_issue(number, make_edit(number + 0.5, "resolution", None, ("1", "Fixed"), author))

    warehouse = import_issues(tmp_path, map(make_resolved, range(1, 31)))
    snapshot = build_triage(warehouse, label="resolver")
    assert set(snapshot.read("train")["fixer"].to_pylist()) == {"account1", "account2"}
    assert snapshot.manifest["placeholders"] == {"account0": 10}
    assert get_meanings(warehouse)["login", "account0"] == ("bot", "account type")


@pytest.mark.slow
def test_a_frequent_unrecognized_resolution_is_named_until_it_is_classified(tmp_path, cli):
    resolutions = ["Fixed"] * 150 + ["Baked"] * 50 + ["Rare"]
    warehouse = store_reports(
        tmp_path / "w", [make_report(n, resolution=name) for n, name in enumerate(resolutions)]
    )
    (note,) = build_triage(warehouse).manifest["notes"]
    assert "Baked (50)" in note
    assert "Rare" not in note
    printed = cli("stats", "-w", warehouse).stdout
    assert note in printed
    assert ["resolution", "Fixed", "fixed", "known", "name", "150"] in map(str.split, printed.splitlines())

    mapping = json.loads(cli("classify", "-w", warehouse, "--fixed", "BAKED", "--json").stdout)["mapping"]
    assert ["resolution", "Baked", "fixed", "override", 50] in [list(row.values()) for row in mapping]
    bugmill.reparse(warehouse)
    snapshot = build_triage(warehouse, "overridden")
    assert (snapshot.manifest["notes"], snapshot.manifest["dropped"]) == ([], {"not fixed": 1})
    assert count_fixes(warehouse) == 200

    bugmill.classify(warehouse, reset="baked")
    assert count_fixes(warehouse) == 150


@pytest.mark.slow
def test_types_logins_and_links_can_be_overridden(tmp_path):
    logins = ("dev0", "build-bot", "robot", "dev1")
    issues = [
        make_issue(number, issuetype=("10100", "Incident"), assignee={"name": logins[number % 4]})
        for number in range(10, 40)
    ]
    warehouse = import_issues(tmp_path, [*LINKED_ISSUES, *issues])
    bugmill.classify(
        warehouse,
        bug="incident",
        not_bug="Bug",
        bot="Robot",
        not_bot="build-bot",
        duplicate_link="Cloners",
        not_duplicate_link="Twin",
    )
    snapshot = build_triage(warehouse)
    assert snapshot.manifest["dropped"] == {"of another type": 7, "placeholder or bot": 8}
    assert set(snapshot.read("train")["fixer"].to_pylist()) == {"dev0", "dev1", "build-bot"}
    duplicates = query_rows(warehouse, "SELECT report_id FROM links WHERE type = 'duplicate' ORDER BY 1")
    assert duplicates == [("1002",), ("1004",), ("1005",)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fixed": ["Baked", "Bakde"]}, "no resolution or status named 'Bakde'; it has Baked"),
        ({"fixed": "Baked", "duplicate": "baked"}, "both 'fixed' and 'duplicate'"),
        ({"reset": "Baked"}, "no override"),
    ],
)
def test_an_invalid_override_stores_nothing(tmp_path, arguments, message):
    warehouse = store_reports(tmp_path, [make_report(1, resolution="Baked")])
    with pytest.raises(UsageError, match=message):
        bugmill.classify(warehouse, **arguments)
    assert query_rows(warehouse, "FROM overrides") == []
