"""The part of JQL that harvesters use, quirks included."""

import re
from datetime import datetime

from tests.tracker.search import (
    RANGE_OPERATORS,
    Term,
    get_key_rank,
    make_in_term,
    negate_term,
    to_milliseconds,
)

TOKEN_PATTERN = re.compile(
    r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[<>!]=|!~|[=<>~(),]|[^\s=<>!~(),"']+)"""
)
RESERVED_WORDS = {
    *("a", "access", "add", "after", "all", "an", "and", "any", "as", "before", "by", "cf", "check", "count"),
    *("create", "date", "empty", "end", "file", "for", "from", "group", "if", "in", "index", "int", "is"),
    *("max", "min", "not", "null", "on", "or", "order", "select", "set", "size", "table", "to", "user"),
}
FIELDS = {
    **{name: name for name in ("project", "status", "resolution", "priority", "assignee", "reporter")},
    **{name: name for name in ("component", "summary", "description", "text", "type")},
    **dict.fromkeys(("id", "key", "issue", "issuekey"), "key"),
    **dict.fromkeys(("created", "createddate"), "created"),
    **dict.fromkeys(("updated", "updateddate"), "updated"),
    **dict.fromkeys(("resolved", "resolutiondate"), "resolved"),
    "issuetype": "type",
    "affectedversion": "version",
}
DATE_FIELDS = ("created", "updated", "resolved")
MINUTES_BY_UNIT = {"": 1, "m": 1, "h": 60, "d": 1440, "w": 10_080}
MATCH_NOTHING = make_in_term("id", [])


class JqlError(Exception):
    pass


def unquote_token(token):
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "\"'" else token


class Query:
    """`terms` and `order` for `ReportStore.search`. Unknown values go in `validation_errors`."""

    def __init__(self, text, store, authenticated, *, id_ranges=True):
        self.store = store
        self.authenticated = authenticated
        self.id_ranges = id_ranges
        if TOKEN_PATTERN.sub("", text).strip():
            raise JqlError("Error in the JQL Query: The quoted string has not been completed.")
        self.tokens, self.validation_errors = TOKEN_PATTERN.findall(text)[::-1], []
        self.terms = (
            [] if self.peek_token() in ("", "order") else self.flatten_conjunction(self.parse_disjunction())
        )
        self.order = self.parse_order_by() if self.accept_token("order") else (("key", -1),)
        if self.tokens:
            self.raise_syntax_error("either 'OR' or 'AND'")

    def flatten_conjunction(self, term):
        return (
            [leaf for part in term.value for leaf in self.flatten_conjunction(part)]
            if term.operator_name == "and"
            else [term]
        )

    def peek_token(self):
        return self.tokens[-1].lower() if self.tokens else ""

    def accept_token(self, *words):
        return self.tokens.pop().lower() if self.peek_token() in words else None

    def expect_token(self, *words):
        return self.accept_token(*words) or self.raise_syntax_error(" or ".join(repr(word) for word in words))

    def raise_syntax_error(self, expected):
        actual = f"but got '{self.tokens[-1]}'" if self.tokens else "before the end of the query"
        raise JqlError(f"Error in the JQL Query: Expecting {expected} {actual}.")

    def parse_list(self, parse_item, separator):
        parts = [parse_item()]
        while self.accept_token(separator):
            parts.append(parse_item())
        return tuple(parts)

    def parse_disjunction(self):
        parts = self.parse_list(lambda: Term(None, "and", self.parse_list(self.parse_clause, "and")), "or")
        return parts[0] if len(parts) == 1 else Term(None, "or", parts)

    def parse_order_by(self):
        def parse_sort_column():
            field = self.parse_field()
            if field not in ("key", *DATE_FIELDS[:2]):
                raise JqlError(f"Not able to sort using field '{field}'.")
            direction = self.accept_token("asc", "desc") or ("asc" if field == "key" else "desc")
            return field, 1 if direction == "asc" else -1

        self.expect_token("by")
        return self.parse_list(parse_sort_column, ",")

    def parse_field(self):
        name = unquote_token(self.parse_value())
        if name.lower() not in FIELDS:
            raise JqlError(f"Field '{name}' does not exist or you do not have permission to view it.")
        return FIELDS[name.lower()]

    def parse_value(self):
        if self.accept_token("empty", "null"):
            return '""'
        if self.peek_token() in RESERVED_WORDS:
            raise JqlError(
                f"Error in the JQL Query: '{self.tokens[-1]}' is a reserved JQL word. "
                "You must surround it in quotation marks to use it in a query."
            )
        if not self.tokens or self.peek_token()[0] in "=<>!~(),":
            self.raise_syntax_error("a value")
        return self.tokens.pop()

    def parse_clause(self):
        if self.accept_token("not"):
            return negate_term(self.parse_clause())
        if self.accept_token("("):
            term = self.parse_disjunction()
            self.expect_token(")")
            return term
        field = self.parse_field()
        operator_name = self.expect_token("=", "!=", "~", "!~", "in", "not", "is", *RANGE_OPERATORS)
        if operator_name in RANGE_OPERATORS:
            return self.make_range_term(field, operator_name, self.parse_value())
        is_negated = (
            operator_name in ("!=", "!~")
            or (operator_name == "not" and self.expect_token("in"))
            or (operator_name == "is" and self.accept_token("not"))
        )
        if operator_name in ("in", "not"):
            self.expect_token("(")
            term = self.make_membership_term(field, self.parse_list(self.parse_value, ","))
            self.expect_token(")")
        else:
            term = (
                Term(field, "~", unquote_token(self.parse_value()))
                if "~" in operator_name
                else self.make_membership_term(field, [self.parse_value()])
            )
        # A negation never matches an empty field.
        return Term(None, "not", (term, make_in_term(field, [""]))) if is_negated else term

    def make_membership_term(self, field, tokens):
        values = [unquote_token(token) for token in tokens]
        if field == "key":
            return make_in_term(
                "id", [int(report.id) for report in map(self.resolve_issue, values) if report]
            )
        if field == "project":
            return make_in_term(field, filter(None, map(self.resolve_project, values)))
        if field in DATE_FIELDS:
            return make_in_term(
                field, [unquote_token(token) and self.parse_date(field, token) for token in tokens]
            )
        return make_in_term(field, ["" if value.lower() == "unresolved" else value for value in values])

    def resolve_project(self, value):
        key = self.store.dialect.find_project_key(value)
        if key is None:
            self.validation_errors.append(f"The value '{value}' does not exist for the field 'project'.")
        return key

    def resolve_issue(self, value):
        report = self.store.get_visible_report(value.upper(), self.authenticated)
        if report is None and not value.isdecimal():
            self.validation_errors.append(f"An issue with key '{value}' does not exist for field 'key'.")
        return report

    def make_range_term(self, field, operator_name, token):
        if field in DATE_FIELDS:
            return Term(field, operator_name, self.parse_date(field, token))
        if field != "key":
            raise JqlError(f"The operator '{operator_name}' is not supported by the '{field}' field.")
        # Not a comparison of ids: it looks the issue up, then compares key numbers within its project.
        anchor = self.resolve_issue(unquote_token(token))
        if anchor is None or (unquote_token(token).isdecimal() and not self.id_ranges):
            return MATCH_NOTHING
        return Term(
            None,
            "and",
            (make_in_term("project", [anchor.project]), Term("key", operator_name, get_key_rank(anchor.key))),
        )

    def parse_date(self, field, token):
        if token.isdecimal():
            return int(token)
        text = unquote_token(token)
        if period := re.fullmatch(r"([-+]?\d+)([mhdw]?)", text):
            return (
                to_milliseconds(self.store.get_current_time())
                + int(period[1]) * MINUTES_BY_UNIT[period[2]] * 60_000
            )
        for date_format in ("%Y-%m-%d %H:%M", "%Y-%m-%d"):
            try:
                return to_milliseconds(
                    datetime.strptime(text.replace("/", "-"), date_format).replace(tzinfo=self.store.zone)
                )
            except ValueError:
                continue
        raise JqlError(
            f"Date value '{text}' for field '{field}' is invalid. Valid formats include: 'yyyy/MM/dd HH:mm', "
            "'yyyy-MM-dd HH:mm', 'yyyy/MM/dd', 'yyyy-MM-dd', or a period format e.g. '-5d', '4w 2d'."
        )
