"""Build the search parameters that select a scope, for the REST API or for buglist.cgi."""

import re
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from urllib.parse import parse_qsl

from bugmill.crawler.collector import Scope
from bugmill.errors import UsageError

ParamList = list[tuple[str, str | int]]
Condition = dict[str, str]
"""One row of Bugzilla's custom search: `f` is the field, `o` the operator, `v` the value, `n` negation and
`j` the operator that joins a group. In a URL each key is followed by the row's number, as in `f1`."""

_TIME_ZONE_MARGIN = timedelta(hours=15)
"""A condition's date is read in the server's local time, so it is widened by more than any UTC offset."""
_DST_MARGIN = timedelta(minutes=70)
"""REST converts `last_change_time` to local time itself, which leaves only the hour that DST repeats."""

_PAGES_DIALECT = "bugzilla-pages"
_FIELDS_BY_REST_NAME = {
    "id": "bug_id",
    "status": "bug_status",
    "severity": "bug_severity",
    "summary": "short_desc",
    "creator": "reporter",
    "platform": "rep_platform",
    "whiteboard": "status_whiteboard",
    "url": "bug_file_loc",
    "type": "bug_type",
}
_SEARCH_FIELDS = (
    "alias assigned_to bug_file_loc bug_id bug_severity bug_status bug_type classification component "
    "keywords longdesc op_sys priority product qa_contact rep_platform reporter resolution short_desc "
    "status_whiteboard target_milestone version chfield chfieldfrom chfieldto chfieldvalue "
    "deadlinefrom deadlineto j_top"
).split()
_TEXT_FIELDS = ("short_desc", "longdesc", "status_whiteboard", "bug_file_loc")
_DISPLAY_PARAMS = (
    "order limit offset list_id query_format columnlist ctype human known_name query_based_on".split()
)
_ADVICE_BY_UNSUPPORTED_PARAM = {
    "last_change_time": "use --since",
    "creation_time": "write chfield=[Bug creation]&chfieldfrom=DATE",
    "quicksearch": "run it in a browser, choose Edit Search, and paste the URL of that search",
}
_EMAIL_PARAM = re.compile(r"email(type|assigned_to|reporter|qa_contact|cc|longdesc)?\d")
_CONDITION_PARAM = re.compile(r"(?P<key>[fovnj])(?P<number>\d{1,6})")
_MAX_QUOTED_NAME_LENGTH = 40


def build_search_params(
    dialect: str, scope: Scope, changed_since: datetime | None = None, after_id: int = 0
) -> ParamList:
    """Return the parameters that list the bugs in `scope` after `after_id`, in order of id."""
    params, user_conditions = _parse_query(dialect, scope.query or "")
    conditions = [{"f": "bug_id", "o": "greaterthan", "v": str(after_id)}]
    since = scope.get_min_updated_at(changed_since)
    if since and dialect == _PAGES_DIALECT:
        conditions.append(_make_time_condition("delta_ts", "greaterthaneq", since - _TIME_ZONE_MARGIN))
    elif since:
        params.append(("last_change_time", f"{(since - _DST_MARGIN).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"))
    if scope.until:
        conditions.append(_make_time_condition("creation_ts", "lessthan", scope.until + _TIME_ZONE_MARGIN))
    if scope.project:
        if any(name == "product" for name, _ in params):
            raise UsageError("Select products with --project or in the query, not in both.")
        params.append(("product", scope.project))
    # The numbers must run from 1 without a gap, or Bugzilla overwrites a condition with one of its own.
    for number, condition in enumerate(conditions + user_conditions, 1):
        params += [(f"{key}{number}", value) for key, value in condition.items()]
    return [*params, ("order", "bug_id")]


def is_out_of_scope(scope: Scope, created_at: datetime | None, updated_at: datetime | None) -> bool:
    """Return whether a bug was listed only because of the margins on the dates."""
    is_too_old = scope.since and updated_at and updated_at < scope.since
    is_too_new = scope.until and created_at and created_at >= scope.until
    return bool(is_too_old or is_too_new)


def _make_time_condition(field: str, operator: str, time: datetime) -> Condition:
    return {"f": field, "o": operator, "v": f"{time:%Y-%m-%d %H:%M:%S}"}


def _parse_query(dialect: str, query: str) -> tuple[ParamList, list[Condition]]:
    """Split the user's `query`, a query string or a search URL, into plain parameters and conditions."""
    query = re.sub(r"^[^=&]*\?", "", query.strip())
    params: ParamList = []
    conditions_by_number: dict[int, Condition] = {}
    custom_field_values: dict[str, list[str]] = {}
    for original_name, value in parse_qsl(query, keep_blank_values=True):
        name = _FIELDS_BY_REST_NAME.get(original_name, original_name)
        if match := _CONDITION_PARAM.fullmatch(name):
            conditions_by_number.setdefault(int(match["number"]), {})[match["key"]] = value
        elif name.startswith("cf_") or (name == "bug_type" and dialect != "mozilla"):
            # In a condition, a field that does not exist is an error. As a parameter, it is ignored.
            custom_field_values.setdefault(name, []).append(value)
        elif name not in _DISPLAY_PARAMS:
            _validate_param_name(dialect, name)
            params.append((name if dialect == _PAGES_DIALECT else original_name, value))
    values_by_name = dict(params)
    for field in _TEXT_FIELDS:
        # REST has a default match type, but buglist.cgi ignores a text field without one.
        if field in values_by_name and f"{field}_type" not in values_by_name:
            params.append((f"{field}_type", "allwordssubstr"))
    conditions = _order_conditions(conditions_by_number)
    if conditions and "j_top" in values_by_name:
        # A group keeps the user's OR from applying to the pagination and date conditions.
        conditions = [{"f": "OP", "j": str(values_by_name["j_top"])}, *conditions, {"f": "CP"}]
    for field, values in custom_field_values.items():
        conditions.append({"f": field, "o": "anyexact", "v": ",".join(values)})
    return [(name, value) for name, value in params if name != "j_top"], conditions


def _order_conditions(conditions_by_number: dict[int, Condition]) -> list[Condition]:
    """Return the conditions in order. Raises `UsageError` for a value without its field or operator."""
    for number, condition in conditions_by_number.items():
        is_complete = condition.get("f") and condition.get("o")
        if condition.get("v") and condition.get("f") != "noop" and not is_complete:
            raise UsageError(
                f"Bugzilla would ignore v{number} in the query and return every bug; give f{number} and "
                f"o{number} with it."
            )
    return [condition for _, condition in sorted(conditions_by_number.items()) if "f" in condition]


def _validate_param_name(dialect: str, name: str) -> None:
    if name in _SEARCH_FIELDS or name.removesuffix("_type") in _SEARCH_FIELDS or _EMAIL_PARAM.fullmatch(name):
        return
    if name == "creation_time" and dialect != _PAGES_DIALECT:
        return
    if name in _ADVICE_BY_UNSUPPORTED_PARAM:
        raise UsageError(
            f"The query parameter {name} is not supported; {_ADVICE_BY_UNSUPPORTED_PARAM[name]}."
        )
    if similar_names := get_close_matches(name, [*_SEARCH_FIELDS, *_FIELDS_BY_REST_NAME], 1):
        advice = f"did you mean {similar_names[0]}?"
    else:
        advice = "write the query like component=General&priority=P1."
    quoted_name = repr(name[:_MAX_QUOTED_NAME_LENGTH])
    raise UsageError(f"Bugzilla would ignore {quoted_name} in the query and return every bug; {advice}")
