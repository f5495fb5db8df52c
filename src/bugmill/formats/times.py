"""Parsing times in the formats that trackers and spreadsheets write."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from dateutil import parser

from bugmill.common.timestamps import EPOCH
from bugmill.errors import FormatError
from bugmill.formats.date_translation import translate_date
from bugmill.formats.options import ParseOptions

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_NUMBER = re.compile(r"\d+(\.\d+)?")
_NUMERIC_DATE = re.compile(r"(?:\w+,? )?(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_DATE_AND_CLOCK = re.compile(r"([^\s:]+) (\d\d?):(\d\d)(?::(\d\d))?")
_UTC_OFFSET_HOURS = {
    **{"UT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "MSK": 3},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "UTC": 0, "GMT": 0, "Z": 0},
    **{"WEZ": 0, "WESZ": 1, "MEZ": 1, "MESZ": 2, "OEZ": 2, "OESZ": 3},  # German
}
_COMPACT_DATE_LENGTHS = (len("YYYYMMDD"), len("YYYYMMDDhhmmss"))
_MIN_SPREADSHEET_DAYS, _MAX_SPREADSHEET_DAYS = 20_000, 80_000
_MIN_UNIX_SECONDS, _MAX_UNIX_SECONDS = 1e8, 1e11
_SECONDS_PER_DAY = 86_400
_MIN_YEAR = 1900
_MAX_DATE_LENGTH = 200
_PLACEHOLDERS = ("0000-00-00", "0001-01-01", "9999-12-31")
_DEFAULT_DATE = datetime(4, 1, 1)  # noqa: DTZ001
"""Fills in missing parts. Its year is below `_MIN_YEAR`, so a date without a year is rejected."""


def parse_time(value: str | float | None, options: ParseOptions) -> datetime | None:
    """Return `value` as an aware time, by default in `options.zone`, or None if it is a placeholder."""
    if not value or (isinstance(value, str) and value.startswith(_PLACEHOLDERS)):
        return None
    time = parse_literal_time(value, options)
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(options.zone))


def parse_literal_time(value: str | float, options: ParseOptions) -> datetime:
    """Return `value` as a time, which is naive if it has no zone. Raise `FormatError` if it is invalid."""
    text = value if isinstance(value, str) else str(value)
    try:
        try:
            return _parse_english_time(text, options)
        except (ValueError, FormatError):
            return _parse_english_time(translate_date(text[:_MAX_DATE_LENGTH]), options)
    except (ValueError, OverflowError) as error:
        raise FormatError(f"{text[:40]!r} is not a date; give its pattern with --date-format") from error


def _parse_english_time(text: str, options: ParseOptions) -> datetime:
    try:
        if options.date_format:
            return datetime.strptime(text, options.date_format)  # noqa: DTZ007
        if text[4:5] == "-":
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    if match := _DATE_AND_CLOCK.fullmatch(text):
        return _parse_date_cached(match[1], options).replace(
            hour=int(match[2]), minute=int(match[3]), second=int(match[4] or 0)
        )
    return _parse_number(text) if _NUMBER.fullmatch(text) else _parse_free_form(text, options)


def find_date_orders(text: str) -> set[str] | None:
    """Return the valid orders (`dmy`, `mdy`, `ymd`) of a date like 01/02/2024, or None if none is needed."""
    match = _NUMERIC_DATE.match(text)
    if not match or (match[1] == match[3] and len(match[4]) == 4):
        return None
    first, separator, second, third = int(match[1]), match[2], int(match[3]), match[4]
    can_end_with_day = len(third) == 2 and int(third) <= 31
    is_valid_by_order = {
        "dmy": first <= 31 and second <= 12,
        "mdy": first <= 12 and second <= 31,
        "ymd": can_end_with_day and second <= 12 and (first > 31 or separator == "-"),
    }
    return {order for order, is_valid in is_valid_by_order.items() if is_valid} or None


def _parse_number(text: str) -> datetime:
    """Parse a compact date, a spreadsheet's serial day number, or Unix seconds or milliseconds."""
    number = float(text)
    if len(text) in _COMPACT_DATE_LENGTHS and text.isdigit():
        return parser.parse(text)
    if _MIN_SPREADSHEET_DAYS < number < _MAX_SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * _SECONDS_PER_DAY))
    if number < _MIN_UNIX_SECONDS:
        raise ValueError(text)
    return EPOCH + timedelta(milliseconds=number if number > _MAX_UNIX_SECONDS else number * 1000)


@lru_cache(maxsize=16_384)
def _parse_date_cached(text: str, options: ParseOptions) -> datetime:
    """Free-form parsing is slow, and a file has far fewer distinct dates than times."""
    return _parse_free_form(text, options)


def _parse_free_form(text: str, options: ParseOptions) -> datetime:
    year_first = text[:4].isdigit()
    if options.date_format and find_date_orders(text):
        raise ValueError(text)
    time = parser.parse(
        text,
        default=_DEFAULT_DATE,
        dayfirst=options.date_order == "dmy" and not year_first,
        yearfirst=options.date_order == "ymd",
        tzinfos=lambda name, offset: _resolve_zone(name, offset, options),
    )
    if time.year < _MIN_YEAR:
        raise ValueError(text)
    return time


def _resolve_zone(name: str | None, offset: int | None, options: ParseOptions) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    # An abbreviation such as CST or IST is ambiguous, so its meaning in `options.zone` takes precedence.
    for month in (1, 7):
        local = datetime(2020, month, 1, tzinfo=ZoneInfo(options.zone))
        if local.tzname() == name:
            return timezone(local.utcoffset() or timedelta())
    if name not in _UTC_OFFSET_HOURS:
        raise FormatError(f"the time zone {name} is ambiguous; name it with --timezone")
    return timezone(timedelta(hours=_UTC_OFFSET_HOURS[name]))
