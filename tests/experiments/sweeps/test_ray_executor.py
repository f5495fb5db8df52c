import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from bugmill import BugmillError, UsageError, load_model, reproduce, sweep
from bugmill.common import object_storage
from tests.conftest import skip_or_fail
from tests.experiments.reproduction.data_files import SINGLE_RUN, make_csv
from tests.experiments.sweeps.helpers import list_trials, write_folded_snapshot
from tests.experiments.sweeps.ray_cluster import RayCluster
from tests.loopback import find_free_port, wait_until
from tests.models.snapshots import TOPICS
from tests.seaweed import BUCKET

pytestmark = [pytest.mark.slow, pytest.mark.integration, pytest.mark.usefixtures("no_plots")]

WORKER_SITECUSTOMIZE = """
import os, sys, time

def audit_open(event, arguments):
    if event != "open" or not isinstance(path := arguments[0], str):
        return
    if "driver-only" in path and not path.endswith(".py"):
        raise PermissionError(f"This machine has no {path}")
    if "/.work/" in path and path.endswith("/cell.json"):
        home, trial_id = os.environ["HOME"], path.split("/.work/")[1][:16]
        with open(f"{home}/trials.log", "a") as log:
            print(trial_id, os.environ.get("CUDA_VISIBLE_DEVICES") or "none", file=log)
        if os.path.exists(f"{home}/hang"):
            time.sleep(600)
        if os.path.exists(f"{home}/../crash-{trial_id}"):
            os._exit(9)

sys.addaudithook(audit_open)
"""
"""Denies a worker the driver's files. Just before a trial ends, logs its id and GPU, and injects faults."""
DRIVER_SCRIPT = """
import json, sys, bugmill
from bugmill.evaluation.comparison import plots
plots.MOST_MODELS = 0
for call in json.loads(sys.argv[1]):
    try:
        result = getattr(bugmill, call.pop("function", "sweep"))(**call)
        print(json.dumps([failure.error for failure in getattr(result, "sweep", result).failed]))
    except bugmill.BugmillError as error:
        print(json.dumps(str(error)))
"""
SMALL_NETWORK = {"epochs": 2, "filters": 8}


@pytest.fixture(scope="module")
def ray_installed():
    if not find_spec("ray"):
        skip_or_fail("needs the extra `cluster`")


@pytest.fixture(scope="module")
def cluster(ray_installed):
    with RayCluster(WORKER_SITECUSTOMIZE) as ray_cluster:
        ray_cluster.start_head()
        ray_cluster.start_worker("a")
        yield ray_cluster


@pytest.fixture(scope="module")
def driver_directory(tmp_path_factory):
    """A directory that the workers cannot read, with the snapshot `folded` and the vectors `words.txt`."""
    root = tmp_path_factory.mktemp("driver-only")
    write_folded_snapshot(root / "folded")
    words = " ".join(TOPICS.values()).split()
    lines = [f"{word} {index // 6} {index % 5} 0.5\n" for index, word in enumerate(words)]
    (root / "words.txt").write_text("".join(lines))
    return root


def start_driver(cluster, *arguments):
    """Start Python with `arguments`. In the test process, Ray would change signal handlers and limits."""
    environment = os.environ | cluster.environment
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, text=True
    )


def run_on_cluster(cluster, *calls):
    """Run `calls` in a driver. For each, return its trials' errors, or the error that it raised."""
    text = json.dumps([{"cluster": cluster.address} | call for call in calls], default=str)
    with start_driver(cluster, "-c", DRIVER_SCRIPT, text) as driver:
        return [json.loads(line) for line in driver.stdout]


def read_trial_log(cluster, node):
    """Return the GPU of each trial that ran on `node`, by trial id."""
    file = cluster.root / node / "trials.log"
    return dict(line.split() for line in file.read_text().splitlines()) if file.exists() else {}


def read_outputs(sweep_directory):
    """Return each trial's outputs, except durations and the versions of the loaded libraries."""
    outputs = {}
    for trial_directory in (sweep_directory / "cells").iterdir():
        record = json.loads((trial_directory / "cell.json").read_text())
        outputs[trial_directory.name] = (
            pq.read_table(trial_directory / "predictions.parquet", columns=["key", "ranking"]).to_pylist(),
            (trial_directory / "metrics.json").read_text(),
            {name: record[name] for name in record.keys() - {"seconds", "history", "versions"}},
            [pytest.approx(epoch["training_loss"], rel=1e-3) for epoch in record["history"]],
        )
    return outputs


