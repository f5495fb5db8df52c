from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bugmill
from tests.models.snapshots import TOPICS
from tests.models.triage.ranker import project
from tests.models.triage.ranker.project import OCCASIONAL_FIXERS, REPORTS, TEST_REPORTS, get_fixer_names

DISK_REPORT = {"summary": "disk block replica", "components": ["disk"], "reporter": "user07"}
AMBIGUOUS_REPORT = {"summary": "fails after restart", "components": ["misc"], "reporter": "user07"}
REPORTS_BY_KEY = {report["key"]: report for report in REPORTS}


def advise_one(ranker, report, *arguments, **options):
    return ranker.advise([report], *arguments, **options)[0]


def test_advise_ranks_a_self_fixing_reporter_first(ranker):
    assert get_fixer_names(advise_one(ranker, DISK_REPORT))[0] == "dev01"
    assert get_fixer_names(advise_one(ranker, DISK_REPORT | {"reporter": "dev04"}))[:2] == ["dev04", "dev01"]


def test_advise_with_others_excludes_the_reporter(ranker):
    advice = advise_one(ranker, DISK_REPORT | {"reporter": "dev04"}, 100, others=True)
    assert "dev04" not in get_fixer_names(advice)
    assert (get_fixer_names(advice)[0], advice.confident) == ("dev01", True)
    assert advice.fixers[0].probability > 0.7


@pytest.mark.parametrize("owner", TOPICS)
def test_advise_finds_the_fixer_and_component_from_a_summary(ranker, owner):
    component, *words = TOPICS[owner].split()
    advice = advise_one(ranker, {"summary": " ".join(words[:3])})
    assert (get_fixer_names(advice)[0], advice.components[0].name) == (owner, component)
    assert advice.fixers[0].probability > 0.5
    assert {REPORTS_BY_KEY[key]["components"][0] for key in advice.components[0].reports} == {component}
    assert not any("component" in reason for reason in advice.fixers[0].reasons)


def test_advise_abstains_on_an_ambiguous_report_but_suggests_a_component(ranker):
    clear, ambiguous = ranker.advise([DISK_REPORT, AMBIGUOUS_REPORT], precision=0.8)
    assert (clear.confident, ambiguous.confident) == (True, False)
    assert ambiguous.components[0].name == "misc"
    assert not advise_one(ranker, DISK_REPORT, precision=1).confident


def test_probabilities_and_precision_are_calibrated_on_test_reports(ranker):
    advice = ranker.advise(TEST_REPORTS, 1, precision=0.9)
    is_correct = np.array(
        [
            get_fixer_names(each) == [report["fixer"]]
            for each, report in zip(advice, TEST_REPORTS, strict=True)
        ]
    )
    confident = np.array([each.confident for each in advice])
    assert np.mean([each.fixers[0].probability for each in advice]) == pytest.approx(
        is_correct.mean(), abs=0.1
    )
    assert is_correct[confident].mean() >= 0.9 > is_correct.mean()
    assert confident.mean() > 0.5


def test_advise_excludes_unavailable_people(ranker):
    original = get_fixer_names(advise_one(ranker, DISK_REPORT, 11))
    assert get_fixer_names(advise_one(ranker, DISK_REPORT, unavailable=[" DEV01", "nobody"])) == original[1:]
    assert get_fixer_names(advise_one(ranker, DISK_REPORT, unavailable="dev01")) == original[1:]
    self_fixed_report = DISK_REPORT | {"reporter": "dev04"}
    assert advise_one(ranker, self_fixed_report, unavailable=["dev04"]) == advise_one(
        ranker, self_fixed_report, others=True
    )
    nobody = advise_one(
        ranker, DISK_REPORT, unavailable=get_fixer_names(advise_one(ranker, DISK_REPORT, 100))
    )
    assert (nobody.fixers, nobody.confident, nobody.components[0].name) == ((), False, "disk")


