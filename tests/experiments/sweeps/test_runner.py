import json
import shutil
from unittest.mock import Mock

import pytest

from bugmill import BugmillError, UsageError, compare, sweep
from bugmill.common.locking import acquire_output_directory
from bugmill.experiments.sweeps import trials

pytestmark = pytest.mark.usefixtures("no_plots")
RULE_MODELS = ["recent", "reporter"]


@pytest.mark.slow
def test_sweep_reuses_finished_trials_after_the_snapshot_moves(snapshots, tmp_path):
    first = sweep({"snapshots": snapshots / "folded", "models": "recent"}, tmp_path / "out", jobs=1)
    assert (first.cells, first.ran, first.reused) == (3, 3, 0)
    assert not (first.path / "models").exists()
    assert not any((first.path / ".work").iterdir())
    modification_times = {file: file.stat().st_mtime_ns for file in first.path.glob("cells/*/*")}

    shutil.copytree(snapshots / "folded", tmp_path / "moved")
    grid_file = tmp_path / "grid.toml"
    grid_file.write_text(f'models = {RULE_MODELS}\n[snapshots]\n"New name" = "moved"', "utf-8-sig")
    second = sweep(grid_file, first.path, jobs=1, keep_models=True)
    assert (second.cells, second.ran, second.reused) == (6, 3, 3)
    assert {file: file.stat().st_mtime_ns for file in modification_times} == modification_times
    assert len(list(first.path.glob("models/*/model.json"))) == 3
    assert {(mean.dataset, mean.folds) for mean in second.comparison.means} == {("New name", 3)}
    comparison = compare(first.path, tmp_path / "comparison")
    assert [mean.metrics for mean in comparison.means] == [mean.metrics for mean in second.comparison.means]


def test_sweep_continues_after_a_failed_trial_and_retries_it(snapshots, tmp_path, monkeypatch):
    evaluate_model = trials.evaluate_model

    def fail_once(*arguments, **keywords):
        monkeypatch.setattr(trials, "evaluate_model", evaluate_model)
        raise MemoryError("allocation failed")

    monkeypatch.setattr(trials, "evaluate_model", fail_once)
    grid = {"snapshots": snapshots / "plain", "models": RULE_MODELS}
    first = sweep(grid, tmp_path, jobs=1)
    assert [failure.error for failure in first.failed] == ["MemoryError: allocation failed"]
    assert (first.complete, first.ran, len(first.comparison.means)) == (False, 1, 1)
    monkeypatch.setattr(
        trials, "train_model", Mock(side_effect=AssertionError("The model is already saved."))
    )
    second = sweep(grid, tmp_path, jobs=1)
    assert (second.complete, second.ran, second.reused) == (True, 1, 1)


def test_cell_json_has_the_keys_of_release_0_3(snapshots, tmp_path):
    sweep({"snapshots": snapshots / "plain", "models": "recent"}, tmp_path, jobs=1)
    [file] = tmp_path.glob("cells/*/cell.json")
    stored = json.loads(file.read_text())
    assert list(stored) == [
        *"id dataset fold model variant options uses_embedding".split(),
        *"settings history chosen_epoch device seconds versions".split(),
    ]
    assert stored["options"] == {
        "seed": 0,
        "preset": None,
        "set": {},
        "embedding": "skipgram",
        "encoder": None,
    }


@pytest.mark.slow
@pytest.mark.usefixtures("gensim")
def test_sweep_of_pairs_tests_accuracy_and_notes_the_embedding(snapshots, tmp_path):
    grid = {"snapshots": snapshots / "pairs", "models": ["vsm", "dbr-cnn"], "settings": {"epochs": 1}}
    comparison = sweep(grid, tmp_path, jobs=1).comparison
    assert [(test.metric, test.test) for test in comparison.tests] == [("accuracy", "McNemar")]
    for table in comparison.tables:
        assert "dbr-cnn (epochs=1): The word vectors are skip-gram" in table.to_csv()


def test_sweep_rejects_a_locked_output_directory(snapshots, tmp_path):
    with acquire_output_directory(tmp_path, "sweep", ()), pytest.raises(BugmillError, match="Another sweep"):
        sweep({"snapshots": snapshots / "plain", "models": "recent"}, tmp_path)


def test_sweep_rejects_an_output_directory_with_other_files(snapshots, tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(UsageError, match="not a sweep's"):
        sweep({"snapshots": snapshots / "plain", "models": "recent"}, tmp_path)
