"""Each request recorded from a real Bugzilla gets a response of the same structure from the mock."""

import json
import re

import httpx
import pytest

from bugmill.records import DUPLICATE, Change, Comment, Link
from tests.tracker import TOKEN
from tests.tracker.samples import add_hours, make_report

SETTINGS_BY_NOTE = {
    "requirelogin=1": {"barrier": "login"},
    "shutdownhtml set": {"barrier": "maintenance"},
    "webservice_email_filter=1": {"email_filter": True},
    "search_allow_no_criteria=0": {"requires_criteria": True},
}
UNSUPPORTED_RECORDINGS = re.compile(
    r"jsonrpc|show_bug_multiple|rest_field|rest_err_private_logged_in|rest_parameters_user"
)
# `Report` has no field for these.
UNSUPPORTED_FIELDS = re.compile(
    r"alias|/cc|attachment_id|/attachment|/bugs/N($|\[)|\[\]/(blocks|depends_on)\[\]"
    r"|^<(cc|attach\w*|date|desc|filename|type|size|data\w*|token|\w+_time)\b"
)


def make_recorded_bugs():
    """Return bugs in the same states as the recorded ones."""
    changes = (Change(add_hours(5), "dev01", "status", "CONFIRMED", "RESOLVED"),)
    comments = (Comment("7", "dev01", add_hours(60_000), "Fixed."),)
    duplicate_link = Link(DUPLICATE, True, "2000001", None)
    dependency_link = Link("blocks", False, "2000002", None)
    fields_by_id = {
        2000001: {"changes": changes, "comments": comments, "links": (dependency_link,)},
        2000002: {"changes": changes, "links": (Link("blocks", True, "2000001", None),)},
        2000003: {"restricted": True, "links": (Link("blocks", True, "2000001", None),)},
        2000004: {"changes": changes, "links": (duplicate_link,)},
    }
    return [
        make_report(report_id, project="SeaMonkey", **fields_by_id.get(report_id, {}))
        for report_id in range(2000001, 2000008)
    ]


def list_typed_paths(value, path=""):
    """Yield the type at each JSON path, and the value of an error's code and message."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from list_typed_paths(inner, f"{path}/{'N' if name.isdecimal() else name}")
    elif isinstance(value, list) and value:
        for inner in value:
            yield from list_typed_paths(inner, path + "[]")
    elif path in ("/code", "/message"):
        yield f"{path}={value}"
    else:
        yield path if isinstance(value, list) else f"{path}:{type(value).__name__}"


def extract_structure(content_type, text):
    if "json" in content_type:
        structure = set(list_typed_paths(json.loads(text)))
    elif "csv" in content_type:
        structure = {text.partition("\n")[0], text.endswith("\n")}
    elif "xml" in content_type:
        structure = {
            re.sub(r'="(?!Not|Invalid)[^"]*"|\s+', "", tag) for tag in re.findall(r"<[a-z][^>]*>", text)
        }
    else:
        structure = set(re.findall(r'id="(?:error_msg|bug_activity|Bugzilla_login)"', text))
        titles = re.findall(r"<title>(.*?)</title>", text)
        structure |= {
            "a bug" if title[0] == "2" else title for title in titles if title != "Bugzilla is Down"
        }
    return {str(part) for part in structure if not UNSUPPORTED_FIELDS.search(str(part))}


def replay_request(client, tracker, entry):
    request = entry["request"]
    headers = request.get("headers", {})
    if "cookie login" in entry.get("note", ""):
        headers = {"Cookie": f"Bugzilla_logincookie={TOKEN}"}
    if "body" in request:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
    url = f"{tracker.url}{request['path']}?{request['query'].replace('A' * 40, TOKEN)}"
    return client.request(request["method"], url, headers=headers, content=request.get("body"))


@pytest.mark.slow
@pytest.mark.integration
def test_responses_have_the_recorded_structure(serve, shared):
    directory = shared / "bugzilla-recordings"
    entries = [
        entry
        for entry in json.loads((directory / "index.json").read_text())
        if not UNSUPPORTED_RECORDINGS.match(entry["file"])
    ]
    trackers = {
        note: serve(make_recorded_bugs(), "bugzilla", **SETTINGS_BY_NOTE.get(note, {}))
        for note in (None, *SETTINGS_BY_NOTE)
    }
    differences = {}
    with httpx.Client(trust_env=False) as client:
        for entry in entries:
            response = replay_request(client, trackers.get(entry.get("note"), trackers[None]), entry)
            content_type = response.headers["Content-Type"]
            recorded = extract_structure(entry["content_type"], (directory / entry["file"]).read_text())
            recorded |= {entry["status"], entry["content_type"]}
            if difference := recorded ^ (
                extract_structure(content_type, response.text) | {response.status_code, content_type}
            ):
                differences[entry["file"]] = difference
    assert len(entries) > 80
    assert not differences, differences
