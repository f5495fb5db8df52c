"""A real Ray head and its workers on the loopback interface, each with its own directories.

`ray.cluster_utils` starts them from a supervisor process, so that the test process never runs Ray.
"""

import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from secrets import token_hex

import psutil

from tests.conftest import ROOT

_OFFLINE_ENVIRONMENT = {
    # Otherwise Ray opens a socket towards a public address to learn this machine's, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head reports even that its statistics are off. This is not a URL, so nothing is sent.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    "RAY_AUTH_MODE": "token",
}
_HEAD_OPTIONS = {
    "num_cpus": 0,
    "include_dashboard": False,
    "no_monitor": True,
    "_system_config": {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000},
}


class RayCluster:
    """The head runs no trials. Every Python process of a worker runs the code `sitecustomize` at startup.

    A driver process needs the variables in `environment`.
    """

    def __init__(self, sitecustomize):
        self.root = Path(tempfile.mkdtemp(prefix="ray"))  # Unix socket paths must be short.
        (self.root / "ray").mkdir()
        (self.root / "sitecustomize.py").write_text(sitecustomize)
        cluster_variables = {
            "RAY_AUTH_TOKEN": token_hex(32),
            "RAY_TMPDIR": str(self.root),
            "PYTHONPATH": str(ROOT / "src"),
        }
        self.environment = _OFFLINE_ENVIRONMENT | cluster_variables
        self._supervisor = ProcessPoolExecutor(1, get_context("spawn"))

    def start_head(self):
        self.address = self._add_node("head", {}, _HEAD_OPTIONS)

    def start_worker(self, name, gpus=0):
        self._add_node(name, {"PYTHONPATH": f"{self.root}{os.pathsep}{ROOT / 'src'}"}, {"num_gpus": gpus})

    def _add_node(self, name, environment, options):
        home = self.root / name
        home.mkdir()
        # Without this file, a head queries cloud metadata services even with statistics disabled.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        environment = (
            self.environment | environment | {"HOME": str(home), "BUGMILL_CACHE": str(home / "cache")}
        )
        return self._supervisor.submit(_start_node, home, environment, options).result()

    def kill_node(self, name):
        """Kill every process of the node `name`, as a power failure would."""
        self._supervisor.submit(_kill_node, name).result()

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        self._supervisor.submit(_kill_children, None).result()
        self._supervisor.shutdown()
        shutil.rmtree(self.root, ignore_errors=True)


_supervisor_state = {}
"""The cluster and its nodes by name, in the supervisor process."""


def _start_node(home, environment, options):
    os.chdir(home)
    for name in [name for name in os.environ if name.startswith(("AWS_", "CUDA_", "RAY_"))]:
        del os.environ[name]
    os.environ.update(environment)
    from ray import cluster_utils  # Ray reads the environment on import.

    cluster = _supervisor_state.setdefault("cluster", cluster_utils.Cluster())
    _supervisor_state[home.name] = cluster.add_node(
        node_ip_address="127.0.0.1",
        temp_dir=str(home),
        include_log_monitor=False,
        resources={"TPU": 0},  # Ray asks a cloud's metadata service about any TPU that it finds.
        **options,
    )
    return cluster.address


def _kill_node(name):
    for [process_info] in _supervisor_state.pop(name).all_processes.values():
        _kill_children(process_info.process.pid)
        process_info.process.kill()


def _kill_children(pid):
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