def test_advise_generates_more_candidates_to_replace_unavailable_people(ranker, tmp_path):
    comments = [project.make_comment(report, f"user{number}") for number, report in enumerate(REPORTS, 100)]
    updated_ranker = ranker.with_history(project.write_snapshot(tmp_path, activity=comments))
    unavailable = get_fixer_names(advise_one(updated_ranker, DISK_REPORT, 100))
    assert len(unavailable) == 100
    assert (
        len(
            set(get_fixer_names(advise_one(updated_ranker, DISK_REPORT, unavailable=unavailable)))
            - set(unavailable)
        )
        == 10
    )


def test_reasons_count_only_earlier_fixes(ranker):
    report = TEST_REPORTS[-1] | DISK_REPORT
    earlier = [each for each in REPORTS if each["known_at"] < report["created_at"]]
    fixed = [each for each in earlier if each["fixer"] == "dev01"]
    best = advise_one(ranker, report).fixers[0]
    assert f"fixed {len(fixed)} of the latest reports in this component" in best.reasons
    assert len(best.reports) == 3
    assert set(best.reports) <= {each["key"] for each in fixed}


def test_a_mention_or_a_cited_fix_raises_the_probability(ranker):
    cited = next(each for each in reversed(REPORTS) if each["fixer"] in OCCASIONAL_FIXERS)
    person = cited["fixer"]

    def get_candidate(description):
        advice = advise_one(ranker, AMBIGUOUS_REPORT | {"description": description}, 100)
        return advice.fixers[get_fixer_names(advice).index(person)]

    plain, named, citing = map(get_candidate, ["see", f"see [~{person}]", f"see {cited['key']}"])
    assert min(named.probability, citing.probability) > 1.2 * plain.probability
    assert "is named in the report" in named.reasons
    assert citing.reports[0] == cited["key"]


@given(
    summary=st.text(max_size=30) | st.sampled_from(list(TOPICS.values())),
    reporter=st.sampled_from(["", "dev01", "dev04", "user07", "stranger@example.org"]),
    components=st.lists(st.sampled_from(["disk", "misc", "unheard"]), max_size=3),
    day=st.integers(0, 299),
    others=st.booleans(),
)
def test_probabilities_descend_and_sum_to_less_than_one(ranker, summary, reporter, components, day, others):
    report = {"summary": summary, "reporter": reporter, "components": components}
    advice = advise_one(ranker, report | {"created_at": REPORTS[day]["created_at"]}, 100, others=others)
    assert len(set(get_fixer_names(advice))) == len(advice.fixers)
    for part in (advice.fixers, advice.components):
        probabilities = [each.probability for each in part]
        assert probabilities == sorted(probabilities, reverse=True)
        assert all(probability > 0 for probability in probabilities)
        assert sum(probabilities) < 1


@pytest.mark.parametrize("options", [{"k": 0}, {"precision": 0}, {"precision": 80}, {"precision": np.nan}])
def test_advise_rejects_invalid_options(ranker, options):
    with pytest.raises(bugmill.UsageError):
        ranker.advise([DISK_REPORT], **options)


def test_advise_is_thread_safe(ranker):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda report: advise_one(ranker, report), TEST_REPORTS)) == ranker.advise(
            TEST_REPORTS
        )


@pytest.mark.parametrize(
    "overrides",
    [{"reporter": None}, {"components": None}, {"summary": "", "description": ""}, {"fixer": "dev01"}],
    ids=lambda overrides: next(iter(overrides)),
)
def test_fit_accepts_a_missing_or_constant_field(tmp_path, overrides):
    reports = [report | overrides for report in REPORTS[:80]]
    advice = advise_one(project.fit_ranker(tmp_path, reports, []), DISK_REPORT)
    assert get_fixer_names(advice)[0] == "dev01"
    assert bool(advice.components) == ("components" not in overrides)


def test_advice_is_not_confident_with_three_training_reports(tmp_path):
    reports = [
        each | {"fixer": "dev04", "reporter": "dev04", "known_at": each["created_at"]} for each in REPORTS
    ]
    advice = advise_one(project.fit_ranker(tmp_path, reports[:3], []), DISK_REPORT)
    assert (set(get_fixer_names(advice)), advice.confident) == ({"user07", "dev04"}, False)
