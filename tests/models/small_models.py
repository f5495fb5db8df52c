"""Training models that are small enough for a test."""

import numpy as np

import bugmill
from bugmill.embeddings.embedding import Embedding
from bugmill.models.base import TrainingOptions
from bugmill.models.registry import load_model_class
from bugmill.snapshot import Snapshot
from tests.models import snapshots

REPORTS = snapshots.make_reports(60)
SMALL_SETTINGS = {"filters": 8, "dimensions": 12}


def train_small_model(snapshot, out, model="cnn", **options):
    options = {
        "embedding": "random",
        "device": "cpu",
        "epochs": 4,
        "patience": 4,
        "set": SMALL_SETTINGS,
    } | options
    return bugmill.train(snapshot, out, model=model, **options)


def read_weights(result):
    with np.load(result.path / "weights.npz") as file:
        return dict(file)


def fit_triage_model(name, path, reports=REPORTS, **splits):
    snapshot = Snapshot.open(snapshots.write_snapshot(path, "triage", reports, **splits))
    return load_model_class("triage", name).fit(
        snapshot, TrainingOptions(Embedding("random"), epochs=3, device="cpu")
    )
