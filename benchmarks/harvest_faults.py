"""Run seeded fault injection scenarios on every dialect of the mock tracker (a stand-in for real ones).

    python benchmarks/harvest_faults.py --runs 1000 --jobs 2

Each run meets 429s, 5xx, disconnects, short pages, HTML with status 200, timeouts, edits, moves,
hidden and deleted reports, and SIGKILL. It passes if the warehouse then equals what the tracker shows.
"""

import argparse
import multiprocessing
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.crawler import fault_injection


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds, started_at = (
        range(arguments.first_seed, arguments.first_seed + arguments.runs),
        time.perf_counter(),
    )
    event_counts, failure_count = Counter(), 0
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for seed, (dialect, differences, events) in zip(
            seeds, pool.map(fault_injection.run_scenario, seeds), strict=True
        ):
            event_counts += events
            failure_count += bool(differences)
            if differences:
                print(f"seed {seed} ({dialect}): {'; '.join(differences[:3])}", flush=True)
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(event_counts.items()))
    pass_count = arguments.runs - failure_count
    print(f"{pass_count:,} of {arguments.runs:,} runs ended equal to the tracker ({counts}).")
    print(f"{time.perf_counter() - started_at:.0f} s")
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
