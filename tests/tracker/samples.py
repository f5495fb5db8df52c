"""Small reports and a plain client for the tracker's own tests."""

from datetime import UTC, datetime, timedelta

import httpx

from bugmill.records import Change, Comment, Report

START = datetime(2021, 6, 1, 12, tzinfo=UTC)


def add_hours(count):
    return START + timedelta(hours=count)


def make_report(report_id, key=None, **fields):
    defaults = {
        "project": (key or "ONE").partition("-")[0],
        "summary": f"Report {report_id}",
        "description": "It fails.",
    }
    defaults |= {"reporter": "user07", "created_at": add_hours(report_id % 1000)}
    return Report(source="sample", id=str(report_id), key=key, **defaults | fields)


def make_busy_report(report_id, count):
    """Return a report with `count` comments and as many changes."""
    comments = tuple(
        Comment(f"{report_id}{index:03}", "dev01", add_hours(index), f"Comment {index}")
        for index in range(count)
    )
    changes = tuple(
        Change(add_hours(index), "dev01", "summary", f"Title {index}", f"Title {index + 1}")
        for index in range(count)
    )
    return make_report(report_id, comments=comments, changes=changes)


def send_request(tracker, path, *, json=None, headers=None, **params):
    with httpx.Client(trust_env=False, verify=False) as client:
        method = "GET" if json is None else "POST"
        return client.request(method, tracker.url + path, params=params or None, json=json, headers=headers)
