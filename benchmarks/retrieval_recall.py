"""Each retrieval model's recall beside that of bm25s, and the calibration of its probabilities.

    python benchmarks/retrieval_recall.py SNAPSHOT --out DIR [--model ranker --model ranker:none ...]

Recall covers every test report that has an earlier duplicate. False alarms and calibration also need the
other test reports. It ranks only a sample of those, which is faster than `bugmill evaluate` on a large
tracker. A model is given as NAME or NAME:ENCODER.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from retrieval_peer import Bm25sBaseline

import bugmill
from bugmill.evaluation import metrics
from bugmill.evaluation.predictions import MAX_RANKING_LENGTH, RETRIEVAL_PREDICTIONS
from bugmill.models.retrieval.base import Ranking
from bugmill.models.retrieval.examples import read_queries
from bugmill.models.rows import convert_report_rows
from bugmill.models.similarity.events import read_dated_reports
from bugmill.snapshot import FILED, Snapshot

DEFAULT_MODELS = ("bm25s", "bm25", "tfidf", "dense", "rep", "ranker:none", "ranker")
PROBABILITY_BIN_EDGES = (0, 0.03, 0.1, 0.3, 0.6, 1.01)


def print_metrics(name, queries, rankings):
    rows = [
        {"ranking": ranking.keys, "duplicates": query.duplicates, "alarm": ranking.alarm}
        for query, ranking in zip(queries, rankings, strict=True)
    ]
    overall = metrics.compute_retrieval_metrics(pa.Table.from_pylist(rows, RETRIEVAL_PREDICTIONS)).overall
    low, high = overall.intervals["recall_10"]
    figures = (f"{metric} {value:.3f}" for metric, value in overall.metrics.items() if value is not None)
    print(f"{name:12}", *figures, f"recall_10 from {low:.3f} to {high:.3f}", sep="  ", flush=True)


def print_calibration(queries, rankings, stride):
    """Print a reliability table. Each sampled query without duplicates stands for `stride` queries."""
    probabilities = np.array([ranking.probability for ranking in rankings])
    is_correct = np.array(
        [
            bool(ranking.keys) and ranking.keys[0] in query.duplicates
            for query, ranking in zip(queries, rankings, strict=True)
        ]
    )
    weights = np.array([1 if query.duplicates else stride for query in queries])
    bins = np.digitize(probabilities, PROBABILITY_BIN_EDGES)
    for bin_index in np.unique(bins):
        in_bin = bins == bin_index
        predicted = np.average(probabilities[in_bin], weights=weights[in_bin])
        observed = np.average(is_correct[in_bin], weights=weights[in_bin])
        print(f"{'':12}  predicted {predicted:.3f}, observed {observed:.3f}, n={weights[in_bin].sum():,}")


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", type=Snapshot.open)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", action="append")
    parser.add_argument(
        "--others", type=int, default=2000, help="how many reports without a duplicate to rank"
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    snapshot, queries = arguments.snapshot, read_queries(arguments.snapshot, "test")
    positives = [query for query in queries if query.duplicates]
    stride = max(math.ceil((len(queries) - len(positives)) / arguments.others), 1)
    queries = [query for number, query in enumerate(queries) if query.duplicates or number % stride == 0]
    print(f"{len(positives):,} test reports with a duplicate, and {len(queries) - len(positives):,} without")
    for name in arguments.model or DEFAULT_MODELS:
        if name == "bm25s":
            baseline = Bm25sBaseline(convert_report_rows(read_dated_reports(snapshot, FILED.names)))
            rankings = [
                Ranking(baseline.rank_reports(query.report, MAX_RANKING_LENGTH), 0, False)
                for query in positives
            ]
            print_metrics(name, positives, rankings)
            continue
        model_name, _, encoder = name.partition(":")
        model_path = arguments.out / name.replace(":", "-").replace("/", "-")
        bugmill.train(snapshot.path, model_path, model=model_name, encoder=encoder or None)
        model = bugmill.load_model(model_path).with_history(snapshot)
        rankings = model.rank([query.report for query in queries], MAX_RANKING_LENGTH)
        print_metrics(name, queries, rankings)
        print_calibration(queries, rankings, stride)


if __name__ == "__main__":
    main()
