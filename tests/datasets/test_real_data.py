"""Known counts of real reports."""

from collections import Counter

import pytest

from bugmill import audit, build, import_, stats
from bugmill.snapshot import SPLITS
from tests.report_factories import read_pairs

pytestmark = [pytest.mark.slow, pytest.mark.integration]


def build_paper_snapshot(shared, directory, name, project, recipe, **settings):
    file = shared / f"data/paper-triage/{name}.csv.zip"
    import_([file], directory / "warehouse", set={"resolution": "Fixed", "project": project})
    return build(
        "triage", directory / "warehouse", directory / "snapshot", recipe=recipe, split="random", **settings
    )


def test_min_fixes_reproduces_the_papers_row_and_class_counts(shared, tmp_path):
    snapshot = build_paper_snapshot(
        shared, tmp_path, "classifier_data_20", "Firefox", "zaidi-firefox-20", keep_placeholders=False
    )
    fixers = Counter(name for split in SPLITS for name in snapshot.read(split)["fixer"].to_pylist())
    assert (fixers.total(), len(fixers)) == (20_417, 169)


def test_audit_finds_repeated_texts_in_the_gcc_file(shared, tmp_path):
    result = audit(build_paper_snapshot(shared, tmp_path, "gcc_data", "gcc", "zaidi-gcc").path)
    assert {finding.check: finding.count for finding in result.findings}["repeated_texts"] == 2103 - 1975
    assert "repeated_across_splits" in [fault.check for fault in result.faults]


def test_audit_finds_placeholders_in_the_firefox_file(shared, tmp_path):
    result = audit(
        build_paper_snapshot(shared, tmp_path, "sun_firefox_data", "Firefox", "zaidi-firefox").path
    )
    faults = {fault.check: fault for fault in result.faults}
    assert faults["placeholder_classes"].examples == ("nobody (1,401)",)
    assert faults["repeated_across_splits"].count > 100


def test_apache_pairs_have_the_known_counts_and_no_faults(shared, tmp_path):
    import_([shared / "data/apache-jira"], tmp_path / "warehouse")
    snapshot = build("pairs", tmp_path / "warehouse", tmp_path / "snapshot")
    assert len(snapshot.read("links")) == 726
    assert snapshot.manifest["dropped"]["resolved as a duplicate without a link"] == 890
    shares = [len(read_pairs(snapshot, 1, split)) / len(read_pairs(snapshot, 1)) for split in SPLITS]
    assert shares == pytest.approx([0.7, 0.1, 0.2], abs=0.02)
    assert audit(snapshot.path).faults == ()
    assert sum(row.duplicates for row in stats(tmp_path / "warehouse")) == 1798
