"""Report numbers as spreadsheets format them, such as `1,201` and `1201.0`."""

import re
from collections.abc import Iterable

_GROUPED_NUMBER = re.compile(r"#?\d{1,3}([,.'\u2019\s])\d{3}(?:\1\d{3})*(?:[.,]0{1,2})?")
_FORMATTED_NUMBER = re.compile(r"\d{1,3}([,.'\s]\d{3})+([.,]0+)?|\d+[.,]0+")
_FORMATTING = re.compile(r"[.,]0{1,2}$|\D")
_UNGROUPED_DIGITS = re.compile(r"\d{4}")
_REFERENCE = re.compile(r"[^\s,;|\[\]'\"#]+")
_ZERO_FRACTION = re.compile(r"\.0{1,2}$")
_NON_REFERENCES = ("none", "null", "false", "true")
_MAX_ID_DIGITS = 19
_MAX_TARGET_RATIO = 10
"""A link target over this multiple of the table's largest id is read as a list of smaller numbers."""


def normalize_id(text: str) -> str:
    """Remove a leading `#`, thousands separators and a zero fraction from a report's id or key."""
    if _FORMATTED_NUMBER.fullmatch(text):
        return _FORMATTING.sub("", text)
    return text.removeprefix("#").removesuffix(".0")


def get_thousands_separator(text: str) -> str | None:
    """Return the separator if `text` has the form of one number with grouped digits."""
    match = _GROUPED_NUMBER.fullmatch(text)
    return match[1] if match else None


def infer_thousands_separator(ids: Iterable[str], link_cells: list[str]) -> str | None:
    """Return the thousands separator of a table's link cells, in which `1,201` could also be two numbers."""
    grouped_cells = [text for text in link_cells if get_thousands_separator(text)]
    max_id = 0
    for text in ids:
        if separator := get_thousands_separator(text):
            return separator
        if (id := normalize_id(text)).isdecimal() and len(id) <= _MAX_ID_DIGITS:
            max_id = max(max_id, int(id))
    if not grouped_cells or any(map(_UNGROUPED_DIGITS.search, link_cells)):
        return None
    max_target = max(float(_FORMATTING.sub("", text)) for text in grouped_cells)
    return get_thousands_separator(grouped_cells[0]) if max_target <= _MAX_TARGET_RATIO * max_id else None


def split_references(text: str, thousands_separator: str | None) -> list[str]:
    """Return the report ids or keys that the link cell `text` lists."""
    if thousands_separator:
        grouped_number = rf"(?<![\w-])\d{{1,3}}(?:{re.escape(thousands_separator)}\d{{3}})+(?!\d)"
        text = re.sub(grouped_number, lambda match: match[0].replace(thousands_separator, ""), text)
    references = (_ZERO_FRACTION.sub("", reference) for reference in _REFERENCE.findall(text))
    return [
        reference
        for reference in references
        if reference.strip("0") and reference.lower() not in _NON_REFERENCES
    ]
