"""A search index in which the cost of a later page is independent of the number of reports."""

import operator
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
RANGE_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class Term(NamedTuple):
    """`operator_name` is a comparison, `in`, `~` (has words), or `and`, `or` or `not` of a tuple of terms."""

    field: str | None
    operator_name: str
    value: object


def to_milliseconds(timestamp):
    return timestamp and (timestamp - EPOCH) // MILLISECOND


def to_local_milliseconds(timestamp, zone):
    """Return naive local time, as Bugzilla stores it. It goes back an hour when DST ends."""
    return to_milliseconds(timestamp.astimezone(zone).replace(tzinfo=UTC))


def get_key_rank(key):
    """Return a number that sorts Jira keys by project, then by number."""
    project, _, number = key.rpartition("-")
    return int.from_bytes(project.encode().ljust(32, b"\0")) * 10**12 + int(number)


def make_in_term(field, values):
    return Term(
        field, "in", frozenset(value.lower() if isinstance(value, str) else value for value in values)
    )


def negate_term(term):
    return Term(None, "not", (term,))


def make_field_getters(zone):
    """Return, by field, a function from a report to a number, lower-case text, or a set of such texts."""
    text_fields = "project type status resolution priority severity reporter assignee summary description"
    return {
        **{
            name: lambda report, name=name: (getattr(report, name) or "").lower()
            for name in text_fields.split()
        },
        "id": lambda report: int(report.id),
        "key": lambda report: get_key_rank(report.key),
        "created": lambda report: to_milliseconds(report.created_at),
        "updated": lambda report: to_milliseconds(report.updated_at),
        "resolved": lambda report: to_milliseconds(report.resolved_at) or "",
        "created_local": lambda report: to_local_milliseconds(report.created_at, zone),
        "updated_local": lambda report: to_local_milliseconds(report.updated_at, zone),
        "component": lambda report: {name.lower() for name in report.components} or {""},
        "version": lambda report: {name.lower() for name in report.versions} or {""},
        "text": lambda report: f"{report.summary} {report.description}".lower(),
        "restricted": lambda report: report.restricted,
    }


class SearchResults:
    """A slice of a sorted list of reports."""

    def __init__(self, rows, start, stop, sort_key):
        self.rows = rows
        self.start = start
        self.stop = max(start, stop)
        self.sort_key = sort_key

    def __len__(self):
        return self.stop - self.start

    def get_page(self, offset, size):
        return self.rows[self.start + offset : min(self.start + offset + size, self.stop)]

    def skip_through(self, position):
        start = bisect_right(self.rows, position, self.start, self.stop, key=self.sort_key)
        return SearchResults(self.rows, start, self.stop, self.sort_key)


class Index:
    """An immutable set of reports. A query is sorted once, and bounds on its first column are bisected."""

    def __init__(self, reports, zone):
        self.reports = reports
        self.zone = zone
        self.field_getters = make_field_getters(zone)
        self.get_sorted_reports = lru_cache(64)(self.get_sorted_reports)

    def find_reports(self, terms, order):
        """`order` holds (field, sign) pairs, where -1 is descending. Ties go by id."""
        first_field, sign = order[0]
        bounds = [
            term for term in terms if term.field == first_field and term.operator_name in RANGE_OPERATORS
        ]
        other_terms = tuple(term for term in terms if term not in bounds)
        selected_ids = next((term.value for term in other_terms if term[:2] == ("id", "in")), None)
        if selected_ids is None:
            rows = self.get_sorted_reports(other_terms, order)
        else:
            rows = self.filter_and_sort(
                filter(None, (self.reports.get(str(report_id)) for report_id in selected_ids)),
                other_terms,
                order,
            )
        start, stop = 0, len(rows)
        for _, operator_name, value in bounds:
            is_lower = (operator_name[0] == ">") == (sign > 0)
            bisect = bisect_left if is_lower == operator_name.endswith("=") else bisect_right
            boundary = bisect(
                rows, sign * value, key=lambda report: sign * self.field_getters[first_field](report)
            )
            start, stop = (max(start, boundary), stop) if is_lower else (start, min(stop, boundary))
        return SearchResults(rows, start, stop, self.make_sort_key(order))

    def get_sorted_reports(self, terms, order):
        range_field = next(
            (
                term.field
                for term in terms
                if term.operator_name in RANGE_OPERATORS and term.field != "resolved"
            ),
            None,
        )
        if range_field is None:
            return self.filter_and_sort(self.reports.values(), terms, order)
        results = self.find_reports(
            [
                term
                for term in terms
                if term.operator_name not in RANGE_OPERATORS or term.field == range_field
            ],
            ((range_field, 1),),
        )
        return self.filter_and_sort(
            results.get_page(0, len(results)),
            [term for term in terms if term.operator_name in RANGE_OPERATORS],
            order,
        )

    def filter_and_sort(self, reports, terms, order):
        for term in terms:
            reports = filter(self.make_predicate(term), reports)
        return sorted(reports, key=self.make_sort_key(order))

    def make_sort_key(self, order):
        columns = [(self.field_getters[field], sign) for field, sign in (*order, ("id", 1))]
        return lambda report: [
            get_value(report) if sign > 0 else -get_value(report) for get_value, sign in columns
        ]

    def make_predicate(self, term):
        field, operator_name, value = term
        if field is None:
            predicates = [self.make_predicate(part) for part in value]
            combine = {"and": all, "or": any, "not": lambda results: not any(results)}[operator_name]
            return lambda report: combine(predicate(report) for predicate in predicates)
        get_value = self.field_getters[field]
        if operator_name == "in" and field in ("component", "version"):
            return lambda report: not value.isdisjoint(get_value(report))
        if operator_name == "in":
            return lambda report: get_value(report) in value
        if operator_name == "~":
            return lambda report: all(word in str(get_value(report)) for word in value.lower().split())
        return lambda report: (
            get_value(report) != "" and RANGE_OPERATORS[operator_name](get_value(report), value)
        )
