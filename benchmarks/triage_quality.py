"""Compare the fixer ranker with the baselines `reporter`, `recent` and `svm-refitted` on six real projects.

    python benchmarks/triage_quality.py ../shared/data --work DIR [--validation] [--projects HDFS ...]

`--validation` scores the last third of the rows before the test period; tune settings only on those.
Warehouses and snapshots in DIR are reused. Exits with 1 if a goal is missed.
"""

import argparse
import math
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bugmill
from bugmill.evaluation.metrics import Accuracy
from bugmill.evaluation.tables import Column, Table
from bugmill.models.rows import read_triage_rows

HADOOP_PROJECTS = ("HADOOP", "HDFS", "MAPREDUCE")
DATA_DIRECTORIES = dict.fromkeys(HADOOP_PROJECTS, "apache-jira") | {
    "Spark": "spark-csv",
    "qooxdoo": "qooxdoo-xml",
    "Eclipse": "eclipse-platform",
}
VALIDATION_RATIOS = (57, 10, 33)
MAX_SAMPLE_SIZE = 400
REQUESTED_PRECISION = 0.8
MIN_HADOOP_OTHERS_TOP_5 = 0.32

ACCURACY_COLUMNS = [
    Column("Project"),
    Column("Model"),
    Column("Top-1", "percent"),
    Column("Top-10", "percent"),
    Column("Others, top-5", "percent"),
    Column("Others' list, top-5", "percent"),
]
ADVICE_COLUMNS = [
    Column("Project"),
    Column("Test rows", "count"),
    Column("Others", "count"),
    Column("Calibration error", "percent"),
    Column("Coverage at 80", "percent"),
    Column("Precision at 80", "percent"),
    Column("Summary only, top-5", "percent"),
    Column("Component", "percent"),
    Column("Advice, ms", "number"),
    Column("Training, s", "number"),
]


class Accuracies(NamedTuple):
    """The last two cover the rows whose fixer is not the reporter, with and without the reporter ranked."""

    top_1: float
    top_10: float
    others_top_5: float
    others_list_top_5: float


def build_snapshot(project, data_directory, work_directory, validation):
    warehouse = work_directory / DATA_DIRECTORIES[project]
    options = {"projects": [project] if project in HADOOP_PROJECTS else None}
    if not warehouse.exists():
        bugmill.import_([data_directory / DATA_DIRECTORIES[project]], warehouse)
    snapshot = bugmill.build("triage", warehouse, work_directory / project / "test", **options)
    if not validation:
        return snapshot
    options |= {"filed_before": snapshot.test_from, "ratios": VALIDATION_RATIOS}
    return bugmill.build("triage", warehouse, work_directory / project / "validation", **options)


def collect_accuracies(result):
    """Return the `Accuracies` of the ranker and of each baseline, by name."""
    models = {"ranker": Accuracy(result, result.others, result.others_list), **result.baselines}
    return {
        name: Accuracies(
            top_1=accuracy.overall.metrics["top_1"],
            top_10=accuracy.overall.metrics["top_10"],
            others_top_5=accuracy.others.metrics["top_5"],
            others_list_top_5=accuracy.others_list.metrics["top_5"],
        )
        for name, accuracy in models.items()
    }


def list_missed_goals(project, accuracies):
    ranker, svm = accuracies["ranker"], accuracies["svm-refitted"]
    best_baseline_top_5 = max(accuracies["recent"].others_top_5, svm.others_top_5)
    goals = {
        "top-1 at least the reporter rule's": ranker.top_1 >= accuracies["reporter"].top_1,
        "top-10 misses at most half the SVM's": 1 - ranker.top_10 <= (1 - svm.top_10) / 2,
        "others' top-5 above recent and the SVM": ranker.others_top_5 > best_baseline_top_5,
    }
    if project in HADOOP_PROJECTS:
        goal = f"others' top-5 of {MIN_HADOOP_OTHERS_TOP_5:.0%}"
        goals[goal] = ranker.others_top_5 >= MIN_HADOOP_OTHERS_TOP_5
    return [f"{project} misses: {goal}." for goal, is_met in goals.items() if not is_met]


def measure_advice(model, snapshot):
    """Return fixer top-5 and component top-1 from summaries, and the p95 latency of full reports, in ms."""
    rows = list(zip(*read_triage_rows(snapshot, "test"), strict=True))
    fixer_hits, component_hits, latencies = [], [], []
    for report, fixer in rows[:: math.ceil(len(rows) / MAX_SAMPLE_SIZE)]:
        [advice] = model.advise([replace(report, reporter="", components=(), description="")], 5)
        fixer_hits.append(fixer in (candidate.person for candidate in advice.fixers))
        if report.components:
            component_hits.append(any(each.name in report.components for each in advice.components[:1]))
        start_time = time.perf_counter()
        model.advise([report])
        latencies.append(1000 * (time.perf_counter() - start_time))
    return np.mean(fixer_hits), np.mean(component_hits), np.percentile(latencies, 95)


def create_advice_row(project, snapshot, training, result):
    abstention = next(each for each in result.confidence.abstention if each.asked == REQUESTED_PRECISION)
    return [
        project,
        result.rows,
        result.others.rows,
        result.confidence.calibration_error,
        abstention.coverage,
        abstention.precision,
        *measure_advice(bugmill.load_model(training.path), snapshot),
        training.seconds,
    ]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--projects", nargs="+", choices=DATA_DIRECTORIES, default=list(DATA_DIRECTORIES))
    parser.add_argument("--validation", action="store_true")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    accuracy_rows, advice_rows, missed_goals = [], [], []
    for project in arguments.projects:
        snapshot = build_snapshot(project, arguments.data, arguments.work, arguments.validation)
        training = bugmill.train(snapshot.path, f"{snapshot.path}-model", model="ranker")
        result = bugmill.evaluate(training.path, snapshot.path, f"{snapshot.path}-result")
        accuracies = collect_accuracies(result)
        accuracy_rows += [[project, name, *values] for name, values in accuracies.items()]
        missed_goals += list_missed_goals(project, accuracies)
        advice_rows.append(create_advice_row(project, snapshot, training, result))
    print(Table("", "Accuracy", ACCURACY_COLUMNS, accuracy_rows, missed_goals).to_markdown())
    print(Table("", "Advice", ADVICE_COLUMNS, advice_rows).to_markdown())
    return int(bool(missed_goals))


if __name__ == "__main__":
    sys.exit(main())
