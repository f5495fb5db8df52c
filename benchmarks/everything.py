"""Time and peak memory of every command, its Python function and each HTTP route, on generated reports.

    python benchmarks/everything.py [--work DIR] [--sizes N...] [--steps NAME...] [--encoder none]

A command is timed from its start to its exit, and a function from its lookup, which loads its libraries, to
its return. Each has a process and an empty cache to itself. A route's time is the median of its requests.

With --work, inputs, outputs and figures stay in DIR, and a later call measures only what is missing.
"""

import argparse
import csv
import json
import math
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from itertools import pairwise, product
from pathlib import Path

import httpx
import psutil
from everything_steps import GRID, ROUTES, STEPS
from process import BUGMILL, Cost, measure_command

from bugmill.datasets.synthetic import generate_reports

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
INTERFACES = ("command", "python")
REQUEST_COUNT = 30
MAX_GROWTH_EXPONENT = 1.15
"""CPU time that grows faster than this power of the report count is marked as steep."""
_TIMED_CALL = """
import time, bugmill
started = time.perf_counter()
bugmill.{}
open("seconds", "w").write(str(time.perf_counter() - started))
"""


class Benchmark:
    """The steps at one size. `figures` holds a cost by step and interface, and is saved after each."""

    def __init__(self, directory, size, arguments, stack):
        self.directory, self.size, self._arguments, self._stack = directory, size, arguments, stack
        self._file, self._url, self._measured = directory / "figures.json", None, set()
        self.figures = json.loads(self._file.read_text()) if self._file.exists() else {}

    def ensure_measured(self, name, interface, again=False):
        if interface in self.figures.get(name, ()) and not again:
            return
        step = STEPS[name]
        for dependency in step.dependencies:
            # A tracker is known by its port, which is new at each call.
            self.ensure_measured(
                dependency,
                interface,
                again="{url}" in step.command and (dependency, interface) not in self._measured,
            )
        self._write_inputs()
        with chdir(self.directory / interface):
            # What only reads, such as `suggest`, shares the cache of what output its input.
            cache = Path("caches", step.output or STEPS[step.dependencies[0]].output).absolute()
            for output in (step.output, cache) if step.output else ():
                shutil.rmtree(output, ignore_errors=True)
            os.environ["BUGMILL_CACHE"] = str(cache)
            costs = self._measure_step(name, interface)
        self._measured.add((name, interface))
        for title, cost in costs.items():
            self.figures.setdefault(title, {})[interface] = cost
            print(f"{self.size:>7} {title:22} {interface:8} {Cost(*cost)}", file=sys.stderr, flush=True)
        self._file.write_text(json.dumps(self.figures))

    def _measure_step(self, name, interface):
        form = getattr(STEPS[name], interface)
        url = self._start_tracker() if "{url}" in form else None
        text = "Socket proxy hangs in handshake after restart"
        chosen = self._arguments.encoder or ""
        encoder = chosen and (
            f"--encoder {shlex.quote(chosen)}" if interface == "command" else f"encoder={chosen!r}"
        )
        form = form.format(url=url, encoder=encoder, text=text, interface=interface)
        command = (
            [*BUGMILL, *shlex.split(form)]
            if interface == "command"
            else [sys.executable, "-c", _TIMED_CALL.format(form)]
        )
        if name == "serve":
            return measure_server(command, self.size)
        cost = measure_command(*command)
        return {
            name: cost
            if interface == "command"
            else cost._replace(seconds=float(Path("seconds").read_text()))
        }

    def _start_tracker(self):
        if not self._url:
            options = ["--generate", str(self.size), "--seed", str(self._arguments.seed)]
            command = [sys.executable, "-m", "tests.tracker", *options]
            process = subprocess.Popen(
                command, cwd=BENCHMARK_DIRECTORY.parent, stdout=subprocess.PIPE, text=True
            )
            self._stack.enter_context(process)
            self._stack.callback(process.kill)
            self._url = process.stdout.readline().strip()
        return self._url

    def _write_inputs(self):
        if self._file.exists():
            return
        for name in ("paper", *INTERFACES):
            (self.directory / name).mkdir(parents=True, exist_ok=True)
        for interface in INTERFACES:
            (self.directory / f"{interface}.toml").write_text(GRID.format(interface=interface))
        seed = self._arguments.seed
        measure_command(
            sys.executable,
            BENCHMARK_DIRECTORY / "generated_export.py",
            self.size,
            self.directory / "reports.jsonl.gz",
            seed,
        )
        with (self.directory / "paper/gcc_data.csv").open("w", newline="") as file:
            csv.writer(file).writerow(("Bug_ID", "Assignee", "Summary", "Description"))
            fixed = (report for report in generate_reports(self.size, seed) if report.assignee)
            csv.writer(file).writerows((r.id, r.assignee, r.summary, r.description) for r in fixed)


