"""Splitting a stream into JSON documents: JSON Lines, one value, or concatenated values."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from msgspec import Raw
from msgspec.json import Decoder

from bugmill.errors import FormatError
from bugmill.formats import limits
from bugmill.formats.decoding import decode_json, repair_json
from bugmill.formats.files.streams import Stream

_FIRST_BYTE = re.compile(rb"\s*(\S)")
_RAW_DECODER = Decoder(Raw)
_MAX_OPENING_LINE_BYTES = 40
"""A first line up to this long, such as `{"issues": [`, opens a document and is not a damaged record."""


def split_documents(stream: Stream, path: str) -> Iterator[tuple[str, bytes]]:
    """Yield the location and bytes of each top-level value in `stream`."""
    all_lines = enumerate(iter(partial(_read_bounded, stream.readline), b""), 1)
    lines = ((number, line) for number, line in all_lines if not line.isspace())
    first_lines = list(islice(lines, 2))
    if len(first_lines) == 2 and _is_json_lines(*(line for _, line in first_lines)):
        for number, line in chain(first_lines, lines):
            yield f"{path}, line {number}", line.strip()
        return
    document = b"".join([*(line for _, line in first_lines), _read_bounded(stream.read)])
    # An array is validated when it is split, so it is not decoded twice.
    is_single_value = get_first_byte(document) == b"[" or _is_valid_json(document)
    for value in [document] if is_single_value else repair_json(document):
        yield path, value


def get_first_byte(value: bytes | Raw) -> bytes:
    """Return the first byte of `value` after whitespace, which gives its JSON type, or empty bytes."""
    match = _FIRST_BYTE.match(value)
    return bytes(match[1]) if match else b""


def _is_json_lines(first_line: bytes, second_line: bytes) -> bool:
    if _is_valid_json(first_line):
        return True
    return len(first_line) > _MAX_OPENING_LINE_BYTES and _is_valid_json(second_line)


def _is_valid_json(data: bytes) -> bool:
    try:
        decode_json(data, _RAW_DECODER)
    except FormatError:
        return False
    return True


def _read_bounded(read_bytes: Callable[[int], bytes]) -> bytes:
    data = read_bytes(limits.MAX_DOCUMENT_BYTES + 1)
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        size_error = limits.make_size_error("one JSON value", limits.MAX_DOCUMENT_BYTES)
        raise FormatError(f"{size_error}; save it as JSON Lines")
    return data
