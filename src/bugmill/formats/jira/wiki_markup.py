"""Jira wiki markup as the plain text that `adf` produces for the same document.

Jira Cloud's changelog holds descriptions in wiki markup even where the field itself is ADF. The conversion is
a series of substitutions. Each replaces finished text with a placeholder, so that later ones do not parse it.
"""

import re

import msgspec

from bugmill.formats.jira import adf

_BLOCK_BOUNDARY = "\r"
"""A line break that does not end a table row. The input's own carriage returns are removed first."""
_PLACEHOLDER = re.compile(r"\0(\d+)\0")

# The length limits keep the time linear on a long line of unclosed delimiters.
_VERBATIM = re.compile(
    r"""
      \{(?P<macro>code|noformat|adf)(?::(?P<parameters>[^{}\n]*))?\}(?P<body>(?s:.*?))(?:\{(?P=macro)\}|\Z)
    | \{\{\{\}(?P<braced_monospace>.{1,1000}?)\{\}\}\}
    | \{\{(?P<monospace>.{1,1000}?)\}\}(?!\})
    | (?P<line_break>\\\\(?!\S{0,1000}\\)[ ]?)
    | \\(?P<escaped>[][{}()!*_+^~|?\#-])
    | (?P<backslash>&\#92;)
    | \0
    """,
    re.VERBOSE | re.IGNORECASE,
)
_STATUS = re.compile(r"\{color:[^{}\n]*\}\*\[ ([^][\n]+) \]\*\{color\}")
_CONTAINER_MACRO = re.compile(r"\{(?:quote|panel)(?::([^{}\n]*))?\}", re.IGNORECASE)
_INLINE_MACRO = re.compile(r"\{(?:color|anchor)(?::[^{}\n]*)?\}|\{[-*_+^~]\}")
_TITLE_PARAMETER = re.compile(r"(?:^|\|)title=([^|]*)")

_URL_PREFIX = r"(?:[a-z][a-z0-9+.-]{0,30}://|mailto:|tel:|file:)"
_LINK = re.compile(
    rf"\[(?P<label>(?:[^][|\n]|\[[^][|\n]*\])*)\|(?P<url>(?:{_URL_PREFIX}|www\.|[#/])[^][|\n]*)(?:\|[^][\n]*)?\]",
    re.IGNORECASE,
)
_REFERENCE = re.compile(
    rf"""
      (?P<mention>\[~[^][\n]+\])
    | \[(?:[^][|\n]*\|)?\^[^][\n]+\]
    | \[(?P<url>{_URL_PREFIX}[^][\s]+)\]
    | (?<![^\W_])!(?P<image>
        https?://[^\s!|]+ | [^\s!|][^!|\n]*(?:\.\w{{2,5}}|(?=\|(?:thumbnail|width=|height=|alt=)))
      )(?:\|[^!\n]*)?!
    | (?P<bare_url>https?://[^][\s|]*[^][\s|*_+^~?-])
    """,
    re.VERBOSE,
)
_TABLE_ROW = re.compile(r"^[ \t]*(\|.*(?:(?<!\|)\n(?![|\n]).*)*)", re.MULTILINE)
_CELL_SEPARATOR = re.compile(r"\|\|?")
_LINE_MARKER = re.compile(r"[ \t]*(?:(?:[*#]+|-)(?: <>)? |h[1-6]\. ?|bq\. ?|-{4,5}\s*$)")

_DELIMITER_RUN = re.compile(r"([-*_+^~])\1*")
_CITATION = re.compile(r"(?<![^\W_])\?\?(?=[^\s?])([^?]*[^\s?])\?\?")
_SUBSCRIPT_OR_SUPERSCRIPT = re.compile(r"(?<=[^\W_])([~^])([^\W_]+)\1")

_EMOJI_BY_EMOTICON = {
    **dict.fromkeys((":)", ":-)"), "\N{SLIGHTLY SMILING FACE}"),
    **dict.fromkeys((":(", ":-("), "\N{DISAPPOINTED FACE}"),
    **dict.fromkeys((":P", ":-P", ":p", ":-p"), "\N{FACE WITH STUCK-OUT TONGUE}"),
    **dict.fromkeys((":D", ":-D"), "\N{SMILING FACE WITH OPEN MOUTH}"),
    **dict.fromkeys((";)", ";-)"), "\N{WINKING FACE}"),
    "(y)": "\N{THUMBS UP SIGN}",
    "(n)": "\N{THUMBS DOWN SIGN}",
    "(i)": ":info:",
    "(/)": ":check_mark:",
    "(x)": ":cross_mark:",
    "(!)": ":warning:",
    "(+)": ":plus:",
    "(-)": ":minus:",
    "(?)": ":question_mark:",
    "(on)": ":light_bulb_on:",
    "(off)": ":light_bulb_off:",
    **dict.fromkeys(("(*)", "(*y)"), ":yellow_star:"),
    "(*r)": ":red_star:",
    "(*g)": ":green_star:",
    "(*b)": ":blue_star:",
    "(flag)": ":flag_on:",
    "(flagoff)": ":flag_off:",
}
_EMOTICON = re.compile(rf"(?<![^\s|])(?:{'|'.join(map(re.escape, _EMOJI_BY_EMOTICON))})(?!\w)")


def convert_wiki_to_text(markup: str) -> str:
    """Return the plain text of wiki `markup`. Malformed markup is kept as text."""
    return _Converter().convert_document(markup)