def measure_server(command, size):
    """The costs of starting, and of one request to each route. Memory is the server's after it."""
    reports = [
        {"summary": r.summary, "description": r.description, "reporter": r.reporter}
        for r in generate_reports(REQUEST_COUNT * len(ROUTES), seed=size)
    ]
    started = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            if not (ready := server.stdout.readline().split()):
                sys.exit(f"{command} failed.")
            costs = {"serve": Cost(time.perf_counter() - started, *_read_resource_usage(server))}
            with httpx.Client(base_url=ready[-1], timeout=600, trust_env=False) as client:
                for route, keywords in ROUTES.items():
                    before, times = _read_resource_usage(server)[0], []
                    for number in range(1, REQUEST_COUNT + 1):
                        request = keywords(reports.pop(), f"ALPHA-{size * number // (3 * REQUEST_COUNT)}")
                        response = client.request(*route.split()[:2], **request, follow_redirects=True)
                        times.append(response.raise_for_status().elapsed.total_seconds())
                    after, memory = _read_resource_usage(server)
                    costs[route] = Cost(statistics.median(times), (after - before) / REQUEST_COUNT, memory)
            return costs
        finally:
            server.send_signal(signal.SIGINT)


def _read_resource_usage(process):
    return sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6


def format_table(figures):
    """Markdown: a column for each size and interface, and the steepest growth between two sizes."""
    columns = list(product(figures, INTERFACES))
    yield "| Step | " + " | ".join(f"{size:,}, {interface}" for size, interface in columns) + " | Growth |"
    yield "|---" * (len(columns) + 2) + "|"
    for name in (*STEPS, *ROUTES):
        costs = {
            size: {interface: Cost(*c) for interface, c in figures[size].get(name, {}).items()}
            for size in figures
        }
        if not any(costs.values()):
            continue
        exponents = [
            math.log(costs[large][interface].cpu_seconds / costs[small][interface].cpu_seconds, large / small)
            for (small, large), interface in product(pairwise(figures), INTERFACES)
            if all(
                interface in costs[size] and costs[size][interface].cpu_seconds > 0.002
                for size in (small, large)
            )
        ]
        growth = (
            f"{max(exponents):.2f}{' steep' * (max(exponents) > MAX_GROWTH_EXPONENT)}" if exponents else ""
        )
        yield (
            f"| {name} | "
            + " | ".join(_format_cost(costs[size].get(interface)) for size, interface in columns)
            + f" | {growth} |"
        )


def _format_cost(cost):
    if not cost:
        return ""
    duration = f"{cost.seconds:.1f} s" if cost.seconds >= 1 else f"{cost.seconds * 1000:.0f} ms"
    return f"{duration}, {cost.peak_mb:,.0f} MB"


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, metavar="DIR")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 17_000, 170_000], metavar="N")
    parser.add_argument(
        "--steps",
        nargs="*",
        choices=STEPS,
        default=list(STEPS),
        metavar="NAME",
        help=f"these and what they need, or with no name only the table: {', '.join(STEPS)}",
    )
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument(
        "--again", action="store_true", help="measure the chosen steps although they are done"
    )
    parser.add_argument("--encoder", help="as in `train`; `none` needs no download")
    parser.add_argument("--seed", type=int, default=8128, help="of the reports; no test uses the default")
    return parser.parse_args()


def main():
    arguments, figures = parse_arguments(), {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        work = (arguments.work or Path(temporary_directory)).resolve()
        for size in sorted(set(arguments.sizes)):
            with ExitStack() as stack:
                name = f"{size}-{arguments.seed}-{Path(arguments.encoder or 'default').name}"
                benchmark = Benchmark(work / name, size, arguments, stack)
                for step, interface in product(arguments.steps, arguments.interfaces):
                    benchmark.ensure_measured(step, interface, arguments.again)
                figures[size] = benchmark.figures
    print("\n".join(format_table(figures)))


if __name__ == "__main__":
    main()
