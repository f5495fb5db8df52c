"""Translating the month names, weekday names and day periods in a date to English, with Babel's CLDR data."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from bugmill.formats.column_names import normalize_name

_LOCALES = "en cs da de es et fi fr hu is it ja ko nb nl pl pt ro ru sk sv tr uk zh zh_Hant".split()
"""No word names different months in two of these. Croatian, for one, would conflict with Czech and Polish."""
_ENGLISH_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_JAVA_MONTHS = {"mrz": "Mar"}
"""Java 8 abbreviations that are neither in CLDR nor a prefix of a month's name."""
_JAVA_PERIODS = {"vorm.": "AM", "nachm.": "PM"}
"""German day periods that Java took from older versions of CLDR."""
_MIN_PREFIX_LENGTH = 3
_CONNECTIVES = frozenset(["de", "del", "a", "as", "las", "um", "uhr", "om", "alle", "ore", "kl", "г", "в"])  # noqa: RUF001

_WORD = re.compile(r"[^\W\d_]+(?:-feira)?\.?")
_CLOCK = r"(?P<clock>\d\d?:\d\d(?::\d\d)?)"
_ZONE = re.compile(r"(?:(?<=:\d\d)|(?<=[AP]M)) [A-Z]{3,5}$")
"""Left as it is, because a zone abbreviation can spell a month or weekday in some language."""
_CJK_SHORT_YEAR = re.compile(r"(?<!\d)(\d\d)(?=[年년])")
_CJK_MONTH = re.compile(r"(?<!\d)(1[0-2]|0?[1-9]) ?[月월]")
_CJK_SUFFIX = re.compile(r"(?<=\d)[年년日일]")
_RFC_822_NUMERIC_MONTH = re.compile(r"(?<=\D, )(\d\d?) (1[0-2]|0?[1-9])(?= \d{4} )")
"""Java 8 abbreviates Japanese, Korean and Czech months to their numbers."""


class _DateNames(NamedTuple):
    months: dict[str, str]
    weekdays: frozenset[str]
    periods: dict[str, str]
    clock_patterns: tuple[re.Pattern[str], ...]


def translate_date(text: str) -> str:
    """Return `text` with English month names and day periods, and without its weekday."""
    date_names = _load_date_names()
    for pattern in date_names.clock_patterns:
        text, replacement_count = pattern.subn(
            lambda match: f" {match['clock']} {date_names.periods[normalize_name(match['period'])]}", text
        )
        if replacement_count:
            break
    text = _RFC_822_NUMERIC_MONTH.sub(lambda match: f"{match[1]} {_ENGLISH_MONTHS[int(match[2]) - 1]}", text)
    text = _CJK_SUFFIX.sub(" ", _CJK_SHORT_YEAR.sub(r"20\1", text))
    text = _CJK_MONTH.sub(lambda match: f" {_ENGLISH_MONTHS[int(match[1]) - 1]} ", text)
    zone_match = _ZONE.search(text)
    text, zone = (text[: zone_match.start()], zone_match[0]) if zone_match else (text, "")
    # A word such as the French "mar." can be a weekday or a month. The weekday comes first.
    month_matches = [match for match in _WORD.finditer(text) if normalize_name(match[0]) in date_names.months]

    def translate_word(match: re.Match[str]) -> str:
        word = normalize_name(match[0])
        if month_matches and match.start() == month_matches[-1].start():
            return date_names.months[word]
        return "" if word in date_names.weekdays or word in _CONNECTIVES else match[0]

    translated = _WORD.sub(translate_word, text).replace("()", "") + zone
    return " ".join(translated.split()).replace("/ ", "/").replace(" /", "/").strip(", ")


@cache
def _load_date_names() -> _DateNames:
    from babel import dates

    months = dict(_JAVA_MONTHS)
    weekdays: set[str] = set()
    periods = dict(_JAVA_PERIODS)
    for locale in _LOCALES:
        for width in ("abbreviated", "wide"):
            for context in ("format", "stand-alone"):
                for number, name in dates.get_month_names(width, context, locale).items():
                    months[normalize_name(name)] = _ENGLISH_MONTHS[number - 1]
                weekdays.update(map(normalize_name, dates.get_day_names(width, context, locale).values()))
        names = dates.get_period_names("abbreviated", "format", locale)
        periods |= {names[period]: period.upper() for period in ("am", "pm") if period in names}
    # Java 8 abbreviates some weekdays to two letters where CLDR has three.
    weekdays.update([name[:2] for name in weekdays if len(name) == _MIN_PREFIX_LENGTH])
    alternatives = "|".join(r"\.?\s?".join(re.findall(r"\w+", name)) + r"\.?" for name in periods)
    period = rf"(?P<period>{alternatives})"
    patterns = (rf"{_CLOCK}\s?{period}(?!\w)", rf"(?<![^\W\d日]){period}\s?{_CLOCK}")
    return _DateNames(
        _find_unique_prefixes(months) | months,
        frozenset(weekdays),
        {normalize_name(name): english for name, english in periods.items()},
        tuple(re.compile(pattern, re.IGNORECASE) for pattern in patterns),
    )


def _find_unique_prefixes(months: dict[str, str]) -> dict[str, str]:
    """Return the prefixes that denote one month, since abbreviations differ between CLDR versions."""
    months_by_prefix: dict[str, set[str]] = defaultdict(set)
    for name, month in months.items():
        for length in range(_MIN_PREFIX_LENGTH, len(name)):
            months_by_prefix[name[:length]].add(month)
    return {prefix: matches.pop() for prefix, matches in months_by_prefix.items() if len(matches) == 1}
