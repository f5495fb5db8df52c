import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

os.environ["NUMBA_DISABLE_JIT"] = "1"  # Compiling ranx would take a minute. It is read at the first import.

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def lacks(reason):
    """Skip a test for something that this machine lacks. CI must have it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_no_cloud(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("BUGMILL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def serve():
    """`serve(reports, dialect, **settings)` starts a `Tracker` that stops with the test."""
    from tests.tracker import Tracker  # Here, because a GPU machine lacks what it imports.

    with ExitStack() as stack:
        yield lambda *args, **settings: stack.enter_context(Tracker(*args, **settings))


@pytest.fixture(scope="session")
def shared():
    """The folder of real reports beside the checkout. CI must have it."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        lacks("needs the real reports in ../shared")
    return folder


@pytest.fixture(scope="session")
def gensim():
    if not find_spec("gensim"):
        lacks("needs gensim; see the README")


@pytest.fixture(scope="session")
def _seaweed(tmp_path_factory):
    from tests.seaweed import seaweed

    if not (program := shutil.which("weed")):
        lacks("needs SeaweedFS's program `weed` on the PATH")
    with seaweed(program, tmp_path_factory.mktemp("seaweed")) as started:
        yield started


@pytest.fixture
def s3(_seaweed, monkeypatch):
    """A client of a real S3-compatible server, which is also the one that the environment names."""
    env, client = _seaweed
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return client


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a new process."""

    def run(*arguments, env=None):
        command = [sys.executable, "-m", "bugmill", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})})

    return run


@pytest.fixture
def hugging_face_datasets(monkeypatch, tmp_path):
    """The library, offline. Its variables would be read too late, or stay on for the tests that download."""
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hugging-face")
    return datasets
