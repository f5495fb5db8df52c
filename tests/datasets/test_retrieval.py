from collections import Counter

from bugmill import build
from tests.report_factories import (
    make_time,
    read_rows_by_key,
)


def test_queries_list_earlier_duplicates_and_their_reachability(linked_warehouse, tmp_path):
    snapshot = build(
        "retrieval", linked_warehouse, tmp_path / "snapshot", test_from=make_time(31), window_days=10
    )
    train, test = (
        read_rows_by_key(snapshot, "train") | read_rows_by_key(snapshot, "valid"),
        read_rows_by_key(snapshot, "test"),
    )
    assert [train[f"P-{number}"]["duplicates"] for number in (1, 3, 14)] == [[], ["P-1", "P-2"], []]
    labels = {key: (row["duplicates"], row["reachable"]) for key, row in test.items() if row["duplicates"]}
    assert labels == {"P-31": (["P-30"], True), "P-33": (["P-32"], True), "P-60": (["P-34"], False)}
    assert Counter(bool(row["duplicates"]) for row in test.values())[False] == 36
    assert "P-61" not in test
    assert "1 of the 3" in snapshot.manifest["notes"][-1]
