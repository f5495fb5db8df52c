"""A `show_activity.cgi` page: a bug's history, which the warehouse merges with the bug's other versions."""

import re
from collections.abc import Iterator

from bugmill.errors import FormatError
from bugmill.formats import markup
from bugmill.formats.bugzilla import common_fields
from bugmill.formats.markup import HtmlElement, get_normalized_text
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Change, Report

_CHANGE_CELL_COUNT = 3
"""The columns What, Removed and Added."""
_FIRST_ROW_CELL_COUNT = 5
"""The first row of an edit also has Who and When, which span its other rows."""
TITLE = re.compile(r"Changes made to \w+ (\d+)", re.IGNORECASE)


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    page = markup.parse_html(body)
    title = get_normalized_text(page.find(".//title"))
    match = TITLE.search(title)
    if not match:
        raise FormatError(f"the page is not a bug's history but {title[:80]!r}")
    if b"</html>" not in body and b"</HTML>" not in body:
        raise FormatError("the page is cut short")
    return Report(
        source=source, id=match[1], key=match[1], changes=tuple(_parse_history_table(page, options))
    )


def _parse_history_table(page: HtmlElement, options: ParseOptions) -> Iterator[Change]:
    author, changed_at = "", None
    # Versions before 5 give the table no id.
    for row in page.xpath("//table[(tr|*/tr)/th[normalize-space() = 'Removed']]//tr[td]"):
        cells = row.findall("td")
        if len(cells) == _FIRST_ROW_CELL_COUNT:
            author, changed_at = (
                get_normalized_text(cells[0]),
                parse_time(get_normalized_text(cells[1]), options),
            )
        if changed_at is None or len(cells) < _CHANGE_CELL_COUNT:
            raise FormatError("the history table has an unknown layout")
        removed, added = (cell.text_content().strip() for cell in cells[-2:])
        yield from common_fields.parse_changes(
            changed_at, author or None, get_normalized_text(cells[-3]), removed, added
        )
