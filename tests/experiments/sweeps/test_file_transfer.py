import json
from pathlib import Path

import pytest

from bugmill.experiments.sweeps import file_transfer
from bugmill.snapshot import Snapshot
from tests.experiments.sweeps.helpers import list_trials

WEIGHT_FILES = (
    "bert/config.json",
    "bert/1_Pooling/config.json",
    "bert/warehouse/private.duckdb",
    "a_weights.hdf5",
    "a_options.json",
)


def run_with_transfer(trial, worker_directory):
    remote_paths, readers = file_transfer.list_input_files(trial, Snapshot.open(trial.snapshot_location))
    remote_trial = file_transfer.RemoteTrial(trial, remote_paths, device=None, keep_model=False)
    return file_transfer.run_remote_trial(remote_trial, readers, worker_directory)


def test_a_remote_trial_is_finished_once_its_output_is_saved(snapshots, tmp_path):
    [trial] = list_trials({"snapshots": snapshots / "folded", "models": "recent", "folds": 2})
    file_transfer.save_output_files(trial, run_with_transfer(trial, tmp_path / "worker"), tmp_path / "sweep")
    assert trial.is_finished(tmp_path / "sweep")
    assert not trial.is_finished(tmp_path / "worker")


@pytest.mark.slow
def test_only_weight_files_are_transferred_and_outputs_have_the_drivers_paths(
    snapshots, tmp_path, monkeypatch
):
    for name in WEIGHT_FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    received_contents = []

    def record_inputs(trial, worker_directory, *arguments):
        result_directory = trial.get_result_directory(worker_directory)
        result_directory.mkdir(parents=True)
        (result_directory / "cell.json").write_text(json.dumps({"embedding": trial.options.embedding.spec}))
        weights_directory = Path(trial.options.embedding.source).parent
        received_contents.append({file.read_text() for file in weights_directory.rglob("[!.]*.*")})

    monkeypatch.setattr(file_transfer, "run_trial", record_inputs)
    monkeypatch.setattr(file_transfer, "CHUNK_BYTES", 5)
    embeddings = [f"hf:{tmp_path / 'bert'}", f"elmo:{tmp_path / 'a_weights.hdf5'}"]
    grid = {"snapshots": snapshots / "folded", "models": "cnn", "embeddings": embeddings, "folds": 1}
    for trial, embedding in zip(list_trials(grid), embeddings, strict=True):
        output_files = run_with_transfer(trial, tmp_path / "worker")
        assert json.loads(output_files["cells/cell.json"])["embedding"] == embedding
    assert received_contents == [
        {"bert/config.json", "bert/1_Pooling/config.json"},
        {"a_weights.hdf5", "a_options.json"},
    ]
