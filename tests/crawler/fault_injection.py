"""A seeded fault injection scenario: harvests meet faults, edits and kills, until one runs undisturbed.

The seed fixes the tracker, its faults, its edits and the kills. The point of a kill within a commit still
depends on the machine's timing.
"""

import multiprocessing
import sys
import tempfile
import threading
from collections import Counter
from random import Random

from msgspec.structs import replace

from bugmill.api.harvest import harvest
from bugmill.crawler import session
from bugmill.crawler.http import retries
from bugmill.errors import BugmillError
from tests.crawler.helpers import UNLIMITED_RATE, make_reports, read_stored_reports, set_credentials
from tests.tracker import DIALECTS, Faults, Tracker

COMPLETE, INCOMPLETE, STOPPED = 0, 3, 4
MAX_HARVESTS = 60
ZONES = ("UTC", "America/Los_Angeles", "Asia/Kolkata", "Asia/Shanghai", "Pacific/Auckland")
PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
LAZY_MODULES = (
    *(f"bugmill.crawler.{name}" for name in ("jira.probes", "bugzilla.probes", "bugzilla.pages")),
    *("bugmill.formats.bugzilla.activity_page", "anyio._backends._asyncio", "httpcore"),
)
PROCESS_CONTEXT.set_forkserver_preload([__name__, *LAZY_MODULES])


def harvest_in_subprocess(url, dialect, signed_in, warehouse, projects):
    retries.INITIAL_BACKOFF_SECONDS, session.COMMIT_INTERVAL_SECONDS = 0.001, 0.1
    if signed_in:
        set_credentials(url, dialect)
    try:
        result = harvest(url, warehouse, projects=projects, rate=UNLIMITED_RATE, ignore_robots=True)
    except BugmillError as error:
        # Mozilla's block looks like any 429 without Retry-After, and must stop the harvest.
        if dialect != "mozilla" or "blocked" not in str(error):
            raise
        sys.exit(STOPPED)
    sys.exit(COMPLETE if result.complete else INCOMPLETE)


class FaultScenario:
    def __init__(self, seed):
        self.random = Random(seed)
        self.lock = threading.Lock()
        self.events = Counter()
        self.dialect = list(DIALECTS)[seed % len(DIALECTS)]
        self.signed_in = self.dialect != "bugzilla-pages" and self.random.random() < 0.5
        self.projects = self.random.choice([None, ["ALPHA", "BETA"]])
        self.remaining_edits = self.random.randint(2, 12)
        self.remaining_kills = self.random.randint(1, 2)
        self.process = self.requests_until_kill = None
        all_reports = self.add_edge_cases(make_reports(self.random.randint(30, 70), seed))
        self.future_reports = all_reports[-4:]
        self.tracker = Tracker(all_reports[:-4], self.dialect, **self.choose_settings(seed))
        self.tracker.hook = self.on_request

    def add_edge_cases(self, reports):
        """Restrict some reports, make some comments private, and possibly tie many creation times."""
        tie_count = self.random.choice([0, 25])
        for index, report in enumerate(reports):
            report.restricted = self.random.random() < 0.05
            report.comments = tuple(
                replace(comment, private=self.random.random() < 0.1) for comment in report.comments
            )
            if index < tie_count:
                report.created_at = reports[0].created_at
        return reports

    def choose_settings(self, seed):
        choice = self.random.choice
        return {
            "faults": Faults(seed, rate=choice([0.1, 0.2, 0.3])),
            "max_page_size": choice([5, 12, 30, 1000]),
            "zone": choice(ZONES),
            "index_lag_seconds": choice([0, 0, 120]),
            "lag_hides_reports": choice([False, True]),
            "embedded_comments": choice([1, 20]),
            "embedded_changes": choice([2, 40]),
            "anonymous_per_minute": None,
        }

    def on_request(self, request):
        with self.lock:
            if self.remaining_edits and self.random.random() < 0.15:
                self.remaining_edits -= 1
                self.apply_random_edit()
            if self.requests_until_kill is not None:
                self.requests_until_kill -= 1
                if self.requests_until_kill == 0:
                    self.kill_timer.start()

    def apply_random_edit(self):
        tracker, report_id = self.tracker, self.random.choice(self.tracker.ids)
        kind = self.random.choice(["edit", "comment", "move", "hide", "reveal", "delete", "file"])
        self.events["edits"] += 1
        match kind:
            case "comment":
                tracker.add_comment(
                    report_id, f"Comment {self.remaining_edits}", private=self.random.random() < 0.2
                )
            case "move":
                tracker.move(report_id, "ALPHA" if tracker.get(report_id).project == "BETA" else "BETA")
            case "hide":
                tracker.hide_report(report_id)
            case "reveal":
                tracker.edit(
                    next(
                        (
                            candidate_id
                            for candidate_id in tracker.ids
                            if tracker.get(candidate_id).restricted
                        ),
                        report_id,
                    ),
                    restricted=False,
                )
            case "delete":
                tracker.delete(report_id)
            case "file" if self.future_reports:
                report = self.future_reports.pop()
                tracker.add(
                    replace(report, key=f"{report.project}-{1000 * (len(self.future_reports) + 1)}", links=())
                )
            case _:
                tracker.edit(report_id, summary=f"Reworded {self.remaining_edits}")

    def run_harvest_process(self, warehouse):
        arguments = (self.tracker.url, self.dialect, self.signed_in, warehouse, self.projects)
        self.process = PROCESS_CONTEXT.Process(target=harvest_in_subprocess, args=arguments)
        with self.lock:
            self.kill_timer = threading.Timer(self.random.uniform(0, 0.15), self.process.kill)
            self.requests_until_kill = self.random.randint(1, 30) if self.remaining_kills else None
            self.process.start()
        self.process.join(120)
        self.kill_timer.cancel()
        if self.process.exitcode is None:
            self.process.kill()
            raise AssertionError("the harvest hangs")
        return self.process.exitcode

    def harvest_until_undisturbed(self, warehouse):
        """Return the differences from the tracker after the first harvest without an edit or a kill."""
        for _ in range(MAX_HARVESTS):
            edit_count = self.events["edits"]
            is_lagging = bool(self.tracker.lagging_reports)
            status = self.run_harvest_process(warehouse)
            self.events["harvests"] += 1
            if status < 0:
                self.events["kills"] += 1
                self.remaining_kills = max(0, self.remaining_kills - 1)
            elif status not in (COMPLETE, INCOMPLETE, STOPPED):
                return ["the harvest crashed"]
            elif status != STOPPED and edit_count == self.events["edits"] and not is_lagging:
                differences = self.tracker.find_differences(
                    read_stored_reports(warehouse), authenticated=self.signed_in
                )
                return differences + ["an undisturbed harvest was incomplete"] * (status == INCOMPLETE)
            elif status != STOPPED:
                self.remaining_edits = self.remaining_kills = 0
                self.tracker.advance_clock(self.tracker.settings.index_lag_seconds)
                self.tracker.lagging_reports.clear()
                self.tracker.index = None
        return ["no harvest finished"]


def run_scenario(seed):
    """Return the dialect, the differences from the tracker, and the counts of events."""
    scenario = FaultScenario(seed)
    with scenario.tracker as tracker, tempfile.TemporaryDirectory() as directory:
        differences = scenario.harvest_until_undisturbed(directory)
    scenario.events["faults"] = sum(request.fault is not None for request in tracker.requests)
    return scenario.dialect, differences, scenario.events
