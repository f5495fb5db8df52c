import pytest

from bugmill import build
from bugmill.records import Comment
from bugmill.snapshot import SPLITS, Snapshot
from tests.report_factories import (
    make_change,
    make_duplicate,
    make_time,
    make_tracker_reports,
    read_pairs,
    store_reports,
)


def make_key_pairs(*numbers):
    return sorted((f"P-{a}", f"P-{b}") for a, b in numbers)


def test_positives_are_the_transitive_closure_of_the_links(linked_warehouse, tmp_path):
    snapshot = build("pairs", linked_warehouse, tmp_path / "snapshot", split="random", ratios=[60, 0, 40])
    expected = make_key_pairs(
        (1, 2), (1, 3), (2, 3), (4, 5), (6, 7), (10, 11), (12, 13), (30, 31), (32, 33), (34, 60)
    )
    assert sorted(read_pairs(snapshot, 1)) == [*expected, ("Q-1", "P-9")]
    assert not {f"P-{number}" for number in range(16, 30)} & {
        key for pair in read_pairs(snapshot, 0) for key in pair
    }
    assert snapshot.manifest["dropped"]["resolved as a duplicate without a link"] == 14
    known = {row["key_b"]: row["known_at"] for row in snapshot.read("links").to_pylist()}
    assert [known[f"P-{number}"] for number in (5, 13, 31, 33)] == [
        make_time(5),
        make_time(15),
        make_time(32),
        make_time(50),
    ]


def test_intransitive_positives_are_the_direct_links(linked_warehouse, tmp_path):
    snapshot = build(
        "pairs", linked_warehouse, tmp_path / "snapshot", split="random", transitive=False, disjoint=False
    )
    assert len(read_pairs(snapshot, 1)) == 10
    assert ("P-10", "P-11") not in read_pairs(snapshot, 1)


def test_links_removed_after_the_cutoff_stay_in_training(tmp_path):
    def make_notice(day, target):
        return Comment(
            str(day),
            "dev0",
            make_time(day),
            f"*** This bug has been marked as a duplicate of bug {target} ***",
        )

    def make_resolution_change(day):
        return make_change(day, "resolution", None, "Duplicate")

    reopened = make_change(50, "resolution", "Duplicate", None)
    reports = make_tracker_reports(
        make_duplicate(
            11, resolution="", changes=(make_resolution_change(12), reopened), comments=(make_notice(12, 10),)
        ),
        make_duplicate(
            13, 12, resolution="", updated_at=make_time(50), changes=(make_resolution_change(14), reopened)
        ),
        make_duplicate(15, changes=(make_resolution_change(16), make_change(50, "link", "P-14", None))),
        make_duplicate(
            18, 17, changes=(make_resolution_change(19),), comments=(make_notice(19, 16), make_notice(50, 17))
        ),
        make_duplicate(
            20,
            resolution="",
            changes=(make_resolution_change(21), make_change(22, "resolution", "Duplicate", None)),
            comments=(make_notice(21, 19),),
        ),
        make_duplicate(40, 39),
    )
    snapshot = build(
        "pairs",
        store_reports(tmp_path / "warehouse", reports),
        tmp_path / "snapshot",
        test_from=make_time(30),
        ratios=[8, 0, 2],
    )
    assert read_pairs(snapshot, 1, "train") == make_key_pairs((10, 11), (12, 13), (14, 15), (16, 18))


@pytest.mark.slow
def test_max_partners_limits_the_pairs_of_a_cluster(tmp_path):
    reports = make_tracker_reports(
        *(make_duplicate(number, 10) for number in range(11, 20)), make_duplicate(40, 39)
    )
    options = {"test_from": make_time(30), "ratios": [8, 0, 2], "max_partners": 2}
    snapshot = build(
        "pairs", store_reports(tmp_path / "warehouse", reports), tmp_path / "snapshot", **options
    )
    assert (
        len(read_pairs(snapshot, 1, "train")),
        snapshot.manifest["dropped"]["pair beyond max_partners"],
    ) == (
        17,
        28,
    )


@pytest.mark.slow
@pytest.mark.parametrize("split", ["time", "random", "kfold", "growing"])
def test_no_report_is_in_two_splits(generated_warehouse, tmp_path, split):
    folds = 2 if split in ("kfold", "growing") else None
    snapshot = build("pairs", generated_warehouse, tmp_path / "snapshot", split=split, folds=folds)
    snapshot = Snapshot.open(snapshot.path, 2 if snapshot.manifest["folds"] else None)
    members = [
        {key for label in (0, 1) for pair in read_pairs(snapshot, label, name) for key in pair}
        for name in SPLITS
    ]
    assert len(set().union(*members)) == sum(map(len, members))
    assert all(
        len(read_pairs(snapshot, 0, name)) == len(read_pairs(snapshot, 1, name)) > 5 for name in SPLITS
    )
    assert not set(read_pairs(snapshot, 0)) & set(read_pairs(snapshot, 1))
