from datetime import UTC, datetime

import pytest
from babel.dates import format_datetime
from hypothesis import given, settings
from hypothesis import strategies as st

from bugmill.errors import FormatError
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time

LOCALES = "cs da de es et fi fr hu is it ja ko nb nl pl pt ro ru sk sv tr uk zh".split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("14/ago/24 9:30 AM", "2024-08-14T09:30Z"),
        ("03/dic/24 5:45 p. m.", "2024-12-03T17:45Z"),
        ("03/DIC/24 17:45", "2024-12-03T17:45Z"),
        ("30/oct./26 4:01 PM", "2026-10-30T16:01Z"),
        ("02/févr./24 12:05 AM", "2024-02-02T00:05Z"),
        ("05/Mrz/24 10:00", "2024-03-05T10:00Z"),
        ("05/сен/24 10:00", "2024-09-05T10:00Z"),
        ("05/十一月/24 3:10 下午", "2024-11-05T15:10Z"),
        ("2024年5月4日 午後3:10", "2024-05-04T15:10Z"),
        ("14 de mayo de 2024 9:30", "2024-05-14T09:30Z"),
        ("Do, 12 Dez 2024 13:52:39 +0100", "2024-12-12T12:52:39Z"),
        ("mar., 5 nov. 2024 10:00:00 +0000", "2024-11-05T10:00Z"),
        ("火, 5 11 2024 10:00:00 +0900", "2024-11-05T01:00Z"),
        ("5. März 2024 10:00 CET", "2024-03-05T09:00Z"),
        ("2024-03-05 10:00 MEZ", "2024-03-05T09:00Z"),
        ("5. Juli 2024 10:00:00 MESZ", "2024-07-05T08:00Z"),
        ("Di Mär 05 10:00:00 MEZ 2024", "2024-03-05T09:00Z"),
        ("05/Okt/24 3:10 nachm.", "2024-10-05T15:10Z"),
        ("05/Okt/24 12:10 vorm.", "2024-10-05T00:10Z"),
        ("05/Okt/24 3:10 nachm. MESZ", "2024-10-05T13:10Z"),
    ],
)
def test_parse_time_reads_translated_dates(text, expected):
    assert parse_time(text, ParseOptions()) == datetime.fromisoformat(expected)


@pytest.mark.parametrize("text", ["3 days ago", "14/xyz/24 9:30", "mardi", "2024-03-05 10:00 MART"])
def test_parse_time_rejects_text_that_is_not_a_date(text):
    with pytest.raises(FormatError):
        parse_time(text, ParseOptions())


@pytest.mark.parametrize("locale", LOCALES)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    time=st.datetimes(datetime(2001, 1, 1), datetime(2040, 1, 1)),  # noqa: DTZ001
    pattern=st.sampled_from(["dd/MMM/yy h:mm a", "EEE, d MMM yyyy HH:mm:ss Z", "EEEE d MMMM yyyy HH:mm"]),
)
@pytest.mark.slow
def test_parse_time_round_trips_in_every_locale(locale, time, pattern):
    time = time.replace(second=0, microsecond=0, tzinfo=UTC)
    assert parse_time(format_datetime(time, pattern, locale=locale), ParseOptions()) == time
