"""Serve reports until interrupted. The first line of output is the tracker's URL."""

import argparse
import contextlib
import gc
import json
import threading
from pathlib import Path

from bugmill.datasets.synthetic import generate_reports
from bugmill.formats import files
from bugmill.records import ReportVersion
from tests.tracker import DIALECTS, Faults, Tracker


def parse_setting(text):
    name, _, value = text.partition("=")
    with contextlib.suppress(ValueError):
        value = json.loads(value)
    return name, value


def main():
    parser = argparse.ArgumentParser("python -m tests.tracker", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="exports to serve")
    parser.add_argument("--generate", type=int, metavar="N", help="serve generated reports instead")
    parser.add_argument("--dialect", choices=DIALECTS, default="jira")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument(
        "--delay", dest="latency", type=float, default=0.0, help="seconds added to each round trip"
    )
    parser.add_argument("--faults", type=float, metavar="RATE", help="the fraction of requests that fail")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", type=parse_setting, action="append", default=[], metavar="SETTING=JSON")
    arguments = parser.parse_args()
    if bool(arguments.paths) == (arguments.generate is not None):
        parser.error("give either PATH... or --generate N")
    reports = (
        read_reports(arguments.paths)
        if arguments.paths
        else generate_reports(arguments.generate, arguments.seed)
    )
    settings = dict(arguments.set, port=arguments.port, delay_seconds=arguments.latency)
    if arguments.faults:
        settings["faults"] = Faults(arguments.seed, arguments.faults)
    with Tracker(reports, arguments.dialect, **settings) as tracker, contextlib.suppress(KeyboardInterrupt):
        # Otherwise each full garbage collection traverses every report, so pages get slower with size.
        gc.freeze()
        print(tracker.url, flush=True)
        if tracker.ca_file:
            print(tracker.ca_file, flush=True)
        threading.Event().wait()


def read_reports(paths):
    """Yield the reports in the exports. A version without a summary, such as a history page, is skipped."""
    for entry in files.list_files(paths):
        items = (
            files.read_file(entry, files.ImportSettings(), lambda _: None)
            if isinstance(entry, Path)
            else [entry]
        )
        for item in items:
            if isinstance(item, files.ReadProblem):
                raise SystemExit(f"{item.where}: {item.message}")
            if isinstance(item, ReportVersion) and item.report.summary is not None:
                yield item.report


if __name__ == "__main__":
    main()
