"""Infer a Bugzilla's time zone, which its web pages never state.

Its bug lists show naive local times and its history pages ambiguous abbreviations, while its XML has UTC
offsets. Any zone that matches every offset and abbreviation seen so far reads those bugs' times correctly.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones


def filter_zones_by_offset(zone_names: list[str], time: datetime) -> list[str]:
    """Return the zones that have the UTC offset of `time`.

    If none of `zone_names` does, as at first or after a server has moved, all zones are candidates.
    """

    def has_offset(zone: ZoneInfo) -> bool:
        return time.astimezone(zone).utcoffset() == time.utcoffset()

    return _filter_zones(zone_names, has_offset) or _filter_zones(list(_load_zones()), has_offset)


def filter_zones_by_abbreviation(zone_names: list[str], local_time: datetime, abbreviation: str) -> list[str]:
    """Return those of `zone_names` that use `abbreviation` at `local_time`, or all of them if none does."""

    def has_abbreviation(zone: ZoneInfo) -> bool:
        return any(local_time.replace(tzinfo=zone, fold=fold).tzname() == abbreviation for fold in (0, 1))

    return _filter_zones(zone_names, has_abbreviation) or zone_names


def _filter_zones(zone_names: list[str], predicate: Callable[[ZoneInfo], bool]) -> list[str]:
    return [name for name in zone_names if (zone := _load_zones().get(name)) and predicate(zone)]


@cache
def _load_zones() -> dict[str, ZoneInfo]:
    """Return UTC and the Area/Location zones, which every machine that reads the payloads will have."""
    location_names = (name for name in sorted(available_timezones()) if "/" in name)
    return {name: ZoneInfo(name) for name in ("UTC", *location_names)}
