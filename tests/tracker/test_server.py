import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.tracker import DIALECTS, FAULTS, Faults, Response, Tracker
from tests.tracker.samples import make_report, send_request

REPORTS = [make_report(report_id) for report_id in range(1, 41)]
SEARCH_PATH = "/rest/api/2/search"


def get_search_outcome(client, tracker):
    try:
        response = client.get(tracker.url + SEARCH_PATH)
    except httpx.TransportError:
        return "disconnect"
    if response.status_code != 200:
        return response.status_code, response.headers.get("Retry-After")
    return len(response.json()["issues"]) if "json" in response.headers["Content-Type"] else "html"


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


def test_each_injected_fault_occurs_once(serve, client):
    tracker = serve(REPORTS)
    for kind in FAULTS:
        tracker.inject_fault(kind, path="/search")
    assert send_request(tracker, "/rest/api/2/serverInfo").status_code == 200
    outcomes = [get_search_outcome(client, tracker) for _ in range(len(FAULTS) + 1)]
    assert outcomes == [(429, "0"), (429, None), (503, None), "disconnect", 5, "html", (504, None), 40]
    assert [request.fault for request in tracker.requests] == [None, *FAULTS, None]


def test_random_faults_are_seeded_and_bounded(serve, client):
    def collect_outcomes(seed):
        tracker = serve(REPORTS, faults=Faults(seed, rate=0.8))
        return [get_search_outcome(client, tracker) for _ in range(30)]

    outcomes = collect_outcomes(1)
    assert outcomes == collect_outcomes(1) != collect_outcomes(2)
    assert all(40 in outcomes[start : start + 3] for start in range(28))


def test_only_large_pages_time_out(serve):
    tracker = serve(REPORTS, timeout_above_rows=10)
    assert [send_request(tracker, SEARCH_PATH, maxResults=size).status_code for size in (11, 10)] == [
        504,
        200,
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_challenge_page_has_status_200(serve, dialect):
    response = send_request(serve(REPORTS, dialect, barrier="challenge"), "/rest/version")
    assert (response.status_code, "anubis_challenge" in response.text) == (200, True)


def test_login_barrier_rejects_and_sso_barrier_redirects(serve):
    tracker = serve(REPORTS, barrier="login")
    assert send_request(tracker, SEARCH_PATH).status_code == 401
    tracker.settings.barrier = "sso"
    assert (
        'type="password"' in httpx.get(tracker.url + SEARCH_PATH, follow_redirects=True, trust_env=False).text
    )


def test_hook_can_edit_reports_or_respond(serve, client):
    tracker = serve(REPORTS)
    tracker.hook = lambda request: tracker.delete(tracker.ids[0])
    assert [get_search_outcome(client, tracker) for _ in range(2)] == [39, 38]
    tracker.hook = lambda request: Response(403)
    assert get_search_outcome(client, tracker) == (403, None)
    assert tracker.peak_connections == 1


def test_hook_exception_is_raised_on_close(client):
    with pytest.raises(ZeroDivisionError), Tracker(REPORTS) as tracker:
        tracker.hook = lambda request: 1 / 0
        assert get_search_outcome(client, tracker) == "disconnect"


def test_concurrent_requests_are_counted(serve, client):
    tracker, thread_barrier = serve(REPORTS), threading.Barrier(4, timeout=10)
    tracker.hook = lambda request: thread_barrier.wait()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: get_search_outcome(client, tracker), range(8))) == [40] * 8
    assert (len(tracker.requests), tracker.peak_requests, tracker.peak_connections >= 4) == (8, 4, True)


def test_delay_is_added_to_responses(serve):
    assert send_request(serve(REPORTS, delay_seconds=0.05), SEARCH_PATH).elapsed.total_seconds() >= 0.05


def test_tls_requires_the_private_ca(serve, client):
    tracker = serve(REPORTS, tls=True)
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        client.get(tracker.url)
    context = ssl.create_default_context(cafile=tracker.ca_file)
    assert httpx.get(tracker.url + SEARCH_PATH, verify=context, trust_env=False).json()["total"] == 40


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.slow
def test_command_serves_generated_or_exported_reports(serve, client, tmp_path, from_file):
    export = tmp_path / "export.json"
    export.write_bytes(send_request(serve(REPORTS), SEARCH_PATH).content)
    command = [sys.executable, "-m", "tests.tracker", "--dialect", "bugzilla", "--set", "max_page_size=7"]
    command += [export] if from_file else ["--generate", "30"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert len(client.get(process.stdout.readline().strip() + "/rest/bug").json()["bugs"]) == 7
        finally:
            process.terminate()
