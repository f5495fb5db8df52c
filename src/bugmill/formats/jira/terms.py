"""The field value names that one Jira issue contains, collected as `Term` records."""

from functools import lru_cache

from bugmill.records import Term

TERM_FIELDS = frozenset({"type", "status", "resolution", "priority", "component", "version"})

_CACHE_SIZE = 16_384
# Reports share their Term instances, so a batch stores and serializes each one once.
_intern_term = lru_cache(maxsize=_CACHE_SIZE)(Term)


class TermSet(dict[Term, None]):
    """An insertion-ordered set of terms. Empty names are ignored."""

    def add_value(
        self,
        field: str,
        name: str | None,
        value_id: str | int | None,
        category: str | None = None,
        from_history: bool = False,
    ) -> None:
        if name:
            term = _intern_term(field, name, str(value_id) if value_id else None, category, from_history)
            self[term] = None

    def add_link_type(self, name: str, *descriptions: str | None) -> str:
        """Add a link type's `name` and its inward or outward `descriptions`, and return the `Link.type`."""
        link_type = name.lower()
        for text in (name, *descriptions):
            if text:
                self[_intern_term("link", text, link_type)] = None
        return link_type
