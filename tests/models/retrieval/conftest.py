import pytest

import bugmill
from bugmill.datasets.synthetic import generate_reports
from tests.encoders import write_tiny_encoder
from tests.report_factories import store_reports


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def generated_reports():
    return list(generate_reports(700))


@pytest.fixture(scope="session")
def generated_snapshot(generated_reports, tmp_path_factory):
    directory = tmp_path_factory.mktemp("generated")
    warehouse = store_reports(directory / "warehouse", generated_reports)
    return bugmill.build("retrieval", warehouse, directory / "snapshot")


@pytest.fixture(scope="session")
def ranker_path(generated_snapshot, tiny_encoder, tmp_path_factory):
    """A ranker that was trained on `generated_snapshot`."""
    return bugmill.train(
        generated_snapshot.path, tmp_path_factory.mktemp("ranker"), encoder=tiny_encoder
    ).path
