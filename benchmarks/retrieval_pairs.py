"""The pairs ranker's F1 on the protocol of Xie et al., over seeds that each sample and split the pairs anew.

python benchmarks/retrieval_pairs.py WAREHOUSE [--seeds 10]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import f1_score

import bugmill
from bugmill.models.pairs.base import read_pairs

RECIPES = ("xie-hadoop", "xie-hdfs", "xie-mapreduce")


def measure_f1_scores(warehouse, recipe, seed):
    """Return the F1 with the snapshot's history, and from the two reports alone."""
    with tempfile.TemporaryDirectory() as directory:
        snapshot = bugmill.build("pairs", warehouse, Path(directory, "snapshot"), recipe=recipe, seed=seed)
        model = bugmill.load_model(
            bugmill.train(snapshot.path, Path(directory, "model"), model="ranker").path
        )
        pairs, labels = read_pairs(snapshot, "test")
        return [
            f1_score(labels, [prediction.duplicate for prediction in variant.compare(pairs)])
            for variant in (model.with_history(snapshot), model)
        ]


def format_interval(scores):
    """Return the mean with the half-width of its 95% t interval."""
    half_width = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    return f"{scores.mean():.3f} ± {half_width:.3f}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("warehouse")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    scores_by_name = {
        recipe: np.array(
            [measure_f1_scores(arguments.warehouse, recipe, seed) for seed in range(arguments.seeds)]
        )
        for recipe in RECIPES
    }
    scores_by_name["mean"] = np.mean(list(scores_by_name.values()), 0)
    for name, scores in scores_by_name.items():
        print(f"{name:14} {format_interval(scores[:, 0])}, without history {format_interval(scores[:, 1])}")


if __name__ == "__main__":
    main()
