import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import pytest

import bugmill
from bugmill.deployment.manifest import DeploymentManifest
from bugmill.serving.http import app
from tests.deployment import runs
from tests.serving.http.conftest import REQUEST, fetch_suggestion, start_server

pytestmark = pytest.mark.slow


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_get_and_post_return_what_the_function_returns(client, finished_run, report_rows):
    options = {"top": 3, "others": True, "precision": 0.5, "unavailable": ["dev01", "dev07"]}
    for body in (REQUEST | {"reporter": "dev13"} | options, {"key": report_rows[400]["key"]}):
        expected = json.loads(msgspec.json.encode(bugmill.suggest(finished_run, **body)))
        assert expected["fixers"] and expected["duplicates"]
        assert fetch_suggestion(client, **body) == expected
        assert client.get("/api/suggest", params=body).json() == expected


def test_openapi_schema_matches_the_responses(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    response, run = fetch_suggestion(client, **REQUEST), client.get("/api/run").json()
    responses = {
        "Suggestion": response,
        "Fixer": response["fixers"][0],
        "Duplicate": response["duplicates"][0],
    }
    for name, value in (responses | {"RunOverview": run}).items():
        assert schemas[name]["properties"].keys() == value.keys()


def test_run_overview_excludes_restricted_reports(client):
    run = client.get("/api/run").json()
    assert sum(project["reports"] for project in run["projects"]) == 499
    assert run["results"][0]["scores"][0]["metrics"]["top_1"] > 0.3


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("{}", 422, "no text"),
        ('{"sumary": "a"}', 422, "sumary"),
        ('{"summary": "a", "key": "ALPHA-1"}', 422, "not both"),
        ('{"summary": "a", "top": 51}', 422, "top"),
        ('{"summary": "a", "precision": NaN}', 422, "precision"),
        ('{"summary": "a", "\\ud800": 1}', 422, ""),
        ('{"key": 4711}', 404, "no public report '4711'"),
        ("[]", 422, "JSON object"),
        ('{"summary": ', 422, "JSON"),
        pytest.param("[" * 200_000, 400, "parsing", id="nested"),
    ],
)
def test_invalid_request_gets_a_short_error_message(client, body, status, message):
    response = client.post("/api/suggest", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert message in response.json()["detail"] and len(response.text) < 300


def test_full_queue_gives_503(client, monkeypatch):
    monkeypatch.setattr(app, "MAX_QUEUED_REQUESTS", 0)
    response = client.post("/api/suggest", json=REQUEST)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


def test_concurrent_clients_each_get_their_own_response(client, report_rows):
    keys = [row["key"] for row in report_rows[300:350]]
    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(lambda key: fetch_suggestion(client, key=key)["key"], keys)) == keys


def test_locked_warehouse_gives_503_until_it_is_released(run_copy, report_rows):
    key = report_rows[450]["key"]
    with start_server(run_copy) as client:
        with runs.restrict_and_lock(run_copy, key):
            for body in (REQUEST, {"key": key}):
                response = client.post("/api/suggest", json=body)
                assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
                assert "in use by another program" in response.json()["detail"]
            assert "warehouse.duckdb" in client.get("/api/run").json()["warnings"][0]
        assert client.post("/api/suggest", json={"key": key}).status_code == 404
        assert fetch_suggestion(client, **REQUEST)["duplicates"]


def test_unavailable_person_who_becomes_restricted_is_not_named(run_copy, report_rows):
    rows = [
        row for row in report_rows[: runs.RUN_REPORT_COUNT] if "dev01" in (row["reporter"], row["assignee"])
    ]
    with start_server(run_copy, unavailable="dev01") as client:
        runs.import_rows([runs.restrict_row(row) for row in rows], run_copy)
        assert "dev01" not in str(fetch_suggestion(client, **REQUEST, top=50)) + client.get("/api/run").text


def test_server_reloads_a_refreshed_run_without_failing_a_request(run_copy, report_rows):
    newest, hidden = report_rows[519], report_rows[450]
    with start_server(run_copy) as client, ThreadPoolExecutor(1) as pool:

        def get_status(row):
            return client.get("/api/suggest", params={"key": row["key"]}).status_code

        def get_deployed_models():
            models = client.get("/api/run").json()["models"]
            return {task: deployed["model"] for task, deployed in models.items()}

        assert (get_status(newest), get_status(hidden)) == (404, 200)
        refresh = pool.submit(runs.run_on_rows, [*report_rows[500:520], runs.restrict_row(hidden)], run_copy)
        while not refresh.done():
            assert fetch_suggestion(client, **REQUEST)["fixers"]
            time.sleep(0.2)
        in_use = {task: deployed.model for task, deployed in refresh.result().in_use.items()}
        wait_until(lambda: get_status(newest) == 200)
        wait_until(lambda: get_deployed_models() == in_use)
        assert get_status(hidden) == 404
        assert hidden["summary"] not in str(
            fetch_suggestion(client, description=hidden["description"], top=50)
        )


def test_a_refresh_that_cannot_be_loaded_leaves_the_earlier_models_start_server(run_copy):
    with start_server(run_copy) as client:
        before = fetch_suggestion(client, **REQUEST)
        replace(DeploymentManifest.read(run_copy), histories={"triage": "snapshots/gone"}).write(run_copy)
        wait_until(lambda: client.get("/api/run").json()["warnings"])
        after = fetch_suggestion(client, **REQUEST)
    assert after["duplicates"] == before["duplicates"] and "earlier state" in after["notes"][0]
