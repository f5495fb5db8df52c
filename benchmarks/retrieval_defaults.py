"""Refit the default weights of the retrieval and pairs rankers, and write them into the package.

    python benchmarks/retrieval_defaults.py --retrieval SNAPSHOT... --pairs SNAPSHOT...

It reads no test row. Every snapshot has the same total weight, whatever its size. docs/duplicates.md says
which snapshots the weights in the package came from.
"""

import argparse
import json

import numpy as np

from bugmill.models.base import TrainingOptions
from bugmill.models.calibration import PlattCalibration
from bugmill.models.linear import create_listwise_loss, create_logistic_loss, fit_linear_model
from bugmill.models.pairs import features as pair_features
from bugmill.models.pairs.base import get_distinct_reports, read_pairs
from bugmill.models.pairs.ranker import PairClassifier
from bugmill.models.retrieval import features as retrieval_features
from bugmill.models.retrieval.query_forms import QUERY_FORMS, encode_calibrations
from bugmill.models.retrieval.ranker import DuplicateRanker
from bugmill.models.similarity.default_weights import DEFAULTS_PATH, encode_weights
from bugmill.snapshot import Snapshot

# Limits for each snapshot.
MAX_QUERIES = 800
MAX_PAIRS = 3000
MAX_CALIBRATION_RANKINGS = 2000

SNAPSHOT_WEIGHT = 400
"""The total sample weight of each snapshot's examples."""
RETRIEVAL_PRIOR_PRECISION = 1.0
PAIRS_PRIOR_PRECISION = 0.1
DECIMALS = 3


def compute_sample_weights(examples_by_snapshot):
    counts = np.array([len(examples) for examples in examples_by_snapshot])
    return np.repeat(SNAPSHOT_WEIGHT / counts, counts)


def fit_retrieval_defaults(snapshots, options):
    models, examples_by_snapshot = [], []
    for snapshot in snapshots:
        model, queries = DuplicateRanker.prepare_training(snapshot, options)
        models.append(model)
        examples_by_snapshot.append(model.build_examples(queries[-MAX_QUERIES:]))
    examples = [example for group in examples_by_snapshot for example in group]
    features = np.concatenate([example.features for example in examples])
    masks = [example.is_duplicate for example in examples]
    loss = create_listwise_loss(masks, compute_sample_weights(examples_by_snapshot))
    weights = fit_linear_model(features, loss, np.zeros(features.shape[1]), RETRIEVAL_PRIOR_PRECISION)

    rankings = {form: [] for form in QUERY_FORMS}
    for model, snapshot in zip(models, snapshots, strict=True):
        model.weights = weights
        for form, snapshot_rankings in model.collect_calibration_rankings(snapshot).items():
            rankings[form] += snapshot_rankings[-MAX_CALIBRATION_RANKINGS:]
    calibrations = {form: PlattCalibration().refit(rankings[form]) for form in QUERY_FORMS}
    return {
        "weights": encode_weights(weights, retrieval_features.FEATURE_NAMES),
        "calibrations": encode_calibrations(calibrations),
    }


def fit_pairs_defaults(snapshots, options):
    features_by_snapshot, labels = [], []
    for snapshot in snapshots:
        train = read_pairs(snapshot, "train")
        pairs = train.pairs[-MAX_PAIRS:]
        model = PairClassifier.prepare_training(get_distinct_reports(pairs), options)
        features_by_snapshot.append(model.extract_features(pairs).matrix)
        labels += train.labels[-MAX_PAIRS:]
    features = np.concatenate(features_by_snapshot)
    loss = create_logistic_loss(np.array(labels), compute_sample_weights(features_by_snapshot))
    weights = fit_linear_model(features, loss, np.zeros(features.shape[1]), PAIRS_PRIOR_PRECISION)
    return {"weights": encode_weights(weights, pair_features.FEATURE_NAMES)}


def round_number(text):
    # Adding 0 turns -0.0 into 0.0.
    return round(float(text), DECIMALS) + 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    fit_functions = {"retrieval": fit_retrieval_defaults, "pairs": fit_pairs_defaults}
    for task in fit_functions:
        parser.add_argument(f"--{task}", type=Snapshot.open, nargs="+", metavar="SNAPSHOT")
    defaults = json.loads(DEFAULTS_PATH.read_bytes())
    for task, snapshots in vars(parser.parse_args()).items():
        if snapshots:
            sources = [
                {name: snapshot.manifest[name] for name in ("hash", "projects", "test_from")}
                for snapshot in snapshots
            ]
            defaults[task] = {
                "fitted_on": sources,
                "encoder": fit_functions[task](snapshots, TrainingOptions()),
                "none": fit_functions[task](snapshots, TrainingOptions(encoder="none")),
            }
    rounded = json.loads(json.dumps(defaults), parse_float=round_number)
    DEFAULTS_PATH.write_text(json.dumps(rounded, indent=2) + "\n")


if __name__ == "__main__":
    main()
