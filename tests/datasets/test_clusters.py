import pytest

from bugmill import NotEnoughDataError, build
from tests.report_factories import make_duplicate, make_tracker_reports, store_reports


@pytest.mark.slow
@pytest.mark.parametrize("task", ["pairs", "retrieval"])
def test_build_explains_that_there_are_no_duplicate_links(tmp_path, task):
    with pytest.raises(NotEnoughDataError, match="linked as duplicates"):
        build(
            task,
            store_reports(tmp_path / "warehouse", make_tracker_reports(make_duplicate(3))),
            tmp_path / "snapshot",
        )
