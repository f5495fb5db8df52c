"""Detecting a file's format and encoding from its first bytes. Text readers receive UTF-8."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name

from bugmill.errors import FormatError
from bugmill.formats.decoding import CP1252_FALLBACK
from bugmill.formats.files import unsupported
from bugmill.formats.files.items import EMPTY_PAGE, ImportSettings, Item
from bugmill.formats.files.streams import CHUNK_BYTES, Stream, create_spooled_file, wrap_stream

_SIGNATURE_BY_READER = {
    "json_file": re.compile(rb"\s*(\{\s*[\"}]|\[\s*([\[\]{\"]|$))"),
    "markup_file": re.compile(rb"\s*<[?!\w]"),
    "csv_file": re.compile(b""),
}
"""The modules of this package that read text, with `read_items`. The first match is used."""

_BYTES_PER_INVALID_BYTE = 10
_INVALID_BYTE_ALLOWANCE = 16
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")


def read_items(stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    head = stream.peek(CHUNK_BYTES)
    if head.startswith(b"PAR1"):
        yield from _run_reader("parquet_file", stream, path, settings)
        return
    unsupported.check_file_signature(head)
    declaration = _XML_ENCODING.match(head)
    encoding = settings.encoding or (declaration[1].decode() if declaration else json.detect_encoding(head))
    if encoding.lower() == "utf-8" and not head.startswith(codecs.BOM_UTF8):
        yield from _read_text(stream, path, settings)
        return
    with create_spooled_file() as utf8_file:
        try:
            chunks = iter(partial(stream.read, CHUNK_BYTES), b"")
            for text in codecs.iterdecode(chunks, encoding, CP1252_FALLBACK):
                utf8_file.write(text.replace("\ufeff", "").encode("utf-8", "replace"))
        except (LookupError, UnicodeError) as error:
            raise FormatError(f"it is not in {encoding}; name its encoding with --encoding") from error
        utf8_file.seek(0)
        yield from _read_text(wrap_stream(utf8_file, lambda size: None, can_seek=True), path, settings)


def _read_text(stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    head = stream.peek(CHUNK_BYTES)
    if len(head) < CHUNK_BYTES and not head.strip():
        yield EMPTY_PAGE
        return
    # Windows-1252 text has few bytes that are invalid UTF-8. Many of them indicate another script.
    invalid_byte_count = len(head) - len(head.decode("utf-8", "ignore").encode())
    if invalid_byte_count > max(len(head) // _BYTES_PER_INVALID_BYTE, _INVALID_BYTE_ALLOWANCE):
        raise FormatError("it is not text in UTF-8 or a Western encoding; if it is text, name its --encoding")
    reader = next(module for module, signature in _SIGNATURE_BY_READER.items() if signature.match(head))
    yield from _run_reader(reader, stream, path, settings)


def _run_reader(module: str, stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    yield from resolve_name(f"{__package__}.{module}:read_items")(stream, path, settings)
