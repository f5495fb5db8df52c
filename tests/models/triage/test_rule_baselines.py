"""The `recent` and `reporter` baselines."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bugmill
from bugmill.models.base import ModelState
from bugmill.models.triage.rules import RecentFixersRule
from bugmill.snapshot import Snapshot
from tests.models import snapshots
from tests.models.small_models import REPORTS, fit_triage_model
from tests.models.snapshots import START_TIME


def replace_fields(reports, **fields):
    return [report | fields for report in reports]


def test_rules_match_manually_computed_rankings(tmp_path):
    fixes = [("dev01", 0), ("dev01", 0), ("dev01", 0), ("dev02", 180), ("dev03", 400)]
    reports = [
        report | {"fixer": fixer, "created_at": START_TIME, "known_at": START_TIME + timedelta(days=day)}
        for report, (fixer, day) in zip(REPORTS[:5], fixes, strict=True)
    ]
    queries = [
        {"summary": "", "reporter": "user07", "created_at": START_TIME + timedelta(days=day)}
        for day in (0, 400)
    ]
    first, later = fit_triage_model("recent", tmp_path, reports)[0].rank(queries)
    assert (first.people, later.people) == ((), ("dev02", "dev01"))
    assert later.scores == pytest.approx((4 / 7, 3 / 7))
    rankings = fit_triage_model("reporter", tmp_path, reports)[0].rank(
        [*queries, {"summary": "", "reporter": "dev01"}]
    )
    assert [ranking.people for ranking in rankings] == [
        ("user07",),
        ("user07", "dev02", "dev01"),
        ("dev01", "dev03", "dev02"),
    ]


@given(st.lists(st.tuples(st.integers(0, 20_000), st.integers(0, 3)), min_size=1), st.integers(0, 20_001))
def test_recent_scores_are_shares_of_exponentially_decayed_fixes(fixes, day):
    days, fixers = np.array(sorted(fixes), np.int64).T
    people, weights = ["dev01", "dev02", "dev03", "dev04"], 0.5 ** ((day - days) / 90) * (days < day)
    expected = {
        people[index]: weights[fixers == index].sum() / weights.sum() for index in set(fixers[days < day])
    }
    arrays = {"fixers": fixers, "times": START_TIME.timestamp() + days * 86_400.0}
    model = RecentFixersRule.restore(ModelState({"half_life_days": 90}, {"people": people}, arrays), None)
    [ranking] = model.rank([{"summary": "", "created_at": START_TIME + timedelta(days=day)}])
    assert dict(zip(ranking.people, ranking.scores, strict=True)) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["recent", "reporter"])
@given(day=st.integers(0, 59), early=st.booleans())
def test_rules_ignore_outcomes_from_the_creation_time_on(name, tmp_path, day, early):
    future = replace_fields(REPORTS[day:], fixer="dev00", **({"known_at": START_TIME} if early else {}))
    model, _ = fit_triage_model(name, tmp_path)
    altered = Snapshot.open(snapshots.write_snapshot(tmp_path, "triage", REPORTS[:day] + future))
    queries = REPORTS[: day + 1]
    assert model.with_history(altered).rank(queries) == model.rank(queries)
    assert "dev00" in model.with_history(altered).rank([{"summary": ""}])[0].people


def test_rules_require_dates_and_reporters(tmp_path):
    with pytest.raises(bugmill.NotEnoughDataError, match="dates"):
        fit_triage_model("recent", tmp_path, replace_fields(REPORTS, created_at=None, known_at=None))
    with pytest.raises(bugmill.NotEnoughDataError, match="reporters"):
        fit_triage_model("reporter", tmp_path, replace_fields(REPORTS, reporter=None))
