import subprocess
import sys

import pytest

import bugmill
from bugmill.errors import UsageError
from tests.formats.samples import encode_json, make_bugzilla_bug, make_jira_issue
from tests.warehouse.queries import query_rows


def test_overlapping_exports_merge_and_a_second_import_changes_nothing(write_exports, warehouse):
    directory = write_exports(
        a=[make_jira_issue(1), make_jira_issue(2)], b={"issues": [make_jira_issue(2), make_jira_issue(3)]}
    )
    first, second = bugmill.import_(directory, warehouse), bugmill.import_(directory, warehouse)
    assert (first.copies, first.added, first.sources) == (4, 3, ["jira.example.org/tracker"])
    assert (second.added, second.updated, second.unchanged) == (0, 0, 3)
    assert query_rows(warehouse, "SELECT count(*) FROM payloads") == [(3,)]


def test_comment_and_history_files_are_kept_until_their_bug_is_imported(write_exports, warehouse):
    edit = {"when": "2020-03-04T09:00:00Z", "changes": [{"field_name": "resolution", "added": "FIXED"}]}
    directory = write_exports(
        comments={"bugs": {"1": {"comments": [{"count": 0, "text": "Steps"}]}}},
        history={"1": [edit]},
        bugs={"bugs": [make_bugzilla_bug(1)]},
    )
    assert bugmill.import_([directory / "comments", directory / "history"], warehouse).waiting == 1
    assert bugmill.import_(directory / "bugs", warehouse).added == 1
    assert query_rows(warehouse, "SELECT description, has_history, day(resolved_at) FROM reports") == [
        ("Steps", True, 4)
    ]


def test_a_links_file_joins_reports_by_id_or_key(write_exports, warehouse):
    directory = write_exports(
        a_links='Issue key,Duplicate of\nAPP-2,"APP-1, APP-9"\n',
        b_reports="Issue id,Issue key,Summary\n11,APP-1,A\n12,APP-2,B\n",
    )
    assert bugmill.import_(directory, warehouse).waiting == 0
    assert query_rows(warehouse, "SELECT report_id, target_key FROM links ORDER BY ALL") == [
        ("12", "APP-1"),
        ("12", "APP-9"),
    ]


def test_a_newer_table_adds_comments_without_making_private_ones_public(write_exports, warehouse):
    secret = {"id": "9", "created": "2020-03-02T09:00:30.000+0000", "body": "Secret", "visibility": {"a": 1}}
    directory = write_exports(
        full=make_jira_issue(1, comment={"comments": [secret]}),
        table="Issue id,Summary,Updated,Comment,Comment\n"
        "1001,Renamed,09/Mar/20 10:00,02/Mar/20 09:00;dev01;Secret,09/Mar/20 10:00;dev01;New\n",
    )
    bugmill.import_(directory, warehouse, source="site")
    assert query_rows(warehouse, "SELECT summary, description FROM reports") == [("Renamed", "It crashes.")]
    assert query_rows(warehouse, "SELECT body, private FROM comments ORDER BY body") == [
        ("New", False),
        ("Secret", True),
    ]


def test_two_trackers_with_one_id_are_never_merged(write_exports, warehouse):
    directory = write_exports(
        a=[make_bugzilla_bug(1)],
        b=[make_bugzilla_bug(2), make_bugzilla_bug(1, creation_time="2001-01-01T00:00:00Z")],
    )
    bugmill.import_(directory / "a", warehouse)
    with pytest.raises(bugmill.BugmillError, match="--source"):
        bugmill.import_(directory / "b", warehouse)
    assert query_rows(warehouse, "SELECT id, year(created_at) FROM reports") == [("1", 2020)]


def test_importing_again_with_a_better_map_corrects_the_same_reports(write_exports, warehouse):
    directory = write_exports(table="who,text\ndev01,Crash\n")
    bugmill.import_(directory, warehouse)
    bugmill.import_(
        directory, warehouse, map={"fixer": "who"}, set={"resolution": "Fixed", "component": "UI"}
    )
    assert query_rows(warehouse, "SELECT assignee, resolution, components FROM reports") == [
        ("dev01", "Fixed", ["UI"])
    ]


@pytest.mark.parametrize(
    "options",
    [{"timezone": "Mars"}, {"encoding": "rot13"}, {"map": {"colour": "a"}}, {"set": {"created": "x"}}],
)
def test_invalid_options_create_no_warehouse(write_exports, warehouse, options):
    with pytest.raises(bugmill.UsageError):
        bugmill.import_(write_exports(a=[make_jira_issue()]), warehouse, **options)
    assert not warehouse.exists()


