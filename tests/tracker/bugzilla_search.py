"""The search behind both /rest/bug and buglist.cgi."""

import re
from datetime import UTC, datetime, timedelta

from tests.tracker.search import Term, make_in_term, negate_term, to_local_milliseconds, to_milliseconds

FIELDS = {
    "bug_id": "id",
    "product": "project",
    "component": "component",
    "version": "version",
    "bug_status": "status",
    "resolution": "resolution",
    "priority": "priority",
    "bug_severity": "severity",
    "assigned_to": "assignee",
    "reporter": "reporter",
    "short_desc": "summary",
    "creation_ts": "created_local",
    "delta_ts": "updated_local",
}
REST_NAMES = {"id": "bug_id", "status": "bug_status", "severity": "bug_severity", "summary": "short_desc"}
REST_NAMES |= {"creator": "reporter", "last_change_time": "delta_ts", "creation_time": "creation_ts"}
SORT_FIELDS = {"bug_id": "id", "changeddate": "updated_local", "opendate": "created_local"}
TEXT_SORT_FIELDS = ("product", "bug_status", "priority", "assigned_to", "resolution", "short_desc")
RANGE_OPERATORS = {"greaterthan": ">", "greaterthaneq": ">=", "lessthan": "<", "lessthaneq": "<="}
BY_ID = (("id", 1),)


class BugzillaError(Exception):
    """REST and the pages each present it in their own way."""

    def __init__(self, status, code, message, title="Error"):
        self.status = status
        self.code = code
        self.message = message
        self.title = title


def parse_time(text):
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise BugzillaError(400, 56, f"'{text}' is not a legal date.", "Illegal Date") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def parse_local_date(text, store):
    """A date in a custom filter is read as the server's local time, whatever zone it states."""
    if text.lower() == "now":
        text = "0h"
    if period := re.fullmatch(r"-?(\d+)([hdw])", text):
        hours = int(period[1]) * {"h": 1, "d": 24, "w": 168}[period[2]]
        return to_local_milliseconds(store.get_current_time() - timedelta(hours=hours), store.zone)
    return to_milliseconds(parse_time(text).replace(tzinfo=UTC))


def parse_condition(name, operator_name, text, store):
    if name not in FIELDS:
        raise BugzillaError(400, 108, f'Can\'t use "{name}" as a field name.', "Invalid Field Name")
    field = FIELDS[name]

    def convert_value(value):
        if field == "id":
            return int(value) if value.isdecimal() else 0
        return parse_local_date(value, store) if field.endswith("_local") else value.lower()

    if operator_name in RANGE_OPERATORS and field not in ("component", "version"):
        return Term(field, RANGE_OPERATORS[operator_name], convert_value(text))
    if operator_name in ("equals", "notequals", "anyexact"):
        values = [part.strip() for part in text.split(",")] if operator_name == "anyexact" else [text]
        term = make_in_term(field, ["" if value == "---" else convert_value(value) for value in values])
    elif operator_name in ("substring", "notsubstring", "allwordssubstr"):
        term = Term(field, "~", text)
    else:
        raise BugzillaError(
            400, 68000, f'Bugzilla does not support the search type "{operator_name}".', "Invalid Search Type"
        )
    return negate_term(term) if operator_name.startswith("not") else term


def join_terms(terms, join_operator):
    return [Term(None, "or", tuple(terms))] if terms and join_operator == "OR" else terms


def parse_custom_search(last_values, store, date_terms):
    """Each of `date_terms` takes the next slot after the number of custom filters, overwriting it."""
    slots = [int(name[1:]) for name in last_values if re.fullmatch(r"f\d+", name)]
    date_terms_by_slot = dict(enumerate(date_terms, len(slots) + 1))
    groups = [([], None)]
    for slot in sorted({*slots, *date_terms_by_slot}):
        name, operator_name, text = (last_values.get(f"{letter}{slot}") for letter in "fov")
        if slot in date_terms_by_slot:
            term = date_terms_by_slot[slot]
        elif name == "OP":
            groups.append(([], slot))
            continue
        elif name == "CP" and len(groups) > 1:
            terms, slot = groups.pop()
            term = Term(None, "and", tuple(join_terms(terms, last_values.get(f"j{slot}"))))
        elif name not in ("noop", "") and operator_name and text:
            term = parse_condition(name, operator_name, text, store)
        else:
            continue
        groups[-1][0].append(negate_term(term) if last_values.get(f"n{slot}") else term)
    return join_terms([term for terms, _ in groups for term in terms], last_values.get("j_top"))


def parse_terms(params, store, date_terms=()):
    """Unknown parameters are ignored."""
    last_values = {name: values[-1] for name, values in params.items()}
    terms = parse_custom_search(last_values, store, date_terms)
    for name, field in FIELDS.items():
        values = [value for value in params.get(name, ()) if value]
        if values and name in ("short_desc", "assigned_to", "reporter"):
            terms.append(Term(field, "~", values[-1]))
        elif values and name == "bug_id":
            terms.append(parse_condition(name, "anyexact", ",".join(values), store))
        elif values and not field.endswith("_local"):
            terms.append(make_in_term(field, ["" if value == "---" else value for value in values]))
    field = "created_local" if last_values.get("chfield") == "[Bug creation]" else "updated_local"
    for name, operator_name in (("chfieldfrom", ">="), ("chfieldto", "<=")):
        if last_values.get(name):
            terms.append(Term(field, operator_name, parse_local_date(last_values[name], store)))
    return terms


def parse_rest_terms(request, store):
    params = {REST_NAMES.get(name, name): values for name, values in request.params.items()}
    date_terms = [
        Term(FIELDS[name], ">=", to_local_milliseconds(parse_time(params[name][-1]), store.zone))
        for name in ("delta_ts", "creation_ts")
        if params.get(name, [""])[-1]
    ]
    return parse_terms(params, store, date_terms)


def parse_order(request, default=BY_ID):
    """Unknown columns are dropped."""
    order = []
    for column in request.get_list_param("order"):
        name, _, direction = column.lower().removeprefix("bugs.").partition(" ")
        if name in SORT_FIELDS:
            order.append((SORT_FIELDS[name], -1 if direction == "desc" else 1))
        elif name in TEXT_SORT_FIELDS and direction != "desc":
            order.append((FIELDS[name], 1))
    return tuple(order) or default


def get_integer_param(request, name):
    """Perl reads what is not a number as 0."""
    text = request.get_param(name)
    return None if text is None else int(text) if text.isdecimal() else 0


def check_criteria(is_rejected):
    if is_rejected:
        message = "You may not search, or create saved searches, without any search terms."
        raise BugzillaError(400, 1000, message, "Parameters Required")
