"""Removes references to reports that are restricted, deleted or hidden."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from bugmill.datasets.export.columns import map_distinct, map_texts

PLACEHOLDER = "[withheld]"
IS_WITHHELD = "(restricted OR vanished_at IS NOT NULL)"
"""The SQL condition on a row of `reports`."""

_WITHHELD_KEYS_QUERY = f"""
    SELECT source, id, report_keys.key FROM report_keys JOIN reports USING (source, id) WHERE {IS_WITHHELD}"""
_PROJECT_KEY = re.compile(r"(?P<project>[A-Za-z]\w*)-\d+", re.ASCII)
_GAP = r"[\s\xa0]{0,8}"
"""Includes a line break, since Bugzilla wraps comments."""
_NUMBER_PREFIX = (
    rf"(?:\b(?:bugs?|bz|issues?|duplicate of)(?: (?:id|no\.|number))?:?{_GAP}(?:#{_GAP})?"
    r"|show_bug\.cgi\?(?:\w+=\w*&(?:amp;)?){0,4}id=|bugzil\.la/|rest/bug/)"
)
_WORD_START = r"(?:(?<![a-z0-9])|(?<=%[0-9a-f]{2}))"
_TOKEN = re.compile(r"\w++(?:[.:-]\w++)*+")
_FIELD_WITHOUT_REFERENCES = (
    "^(summary|description|type|status|resolution|priority|severity|project|component|version"
    "|assignee|reporter|cc|qa_contact|votes|everconfirmed|is_confirmed|time(spent|.*estimate)|.*_time)$"
)
"""The fields in `changes` in which a bare number is never a report's id."""


class WithheldReports:
    """`rows` holds (source, id, key) for each present or former key.

    `counts` holds the number of `links`, `changes` and `references_in_text` that were removed so far.
    """

    def __init__(self, rows: Iterable[tuple[str, str, str]] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._identifiers: dict[str, set[str]] = defaultdict(set)
        self._keys: set[str] = set()
        for source, report_id, key in rows:
            self._identifiers[source] |= {report_id.upper(), key.upper()}
            self._keys.add(key.upper())
        # Unlike a number, a key such as ABC-1 denotes one report in every source.
        self._project_keys = {key for key in self._keys if _PROJECT_KEY.fullmatch(key)}
        prefixes = sorted({key.rpartition("-")[0] + "-" for key in self._project_keys})
        patterns = [f"(?:{'|'.join(prefixes)})\\d+"] if prefixes else []
        patterns += [_NUMBER_PREFIX + r"\d+"] if any(key.isdecimal() for key in self._keys) else []
        self._candidate_pattern = "|".join(patterns)
        self._reference = re.compile(f"{_WORD_START}(?:{self._candidate_pattern})", re.IGNORECASE)

    def __bool__(self) -> bool:
        return bool(self._keys)

    def redact_texts(self, column: pa.Array) -> pa.Array:
        """Replace withheld keys, and withheld numbers after a word such as "bug", with `PLACEHOLDER`."""
        return map_texts(column, self._redact_strings) if self._candidate_pattern else column

    def filter_links(self, links: pa.RecordBatch) -> pa.RecordBatch:
        """Drop the rows of the `links` table whose target is withheld."""
        rows = zip(*(links[name].to_pylist() for name in ("source", "target_id", "target_key")), strict=True)
        is_public = [
            not any(target and self._is_withheld(source, target) for target in targets)
            for source, *targets in rows
        ]
        self.counts["links"] += is_public.count(False)
        return links.filter(pa.array(is_public, pa.bool_()))

    def filter_changes(self, changes: pa.RecordBatch) -> pa.RecordBatch:
        """Remove withheld reports from the values of `changes`, and drop the rows that this empties."""
        had_value = _has_value(changes)
        may_refer = pc.invert(pc.match_substring_regex(changes["field"], _FIELD_WITHOUT_REFERENCES))
        for source in changes["source"].unique().to_pylist():
            mask = pc.and_(may_refer, pc.equal(changes["source"], source))
            for name in ("old_value", "new_value"):
                values = map_distinct(changes[name].filter(mask), partial(self._remove_members, source))
                column = pc.replace_with_mask(changes[name], mask, values)
                changes = changes.set_column(changes.schema.get_field_index(name), name, column)
        remaining = changes.filter(pc.equal(had_value, _has_value(changes)))
        self.counts["changes"] += len(changes) - len(remaining)
        return remaining

    def _is_withheld(self, source: str, identifier: str) -> bool:
        identifier = identifier.upper()
        return identifier in self._project_keys or identifier in self._identifiers.get(source, ())

    def _remove_members(self, source: str, value: str) -> str | None:
        """`value` is a key, an id, a sentence or URL that holds one, or several of these joined by commas."""
        members = value.split(",")
        public_members = [
            member
            for member in members
            if not any(
                self._is_withheld(source, token) for token in (member.strip(), *_TOKEN.findall(member))
            )
        ]
        return value if public_members == members else ",".join(public_members).strip() or None

    def _redact_strings(self, column: pa.Array) -> pa.Array:
        mask = pc.match_substring_regex(column, self._candidate_pattern, ignore_case=True).fill_null(False)
        texts = [self._reference.sub(self._redact_match, text) for text in column.filter(mask).to_pylist()]
        return pc.replace_with_mask(column, mask, pa.array(texts, pa.string()))

    def _redact_match(self, match: re.Match[str]) -> str:
        prefix = "" if _PROJECT_KEY.fullmatch(match[0]) else match[0].rstrip("0123456789")
        if match[0].removeprefix(prefix).upper() not in self._keys:
            return match[0]
        self.counts["references_in_text"] += 1
        return prefix + PLACEHOLDER


def query_withheld_reports(connection: DuckDBPyConnection) -> WithheldReports:
    return WithheldReports(connection.execute(_WITHHELD_KEYS_QUERY).fetchall())


def _has_value(changes: pa.RecordBatch) -> pa.Array:
    return pc.or_(changes["old_value"].is_valid(), changes["new_value"].is_valid())
