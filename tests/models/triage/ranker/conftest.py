import pytest

import bugmill
from tests.models.triage.ranker import project


@pytest.fixture(scope="session")
def snapshot(tmp_path_factory):
    return project.write_snapshot(tmp_path_factory.mktemp("snapshot"))


@pytest.fixture(scope="session")
def model_path(snapshot, tmp_path_factory):
    return bugmill.train(snapshot.path, tmp_path_factory.mktemp("model")).path


@pytest.fixture(scope="session")
def ranker(model_path):
    return bugmill.load_model(model_path)
