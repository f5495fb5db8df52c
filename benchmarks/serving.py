"""A full suggestion over HTTP: its latency beside a peer's, or many clients at once with memory sampled.

python benchmarks/serving.py RUN [--queries N]
python benchmarks/serving.py RUN --soak SECONDS [--clients N]

The queries are the run's own reports, drawn at random and typed in as new ones. None is asked twice.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from process import BUGMILL, measure_command

from bugmill.deployment.manifest import DeploymentManifest
from bugmill.models.rows import convert_report_rows
from bugmill.snapshot import Snapshot

WARM_UP_COUNT = 10
MEMORY_SAMPLE_COUNT = 10


@contextmanager
def start_server(name, *command):
    started = time.perf_counter()
    with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True) as process:
        try:
            address, server_process = (
                urlsplit(process.stdout.readline().split()[-1]),
                psutil.Process(process.pid),
            )
            seconds = time.perf_counter() - started
            print(f"{name} is ready in {seconds:.1f} s, with {get_memory_mb(server_process):.0f} MB")
            yield address.netloc, server_process
        finally:
            process.terminate()


def get_memory_mb(process):
    return process.memory_info().rss / 1e6


def make_query(report):
    fields = {name: getattr(report, name) for name in ("summary", "description", "reporter", "project")}
    return fields | {"component": report.components}


def send_query(connection, query):
    """Return the latency in milliseconds, and the decoded response body."""
    started = time.perf_counter()
    connection.request("POST", "/api/suggest", json.dumps(query), {"Content-Type": "application/json"})
    response = connection.getresponse()
    body = json.loads(response.read())
    if response.status != 200:
        raise HTTPException(f"status {response.status}")
    return 1000 * (time.perf_counter() - started), body


def format_percentiles(times):
    return "median {:.0f} ms, p95 {:.0f} ms, p99 {:.0f} ms".format(*np.percentile(times, [50, 95, 99]))


def print_latency(name, address, queries):
    with closing(HTTPConnection(address, timeout=60)) as connection:
        times, bodies = zip(
            *[send_query(connection, query) for query in queries][WARM_UP_COUNT:], strict=True
        )
    full = sum(all(body[part] for part in ("fixers", "components", "duplicates")) for body in bodies)
    print(
        f"{name}: {format_percentiles(times)}; {full} of {len(bodies)} responses have all three parts",
        flush=True,
    )


def run_soak_test(address, process, queries, clients, seconds):
    """Each client sends its next request as soon as it receives a response."""
    times, errors, end = [], Counter(), time.monotonic() + seconds

    def run_client(own_queries):
        with closing(HTTPConnection(address, timeout=60)) as connection:
            for query in own_queries:
                if time.monotonic() > end:
                    return
                try:
                    times.append(send_query(connection, query)[0])
                except (OSError, HTTPException, ValueError) as error:
                    errors[repr(error)] += 1
                    connection.close()
        errors["ran out of queries"] += 1

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(run_client, queries[number::clients]) for number in range(clients)]
        for sample in range(1, MEMORY_SAMPLE_COUNT + 1):
            wait(running, seconds / MEMORY_SAMPLE_COUNT)
            elapsed = sample * seconds / MEMORY_SAMPLE_COUNT
            print(f"{elapsed:4.0f} s {len(times):7,} responses {get_memory_mb(process):6.0f} MB", flush=True)
    for each in running:
        each.result()
    print(
        f"{len(times):,} responses to {clients} clients, {format_percentiles(times)}; "
        f"errors: {dict(errors) or 0}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--soak", type=float, metavar="SECONDS")
    parser.add_argument("--clients", type=int, default=50)
    arguments = parser.parse_args()
    history = arguments.run / DeploymentManifest.read(arguments.run).histories["retrieval"]
    table = Snapshot.open(history).read("reports")
    order = np.random.default_rng(0).permutation(len(table))
    reports = convert_report_rows(
        table.take(order if arguments.soak else order[: WARM_UP_COUNT + arguments.queries])
    )
    queries = [make_query(report) for report in reports if report.text.strip()]
    print(f"{len(table):,} reports", flush=True)
    with start_server("serve", *BUGMILL, "serve", arguments.run, "--port", 0) as (address, process):
        if arguments.soak:
            return run_soak_test(address, process, queries, arguments.clients, arguments.soak)
        print_latency("typed", address, queries)
        print_latency("by key", address, [{"key": report.key} for report in reports])
    with start_server("peer", sys.executable, Path(__file__).with_name("serving_peer.py"), history) as (
        address,
        _,
    ):
        print_latency("peer", address, queries)
    return print(f"suggest {measure_command(*BUGMILL, 'suggest', arguments.run, '--key', reports[0].key)}")


if __name__ == "__main__":
    main()