class _Converter:
    """The state of one conversion: the finished fragments that its placeholders refer to."""

    def __init__(self) -> None:
        self._fragments: list[str] = []

    def convert_document(self, markup: str) -> str:
        text = _VERBATIM.sub(self._replace_verbatim, markup.replace("\r\n", "\n").replace("\r", "\n"))
        text = _STATUS.sub(lambda match: self._protect_text(match[1]), text)
        text = _CONTAINER_MACRO.sub(lambda match: _format_macro_title(match[1]), text)
        # An empty placeholder keeps the word boundary that the macro formed.
        text = _INLINE_MACRO.sub(self._protect_text(""), text)
        text = _LINK.sub(self._replace_link, text)
        text = _REFERENCE.sub(self._replace_reference, text)
        text = _EMOTICON.sub(lambda match: self._protect_text(_EMOJI_BY_EMOTICON[match[0]]), text)
        text = "\n".join(map(_strip_after_row_end, text.split("\n")))
        return self._convert_lines(_TABLE_ROW.sub(self._replace_table_row, text))

    def _protect_text(self, text: str) -> str:
        """Return a placeholder for `text`, which may itself contain placeholders."""
        return self._add_fragment(self._restore_text(text))

    def _add_fragment(self, fragment: str) -> str:
        self._fragments.append(fragment)
        return f"\0{len(self._fragments) - 1}\0"

    def _restore_text(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._fragments[int(match[1])], text)

    def _replace_verbatim(self, match: re.Match[str]) -> str:
        if match["macro"]:
            return self._replace_verbatim_macro(match["macro"].lower(), match["parameters"], match["body"])
        if match["line_break"]:
            return _BLOCK_BOUNDARY
        if code := match["monospace"] or match["braced_monospace"]:
            link = _LINK.fullmatch(code)
            return self._add_fragment(adf.format_link(link["label"], link["url"]) if link else code)
        return self._add_fragment("\\" if match["backslash"] else match["escaped"] or match[0])

    def _replace_verbatim_macro(self, name: str, parameters: str | None, body: str) -> str:
        text = _convert_embedded_adf(body) if name == "adf" else adf.format_code_block(body)
        placeholder = self._add_fragment(text)
        if parameters == "display=inline":
            return placeholder
        title = _format_macro_title(parameters).replace("\0", "")
        return f"{title}{placeholder}{_BLOCK_BOUNDARY}"

    def _replace_link(self, match: re.Match[str]) -> str:
        url = self._restore_text(match["url"])
        is_url_only = match["label"] in ("", match["url"])
        label = url if is_url_only else self._restore_text(_remove_emphasis(match["label"]))
        return self._add_fragment(adf.format_link(label, url))

    def _replace_reference(self, match: re.Match[str]) -> str:
        """Keep mentions and URLs. Attachments and attached images have no text."""
        if url := match["url"]:
            return self._protect_text(adf.format_link(url.removeprefix("mailto:"), url))
        if image := match["image"]:
            return self._protect_text(image if "://" in image else "")
        return self._protect_text(match["mention"] or match["bare_url"] or "")

    def _replace_table_row(self, match: re.Match[str]) -> str:
        cells = _CELL_SEPARATOR.split(match[1].rstrip().strip("|"))
        return self._add_fragment(adf.format_table_row(map(self._convert_lines, cells)))

    def _convert_lines(self, text: str) -> str:
        lines = []
        for line in text.splitlines():
            marker = _LINE_MARKER.match(line)
            content = _remove_emphasis(line[marker.end() :] if marker else line)
            lines.append(self._restore_text(content).rstrip())
        return "\n".join(filter(None, lines))


def _format_macro_title(parameters: str | None) -> str:
    """Return a block boundary, followed by a line with the `title` in `parameters` if there is one."""
    title = _TITLE_PARAMETER.search(parameters or "")
    return f"{_BLOCK_BOUNDARY}{title[1]}{_BLOCK_BOUNDARY}" if title else _BLOCK_BOUNDARY


def _strip_after_row_end(line: str) -> str:
    stripped = line.rstrip()
    return stripped if stripped.endswith("|") else line


def _convert_embedded_adf(body: str) -> str:
    """Jira embeds a node that has no wiki markup as JSON. Any other `body` is kept as text."""
    try:
        return adf.convert_adf_to_text(msgspec.json.decode(body, type=dict))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return body


def _remove_emphasis(line: str) -> str:
    """Remove the paired delimiters of bold, italic, struck, underlined, superscript and subscript text."""
    line = _CITATION.sub("\N{EM DASH} \\1", _SUBSCRIPT_OR_SUPERSCRIPT.sub(r"\2", line))
    open_indices: dict[str, list[int]] = {}
    paired_indices: set[int] = set()
    for run in _DELIMITER_RUN.finditer(line):
        delimiter, (start, end) = run[1], run.span()
        previous, following = line[start - 1 : start] or " ", line[end : end + 1] or " "
        can_close = delimiter in open_indices and not previous.isspace()
        if len(run[0]) > 1:
            if can_close and len(run[0]) == 2 and not following.isspace():  # Two adjacent spans: *a**_b_*.
                open_indices[delimiter] += [start, start + 1]
        elif can_close and not following.isalnum():
            paired_indices.update(open_indices.pop(delimiter), [start])
        elif not previous.isalnum() and not following.isspace() and not can_close:
            open_indices[delimiter] = [start]
    return "".join(character for index, character in enumerate(line) if index not in paired_indices)
