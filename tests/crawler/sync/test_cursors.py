"""The stored form of the cursors, which every later release must read."""

from datetime import UTC, datetime

import msgspec
import pytest

from bugmill.crawler.collector import Scope
from bugmill.crawler.sync.cursors import SITE_CURSOR_KEY, SiteState, SyncCursor
from bugmill.warehouse import Warehouse
from tests.crawler.helpers import make_reports

DAY_1, DAY_2, DAY_3 = (datetime(2020, 1, day, tzinfo=UTC) for day in (1, 2, 3))

SITE_STATE = SiteState(
    dialect="jira", signed_in=True, uses_api=False, invalidated_at=DAY_1, dialect_state=["service_desk:HELP"]
)
STORED_SITE_STATE = {
    "dialect": "jira",
    "signed_in": True,
    "by_api": False,
    "widened_at": "2020-01-01T00:00:00Z",
    "learned": ["service_desk:HELP"],
}
CURSOR = SyncCursor(
    changed_since=DAY_1,
    last_full_scan_at=DAY_2,
    fits_one_page=True,
    invalidated_at=DAY_3,
    retry_ids=["1"],
    member_ids=["1", "2"],
    has_comment_properties=True,
)
STORED_CURSOR = {
    "changed_since": "2020-01-01T00:00:00Z",
    "swept_at": "2020-01-02T00:00:00Z",
    "is_short": True,
    "widened_at": "2020-01-03T00:00:00Z",
    "again": ["1"],
    "members": ["1", "2"],
    "has_comment_properties": True,
}


@pytest.mark.parametrize(("state", "stored"), [(SITE_STATE, STORED_SITE_STATE), (CURSOR, STORED_CURSOR)])
def test_state_is_encoded_and_decoded_with_its_stored_keys(state, stored):
    assert msgspec.to_builtins(state) == stored
    assert msgspec.convert(stored, type(state)) == state


@pytest.mark.parametrize(
    ("scope", "expected_key"),
    [
        (Scope(), "{}"),
        (
            Scope("CORE", DAY_1, DAY_2, "a=b"),
            '{"project":"CORE","since":"2020-01-01T00:00:00Z","until":"2020-01-02T00:00:00Z","query":"a=b"}',
        ),
    ],
)
def test_cursor_key_is_stable(scope, expected_key):
    assert scope.cursor_key == expected_key


def test_harvest_writes_the_stored_keys(serve, harvest, warehouse):
    source = harvest(serve(make_reports(4), "jira", service_projects=("BETA",)), projects=["ALPHA"]).source
    cursors = Warehouse(warehouse).read_cursors()
    assert SITE_CURSOR_KEY == "site"
    assert cursors[source, "site"].keys() == STORED_SITE_STATE.keys()
    assert cursors[source, "site"]["learned"] == ["service_desk:BETA"]
    assert cursors[source, '{"project":"ALPHA"}'].keys() == STORED_CURSOR.keys()
