"""Build the JQL that selects a scope."""

import json
import re
from datetime import datetime

from bugmill.common.timestamps import to_microseconds
from bugmill.crawler.collector import Scope
from bugmill.errors import UsageError

_QUOTED_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_ORDER_BY = re.compile(r"\border\s+by\b", re.IGNORECASE)


def to_epoch_milliseconds(time: datetime) -> int:
    return max(0, to_microseconds(time) // 1000)


def build_jql(scope: Scope, changed_since: datetime | None = None) -> str:
    """Return a JQL condition. Times are numbers, since Jira reads a quoted date in the account's zone."""
    clauses = [f"project = {json.dumps(scope.project, ensure_ascii=False)}"]
    if min_updated_at := scope.get_min_updated_at(changed_since):
        clauses.append(f"updated >= {to_epoch_milliseconds(min_updated_at)}")
    if scope.until:
        clauses.append(f"created < {to_epoch_milliseconds(scope.until)}")
    if scope.query and (condition := _extract_condition(scope.query)):
        clauses.append(f"({condition})")
    return " AND ".join(clauses)


def _extract_condition(query: str) -> str:
    """Return the user's `query` without its ORDER BY clause, since pagination needs its own order."""
    masked_query = _QUOTED_STRING.sub(lambda match: "_" * len(match[0]), query)
    if not _has_balanced_parentheses(masked_query):
        raise UsageError(f"The query {query!r} has unbalanced parentheses; correct the JQL.")
    order_by = _ORDER_BY.search(masked_query)
    return query[: order_by.start() if order_by else None].strip()


def _has_balanced_parentheses(text: str) -> bool:
    depth = 0
    for character in text:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth < 0:
            return False
    return depth == 0