@pytest.mark.usefixtures("gensim")
def test_cluster_results_equal_local_results_after_a_worker_is_killed(cluster, driver_directory, tmp_path):
    lines = "snapshots = 'folded'\nmodels = ['cnn', 'recent']\nembeddings = 'glove:words.txt'\n"
    (driver_directory / "grid.toml").write_text(lines + "settings = { epochs = 2, filters = 8 }")
    cluster.start_worker("b")
    (cluster.root / "b/hang").touch()
    options = ["--out", driver_directory / "remote", "--cluster", cluster.address, "--keep-models", "--json"]
    with start_driver(cluster, "-m", "bugmill", "sweep", driver_directory / "grid.toml", *options) as driver:
        [interrupted_id] = wait_until(lambda: read_trial_log(cluster, "b"), driver)
        cluster.kill_node("b")
        result = json.loads(driver.stdout.read())
    assert (driver.returncode, result["ran"], result["failed"]) == (0, 6, [])
    assert interrupted_id in read_trial_log(cluster, "a")

    sweep(driver_directory / "grid.toml", tmp_path, jobs=1, device="cpu")
    assert read_outputs(driver_directory / "remote") == read_outputs(tmp_path)
    models = [load_model(path) for path in (driver_directory / "remote/models").iterdir()]
    assert sorted(model.info["model"] for model in models) == ["cnn"] * 3 + ["recent"] * 3
    assert not any((cluster.root / "a/bugmill").iterdir())


def test_reproduce_on_a_cluster_equals_a_local_run(cluster, driver_directory, tmp_path):
    (driver_directory / "data").mkdir()
    (driver_directory / "data/gcc_data.csv").write_text(make_csv(with_ids=True))
    call = {"study": "triage", "data": driver_directory / "data", "models": ["svm"], **SINGLE_RUN}
    remote = driver_directory / "rerun"
    assert run_on_cluster(cluster, call | {"function": "reproduce", "out": remote}) == [[]]
    reproduce(**call, out=tmp_path)
    assert read_outputs(remote / "sweep") == read_outputs(tmp_path / "sweep")
    assert read_outputs(tmp_path / "sweep").keys() <= read_trial_log(cluster, "a").keys()
    assert (remote / "report/report.md").read_text() == (tmp_path / "report/report.md").read_text()


def test_a_crash_or_a_damaged_file_fails_only_its_trial(cluster, driver_directory, tmp_path):
    write_folded_snapshot(driver_directory / "damaged", report_count=62)
    (driver_directory / "damaged/folds/03/train.parquet").write_text("truncated")
    grid = {"snapshots": driver_directory / "damaged", "models": "recent"}
    first, second, _ = list_trials(grid)
    (cluster.root / f"crash-{first.id}").touch()
    [(read_error, crash_error)] = run_on_cluster(cluster, {"grid": grid, "out": tmp_path})
    assert "died 4 times" in crash_error
    assert f"{driver_directory}/damaged/folds/03/train.parquet is missing or" in read_error
    assert list(read_outputs(tmp_path)) == [second.id]


def test_only_network_trials_get_a_gpu(cluster, driver_directory, tmp_path):
    """The worker declares a GPU that need not exist, so this tests the scheduling and not CUDA."""
    grid = {"snapshots": driver_directory / "folded", "models": ["cnn", "reporter"], "embeddings": "random"}
    grid |= {"settings": SMALL_NETWORK, "folds": 1}
    [error] = run_on_cluster(cluster, {"grid": grid, "out": tmp_path, "device": "cuda"})
    assert "has no GPU" in error
    cluster.start_worker("gpu", gpus=1)
    cpu_grid = grid | {"seeds": 1, "models": "cnn"}
    calls = [{"grid": grid, "out": tmp_path}, {"grid": cpu_grid, "out": tmp_path, "device": "cpu"}]
    assert run_on_cluster(cluster, *calls) == [[], []]
    gpus_by_trial = read_trial_log(cluster, "a") | read_trial_log(cluster, "gpu")
    trials = [*list_trials(grid), *list_trials(cpu_grid)]
    assert [gpus_by_trial[trial.id] for trial in trials] == ["0", "none", "none"]


def test_workers_need_no_credentials_for_a_snapshot_in_s3(cluster, s3, driver_directory, tmp_path):
    address = f"s3://{BUCKET}/for-cluster"
    for file in (driver_directory / "folded").rglob("*.*"):
        object_storage.upload_file(file, Path(address, file.relative_to(driver_directory / "folded")))
    grid = {"snapshots": {"folded": address}, "models": "recent", "seeds": 7}
    assert run_on_cluster(cluster, {"grid": grid, "out": tmp_path / "remote", "cluster": "auto"}) == [[]]
    sweep(grid | {"snapshots": driver_directory / "folded"}, tmp_path / "local", jobs=1)
    assert read_outputs(tmp_path / "remote") == read_outputs(tmp_path / "local")


@pytest.mark.parametrize(
    ("options", "error_class", "message"),
    [
        ({"cluster": "local"}, UsageError, "HOST:PORT"),
        ({"cluster": ""}, UsageError, "HOST:PORT"),
        ({"device": "cuda:1"}, UsageError, "assigns each cell its GPU"),
        ({}, BugmillError, "Cannot connect to a Ray cluster"),
    ],
)
def test_sweep_rejects_an_invalid_cluster_before_creating_output(
    ray_installed, driver_directory, tmp_path, options, error_class, message
):
    options = {"cluster": f"127.0.0.1:{find_free_port()}"} | options
    with pytest.raises(error_class, match=message):
        sweep({"snapshots": driver_directory / "folded", "models": "recent"}, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
