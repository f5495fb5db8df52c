"""Which link types mean "duplicate". The writer applies this as it derives `links` and `changes`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from bugmill.records import DUPLICATE, Change, Report
from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.classes import Classification
from bugmill.warehouse.vocabulary.known_names import mentions_duplicate
from bugmill.warehouse.vocabulary.overrides import Overrides


class LinkName(NamedTuple):
    """A link type's name, or its inward or outward description."""

    source: str
    link_type: str
    name: str


def read_link_names(connection: DuckDBPyConnection) -> set[LinkName]:
    rows = connection.execute("SELECT source, id, name FROM terms WHERE field = 'link'").fetchall()
    return {LinkName(*row) for row in rows}


class LinkClassifier:
    """Classifies link types by their names, and changelog sentences by the description that they contain."""

    def __init__(self, link_names: Iterable[LinkName], overrides: Overrides) -> None:
        self._overrides = overrides
        self._link_names: dict[str, list[LinkName]] = defaultdict(list)
        self._type_classes: dict[tuple[str, str], Classification] = {}
        # Longest first, so that "is not related to" is tried before "related to".
        for link_name in sorted(link_names, key=lambda entry: (-len(entry.name), entry)):
            self._link_names[link_name.source].append(link_name)

    def classify_type(self, source: str, link_type: str) -> Classification:
        if (source, link_type) not in self._type_classes:
            self._type_classes[source, link_type] = self._compute_type_class(source, link_type)
        return self._type_classes[source, link_type]

    def is_duplicate_type(self, source: str, link_type: str) -> bool:
        return self.classify_type(source, link_type).meaning == classes.DUPLICATE

    def is_duplicate_sentence(self, source: str, sentence: str) -> bool:
        """Classify a changelog sentence without its report key, such as "This issue is duplicated by"."""
        folded = sentence.casefold().strip()
        for link_name in self._link_names[source]:
            if f" {folded}".endswith(f" {link_name.name.casefold()}"):
                return self.is_duplicate_type(source, link_name.link_type)
        return mentions_duplicate(folded)

    def mark_duplicates(self, report: Report) -> Report:
        """Return `report` with the type `duplicate` on its duplicate links, and their changes as `link`."""
        if report.links and any(self._needs_marking(report.source, link.type) for link in report.links):
            links = (
                replace(link, type=DUPLICATE) if self._needs_marking(report.source, link.type) else link
                for link in report.links
            )
            report = replace(report, links=tuple(dict.fromkeys(links)))
        if report.changes and any(change.link_target for change in report.changes):
            changes = (self._mark_change(report.source, change) for change in report.changes)
            report = replace(report, changes=tuple(changes))
        return report

    def _needs_marking(self, source: str, link_type: str) -> bool:
        return link_type != DUPLICATE and self.is_duplicate_type(source, link_type)

    def _mark_change(self, source: str, change: Change) -> Change:
        target = change.link_target
        if not target or not self.is_duplicate_sentence(
            source, (change.old or change.new or "").replace(target, "")
        ):
            return change
        return replace(change, field="link", old=change.old and target, new=change.new and target)

    def _compute_type_class(self, source: str, link_type: str) -> Classification:
        if meaning := self._overrides.get(("link", link_type.casefold())):
            return Classification(meaning, "override")
        if mentions_duplicate(link_type):
            return Classification(classes.DUPLICATE, "known name")
        names = (entry.name for entry in self._link_names[source] if entry.link_type == link_type)
        if any(map(mentions_duplicate, names)):
            return Classification(classes.DUPLICATE, "other name")
        return Classification(classes.NOT_DUPLICATE, "default")
