import pytest

from tests.evaluation.comparison.conftest import no_plots as no_plots
from tests.experiments.reproduction.data_files import write_data_files
from tests.experiments.sweeps.helpers import write_folded_snapshot
from tests.models.snapshots import make_reports, write_snapshot


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    """A directory with the triage snapshots `plain` and `folded`, and the snapshot `pairs`."""
    directory = tmp_path_factory.mktemp("snapshots")
    write_snapshot(directory / "plain", "triage", make_reports(60))
    write_snapshot(directory / "pairs", "pairs", make_reports(60))
    write_folded_snapshot(directory / "folded")
    return directory


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return write_data_files(tmp_path_factory.mktemp("data"))
