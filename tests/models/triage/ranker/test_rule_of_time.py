"""The rule of time, and adapting to new events without retraining."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bugmill
from bugmill.common.timestamps import NEVER
from bugmill.models.base import TrainingOptions
from bugmill.models.registry import load_model_class
from bugmill.models.rows import ReportAtCreation
from bugmill.models.triage.ranker.candidates import generate_candidates
from bugmill.models.triage.ranker.features import extract_features
from bugmill.models.triage.ranker.index import ACTIVITY as ACTIVITY_STREAM
from bugmill.models.triage.ranker.index_builder import load_triage_index
from bugmill.models.triage.ranker.query import Query
from bugmill.models.triage.ranker.training_set import build_training_set
from bugmill.models.triage.refitted_svm import rank_with_refitted_svm
from tests.models.snapshots import TOPICS
from tests.models.triage.ranker import project
from tests.models.triage.ranker.project import ACTIVITY, DAY, HOUR, REPORTS, TEST_REPORTS, get_fixer_names
from tests.report_factories import make_change, make_report, make_time, make_tracker_reports, store_reports

pytestmark = pytest.mark.slow


def write_altered_future(path, cutoff):
    """From `cutoff` on, every outcome differs and no comment is left; later reports have other words."""
    reports = [dict(report) for report in REPORTS]
    for number, row in enumerate(reports):
        if row["known_at"] >= cutoff:
            row |= {"fixer": f"dev{number % 3}0", "known_at": max(cutoff, row["created_at"])}
        if row["created_at"] > cutoff:
            row |= {"summary": "disk socket unheard", "components": ["new"], "reporter": "dev01"}
    return project.write_snapshot(path, reports, [event for event in ACTIVITY if event["at"] < cutoff])


@settings(max_examples=8)
@given(last=st.integers(0, len(REPORTS) - 20))
def test_later_events_do_not_change_advice(ranker, tmp_path, last):
    altered = ranker.with_history(write_altered_future(tmp_path, REPORTS[last]["created_at"]))
    before, after = REPORTS[max(last - 10, 0) : last + 1], REPORTS[last + 10 : last + 12]
    assert altered.advise(before) == ranker.advise(before)
    assert altered.rank(after) != ranker.rank(after)


def test_test_period_events_do_not_change_training(ranker, tmp_path):
    altered = ranker.fit(write_altered_future(tmp_path, TEST_REPORTS[0]["created_at"]), TrainingOptions())[0]
    before = REPORTS[-len(TEST_REPORTS) - 20 : -len(TEST_REPORTS) + 1]
    for others in (False, True):
        assert altered.advise(before, others=others) == ranker.advise(before, others=others)


def test_later_events_do_not_change_the_refitted_svm(snapshot, tmp_path):
    reports = list(map(ReportAtCreation.from_record, TEST_REPORTS))
    altered = rank_with_refitted_svm(
        write_altered_future(tmp_path, TEST_REPORTS[30]["created_at"]), reports, 100
    )
    original = rank_with_refitted_svm(snapshot, reports, 100)
    assert altered[:31] == original[:31]
    assert "dev00" in altered[-1]
    assert "dev00" not in original[-1]


def test_a_fix_dated_before_its_report_does_not_leak(ranker, tmp_path):
    wrong = REPORTS[-1] | {"fixer": "dev99", "known_at": REPORTS[0]["created_at"]}
    early = project.make_comment(wrong, "dev99", -100 * DAY)
    updated_ranker = ranker.with_history(
        project.write_snapshot(tmp_path, [*REPORTS[:-1], wrong], [*ACTIVITY, early])
    )
    assert updated_ranker.rank([wrong], None) == ranker.rank([wrong], None)


def test_a_known_report_without_its_date_does_not_see_its_own_outcome(ranker):
    assert ranker.advise([TEST_REPORTS[5] | {"created_at": None}]) == ranker.advise([TEST_REPORTS[5]])


def test_a_training_example_has_the_features_of_its_filing_time(ranker, snapshot, tmp_path):
    report = [each for each in REPORTS if each["known_at"] < snapshot.test_from][-1]
    [example] = build_training_set(snapshot, ranker.index, ranker.feature_set, 1).with_reporter
    index = load_triage_index(write_altered_future(tmp_path, report["created_at"]))
    candidates = generate_candidates(Query(index, ReportAtCreation.from_record(report)), ranker.feature_set)
    features = extract_features(candidates, ranker.feature_set)
    assert candidates.names[example.fixer_index] == report["fixer"]
    assert np.array_equal(example.features.vote_shares.toarray(), features.vote_shares)
    assert np.array_equal(example.features.person_features, features.person_features)
    assert np.array_equal(example.features.self_fix_log_odds, features.self_fix_log_odds)


def test_a_person_is_a_candidate_from_their_first_comment(ranker, tmp_path):
    first = project.make_comment(TEST_REPORTS[20], "dev99")
    updated_ranker = ranker.with_history(project.write_snapshot(tmp_path, activity=[*ACTIVITY, first]))
    queries = [
        TEST_REPORTS[20] | {"key": "", "created_at": first["at"] + timedelta(seconds=n)} for n in (0, 1)
    ]
    before, after = updated_ranker.advise(queries, 30)
    assert "dev99" not in get_fixer_names(before)
    assert after.fixers[get_fixer_names(after).index("dev99")].reports == (TEST_REPORTS[20]["key"],)


def test_a_new_fixer_ranks_first_without_retraining(ranker, tmp_path):
    reassigned = [each | {"fixer": "dev99"} if each["fixer"] == "dev01" else each for each in TEST_REPORTS]
    reports = REPORTS[: -len(TEST_REPORTS)] + reassigned
    updated_ranker = ranker.with_history(
        project.write_snapshot(tmp_path, reports, project.make_activity(reports))
    )
    queries = [{"summary": "disk block replica", "reporter": "user07", "components": ["disk"]}]
    assert get_fixer_names(ranker.advise(queries)[0])[0] == "dev01"
    assert get_fixer_names(updated_ranker.advise(queries)[0])[0] == "dev99"


@pytest.mark.parametrize("dates", [{}, {"created_at": None, "known_at": None}], ids=["dated", "undated"])
def test_a_random_split_hides_its_test_rows_outcomes_from_each_other(tmp_path, dates):
    reports = [each | dates for each in REPORTS[:100]]
    reports[80:] = [each | {"fixer": "dev99"} for each in reports[80:]]
    activity = [project.make_comment(each, "dev99") for each in REPORTS[80:100]]
    rankings = project.fit_ranker(tmp_path, reports, activity, by_time=False).rank(reports[80:], None)
    assert all(each.people and "dev99" not in each.people for each in rankings)


def test_a_snapshot_without_splits_serves_as_history(ranker, snapshot, tmp_path):
    unsplit = project.write_snapshot(tmp_path, by_time=False, train=[], valid=[], test=[])
    assert ranker.with_history(unsplit).advise(TEST_REPORTS[:5]) == ranker.advise(TEST_REPORTS[:5])
    assert ranker.with_history(snapshot) is ranker


def test_a_long_gap_in_activity_does_not_decay_all_votes(ranker):
    queries = {"summary": "socket proxy", "created_at": REPORTS[-1]["created_at"] + 3000 * DAY + HOUR}
    assert get_fixer_names(ranker.advise([queries])[0])[0] == "dev02"


def test_closing_old_reports_in_bulk_is_not_recent_activity(ranker, tmp_path):
    """The fixes of someone who has left become known only through a comment on every old report."""
    last, old = REPORTS[-1]["created_at"] + 700 * DAY, REPORTS[:200]
    recent = [
        each | {name: each[name] + 700 * DAY for name in ("created_at", "known_at")} for each in TEST_REPORTS
    ]
    closed = [each | {"fixer": "dev98", "known_at": last} for each in old]
    bulk = [project.make_comment(each, "dev99") | {"at": last} for each in old]
    activity = [*project.make_activity(old + recent), *bulk]
    updated_ranker = ranker.with_history(project.write_snapshot(tmp_path, closed + recent, activity))
    for owner, words in TOPICS.items():
        assert get_fixer_names(updated_ranker.advise([{"summary": words}])[0])[0] == owner
    events = updated_ranker.index.log.as_of(NEVER)[ACTIVITY_STREAM]
    assert (events.actors == events.get_actor_id("dev99")).sum() == 30


def test_later_reassignments_and_reopenings_do_not_change_rankings(tmp_path):
    def make_fixed_report(number, *later, **final):
        resolution = make_change(number + 0.5, "resolution", None, "Fixed")
        return make_report(number, changes=(resolution, *later), **final)

    altered = [
        make_fixed_report(41, make_change(70, "assignee", "dev1", "dev9"), assignee="dev9"),
        make_fixed_report(42, make_change(70, "resolution", "Fixed", None), resolution="", resolved_at=None),
        make_report(43, changes=(make_change(70, "assignee", "dev1", "dev9"),), assignee="dev9"),
    ]
    plain = [make_fixed_report(41), make_fixed_report(42), make_report(43)]
    rankings = []
    for name, special in (
        ("plain", plain),
        ("altered", altered),
        ("other", [make_fixed_report(41, assignee="dev9")]),
    ):
        warehouse = store_reports(tmp_path / f"{name}-warehouse", make_tracker_reports(*special, size=60))
        built = bugmill.build("triage", warehouse, tmp_path / name, test_from=make_time(35), min_fixes=1)
        queries = [
            ReportAtCreation(summary=f"Summary {number}", created_at=make_time(50)) for number in (41, 42, 43)
        ]
        models = [
            load_model_class("triage", each).fit(built, TrainingOptions())[0] for each in ("ranker", "recent")
        ]
        rankings.append(
            [*(model.rank(queries) for model in models), rank_with_refitted_svm(built, queries, 100)]
        )
    assert rankings[0] == rankings[1]
    assert all(plain != other for plain, other in zip(rankings[0], rankings[2], strict=True))


def test_a_future_dated_event_does_not_affect_an_undated_query(ranker, tmp_path):
    future_event = ACTIVITY[-1] | {"person": "dev99", "at": ACTIVITY[-1]["at"].replace(year=2099)}
    later = ranker.with_history(project.write_snapshot(tmp_path, REPORTS, [*ACTIVITY, future_event]))
    queries = [{"summary": REPORTS[-1]["summary"]}]
    assert later.rank(queries)[0].people[0] == ranker.rank(queries)[0].people[0]
    assert "dev99" not in later.rank(queries, None)[0].people
