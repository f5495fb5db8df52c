from dataclasses import replace

import pytest

from bugmill.models.similarity import events
from bugmill.snapshot import Snapshot
from tests.models import snapshots

REPORTS = snapshots.make_reports(30)


@pytest.mark.parametrize(
    ("manifest_entries", "expected_kinds"),
    [
        ({}, [events.FIXED, events.RESOLVED]),
        ({"fixed_resolutions": ["behoben"]}, [events.RESOLVED, events.FIXED]),
    ],
)
def test_the_snapshot_decides_which_resolutions_are_fixes(tmp_path, manifest_entries, expected_kinds):
    resolutions = {"A-0": "Fixed", "A-1": "Behoben"}
    reports = [report | {"resolution": resolutions.get(report["key"])} for report in REPORTS]
    late_comment = {"key": "A-0", "action": "commented", "at": REPORTS[5]["created_at"]}
    snapshot = Snapshot.open(
        snapshots.write_snapshot(tmp_path, "retrieval", reports, links=[], activity=[late_comment])
    )
    snapshot = replace(snapshot, manifest=snapshot.manifest | manifest_entries)
    log, has_resolutions = events.load_event_log(snapshot, with_resolutions=True)
    assert has_resolutions
    assert log.as_of(log.latest_time)[events.RESOLUTION_STREAM].kinds[:2].tolist() == expected_kinds
    kinds = [events.classify_resolution(name, snapshot.fixed_resolutions) for name in resolutions.values()]
    assert kinds == expected_kinds


@pytest.mark.parametrize("has_changelog", [True, False])
def test_a_last_modification_is_not_mistaken_for_a_resolution_time(tmp_path, has_changelog):
    reports = [report | {"rolled_back": has_changelog} for report in REPORTS]
    snapshot = Snapshot.open(snapshots.write_snapshot(tmp_path, "retrieval", reports))
    assert events.has_resolution_times(snapshot) == has_changelog


def test_rows_are_the_dated_reports_in_stable_filing_order(tmp_path):
    undated, simultaneous = REPORTS[3] | {"created_at": None}, REPORTS[0] | {"key": "B-0"}
    reports = [REPORTS[2], undated, simultaneous, REPORTS[1], REPORTS[0]]
    snapshot = Snapshot.open(snapshots.write_snapshot(tmp_path, "triage", reports))
    assert events.load_event_log(snapshot, with_resolutions=False)[0].keys == ["B-0", "A-0", "A-1", "A-2"]
