"""Helpers and fixtures for small runs on generated reports."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from html.parser import HTMLParser

import duckdb
import pytest

import bugmill
from bugmill.datasets.synthetic import generate_reports
from bugmill.deployment import refresh
from bugmill.deployment.tasks import RUN_TASKS, SERVED_MODEL

LINK = "https://bugs.example.org/browse/{key}"
MARKUP = '<img src=x onerror="window.broken=1"> \x1b[31m</script>'
RUN_REPORT_COUNT = 500
"""`finished_run` has this many of the `report_rows`."""
RESTRICTED_ROW_INDEX = 498
MARKUP_ROW_INDEX = 499


class ParsedPage(HTMLParser):
    """The tag names, URLs and text of the HTML file at `path`."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.urls, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def generate_rows(count):
    """Return `count` generated reports as the rows of a table."""
    return [
        {
            "key": report.key,
            "summary": report.summary,
            "description": report.description,
            "component": report.components[0],
            "reporter": report.reporter,
            "assignee": report.assignee,
            "resolution": report.resolution,
            "created": report.created_at,
            "updated": report.updated_at,
            "resolved": report.resolved_at,
            "duplicate_of": next((link.target_key for link in report.links if link.outward), ""),
        }
        for report in generate_reports(count)
    ]


def restrict_row(row):
    """Return a newer version of `row` that has a security level."""
    return row | {"restricted": "Security", "updated": row["updated"] + timedelta(days=1)}


def write_rows(path, rows):
    path.write_text(json.dumps(rows, default=str))
    return path


def write_minimal_table(path, count, project="<script>alert(1)</script>"):
    """Write `count` reports without reporters, components or duplicate links to `path`, and return it."""
    rows = [
        {
            "id": report.id,
            "project": project,
            "summary": report.summary,
            "resolution": report.resolution,
            "assignee": report.assignee,
            "created": report.created_at,
            "resolved": report.resolved_at or "",
        }
        for report in generate_reports(count)
    ]
    return write_rows(path, rows)


@contextmanager
def patch_to_train_only_rankers(*, report=False):
    """Make runs train only the models that they deploy, and leave `report.html` empty unless `report`."""
    with pytest.MonkeyPatch.context() as patch:
        for name, task in RUN_TASKS.items():
            patch.setitem(RUN_TASKS, name, replace(task, model_names=(SERVED_MODEL,) if task.policy else ()))
        if not report:
            patch.setattr(refresh, "_render_report", lambda *_: "")
        yield


def run_on_rows(rows, run_path, *, report=False, **options):
    """Return the result of a run on `rows` with only the deployed models and no sentence encoder."""
    with patch_to_train_only_rankers(report=report):
        return bugmill.run(
            write_rows(run_path.with_suffix(".json"), rows), run_path, encoder="none", **options
        )


def import_rows(rows, run_path):
    """Import `rows` into the run's warehouse without refreshing the run."""
    assert bugmill.import_(write_rows(run_path.with_name("more.json"), rows), run_path / "warehouse").complete


@contextmanager
def restrict_and_lock(run_path, key):
    """Commit the restriction of one report, and hold the warehouse's write lock until the block ends."""
    with duckdb.connect(run_path / "warehouse/warehouse.duckdb") as connection:
        connection.execute("UPDATE reports SET restricted = true WHERE key = ?", [key])
        yield


def set_display_name(run_path, login, display_name):
    with duckdb.connect(run_path / "warehouse/warehouse.duckdb") as connection:
        connection.execute(
            "INSERT INTO people BY NAME "
            "SELECT DISTINCT source, ? AS login, ? AS display_name, false AS is_bot FROM reports",
            [login, display_name],
        )


@pytest.fixture(scope="session")
def report_rows():
    """600 rows, of which one is restricted and one contains markup."""
    rows = generate_rows(600)
    rows[RESTRICTED_ROW_INDEX] |= {
        "summary": "Zeppelin gondola rattles",
        "resolution": "",
        "restricted": "Security",
    }
    rows[MARKUP_ROW_INDEX] |= {"summary": f"Marmalade {MARKUP}", "component": MARKUP, "duplicate_of": ""}
    return rows


@pytest.fixture(scope="session")
def finished_run(report_rows, tmp_path_factory):
    """The path of a run that tests must not change. Tests that use it are slow."""
    run_path = tmp_path_factory.getbasetemp() / "finished"
    # pytest creates a session fixture once for each module that imports it.
    if not run_path.exists():
        run_on_rows(report_rows[:RUN_REPORT_COUNT], run_path, link=LINK, report=True)
    return run_path


@pytest.fixture
def run_copy(finished_run, tmp_path):
    """The path of a copy of `finished_run` that the test may change."""
    return shutil.copytree(finished_run, tmp_path / "run")
