"""JSON and JSON Lines: Jira and Bugzilla reports, bare or in envelopes, and tables of plain objects."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import IO, Any, NamedTuple

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from bugmill.errors import FormatError
from bugmill.formats import limits
from bugmill.formats.column_names import TEXT_FIELDS
from bugmill.formats.decoding import decode_json, decode_text
from bugmill.formats.files import columns, mongodb, table
from bugmill.formats.files.items import (
    EMPTY_PAGE,
    MISSING_REPORT,
    ImportSettings,
    Item,
    MappingNotApplicableError,
    ReadProblem,
)
from bugmill.formats.files.json_documents import get_first_byte, split_documents
from bugmill.formats.files.streams import Stream, create_spooled_file
from bugmill.formats.sources import DEFAULT_SOURCE, make_source_name
from bugmill.records import ReportVersion

_ABSENT = Raw()
_ARRAY, _OBJECT = b"[", b"{"
_MISSING_BUG_ERROR_CODES = (b"100", b"101", b"102")
"""Bugzilla's codes for an invalid alias, an invalid id and denied access."""
_MEMBER_NAME = re.compile(rb'"([^"\\\\]{1,60})"\s*:')
_PERCEVAL_BACKENDS = (b'"jira"', b'"bugzilla"', b'"bugzillarest"')
_JIRA_API_PATH = b"/rest/"
_NAME_SAMPLE_BYTES = 1 << 18
_URL_MEMBER = b'"self"'
_MARKER_SEARCH_BYTES = 400
_ERROR_EXCERPT_BYTES = 200


class _Discriminators(msgspec.Struct, gc=False):
    """The members that identify an object's format. Their values stay unparsed."""

    id: Raw = _ABSENT
    key: Raw = _ABSENT
    url: Raw = msgspec.field(name="self", default=_ABSENT)
    fields: Raw = _ABSENT
    issues: Raw = _ABSENT
    bugs: Raw = _ABSENT
    summary: Raw = _ABSENT
    history: Raw = _ABSENT
    is_open: Raw = _ABSENT
    creation_time: Raw = _ABSENT
    last_change_time: Raw = _ABSENT
    backend_name: Raw = _ABSENT
    origin: Raw = _ABSENT
    data: Raw = _ABSENT
    bug_id: Raw = _ABSENT
    error: Raw = _ABSENT
    code: Raw = _ABSENT
    error_messages: Raw = msgspec.field(name="errorMessages", default=_ABSENT)


class _FormatHint(NamedTuple):
    """The format and source of the previous report. A value that has `marker` is first tried as the same."""

    format: str
    source: str
    marker: bytes
    excluded: bytes = b""
    """Bytes that the value must not contain, such as a URL that would give it another source."""

    def applies_to(self, value: bytes) -> bool:
        return self.marker in value[:_MARKER_SEARCH_BYTES] and not (self.excluded and self.excluded in value)


_DISCRIMINATOR_DECODER = Decoder(_Discriminators)
_ARRAY_DECODER = Decoder(list[Raw])
_OBJECT_DECODER = Decoder(dict[str, Raw])
_VALUE_DECODER = Decoder()
_BUGZILLA_HINT = _FormatHint("bugzilla", DEFAULT_SOURCE, b"")


