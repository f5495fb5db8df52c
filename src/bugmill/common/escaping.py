"""Escaping untrusted text for terminals, spreadsheets, Markdown and LaTeX."""

import re

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_PREFIX = re.compile(r"[\t\r]|\s*[=+\-@]")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&$~]|^#")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a table's line break, a bracket or a star would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def replace_control_characters(text: str) -> str:
    """Replace control characters, other than line breaks and tabs, with U+FFFD."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def collapse_to_one_line(value: object) -> str:
    return " ".join(replace_control_characters(str(value)).split())


def escape_markdown(value: object) -> str:
    """Return `value` as one line, with Markdown and HTML syntax escaped."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", collapse_to_one_line(value))


def escape_latex(value: object) -> str:
    """Return `value` as one line, with LaTeX's special characters escaped."""
    return collapse_to_one_line(value).translate(_LATEX_ESCAPES)


def escape_spreadsheet_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA_PREFIX.match(value) else value
