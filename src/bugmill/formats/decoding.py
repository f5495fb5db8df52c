"""Lenient decoding of text and JSON, so that an invalid byte does not lose a report."""

import codecs
import json
import re

import msgspec

from bugmill.errors import FormatError

CP1252_FALLBACK = "bugmill-cp1252-fallback"
"""A codec error handler. Old trackers mix Windows-1252 into UTF-8, often within one report."""

codecs.register_error(
    CP1252_FALLBACK,
    lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end),  # type: ignore[union-attr]
)
_WHITESPACE = re.compile(r"\s*")


def decode_text(data: bytes) -> str:
    """Decode `data` as UTF-8, and its invalid bytes as Windows-1252."""
    return data.decode("utf-8", CP1252_FALLBACK)


def decode_json[T](data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Return `data` as the type of `decoder`. Raise `FormatError` if it is malformed or of another type."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            return decoder.decode(b"\n".join(repair_json(data)))
    except msgspec.DecodeError as error:
        raise FormatError(f"unexpected JSON ({error})") from error
    except RecursionError as error:
        raise FormatError("the JSON is nested too deeply") from error


def repair_json(data: bytes) -> list[bytes]:
    """Return each of the concatenated JSON values in `data` as valid JSON.

    This repairs unescaped control characters, invalid UTF-8, lone surrogates and NaN.
    """
    text = decode_text(data).strip()
    lenient_decoder = json.JSONDecoder(strict=False, parse_constant=lambda name: None)
    values, position = [], 0
    try:
        while position < len(text):
            value, end = lenient_decoder.raw_decode(text, position)
            values.append(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace"))
            position = _WHITESPACE.match(text, end).end()  # type: ignore[union-attr]
    except ValueError as error:
        raise FormatError(f"the JSON is broken or cut short ({error})") from error
    except RecursionError as error:
        raise FormatError("the JSON is nested too deeply") from error
    return values