def read_items(stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    with create_spooled_file() as row_file:
        reader = _JsonReader(settings, row_file)
        for location, document in split_documents(stream, path):
            yield from reader.read_value(document, location, 0)
        if row_file.tell():
            yield from table.read_objects(partial(_read_spooled_rows, row_file), path, settings)


class _JsonReader:
    """Finds the reports in JSON values. Objects in no tracker's format go to `row_file`, to form a table."""

    def __init__(self, settings: ImportSettings, row_file: IO[bytes]) -> None:
        self._settings, self._row_file = settings, row_file
        self._hint: _FormatHint | None = None

    def read_value(
        self, value: bytes, location: str, depth: int, is_bugzilla: bool = False
    ) -> Iterator[Item]:
        """Yield the items in `value`. `is_bugzilla` is true inside Bugzilla's `bugs` envelope."""
        if (hint := self._hint) and hint.applies_to(value):
            item = self._settings.parse_version(hint.format, value, location, hint.source)
            if isinstance(item, ReportVersion) and item.report.summary and item.report.created_at:
                yield item
                return
        try:
            if depth > limits.MAX_JSON_DEPTH:
                raise FormatError(f"the JSON has no report within {limits.MAX_JSON_DEPTH} levels")
            first_byte = get_first_byte(value)
            if first_byte == _OBJECT:
                yield from self._read_object(value, location, depth, is_bugzilla)
            elif first_byte == _ARRAY:
                yield from self._read_array(value, location, depth, is_bugzilla)
            elif value == b"null":
                yield MISSING_REPORT
            else:
                raise FormatError("this is not a JSON object, so it is not a report")
        except MappingNotApplicableError:
            raise
        except FormatError as error:
            yield ReadProblem(location, str(error))

    def _read_array(self, value: bytes, location: str, depth: int, is_bugzilla: bool) -> Iterator[Item]:
        elements = decode_json(value, _ARRAY_DECODER)
        if not elements:
            yield EMPTY_PAGE
        for number, element in enumerate(elements, 1):
            yield from self.read_value(bytes(element), f"{location}, item {number}", depth + 1, is_bugzilla)

    def _read_object(self, value: bytes, location: str, depth: int, is_bugzilla: bool) -> Iterator[Item]:
        value = mongodb.convert_extended_json(value)
        members = decode_json(value, _DISCRIMINATOR_DECODER)
        has_scalar_id = get_first_byte(members.id) not in (b"", _ARRAY, _OBJECT)
        if (members.key or members.id) and get_first_byte(members.fields) == _OBJECT:
            api_prefix = _get_jira_api_prefix(members)
            source = _make_source(api_prefix.removesuffix(_JIRA_API_PATH))
            self._hint = _FormatHint("jira", source, api_prefix, b"" if api_prefix else _URL_MEMBER)
            yield self._settings.parse_version("jira", value, location, source)
        elif _is_perceval_envelope(members):
            yield self._read_perceval_item(members, location)
        elif _is_perceval_bug(members):
            yield self._settings.parse_version("perceval-bugzilla", value, location)
        elif has_scalar_id and (is_bugzilla or self._is_bugzilla_bug(members)):
            self._hint = _BUGZILLA_HINT
            yield self._settings.parse_version("bugzilla", value, location)
        elif get_first_byte(members.issues) == _ARRAY:
            yield from self.read_value(bytes(members.issues), location, depth + 1)
        elif get_first_byte(members.bugs) in (_ARRAY, _OBJECT):
            is_bugzilla = is_bugzilla or b'"summary"' in value
            yield from self.read_value(bytes(members.bugs), location, depth + 1, is_bugzilla)
        elif members.error_messages or bytes(members.error) == b"true":
            yield _read_error_response(value, members, location)
        else:
            yield from self._read_unknown_object(value, location, depth)

    def _read_perceval_item(self, envelope: _Discriminators, location: str) -> Item:
        """Read the report in `data`. Its source is the envelope's `origin`, unless it names its own."""
        body = bytes(envelope.data)
        members = decode_json(body, _DISCRIMINATOR_DECODER)
        base_url = _get_jira_api_prefix(members).removesuffix(_JIRA_API_PATH) or bytes(envelope.origin)
        if members.fields:
            format = "jira"
        elif not _is_perceval_bug(members):
            format = "bugzilla"
        elif members.error:
            return MISSING_REPORT
        else:
            format = "perceval-bugzilla"
        return self._settings.parse_version(format, body, location, _make_source(base_url))

    def _is_bugzilla_bug(self, members: _Discriminators) -> bool:
        if members.is_open or get_first_byte(members.history) == _ARRAY:
            return True
        has_bug_fields = members.summary and (members.creation_time or members.last_change_time)
        return bool(has_bug_fields and not self._settings.mapping)

    def _read_unknown_object(self, value: bytes, location: str, depth: int) -> Iterator[Item]:
        """Read a mapping from bug ids, a custom envelope, or table rows."""
        members = decode_json(value, _OBJECT_DECODER)
        containers = [member for member in members.values() if get_first_byte(member) in (_ARRAY, _OBJECT)]
        if not members:
            yield EMPTY_PAGE
        elif len(containers) == len(members) and all(map(str.isdecimal, members)):
            for bug_id, member in members.items():
                yield from self._read_bug_entry(bug_id, bytes(member), f"{location}, bug {bug_id}", depth)
        elif contents := self._find_envelope_contents(members, containers):
            for content in contents:
                yield from self.read_value(bytes(content), location, depth + 1)
        else:
            for row in _split_rows(decode_json(value, _VALUE_DECODER)):
                self._row_file.write(msgspec.json.encode([location, row]) + b"\n")

    def _find_envelope_contents(self, members: dict[str, Raw], containers: list[Raw]) -> list[Raw]:
        """Return the largest of `containers` and those with its text column, unless `members` are a row."""
        mapping = self._settings.mapping
        if not containers or columns.find_column(members, (*TEXT_FIELDS, "id", "key"), mapping):
            return []
        largest = max(containers, key=len)
        if text_column := columns.find_column(_sample_member_names(largest), TEXT_FIELDS, mapping):
            return [container for container in containers if text_column in _sample_member_names(container)]
        return [] if columns.count_known_names(members, mapping) else [largest]

    def _read_bug_entry(self, bug_id: str, value: bytes, location: str, depth: int) -> Iterator[Item]:
        """Read the `value` under a key `bug_id`. Bugzilla keys comments so, and scripts key histories so."""
        if get_first_byte(value) == _OBJECT:
            parts = decode_json(value, _OBJECT_DECODER)
            if "id" in parts or not parts.keys() & {"comments", "history"}:
                yield from self.read_value(value, location, depth + 1)
                return
        elif entries := decode_json(value, _ARRAY_DECODER):
            is_history = "changes" in decode_json(bytes(entries[0]), _OBJECT_DECODER)
            parts = {"history" if is_history else "comments": Raw(value)}
        else:
            yield EMPTY_PAGE
            return
        yield self._settings.parse_version("bugzilla", msgspec.json.encode({"id": bug_id, **parts}), location)


def _read_error_response(value: bytes, members: _Discriminators, location: str) -> Item:
    if bytes(members.code).strip(b'"') in _MISSING_BUG_ERROR_CODES or b"does not exist" in value.lower():
        return MISSING_REPORT
    return ReadProblem(location, f"it is a tracker's error: {decode_text(value[:_ERROR_EXCERPT_BYTES])}")


def _read_spooled_rows(row_file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    row_file.seek(0)
    return (tuple(decode_json(line, _VALUE_DECODER)) for line in row_file)


def _sample_member_names(value: Raw) -> set[str]:
    """Return the member names, at any depth, in the first `_NAME_SAMPLE_BYTES` of `value`."""
    return set(map(decode_text, _MEMBER_NAME.findall(bytes(memoryview(value)[:_NAME_SAMPLE_BYTES]))))


def _split_rows(value: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield `value` as one row, or its rows if it is a column-oriented table, as pandas writes."""
    cells_by_column = {
        name: dict(enumerate(member)) if isinstance(member, list) else member
        for name, member in value.items()
    }
    if not all(map(_is_indexed_column, cells_by_column.values())):
        yield value
        return
    for index in dict.fromkeys(chain.from_iterable(cells_by_column.values())):
        yield {name: cells.get(index) for name, cells in cells_by_column.items()}


def _is_indexed_column(member: object) -> bool:
    return isinstance(member, dict) and all(str(index).isdecimal() for index in member)


@lru_cache(maxsize=64)
def _make_source(json_url: bytes) -> str:
    return make_source_name(decode_text(json_url).strip('"').replace("\\/", "/"))


def _get_jira_api_prefix(members: _Discriminators) -> bytes:
    """Return an issue's `self` member up to and including `/rest/`, or empty bytes."""
    base_url, api_path, _ = bytes(members.url).replace(b"\\/", b"/").partition(_JIRA_API_PATH)
    return base_url + api_path if api_path else b""


def _is_perceval_envelope(members: _Discriminators) -> bool:
    return (
        bytes(members.backend_name).lower() in _PERCEVAL_BACKENDS and get_first_byte(members.data) == _OBJECT
    )


def _is_perceval_bug(members: _Discriminators) -> bool:
    return get_first_byte(members.bug_id) == _ARRAY and b'"__text__"' in bytes(members.bug_id)
