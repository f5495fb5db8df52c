"""A synthetic project: each topic has one fixer, and only dev04 fixes their own reports."""

from datetime import timedelta
from random import Random

from bugmill.models.base import TrainingOptions
from bugmill.models.triage.ranker import FixerRanker
from bugmill.snapshot import Snapshot
from tests.models import snapshots
from tests.models.snapshots import FILLER_WORDS, START_TIME, TOPICS

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
OCCASIONAL_FIXERS = [f"dev{number}" for number in range(10, 22)]


def make_reports(count=300):
    """Two reports a day, fixed within days. An ambiguous report has a random fixer."""
    random, reports = Random(0), []
    for number in range(count):
        owner, is_ambiguous = random.choice(list(TOPICS)), random.random() < 0.25
        words = random.choices((FILLER_WORDS if is_ambiguous else TOPICS[owner]).split(), k=6)
        reporter, filed = (
            random.choice(["dev04", "user07", "user08", "user09"]),
            START_TIME + number * 12 * HOUR,
        )
        reports.append(
            {
                "key": f"A-{number}",
                "summary": " ".join(words[:3]),
                "description": " ".join(words[3:]),
                "components": ["misc" if is_ambiguous else TOPICS[owner].split()[0]],
                "reporter": reporter,
                "created_at": filed,
                "fixer": reporter
                if reporter == "dev04"
                else random.choice(OCCASIONAL_FIXERS)
                if is_ambiguous
                else owner,
                "known_at": filed + random.randint(1, 100) * HOUR,
            }
        )
    return reports


def make_comment(report, person, after=HOUR):
    return {"key": report["key"], "person": person, "action": "commented", "at": report["created_at"] + after}


def make_activity(reports):
    """The fixer comments after an hour, and someone else up to a week later."""
    random = Random(1)
    later = [
        make_comment(report, random.choice(OCCASIONAL_FIXERS), random.randint(2, 170) * HOUR)
        for report in reports
    ]
    return [make_comment(report, report["fixer"]) for report in reports] + later


REPORTS = make_reports()
ACTIVITY = make_activity(REPORTS)
TEST_REPORTS = snapshots.split_reports(REPORTS)["test"]


def write_snapshot(path, reports=REPORTS, activity=ACTIVITY, **options):
    return Snapshot.open(snapshots.write_snapshot(path, "triage", reports, activity=activity, **options))


def fit_ranker(path, *arguments, **options):
    return FixerRanker.fit(write_snapshot(path, *arguments, **options), TrainingOptions())[0]


def get_fixer_names(advice):
    return [each.person for each in advice.fixers]
