from random import Random

import pytest

from bugmill import NotEnoughDataError, build
from bugmill.datasets import tables, workspace
from bugmill.datasets.synthetic import generate_reports
from tests.datasets.directories import read_files
from tests.report_factories import make_report, make_time, read_rows_by_key, store_reports


@pytest.fixture(scope="module")
def shuffled_warehouse(tmp_path_factory):
    reports, path = list(generate_reports(1200)), tmp_path_factory.mktemp("shuffled_warehouse") / "warehouse"
    Random(0).shuffle(reports)
    store_reports(path, reports[:500])
    return store_reports(path, reports[400:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "settings"),
    [("triage", {"split": "random"}), ("pairs", {"negatives": "hard"}), ("retrieval", {})],
)
def test_snapshot_bytes_are_independent_of_import_order_and_thread_count(
    generated_warehouse, shuffled_warehouse, tmp_path, monkeypatch, task, settings
):
    monkeypatch.setattr(tables, "_ROW_GROUP_SIZE", 256)
    for name, warehouse, threads, batch in (
        ("a", generated_warehouse, 1, 100),
        ("b", shuffled_warehouse, 4, 777),
    ):
        monkeypatch.setattr(workspace, "THREAD_COUNT", threads)
        monkeypatch.setattr(workspace, "BATCH_ROWS", batch)
        snapshot = build(task, warehouse, tmp_path / name, **settings)
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")
    if task != "pairs":
        reports = read_rows_by_key(snapshot, "reports")
        assert all(
            row["summary"] == reports[key]["summary"]
            for key, row in read_rows_by_key(snapshot, "train").items()
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"test_from": make_time(99)}, "`bugmill build --test-from`"),
        ({"ratios": (999, 1, 20)}, "`bugmill build --ratios`"),
    ],
)
def test_empty_split_error_names_the_command_that_has_the_option(tmp_path, settings, advice):
    warehouse = store_reports(
        tmp_path / "warehouse", [make_report(day, resolved_at=make_time(100)) for day in range(30)]
    )
    with pytest.raises(NotEnoughDataError, match=advice):
        build("triage", warehouse, tmp_path / "snapshot", **settings)
