"""MongoDB Extended JSON, in the canonical, relaxed and legacy forms that `mongoexport` writes."""

import re
from datetime import timedelta
from typing import Any

import msgspec

from bugmill.common.timestamps import EPOCH
from bugmill.errors import FormatError
from bugmill.formats.decoding import decode_json

_TYPE_KEY = re.compile(rb'"\$(?:date|number[A-Z][a-z]+|oid|timestamp|undefined|symbol|uuid)"\s*:')
_DOCUMENT_ID = re.compile(rb'"_id"\s*:\s*\{\s*$')
_DOCUMENT_ID_MAX_BYTES = 64
_DECODER = msgspec.json.Decoder()


def convert_extended_json(document: bytes) -> bytes:
    """Replace each type wrapper in `document` with its plain value. Dates become ISO 8601 strings.

    An ObjectId in `_id` keeps its wrapper, so that it is not mistaken for the tracker's id.
    """
    if all(map(_is_document_id, _TYPE_KEY.finditer(document))):
        return document
    try:
        return msgspec.json.encode(_unwrap_value(decode_json(document, _DECODER)))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"a MongoDB Extended JSON value is invalid ({error})") from error


def _is_document_id(match: re.Match[bytes]) -> bool:
    start = max(0, match.start() - _DOCUMENT_ID_MAX_BYTES)
    return match[0].startswith(b'"$oid') and bool(_DOCUMENT_ID.search(match.string, start, match.start()))


def _unwrap_value(value: Any, member_name: str = "") -> Any:
    match value:
        case list():
            return [_unwrap_value(item) for item in value]
        case {"$date": wrapped}:
            date = _unwrap_value(wrapped)
            return date if date is None or isinstance(date, str) else _format_milliseconds(date)
        case {"$timestamp": {"t": seconds}}:
            return _format_milliseconds(int(seconds) * 1000)
        case {"$numberLong": text} | {"$numberInt": text}:
            return int(text)
        case {"$numberDouble": text} | {"$numberDecimal": text}:
            number = float(text)  # NaN and infinities are encoded as null.
            return int(number) if number.is_integer() else number
        case {"$oid": text} | {"$symbol": text} | {"$uuid": text} if member_name != "_id":
            return text
        case {"$undefined": _}:
            return None
        case dict():
            return {name: _unwrap_value(member, name) for name, member in value.items()}
    return value


def _format_milliseconds(milliseconds: float) -> str:
    return (EPOCH + timedelta(milliseconds=milliseconds)).isoformat()
