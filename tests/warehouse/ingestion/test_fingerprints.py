"""`HarvestResult.updated` counts changes that leave `updated_at` as it was."""

import pytest

import bugmill
from bugmill.records import Comment
from tests.crawler.helpers import UNLIMITED_RATE
from tests.tracker import DIALECTS
from tests.tracker.samples import START, make_report


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
def test_full_harvest_counts_renamed_components_and_edited_comments(serve, tmp_path, dialect):
    def harvest(tracker, full=False):
        return bugmill.harvest(tracker.url, tmp_path, full=full, rate=UNLIMITED_RATE, ignore_robots=True)

    comment = Comment("41", "dev01", START, "Text")
    reports = [make_report(index, components=("Core",)) for index in (1, 2, 3)]
    tracker = serve([*reports, make_report(4, comments=(comment,))], dialect)
    harvest(tracker)
    assert harvest(tracker, full=True).updated == 0
    for index in (1, 2):
        tracker.add(make_report(index, components=("Kernel",)), touch=False)
    tracker.add(make_report(4, comments=(Comment("41", "dev01", START, "Edited"),)), touch=False)
    assert harvest(tracker).updated == 0
    result = harvest(tracker, full=True)
    assert (result.added, result.updated) == (0, 3)
