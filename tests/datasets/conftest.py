import pytest

from bugmill.datasets.synthetic import generate_reports
from bugmill.records import DUPLICATE, Link
from tests.report_factories import (
    make_change,
    make_duplicate,
    make_report,
    make_time,
    make_tracker_reports,
    store_reports,
)


@pytest.fixture(scope="session")
def generated_warehouse(tmp_path_factory):
    """A warehouse of 1,200 generated reports."""
    return store_reports(tmp_path_factory.mktemp("generated") / "warehouse", generate_reports(1200))


@pytest.fixture(scope="session")
def linked_warehouse(tmp_path_factory):
    reports = make_tracker_reports(
        *(make_duplicate(1, 3), make_duplicate(2, 1), make_duplicate(3, 2)),  # A cycle.
        *(make_duplicate(4, 5), make_duplicate(5, 4, 5)),  # In both directions, and to itself.
        make_duplicate(7, 6, project="Q"),
        make_report(8, key="Q-1", changes=(make_change(20, "key", "P-8", "Q-1"),)),
        make_duplicate(9, 8),
        *(make_duplicate(10, 999), make_duplicate(11, 999)),  # Through a report that the warehouse lacks.
        make_report(12, links=(Link(DUPLICATE, False, "13", None),)),
        make_report(13, resolution="Duplicate", resolved_at=make_time(15)),
        make_report(14, links=(Link("blocks", True, "15", "P-15"),)),
        *(make_duplicate(number) for number in range(16, 30)),
        make_duplicate(31, 30, changes=(make_change(32, "link", None, "P-30"),)),
        make_duplicate(33, 32, resolution="", resolved_at=None, updated_at=make_time(50)),
        make_duplicate(60, 34),
        make_duplicate(61, 998),
        size=70,
    )
    return store_reports(tmp_path_factory.mktemp("linked_warehouse") / "warehouse", reports)