REAL_EXPORT_COUNTS = {
    # Two of Apache's issues were exported both before and after a move.
    "apache-jira": (17_081, 17_079),
    "eclipse-platform": (115_960, 115_960),
    "spark-csv": (7332, 7332),
    "qooxdoo-xml": (9252, 9252),
    "samples/jira-xml": (529, 529),
    "samples/jira-search": (364, 364),
    "samples/bugzilla-csv": (2594, 2594),
    "samples/bugzilla-html": (84, 42),
    "paper-triage/jdt_data.csv.zip": (1465, 1465),
    "paper-triage/gcc_data.csv.zip": (2103, 2103),
    "paper-triage/guo_firefox.csv.zip": (15_501, 15_501),
    "paper-triage/sun_firefox_data.csv.zip": (13_667, 13_667),
    "paper-triage/classifier_data_10.csv.zip": (21_921, 21_921),
    "paper-triage/classifier_data_20.csv.zip": (20_591, 20_591),
}


@pytest.mark.parametrize("name", REAL_EXPORT_COUNTS)
def test_real_exports_are_imported_completely(shared, warehouse, name):
    result = bugmill.import_(shared / "data" / name, warehouse)
    assert (result.problems, result.copies, result.added) == ([], *REAL_EXPORT_COUNTS[name])


def test_real_link_and_history_files_join_their_reports(shared, warehouse):
    assert bugmill.import_(shared / "data/gitbugs", warehouse, source="gitbugs").added == 2503 + 1076
    assert bugmill.import_(shared / "data/samples/bugzilla-rest", warehouse).complete
    linked = "SELECT target_id FROM links WHERE report_id = '1619123' ORDER BY ALL"
    assert query_rows(warehouse, linked) == [("1619142",), ("1630921",), ("1630923",)]
    assert query_rows(
        warehouse, "SELECT has_history, resolved_at::DATE::TEXT FROM reports WHERE key = '30663'"
    ) == [(True, "2003-04-27")]


@pytest.mark.parametrize("file_names", [["a", "b", "c"], ["c", "b", "a"], [""]])
@pytest.mark.slow
def test_rows_that_give_only_a_key_join_their_report_in_any_order(write_exports, warehouse, file_names):
    directory = write_exports(
        a="key,duplicate of\nAPP-2,APP-1\n",
        b="key,summary,severity\nAPP-1,Crash,major\n",
        c=[make_jira_issue(1), make_jira_issue(2)],
    )
    results = [bugmill.import_(directory / name, warehouse, source="site") for name in file_names]
    assert results[-1].waiting == 0
    assert query_rows(warehouse, "SELECT id, severity FROM reports ORDER BY id") == [
        ("1001", "major"),
        ("1002", None),
    ]
    assert query_rows(warehouse, "SELECT report_id, target_key FROM links") == [("1002", "APP-1")]


def test_a_file_of_only_the_latest_comments_erases_none(write_exports, warehouse):
    def make_response(*counts):
        comments = [
            {
                "id": 50 + number,
                "count": number,
                "text": f"Text {number}",
                "time": f"2020-03-0{number + 1}T09:00:00Z",
            }
            for number in counts
        ]
        return {"bugs": {"1": {"comments": comments}}}

    bugmill.import_(
        write_exports(a=[make_bugzilla_bug(1)], b=make_response(0, 1), c=make_response(2)), warehouse
    )
    assert query_rows(warehouse, "SELECT description FROM reports") == [("Text 0",)]
    assert query_rows(warehouse, "SELECT body FROM comments ORDER BY id") == [("Text 1",), ("Text 2",)]


def test_symlinked_directories_and_those_ending_in_files_are_searched(write_exports, warehouse, tmp_path):
    directory = tmp_path / "exports"
    (directory / "json_files").mkdir(parents=True)
    (directory / "json_files" / "bugs.json").write_bytes(encode_json([make_jira_issue(1)]))
    (directory / "json_files" / "global.js.download").write_text("var a;")
    (directory / "more").symlink_to(write_exports(a=[make_jira_issue(2)]))
    (directory / "loop").symlink_to(directory)
    result = bugmill.import_(directory, warehouse)
    assert (result.copies, result.added, result.problems) == (2, 2, [])


@pytest.mark.slow
def test_an_import_loads_no_data_frame_library(write_exports, warehouse):
    script = (
        "import bugmill, sys; bugmill.import_(*sys.argv[1:]); print({'numpy', 'pandas'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", script, write_exports(a=[make_jira_issue(1)]), warehouse]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_directory_without_exports_is_a_usage_error(write_exports, warehouse):
    with pytest.raises(UsageError, match="no exports in"):
        bugmill.import_(write_exports(README="Nothing yet."), warehouse)
