"""Folds UTF-8 text for name matching, and maps offsets in the folded text back to the source.

Folded text is lower case, has no accents, and has exactly one space between tokens. Percent escapes and HTML
entities are decoded. Every step runs in linear time.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

ROW_TOKEN = b"\xfe"
"""The token between two rows. Like the two bytes below, it never occurs in UTF-8."""
ROW_SEPARATOR = b"\n" + ROW_TOKEN + b"\n"
UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
"""A character class of the scripts in which a name may have no space around it: Thai, Lao and CJK."""

_UNSPACED_BYTE = b"\xfd"
_PADDING = b"\xff"
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_SCRIPTS}]")
_BYTE_TABLE = bytes(
    byte if byte >= 0x80 else ord(chr(byte).lower() if chr(byte).isalnum() else " ") for byte in range(256)
)
_UNDECOMPOSABLE_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}
)
_PERCENT_ESCAPE = re.compile(rb"%[0-7][0-9a-f]|%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}", re.IGNORECASE)
_ENTITY = re.compile(rb"&#?\w{2,8};")
_FIRST_LEAD_BYTES = (0xC0, 0xE0, 0xF0)
"""The lowest first byte of a UTF-8 sequence of two, three and four bytes."""


class FoldedText:
    """`source` must start and end with a separator, so that each token in `text` is between spaces."""

    def __init__(self, source: bytes) -> None:
        buffer = bytearray(source)
        _fold_multibyte_characters(buffer)
        _fold_escapes(source, buffer)
        values = np.frombuffer(buffer.translate(_BYTE_TABLE), np.uint8)
        is_space = values == ord(" ")
        is_removed = values == ord(_PADDING)
        is_removed[1:] |= is_space[1:] & is_space[:-1]
        removed_offsets = np.flatnonzero(is_removed)
        self.source = source
        self.text = values[~is_removed].tobytes()
        self._removal_points = removed_offsets - np.arange(len(removed_offsets))

    def map_offsets(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the offset in `source` of each of the `offsets` in `text`."""
        return offsets + np.searchsorted(self._removal_points, offsets, side="right")

    def find_unspaced_ranges(self) -> list[list[int]]:
        """Return the source ranges from each row's first character of `UNSPACED_SCRIPTS` to its end."""
        ranges, end = [], 0
        while (start := self.text.find(_UNSPACED_BYTE, end)) >= 0:
            end = self.text.find(ROW_TOKEN, start)
            ranges.append((start, end))
        # The token's leading space replaces the character's first byte.
        offsets = self.map_offsets(np.array(ranges, np.int64).reshape(-1, 2)) - [1, 0]
        return list(offsets.tolist())


def fold_name(name: str) -> bytes:
    """Return the tokens of `name` as `FoldedText` spells them, joined by single spaces."""
    encoded = name.encode() if name.isascii() else b"".join(map(_fold_character, name))
    return b" ".join(encoded.translate(_BYTE_TABLE, _PADDING).split())


def find_offsets(source: bytes, substring: bytes) -> Iterator[int]:
    """Yield every offset of `substring`. For a rare byte this is faster than a regular expression."""
    offset = source.find(substring)
    while offset >= 0:
        yield offset
        offset = source.find(substring, offset + 1)


@lru_cache(maxsize=65536)
def _fold_character(character: str) -> bytes:
    """Return the folded form of `character`, padded to the length of its UTF-8 encoding."""
    encoded = character.encode()
    category = unicodedata.category(character)
    if _UNSPACED_CHARACTER.match(character):
        return (b" " + _UNSPACED_BYTE).ljust(len(encoded))
    if category.startswith("M") or category == "Cf":
        return _PADDING * len(encoded)
    if not character.isalnum():
        return b" " * len(encoded)
    decomposed = unicodedata.normalize("NFKD", character).casefold().translate(_UNDECOMPOSABLE_LETTERS)
    folded = "".join(filter(str.isalnum, decomposed)).encode()
    return folded.ljust(len(encoded), _PADDING) if len(folded) <= len(encoded) else encoded


def _fold_multibyte_characters(buffer: bytearray) -> None:
    values = np.frombuffer(buffer, np.uint8)
    starts = np.flatnonzero(values >= _FIRST_LEAD_BYTES[0])
    starts = starts[values[starts] != ord(ROW_TOKEN)]
    lengths = np.searchsorted(_FIRST_LEAD_BYTES, values[starts], side="right") + 1
    for length in set(lengths.tolist()):
        offsets = starts[lengths == length, None] + np.arange(length)
        distinct, indices = np.unique(values[offsets].view(f"S{length}").ravel(), return_inverse=True)
        folded = b"".join(_fold_character(character.decode()) for character in distinct.tolist())
        values[offsets] = np.frombuffer(folded, np.uint8).reshape(-1, length)[indices]


def _fold_escapes(source: bytes, buffer: bytearray) -> None:
    for marker, pattern in ((b"%", _PERCENT_ESCAPE), (b"&", _ENTITY)):
        for offset in find_offsets(source, marker):
            if match := pattern.match(source, offset):
                buffer[offset : match.end()] = _fold_escape(match[0])


@lru_cache(maxsize=4096)
def _fold_escape(escape: bytes) -> bytes:
    character = html.unescape(unquote(escape.decode()))
    if len(character) != 1 or character == "\N{REPLACEMENT CHARACTER}":
        return escape
    folded = _fold_character(character)
    return folded.ljust(len(escape), b" " if folded.endswith(b" ") else _PADDING)
