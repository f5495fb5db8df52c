import re
import shutil

import pytest

from bugmill import UsageError, sweep
from bugmill.snapshot import Snapshot
from tests.conftest import ROOT
from tests.experiments.sweeps.helpers import list_trials


def list_variants(grid):
    return sorted(trial.variant for trial in list_trials(grid))


def write_glove_grid(directory, snapshot_path, vectors_text):
    directory.mkdir()
    (directory / "words.txt").write_text(vectors_text)
    grid_file = directory / "grid.toml"
    grid_file.write_text(f"snapshots = '{snapshot_path}'\nmodels = 'cnn'\nembeddings = 'glove:words.txt'")
    return grid_file


@pytest.mark.slow
def test_trial_ids_equal_those_of_release_0_3(snapshots, tmp_path, monkeypatch):
    monkeypatch.setattr(Snapshot, "hash", "a" * 64)
    (tmp_path / "words.txt").write_text("disk 1 2")
    network = {"models": "cnn", "presets": "paper", "settings": {"filters": 8}}
    blocks = [{"models": "recent"}, network | {"embeddings": f"glove:{tmp_path / 'words.txt'}"}]
    trials = list_trials({"snapshots": snapshots / "folded", "folds": 2, "seeds": 3, "grid": blocks})
    assert {trial.model: trial.id for trial in trials} == {
        "cnn": "7b832e519e716aee",
        "recent": "f7c5b6ed7cb2d6a6",
    }


@pytest.mark.slow
def test_presets_and_settings_apply_only_to_the_models_that_have_them(snapshots):
    grid = {
        "snapshots": [snapshots / "plain"] * 2,
        "models": ["cnn", "recent"],
        "presets": ["default", "paper"],
        "grid": [{}, {"presets": "paper", "embeddings": "random", "settings": {"filters": [8, "8"]}}],
    }
    assert list_variants(grid) == ["cnn", "cnn (paper)", "cnn (paper, random, filters=8)", "recent"]


@pytest.mark.slow
def test_trial_ids_depend_on_the_content_of_weights_and_not_on_their_path(snapshots, tmp_path):
    ids = {}
    for name, vectors_text in (("original", "disk 1 2"), ("copy", "disk 1 2"), ("changed", "disk 3 4")):
        [trial] = list_trials(write_glove_grid(tmp_path / name, snapshots / "plain", vectors_text))
        ids[name] = trial.id
    assert ids["original"] == ids["copy"] != ids["changed"]
    embeddings = [f"glove:{tmp_path / name / 'words.txt'}" for name in ("original", "changed")]
    with pytest.raises(UsageError, match="both be called"):
        list_trials({"snapshots": snapshots / "plain", "models": "cnn", "embeddings": embeddings})


@pytest.mark.slow
def test_documented_grids_expand_to_the_documented_trials(snapshots, tmp_path):
    for name in ("hdfs", "jdt", "platform", "firefox"):
        shutil.copytree(snapshots / "plain", tmp_path / "snapshots" / name)
    example = re.search("```toml(.*?)```", (ROOT / "docs/experiments.md").read_text("utf-8"), re.DOTALL)[1]
    (tmp_path / "grid.toml").write_text(example)
    assert [variant[:3] for variant in list_variants(tmp_path / "grid.toml")] == ["cnn"] * 12 + ["svm"] * 3
    expected = ["cnn (paper)", "cnn (paper, batch_size=64)", "cnn (paper, filters=512)"]
    assert list_variants(shutil.copy(ROOT / "docs/batch-and-filters.toml", tmp_path)) == expected


def make_cnn_case(grid_text, message):
    """Loading the model class imports torch."""
    return pytest.param(f"models = 'cnn'\n{grid_text}", message, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("grid_text", "message"),
    [
        ("models = [", "not valid TOML"),
        ("model = 'svm'", "no key 'model'"),
        ("models = []", "is empty"),
        ("models = ['recent', 'svn']", "no triage model 'svn'"),
        make_cnn_case("presets = 'papers'", "no preset 'papers'"),
        make_cnn_case("settings = { filter = 3 }", "no setting 'filter'"),
        make_cnn_case("settings = { filters = [8, -1] }", "`filters` is -1"),
        make_cnn_case("settings = { heights = [2, 3] }", "takes a list"),
        make_cnn_case("embeddings = 'glove:missing.txt'", "no file or directory"),
        ("settings = 3", "must be a table"),
        ("seeds = [true]", "expected integers"),
        ("seeds = [-1]", "`seed` is -1"),
        ("folds = [4]", "no fold 4"),
        ("[[grid]]\n[[grid]]\nsnapshots = 'PAIRS'", "a separate grid"),
        ("[settings]\n" + "".join(f"s{index} = [1, 2]\n" for index in range(60)), "the limit is 20,000"),
    ],
)
def test_sweep_rejects_an_invalid_grid_before_creating_output(snapshots, tmp_path, grid_text, message):
    grid_text = grid_text.replace("PAIRS", str(snapshots / "pairs"))
    (tmp_path / "grid.toml").write_text(f"snapshots = '{snapshots / 'folded'}'\n{grid_text}")
    with pytest.raises(UsageError, match=message):
        sweep(tmp_path / "grid.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()
