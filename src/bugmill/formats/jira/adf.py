"""Atlassian Document Format, in which Jira Cloud sends text, as plain text.

`wiki_markup` must produce the same text from the same document's wiki markup. Whatever only one of the two
notations records is therefore omitted: blank lines outside code blocks, and the names of attached files.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

_INLINE_PARENTS = {"paragraph", "heading", "taskItem", "decisionItem", "caption"}
_ATLASSIAN_EMOJI_PREFIX = "atlassian-"
_ISSUE_KEY_FRAGMENT = "#icft="
"""Precedes the key in the URL of a card that Jira generated from an issue key in plain text."""
_TIMESTAMP_DIGITS = 13


def convert_adf_to_text(node: Any) -> str:
    """Return the text of an ADF `node`. A node of an unknown type yields the text of its children."""
    if not isinstance(node, dict):
        return ""
    node_type, attributes = node.get("type"), node.get("attrs") or {}
    if node_type == "text":
        urls = ((mark.get("attrs") or {}).get("href") for mark in node.get("marks") or ())
        return format_link(str(node.get("text") or ""), next(filter(None, urls), None))
    parts = [convert_adf_to_text(child) for child in node.get("content") or ()]
    if not parts:
        return _format_leaf(node_type, attributes)
    if node_type in _INLINE_PARENTS:
        return remove_blank_lines("".join(parts))
    if node_type == "codeBlock":
        return format_code_block("".join(parts))
    if node_type == "tableRow":
        return format_table_row(parts)
    return "\n".join(filter(None, [attributes.get("title"), *parts]))


def format_link(label: str, url: str | None) -> str:
    return f"{label} ({url})" if url and url != label else label


def format_code_block(code: str) -> str:
    return code.replace("\r\n", "\n").lstrip("\n").rstrip()


def format_table_row(cells: Iterable[str]) -> str:
    return " | ".join(cell.strip() for cell in cells).rstrip()


def remove_blank_lines(text: str) -> str:
    """Remove the blank lines of `text`, and the trailing whitespace of the others."""
    return "\n".join(filter(None, map(str.rstrip, text.splitlines())))


def _format_leaf(node_type: Any, attributes: dict[str, Any]) -> str:
    node_id, timestamp = str(attributes.get("id") or ""), str(attributes.get("timestamp"))
    text = str(attributes.get("text") or attributes.get("url") or attributes.get("shortName") or "")
    match node_type:
        case "hardBreak":
            return "\n"
        case "mention" if node_id:
            # As in wiki markup, so that one pattern finds every mention of a person.
            return f"[~accountid:{node_id}]"
        case "date" if timestamp.isdecimal():
            return f"{datetime.fromtimestamp(int(timestamp[:_TIMESTAMP_DIGITS]) / 1000, UTC):%Y-%m-%d}"
        case "status":
            return text.upper()
        case "emoji" if node_id.startswith(_ATLASSIAN_EMOJI_PREFIX):
            return f":{node_id.removeprefix(_ATLASSIAN_EMOJI_PREFIX)}:"
        case "inlineCard":
            return text.rpartition(_ISSUE_KEY_FRAGMENT)[2]
    return text
