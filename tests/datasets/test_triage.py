import pytest

from bugmill import NotEnoughDataError, build
from bugmill.records import Comment, Person
from bugmill.snapshot import SPLITS
from bugmill.warehouse import Warehouse
from tests.report_factories import (
    make_change,
    make_report,
    make_time,
    make_tracker_reports,
    read_rows_by_key,
    store_reports,
)


@pytest.fixture(scope="module")
def edge_case_snapshot(tmp_path_factory):
    """Forty reports, tested from day 31, with a special case in most of the first twenty."""
    edits = (
        make_change(1.1, "summary", "As filed", "Second"),
        make_change(1.1, "component", "UI", None),
        make_change(1.1, "component", None, "Core"),
        make_change(1.2, "version", "1.0", "2.0"),
        make_change(1.2, "priority", None, "Major"),
        make_change(1.3, "reporter", "user01", "user07"),
        make_change(35, "summary", "Second", "Third"),
        make_change(35, "description", None, "Added later"),
    )
    fixed = make_change(2.5, "resolution", None, "Fixed")
    comments = (
        Comment("1", "dev1", make_time(12.1), "open"),
        Comment("2", "insider", make_time(12.2), "secret", True),
    )
    reports = make_tracker_reports(
        make_report(1, components=("Core", "Docs"), versions=("2.0",), priority="Major", changes=edits),
        make_report(2, assignee="dev1", changes=(fixed, make_change(36, "assignee", "dev0", "dev1"))),
        make_report(
            3,
            resolution="",
            resolved_at=None,
            changes=(
                make_change(3.5, "resolution", None, "FIXED"),
                make_change(36, "resolution", "FIXED", None),
            ),
        ),
        make_report(4, resolved_at=make_time(33)),
        make_report(5, assignee="Platform-UI-Inbox@example.org"),
        make_report(6, assignee=""),
        make_report(7, restricted=True, summary="secret"),
        make_report(8, summary="secret"),
        make_report(9, type="Improvement"),
        make_report(10, severity="enhancement"),
        make_report(11, assignee="rare"),
        make_report(12, comments=comments),
        make_report(13, description="Crash.\n*** This bug has been marked as a duplicate of bug 12 ***"),
        make_report(14, created_at=None),
        make_report(15, resolution="Won't Fix"),
        make_report(16, type="Task", changes=(make_change(40, "type", "Bug", "Task"),)),
        make_report(17, assignee="ACCOUNT0", people=(Person("dev0", "ACCOUNT0"),)),
        make_report(18, resolved_at=None, updated_at=make_time(19), changes=None),
        make_report(35, assignee="newcomer"),
    )
    directory = tmp_path_factory.mktemp("edge_case_snapshot")
    with Warehouse(store_reports(directory / "warehouse", reports)).open_writer() as writer:
        writer.mark_vanished("tracker", ["8"])
    return build("triage", directory / "warehouse", directory / "snapshot", test_from=make_time(31))


def test_fields_are_rolled_back_to_filing(edge_case_snapshot):
    row = read_rows_by_key(edge_case_snapshot, "train")["P-1"]
    assert (row["summary"], row["description"], row["priority"]) == ("As filed", "", None)
    assert (row["components"], row["versions"], row["reporter"]) == (["Docs", "UI"], ["1.0"], "user01")
    assert read_rows_by_key(edge_case_snapshot, "train")["P-16"]["type"] == "Bug"


def test_training_labels_are_those_of_the_cut_off(edge_case_snapshot):
    train, reports = (
        read_rows_by_key(edge_case_snapshot, "train"),
        read_rows_by_key(edge_case_snapshot, "reports"),
    )
    assert (train["P-2"]["fixer"], train["P-3"]["fixer"], train["P-17"]["fixer"]) == ("dev0", "dev1", "dev0")
    assert all(reports[key]["known_at"] < make_time(31) for key in train)
    assert all(reports[key]["fixer"] == row["fixer"] for key, row in train.items())


def test_every_report_is_in_a_split_or_counted_under_a_reason(edge_case_snapshot):
    assert edge_case_snapshot.manifest["dropped"] == {
        "deleted or hidden since": 1,
        "fixer below the threshold": 1,
        "label not known by the cut-off": 1,
        "no assignee": 1,
        "no filing time": 1,
        "not fixed": 1,
        "of another type": 2,
        "placeholder or bot": 1,
        "restricted": 1,
    }
    assert sum(len(edge_case_snapshot.read(split)) for split in SPLITS) == 30


