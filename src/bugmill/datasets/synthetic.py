"""Generated reports for the demo, tests and benchmarks. Nobody and nothing in them is real.

Each developer is responsible for one area and prefers some of its words, so fixers can be learned; a
duplicate reuses part of an earlier report's words, so duplicates can be found.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random

from bugmill.records import DUPLICATE, Change, Comment, Link, Person, Report

SOURCE = "generated"
"""The source of every generated report. Snapshots and reports built on it say so."""

_AREAS = {
    "Storage": "block disk volume replica checksum journal segment flush compaction quota inode sector",
    "Network": "socket proxy handshake packet route gateway latency header tunnel resolver port frame",
    "Editor": "cursor selection font toolbar undo clipboard scroll dialog theme shortcut margin tab",
    "Build": "compiler linker archive manifest plugin target cache dependency artifact flag macro bundle",
    "Security": "token password certificate session role cipher audit keystore permission realm nonce salt",
    "Scheduler": "queue worker job slot deadline retry lease heartbeat backlog trigger pool preemption",
}
_SYMPTOMS = ("fails", "hangs", "crashes", "leaks", "is slow", "is lost", "is wrong", "times out")
_FILLER_WORDS = (
    "after restart when the it we see on every second run with default settings since upgrade expected "
    "instead log shows error again under load steps to reproduce open then close"
).split()
_SYLLABLES = "ba ko mi tu re za lo fi nu de".split()
_DEVELOPER_COUNT = 18
_START_TIME = datetime(2015, 1, 1, tzinfo=UTC)
_DURATION = timedelta(days=6 * 365)
_MAX_DUPLICATE_DISTANCE = 300
"""The maximum distance, in reports, from a duplicate to its original."""
_REPORTER_COUNT = 60
_DUPLICATE_PROBABILITY = 0.14
_WORD_REUSE_PROBABILITY = 0.6
_BUG_PROBABILITY = 0.9
_AREA_OWNER_PROBABILITY = 0.85
_SUMMARY_EDIT_PROBABILITY = 0.1
_FIX_PROBABILITY = 0.85


@dataclass(slots=True)
class _PendingReport:
    report: Report
    words: list[str]
    developer: int


def generate_reports(
    count: int, seed: int = 0, projects: Sequence[str] = ("ALPHA", "BETA")
) -> Iterator[Report]:
    """Yield `count` reports in filing order, with comments, history and links, in constant memory."""
    random = Random(seed)
    report_counts = dict.fromkeys(projects, 0)
    recent: deque[_PendingReport] = deque()
    for index in range(count):
        original = random.choice(recent) if recent and random.random() < _DUPLICATE_PROBABILITY else None
        project = str(original.report.project) if original else random.choice(projects)
        report_counts[project] += 1
        created_at = (_START_TIME + _DURATION * ((index + random.random()) / count)).replace(microsecond=0)
        pending = _create_report(
            random, original, index + 1, f"{project}-{report_counts[project]}", created_at
        )
        _add_history(random, pending, original)
        recent.append(pending)
        # A report is buffered while a later duplicate can still add a link to it.
        if len(recent) > _MAX_DUPLICATE_DISTANCE:
            yield _finalize_report(recent.popleft().report)
    yield from (_finalize_report(pending.report) for pending in recent)


def _create_report(
    random: Random, original: _PendingReport | None, number: int, key: str, created_at: datetime
) -> _PendingReport:
    developer = original.developer if original else random.randrange(_DEVELOPER_COUNT)
    area = list(_AREAS)[developer % len(_AREAS)]
    terms = _AREAS[area].split()
    words = [*random.choices(terms[developer // len(_AREAS) :: 3], k=3), *random.choices(terms, k=4)]
    words += ["".join(random.choices(_SYLLABLES, k=3)) for _ in range(3)]
    if original:
        words = [
            old if random.random() < _WORD_REUSE_PROBABILITY else new
            for old, new in zip(original.words, words, strict=True)
        ]
    body = words + random.choices(_FILLER_WORDS, k=random.randint(10, 60))
    random.shuffle(body)
    report = Report(
        source=SOURCE,
        id=str(number),
        key=key,
        project=key.rpartition("-")[0],
        type="Bug" if random.random() < _BUG_PROBABILITY else "Improvement",
        summary=f"{words[3].title()} {words[0]} {random.choice(_SYMPTOMS)} in {words[-1]}",
        description=" ".join(body).capitalize() + ".",
        status="Open",
        resolution="",
        priority=random.choice(("Critical", "Major", "Major", "Minor")),
        components=(area,),
        versions=(f"{created_at.year - _START_TIME.year + 1}.0",),
        reporter=f"user{random.randrange(_REPORTER_COUNT):02}",
        assignee="",
        created_at=created_at,
        restricted=False,
        comments=(),
        changes=(),
        links=(),
    )
    return _PendingReport(report, words, developer)


def _add_history(random: Random, pending: _PendingReport, original: _PendingReport | None) -> None:
    report = pending.report
    assert report.created_at is not None
    is_area_owner = random.random() < _AREA_OWNER_PROBABILITY
    developer = f"dev{pending.developer if is_area_owner else random.randrange(_DEVELOPER_COUNT):02}"
    triaged_at = report.created_at + timedelta(minutes=random.randint(5, 3000))
    resolved_at = triaged_at + timedelta(minutes=random.randint(5, 30_000))
    report.comments = tuple(
        Comment(
            f"{report.id}{index}",
            developer,
            triaged_at + timedelta(minutes=index),
            " ".join(random.sample(_FILLER_WORDS, 8)),
        )
        for index in range(random.randrange(4))
    )
    if random.random() < _SUMMARY_EDIT_PROBABILITY:
        _change_field(report, triaged_at, developer, "summary", f"[{developer}] {report.summary}")
    if original:
        _add_link(report, original.report, resolved_at, developer, outward=True)
        _add_link(original.report, report, resolved_at, developer, outward=False)
    elif random.random() < _FIX_PROBABILITY:
        _change_field(report, triaged_at, developer, "assignee", developer)
    else:
        return
    _change_field(report, resolved_at, developer, "status", "Resolved")
    _change_field(report, resolved_at, developer, "resolution", "Duplicate" if original else "Fixed")
    report.resolved_at = resolved_at


def _change_field(report: Report, changed_at: datetime, author: str, field: str, value: str) -> None:
    report.changes = (
        *(report.changes or ()),
        Change(changed_at, author, field, getattr(report, field) or None, value),
    )
    setattr(report, field, value)


def _add_link(report: Report, other: Report, changed_at: datetime, author: str, *, outward: bool) -> None:
    report.links = (*(report.links or ()), Link(DUPLICATE, outward, other.id, other.key))
    report.changes = (*(report.changes or ()), Change(changed_at, author, "link", None, other.key))


def _finalize_report(report: Report) -> Report:
    changes = report.changes = tuple(sorted(report.changes or (), key=lambda change: change.changed_at))
    comments = report.comments or ()
    times = [
        report.created_at,
        *(change.changed_at for change in changes),
        *(comment.created_at for comment in comments),
    ]
    report.updated_at = max(time for time in times if time)
    logins = {
        report.reporter,
        *(change.author for change in changes),
        *(comment.author for comment in comments),
    }
    report.people = tuple(Person(login) for login in sorted(filter(None, logins)))
    return report
