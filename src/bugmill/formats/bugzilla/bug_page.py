"""A `show_bug.cgi` page as a browser saves it, in the stock templates of Bugzilla 4 and 5.

Pages seen without a login name people by their display names only.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import unquote

from bugmill.errors import FormatError
from bugmill.formats import markup
from bugmill.formats.bugzilla import common_fields
from bugmill.formats.bugzilla.common_fields import normalize_choice
from bugmill.formats.markup import HtmlElement, get_normalized_text
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Comment, Report

_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?( [A-Z]{2,5}\b| [+-]\d{2,4})?")
_VOTES_SUFFIX = re.compile(r"\s*(with \d+ votes?|\(vote\)).*")
_LABEL_SUFFIX = re.compile(r"\s*(\(\d+\))?\s*:?$")
_GROUP_CLASS = re.compile(r"\bbz_group_")
_NUMBER = re.compile(r"\d+")
_TRAILING_LINK = re.compile(r"\s*\((show other bugs)?\)$")


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    page = markup.parse_html(body)
    ids = page.xpath("//form[@name='changeform']//input[@name='id']/@value")
    if not ids:
        raise FormatError(f"the page is not a bug but {get_normalized_text(page.find('.//title'))[:80]!r}")
    cells = _index_cells_by_label(page)
    status_words = _get_cell_values(cells.get("status"))[0].split()
    priority, severity = _parse_importance(cells.get("importance"))
    report = Report(
        source=source,
        id=str(ids[0]),
        key=str(ids[0]),
        project=_get_cell_values(cells.get("product"))[0] or None,
        summary=str(page.xpath("string(//*[@id='short_desc_nonedit_display'])")).strip() or None,
        status=status_words[0] if status_words else None,
        resolution="".join(word for word in status_words[1:2] if word.isupper()) if status_words else None,
        priority=normalize_choice(priority),
        severity=normalize_choice(severity),
        components=tuple(filter(normalize_choice, _get_cell_values(cells.get("component")))),
        versions=tuple(filter(normalize_choice, _get_cell_values(cells.get("version")))),
        reporter=_find_login(cells.get("reported")),
        assignee=_find_login(cells.get("assignee", cells.get("assigned to"))),
        created_at=_find_time(cells.get("reported"), options),
        updated_at=_find_time(cells.get("modified"), options),
        restricted=bool(_GROUP_CLASS.search(str(page.xpath("string(//body/@class)")))) or None,
        links=common_fields.make_links(
            *(_find_bug_ids(cells.get(label)) for label in ("status", "duplicates", "blocks", "depends on"))
        ),
    )
    # A customized template may mark comments up differently; that is no evidence that the bug has none.
    if comments := list(_parse_comments(page, options)):
        common_fields.set_comments(report, comments)
    return report


def _index_cells_by_label(page: HtmlElement) -> dict[str, HtmlElement]:
    """Return each field's cell by its lower-case label. If a label repeats, the first is used."""
    cells: dict[str, HtmlElement] = {}
    for label in page.xpath("//*[self::th or self::td][contains(@class, 'field_label')]"):
        if (cell := label.getnext()) is not None:
            cells.setdefault(_LABEL_SUFFIX.sub("", get_normalized_text(label), count=1).lower(), cell)
    return cells


def _get_cell_values(cell: HtmlElement | None) -> list[str]:
    """Return the selected options of an editable `cell`, or else its text."""
    selected = [] if cell is None else cell.xpath(".//option[@selected]")
    return [get_normalized_text(option) for option in selected] or [
        _TRAILING_LINK.sub("", get_normalized_text(cell))
    ]


def _parse_importance(cell: HtmlElement | None) -> tuple[str, str]:
    """Return the priority and severity: two drop-down lists in an editable `cell`, or else one text."""
    values = _get_cell_values(cell)
    if len(values) == 2:
        return values[0], values[1]
    priority, _, severity = _VOTES_SUFFIX.sub("", values[0]).rpartition(" ")
    return priority, severity


def _find_login(element: HtmlElement | None) -> str | None:
    for card in () if element is None else element.find_class("vcard"):
        addresses = card.xpath(".//a[starts-with(@href, 'mailto:')]/@href")
        return unquote(addresses[0].removeprefix("mailto:")) if addresses else get_normalized_text(card)
    return None


def _find_time(element: HtmlElement | None, options: ParseOptions) -> datetime | None:
    match = _TIME.search(get_normalized_text(element))
    return parse_time(match[0], options) if match else None


def _find_bug_ids(cell: HtmlElement | None) -> list[str]:
    links = [] if cell is None else cell.find_class("bz_bug_link")
    return [match[0] for link in links if (match := _NUMBER.search(get_normalized_text(link)))]


def _parse_comments(page: HtmlElement, options: ParseOptions) -> Iterator[tuple[int, Comment]]:
    for element in page.find_class("bz_comment"):
        number = element.get("id", "").removeprefix("c")
        texts, times = element.find_class("bz_comment_text"), element.find_class("bz_comment_time")
        if number.isdecimal() and texts:
            time = _find_time(times[0], options) if times else None
            private = "bz_private" in element.classes
            yield int(number), Comment(number, _find_login(element), time, texts[0].text_content(), private)