def test_the_test_split_keeps_unseen_fixers(edge_case_snapshot):
    assert list(read_rows_by_key(edge_case_snapshot, "test")) == [f"P-{number}" for number in range(31, 41)]
    assert read_rows_by_key(edge_case_snapshot, "test")["P-35"]["fixer"] == "newcomer"


def test_private_data_and_label_leakage_are_excluded(edge_case_snapshot):
    all_values = str([edge_case_snapshot.read(name).to_pylist() for name in ("reports", "activity")])
    assert not [word for word in ("secret", "insider", "duplicate of") if word in all_values]
    actions = [
        (row["person"], row["action"])
        for row in edge_case_snapshot.read("activity").to_pylist()
        if row["key"] == "P-12"
    ]
    assert actions == [("user07", "filed"), ("dev1", "commented"), ("dev0", "fixed")]


def test_missing_history_is_declared(edge_case_snapshot):
    assert [
        key for key, row in read_rows_by_key(edge_case_snapshot, "reports").items() if not row["rolled_back"]
    ] == ["P-18"]
    assert read_rows_by_key(edge_case_snapshot, "reports")["P-18"]["known_at"] == make_time(19)
    assert "final values" in edge_case_snapshot.manifest["notes"][0]
    assert "final values" in (edge_case_snapshot.path / "README.md").read_text()


@pytest.mark.slow
def test_resolver_and_component_labels_replace_the_assignee(tmp_path):
    reports = [
        make_report(
            number,
            components=(f"C{number % 3}",),
            changes=(make_change(number + 0.5, "resolution", None, "Fixed", f"closer{number % 2}"),),
        )
        for number in range(1, 41)
    ]
    warehouse = store_reports(tmp_path / "warehouse", reports)
    resolver = build("triage", warehouse, tmp_path / "resolver", label="resolver")
    assert (read_rows_by_key(resolver, "train")["P-1"]["fixer"], resolver.manifest["label_origin"]) == (
        "closer1",
        "resolver",
    )
    component = read_rows_by_key(
        build("triage", warehouse, tmp_path / "component", label="component"), "test"
    )["P-40"]
    assert (component["fixer"], component["components"]) == ("C1", [])


@pytest.mark.slow
def test_active_days_drops_inactive_fixers(tmp_path):
    warehouse = store_reports(
        tmp_path / "warehouse",
        make_tracker_reports(*(make_report(number, assignee="left") for number in range(1, 7))),
    )
    snapshot = build("triage", warehouse, tmp_path / "snapshot", active_days=10)
    assert snapshot.manifest["dropped"] == {"fixer no longer active": 6}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"resolution": None}, "--set resolution=Fixed"),
        ({"resolution": "Baked"}, "resolutions are baked.*bugmill classify"),
        ({"created_at": None}, "--split random"),
        ({"resolved_at": None}, "--map resolved_at"),
        ({"assignee": "nobody@example.org"}, "real assignee"),
        ({"assignee": "dev0"}, "Fewer than two fixers"),
        ({"type": "Task"}, "--type all"),
        ({"resolved_at": make_time(100)}, "training split .* no label yet"),
    ],
)
def test_build_explains_missing_data_and_leaves_no_files(tmp_path, fields, advice):
    warehouse = store_reports(tmp_path / "warehouse", [make_report(number, **fields) for number in range(30)])
    with pytest.raises(NotEnoughDataError, match=advice):
        build("triage", warehouse, tmp_path / "snapshot")
    assert list(tmp_path.iterdir()) == [warehouse]


@pytest.mark.slow
def test_activity_never_precedes_filing(tmp_path):
    copied = (Comment("1", "dev1", make_time(2), "copied"), Comment("2", "dev1", None, "undated"))
    snapshot = build(
        "triage",
        store_reports(tmp_path / "warehouse", make_tracker_reports(make_report(39, comments=copied))),
        tmp_path / "snapshot",
    )
    activity = snapshot.read("activity").to_pylist()
    assert [row["at"] for row in activity if row["action"] == "commented"] == [make_time(39)]
