from statistics import mean

import pytest

from bugmill import build
from tests.report_factories import (
    make_duplicate,
    make_report,
    make_time,
    make_tracker_reports,
    read_pairs,
    read_rows_by_key,
    store_reports,
)


@pytest.mark.slow
def test_negative_strategies_match_time_gap_and_word_overlap(generated_warehouse, tmp_path):
    gaps, overlaps = {}, {}
    for kind in ("random", "time", "hard"):
        snapshot = build("pairs", generated_warehouse, tmp_path / kind, negatives=kind, negative_ratio=2.5)
        reports, negatives = read_rows_by_key(snapshot, "reports"), read_pairs(snapshot, 0, "train")
        assert len(set(negatives)) == len(negatives) == round(2.5 * len(read_pairs(snapshot, 1, "train")))
        assert all(reports[a]["project"] == reports[b]["project"] for a, b in negatives)
        words = {key: set(row["summary"].lower().split()) for key, row in reports.items()}
        days = {
            pair: (reports[pair[1]]["created_at"] - reports[pair[0]]["created_at"]).days
            for pair in read_pairs(snapshot, 0) + read_pairs(snapshot, 1)
        }
        assert min(days.values()) >= 0
        gaps[kind] = abs(
            mean(days[pair] for pair in negatives)
            - mean(days[pair] for pair in read_pairs(snapshot, 1, "train"))
        )
        overlaps[kind] = mean(len(words[a] & words[b]) for a, b in negatives)
    assert gaps["time"] < gaps["random"] / 2
    assert overlaps["hard"] > overlaps["random"] + 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["time", "hard"])
def test_report_with_the_same_summary_is_not_a_negative(tmp_path, kind):
    copies = (make_report(9, summary="sent twice"), make_report(11, summary="Sent twice"))
    reports = make_tracker_reports(
        *copies, make_duplicate(12, 10, summary="Sent twice"), make_duplicate(40, 39)
    )
    options = {"test_from": make_time(30), "ratios": [8, 0, 2], "negatives": kind}
    [(negative, _)] = read_pairs(
        build("pairs", store_reports(tmp_path / "warehouse", reports), tmp_path / "snapshot", **options),
        0,
        "train",
    )
    assert negative not in ("P-9", "P-11")
