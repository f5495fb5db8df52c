import json

import pytest

from bugmill import UsageError, audit, build
from bugmill.datasets import drop_reasons, manifest
from bugmill.datasets.drop_reasons import DropReason
from tests.datasets.directories import read_files
from tests.report_factories import make_report, make_tracker_reports, store_reports


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    reports = make_tracker_reports(make_report(3, assignee="nobody"))
    return store_reports(tmp_path_factory.mktemp("manifest") / "warehouse", reports)


def convert_to_release_0_3(snapshot):
    new_members = ("drop_counts", "bot_overrides", "fixed_resolutions")
    members = {name: value for name, value in snapshot.manifest.items() if name not in new_members}
    members |= {"hash": "0" * 64, "recipe": members["recipe"] | {"resolutions": ["done", "fixed"]}}
    (snapshot.path / "manifest.json").write_text(json.dumps(members))
    (snapshot.path / "identities.json").unlink()


def test_drop_reason_codes_are_stable_and_have_distinct_descriptions():
    expected_codes = """other_project restricted vanished filed_in_future outside_dates other_type undated
        label_unknown after_fold not_fixed no_assignee no_resolver no_single_component placeholder
        repeated_text inactive_fixer below_min_fixes cluster_in_earlier_split unlinked_duplicate
        link_out_of_scope beyond_max_partners indirect_pair original_out_of_scope""".split()
    assert [reason.value for reason in DropReason] == expected_codes
    assert len({drop_reasons.DESCRIPTIONS[reason] for reason in DropReason}) == len(expected_codes)


def test_hash_and_audit_are_independent_of_english_texts(warehouse, tmp_path, monkeypatch):
    original = build("triage", warehouse, tmp_path / "original", include_restricted=True)
    monkeypatch.setitem(drop_reasons.DESCRIPTIONS, DropReason.PLACEHOLDER, "reworded")
    monkeypatch.setattr(manifest, "RESTRICTED_NOTE", "Reworded.")
    reworded = build("triage", warehouse, tmp_path / "reworded", include_restricted=True)
    assert (reworded.manifest["dropped"], reworded.manifest["notes"]) == ({"reworded": 1}, ["Reworded."])
    assert reworded.hash == original.hash
    assert audit(reworded.path).findings == audit(original.path).findings


def test_hash_covers_every_member_but_the_texts_and_versions(warehouse, tmp_path):
    members = build("triage", warehouse, tmp_path / "snapshot").manifest
    unhashed = {
        name for name in members if manifest.compute_manifest_hash(members | {name: "?"}) == members["hash"]
    }
    assert unhashed == {"hash", "notes", "dropped", "versions"}


@pytest.mark.slow
def test_rebuilding_a_release_0_3_snapshot_keeps_its_files_and_hash(warehouse, tmp_path):
    snapshot = build("triage", warehouse, tmp_path / "snapshot")
    expected_findings = audit(snapshot.path).findings
    convert_to_release_0_3(snapshot)
    expected_files = read_files(snapshot.path)
    assert build("triage", warehouse, snapshot.path).hash == "0" * 64
    assert read_files(snapshot.path) == expected_files
    assert audit(snapshot.path).findings == expected_findings
    with pytest.raises(UsageError, match="different snapshot"):
        build("triage", warehouse, snapshot.path, seed=1)

    (snapshot.path / "test.parquet").write_text("damaged")
    assert build("triage", warehouse, snapshot.path).hash == "0" * 64
    assert read_files(snapshot.path).items() >= expected_files.items()
