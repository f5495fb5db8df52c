"""Devices and seeds, and training on a machine that has only torch, NumPy and pyarrow."""

import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import torch

import bugmill
from bugmill.api.vectors import vectors
from bugmill.models.nn.convolution import ConvEncoder
from bugmill.models.nn.corpus import Batch
from bugmill.models.nn.devices import choose_device
from bugmill.models.nn.trainer import Trainer
from bugmill.models.serialization import load_model
from tests.models import snapshots

REPORTS = snapshots.make_reports(160)
NETWORKS_BY_TASK = {"triage": "cnn", "pairs": "dbr-cnn"}
MINIMAL_INSTALL_SCRIPT = """
import json, sys
from importlib.machinery import PathFinder

hidden_modules = "duckdb gensim msgspec pydantic sklearn scipy Stemmer rich typer pandas pytz tzdata".split()
hidden_modules += "diskcache platformdirs h5py transformers".split()
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in hidden_modules else find(name, *rest)
import bugmill
from bugmill.evaluation.predictions import predict_pairs, predict_triage
from bugmill.models.serialization import load_model
from bugmill.snapshot import Snapshot

output = {}
for task, network, predict in (("triage", "cnn", predict_triage), ("pairs", "dbr-cnn", predict_pairs)):
    for name, embedding in (("random", "random"), ("saved", f"vectors:{task}.vectors")):
        bugmill.train(task, f"{task}-{name}", model=network, embedding=embedding, epochs=2, device="cpu")
        model = load_model(f"{task}-{name}", device="cpu")
        output[f"{task}-{name}"] = predict(model, Snapshot.open(task)).num_rows
try:
    bugmill.train("triage", "unused", model="cnn")
except bugmill.BugmillError as error:
    output["error"] = str(error)
print(json.dumps(output))
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory, gensim):
    directory = tmp_path_factory.mktemp("devices")
    for task in NETWORKS_BY_TASK:
        vectors(snapshots.write_snapshot(directory / task, task, REPORTS), directory / f"{task}.vectors")
    return directory


@pytest.fixture(scope="module")
def minimal_install_output(directory):
    """The output of `MINIMAL_INSTALL_SCRIPT`, which trains with most libraries hidden."""
    process = subprocess.run(
        [sys.executable, "-c", MINIMAL_INSTALL_SCRIPT], cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def predict_scores(model, task):
    if task == "pairs":
        return [prediction.score for prediction in model.compare(pairwise(REPORTS[:40]))]
    return [ranking.scores[0] for ranking in model.rank(REPORTS[:40])]


@pytest.mark.slow
@pytest.mark.parametrize("task", NETWORKS_BY_TASK)
def test_minimal_install_trains_the_skipgram_model_from_saved_vectors(
    directory, minimal_install_output, task, tmp_path
):
    assert minimal_install_output[f"{task}-random"] == minimal_install_output[f"{task}-saved"] == 32
    bugmill.train(directory / task, tmp_path, model=NETWORKS_BY_TASK[task], epochs=2, device="cpu")
    with (
        np.load(tmp_path / "weights.npz") as expected,
        np.load(directory / f"{task}-saved/weights.npz") as actual,
    ):
        np.testing.assert_equal(dict(expected), dict(actual))


@pytest.mark.slow
def test_minimal_install_reports_missing_libraries(directory, minimal_install_output):
    assert "--embedding random" in minimal_install_output["error"]
    assert "--embedding vectors:PATH" in minimal_install_output["error"]
    assert "not stemmed" in load_model(directory / "pairs-random").info["notes"][0]
    assert load_model(directory / "pairs-saved").info["notes"] == []


@pytest.mark.slow
@pytest.mark.parametrize("task", NETWORKS_BY_TASK)
def test_chunked_and_packed_pooling_train_the_same_model(directory, task, tmp_path, monkeypatch):
    monkeypatch.setattr("bugmill.models.nn.convolution.get_training_precision", lambda device: torch.float32)
    options = {
        "model": NETWORKS_BY_TASK[task],
        "embedding": "random",
        "epochs": 1,
        "device": "cpu",
        "set": {"word_dropout": 0},
    }
    bugmill.train(directory / task, tmp_path / "packed", **options)
    monkeypatch.setattr(ConvEncoder, "pool_packed", ConvEncoder.pool_chunked)
    bugmill.train(directory / task, tmp_path / "chunked", **options)
    packed, chunked = (load_model(tmp_path / name, device="cpu") for name in ("packed", "chunked"))
    assert predict_scores(chunked, task) == pytest.approx(predict_scores(packed, task), abs=0.01)
    assert not chunked.network.encoder.embedding.table[0].any()


@pytest.mark.slow
@pytest.mark.parametrize("task", NETWORKS_BY_TASK)
def test_training_step_reads_no_value_from_the_device(directory, task, tmp_path, monkeypatch):
    # Tensors on the meta device have shapes but no values, so any operation that would synchronize fails.
    def run_two_steps(trainer, title):
        for size in (8, 3):
            trainer.step(Batch.from_indexes(torch.device("meta"), np.arange(size)))
        raise StopIteration(trainer._loss_sum.device.type)

    monkeypatch.setattr("bugmill.models.nn.reader.choose_device", lambda name: torch.device("meta"))
    monkeypatch.setattr("bugmill.models.nn.trainer.Checkpoint", lambda *arguments: None)
    monkeypatch.setattr("bugmill.models.nn.optimizer.adam", lambda *arguments, **options: None)
    monkeypatch.setattr(Trainer, "run", run_two_steps)
    with pytest.raises(StopIteration) as raised:
        bugmill.train(directory / task, tmp_path, model=NETWORKS_BY_TASK[task], embedding="random")
    assert raised.value.value == "meta"


@pytest.mark.slow
def test_seed_changes_the_model_and_preserves_the_global_random_state(directory, tmp_path):
    state_before = torch.get_rng_state()
    for seed in (0, 1):
        bugmill.train(
            directory / "triage", tmp_path / str(seed), model="cnn", embedding="random", epochs=1, seed=seed
        )
    assert torch.equal(state_before, torch.get_rng_state())
    assert predict_scores(load_model(tmp_path / "0"), "triage") != predict_scores(
        load_model(tmp_path / "1"), "triage"
    )


@pytest.mark.parametrize("name", ["gpu", "", "cuda:", "cuda:99", "cuda:-1"])
def test_choose_device_rejects_an_unknown_or_absent_device(name):
    with pytest.raises(bugmill.UsageError, match="cpu"):
        choose_device(name)
