"""Inferring the order of day, month and year from all the dates in a table."""

import re
from collections.abc import Iterable

from bugmill.errors import FormatError
from bugmill.formats.date_translation import translate_date
from bugmill.formats.times import find_date_orders


def infer_date_order(dates: Iterable[tuple[str, str]]) -> str | None:
    """Return the one order that fits all `dates`, pairs of a location and a text, or None if none is needed.

    Raises `FormatError` if no order fits, or several do.
    """
    candidates, example = {"dmy", "mdy", "ymd"}, ""
    for location, text in dates:
        orders = find_date_orders(text)
        if orders and not candidates & orders:
            raise FormatError(
                f"the dates {example!r} and {text!r} ({location}) differ in day and month order"
            )
        if orders and not candidates <= orders:
            candidates, example = candidates & orders, text
    if not example:
        return None
    if len(candidates) > 1:
        day_first, month_first = _suggest_patterns(translate_date(example))
        raise FormatError(
            f"day and month cannot be told apart in dates like {example!r}; "
            f"add --date-format '{day_first}' or --date-format '{month_first}'"
        )
    return candidates.pop()


def _suggest_patterns(example: str) -> tuple[str, str]:
    """Return the day-first and the month-first `strptime` pattern for the date `example`."""
    date, _, time = example.partition(" ")
    separator = re.sub(r"\d", "", date)[:1]
    suffix = "%Y" if date[-4:].isdigit() else "%y"
    if time:
        is_twelve_hour = time.upper().endswith("M")
        directives = ["%I" if is_twelve_hour else "%H", "%M", "%S"][: time.count(":") + 1]
        suffix += f" {':'.join(directives)}{' %p' if is_twelve_hour else ''}"
    return separator.join(["%d", "%m", suffix]), separator.join(["%m", "%d", suffix])
