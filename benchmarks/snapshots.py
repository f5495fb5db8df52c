"""Time and peak memory of `bugmill build`, each run in a process of its own.

    python benchmarks/snapshots.py real ../shared/data/eclipse-platform
    python benchmarks/snapshots.py generated 200000 2000000

`real` builds every kind of snapshot, beside a pandas script that builds the plain triage one from the same
warehouse. `generated` shows how the cost of importing and building grows with the number of reports.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from process import BUGMILL, measure_command

BENCHMARK_DIRECTORY = Path(__file__).parent
TASKS = ("triage", "pairs", "retrieval")
VARIANTS = (
    *(f"{task} --split {split}" for task in TASKS for split in ("time", "random", "growing", "kfold")),
    "triage --label component",
    "pairs --negatives time",
    "pairs --negatives hard",
    "pairs --negative-ratio 20",
    "retrieval --window-days 365",
)


def measure_build(variant, directory):
    shutil.rmtree(directory / "snapshot", ignore_errors=True)
    return measure_command(
        *BUGMILL, "build", *variant.split(), "-w", directory / "warehouse", "--out", directory / "snapshot"
    )


def benchmark_real_reports(arguments, directory):
    measure_command(*BUGMILL, "import", arguments.path, "-w", directory / "warehouse")
    baseline_cost = measure_command(
        sys.executable, BENCHMARK_DIRECTORY / "snapshot_peer.py", directory / "warehouse", directory
    )
    print(f"{'pandas, plain triage':30}{baseline_cost}")
    for variant in VARIANTS:
        print(f"{variant:30}{measure_build(variant, directory)}", flush=True)


def benchmark_generated_reports(arguments, directory):
    export_file = directory / "reports.jsonl.gz"
    first_seconds_per_report = {}

    def print_cost(count, stage, cost):
        seconds_per_report = cost.seconds / count
        growth = seconds_per_report / first_seconds_per_report.setdefault(stage, seconds_per_report)
        print(f"{count:>10,} {stage:10}{cost}  {growth:.2f}x the first size's time per report", flush=True)

    for count in arguments.counts:
        shutil.rmtree(directory / "warehouse", ignore_errors=True)
        measure_command(sys.executable, BENCHMARK_DIRECTORY / "generated_export.py", count, export_file)
        print_cost(
            count, "import", measure_command(*BUGMILL, "import", export_file, "-w", directory / "warehouse")
        )
        for task in TASKS:
            print_cost(count, task, measure_build(task, directory))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    real_parser, generated_parser = commands.add_parser("real"), commands.add_parser("generated")
    real_parser.add_argument("path", type=Path)
    real_parser.set_defaults(run=benchmark_real_reports)
    generated_parser.add_argument("counts", type=int, nargs="+")
    generated_parser.set_defaults(run=benchmark_generated_reports)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        arguments.run(arguments, Path(directory))


if __name__ == "__main__":
    main()
