"""Harvesting compared with Perceval and the `jira` package: same data, 100 ms round trip, default settings.

    python benchmarks/harvest_speed.py bugzilla http://127.0.0.1:8471 --perceval VENV/bin/python
    python benchmarks/harvest_speed.py jira --reports 10000 --perceval VENV/bin/python
    python benchmarks/harvest_speed.py scale

`bugzilla` needs a real Bugzilla of your own, over plain HTTP. The others use the loopback tracker, a
stand-in, with generated reports. Perceval's pins need a separate environment, and the `jira` package's
threads need requests-futures. Every time is that of a whole process, from start to exit. The peers only write
JSON lines; bugmill also parses, stores and reconciles.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harvest_proxy import LatencyProxy
from process import BUGMILL, Cost, measure_command

BENCHMARK_DIRECTORY = Path(__file__).parent
ROUND_TRIP_SECONDS = 0.1


class Measurement(NamedTuple):
    report_count: int
    requests: int
    cost: Cost

    @property
    def reports_per_second(self):
        return self.report_count / self.cost.seconds


def measure_client(name, proxy, command, count_reports):
    """Measure `command`. `count_reports` returns the number of reports in its output."""
    previous_count = proxy.request_count
    with tempfile.TemporaryFile() as output:
        cost = measure_command(*command, output=output)
        output.seek(0)
        measurement = Measurement(count_reports(output), proxy.request_count - previous_count, cost)
    print(
        f"{name:<18}{measurement.report_count:>8,} reports{measurement.requests:>7,} requests"
        f"{measurement.reports_per_second:>8,.0f} a second{cost}",
        flush=True,
    )
    return measurement


def measure_bugmill(proxy, refresh=False):
    with tempfile.TemporaryDirectory() as directory:
        command = [*BUGMILL, "harvest", proxy.url, "-w", directory, "--json"]
        measurement = measure_client("bugmill", proxy, command, lambda output: json.load(output)["reports"])
        if refresh:
            measure_client("  nothing new", proxy, command, lambda output: json.load(output)["added"])
        return measurement


def measure_peer(name, proxy, python=sys.executable):
    command = [python, BENCHMARK_DIRECTORY / "harvest_peers.py", name, proxy.url]
    return measure_client(name, proxy, command, lambda output: sum(1 for _ in output))


@contextmanager
def serve_mock_jira(report_count, max_page_size, exports=None):
    # The stand-in's limit on offsets is lifted, since the peers cannot get past it.
    settings = ["--set", "result_window=null", "--set", f"max_page_size={max_page_size}"]
    data = [exports.resolve()] if exports else ["--generate", str(report_count)]
    command = [sys.executable, "-m", "tests.tracker", *data, *settings]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=BENCHMARK_DIRECTORY.parent
    ) as server:
        try:
            yield LatencyProxy(server.stdout.readline().strip(), ROUND_TRIP_SECONDS)
        finally:
            server.terminate()


def print_comparison(label, value, goal):
    print(f"{label}: {value:.2f} (goal {goal:g}: {'met' if value >= goal else 'MISSED'})")


def benchmark_bugzilla(arguments):
    proxy = LatencyProxy(arguments.url, ROUND_TRIP_SECONDS)
    bugmill_result = measure_bugmill(proxy, refresh=True)
    perceval_result = measure_peer("perceval_bugzilla", proxy, arguments.perceval)
    print_comparison(
        "Speed against Perceval", bugmill_result.reports_per_second / perceval_result.reports_per_second, 3
    )
    print_comparison(
        "Perceval's requests for each of ours", perceval_result.requests / bugmill_result.requests, 10
    )


def benchmark_jira(arguments):
    with serve_mock_jira(arguments.reports, arguments.page_cap, arguments.exports) as proxy:
        repetitions = [
            (measure_bugmill(proxy), measure_peer("jira_raw", proxy), measure_peer("jira_threads", proxy))
            for _ in range(arguments.turns)
        ]
        bugmill_rate, *peer_rates = (
            median(measurement.reports_per_second for measurement in measurements)
            for measurements in zip(*repetitions, strict=True)
        )
        print_comparison("Speed against the jira package at its best", bugmill_rate / max(peer_rates), 2)
        if arguments.perceval:
            print_comparison(
                "Speed against Perceval",
                bugmill_rate / measure_peer("perceval_jira", proxy, arguments.perceval).reports_per_second,
                20,
            )


def benchmark_scaling(arguments):
    measurements = []
    for report_count in (20_000, 200_000):
        with serve_mock_jira(report_count, 1000) as proxy:
            measurements.append(measure_bugmill(proxy, refresh=True))
    print_comparison(
        "Rate at 200,000 against 20,000",
        measurements[1].reports_per_second / measurements[0].reports_per_second,
        1,
    )
    print_comparison("1 GB against peak memory", 1000 / measurements[1].cost.peak_mb, 1)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    bugzilla, jira, scale = (commands.add_parser(name) for name in ("bugzilla", "jira", "scale"))
    bugzilla.add_argument("url")
    bugzilla.add_argument("--perceval", required=True, metavar="PYTHON")
    jira.add_argument("--perceval", metavar="PYTHON", help="it needs a tenth of a second a report")
    jira.add_argument("--reports", type=int, default=10_000)
    jira.add_argument("--exports", type=Path, metavar="PATH", help="serve these instead of generated reports")
    jira.add_argument("--page-cap", type=int, default=1000)
    jira.add_argument("--turns", type=int, default=3)
    for command, function in (
        (bugzilla, benchmark_bugzilla),
        (jira, benchmark_jira),
        (scale, benchmark_scaling),
    ):
        command.set_defaults(function=function)
    arguments = parser.parse_args()
    arguments.function(arguments)


if __name__ == "__main__":
    main()
