"""Keyed pseudonyms: the same person always gets the same one, and only the key's holder can test a guess."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from bugmill.datasets.export.columns import join_rows, map_distinct, map_texts, split_into_chunks, split_rows
from bugmill.datasets.export.matcher import PersonMatcher
from bugmill.datasets.export.spellings import ADDRESS, LOGIN, NAME
from bugmill.errors import UsageError

_MIN_KEY_BYTES = 16
_GENERATED_KEY_BYTES = 32
_PSEUDONYM_HEX_DIGITS = 12
_SHORT_VALUE_BYTES = 32
PERSON_FIELDS = "person_fields"
"""The kind of replacement for a column value that is a login."""


def get_default_key_file() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "bugmill/pseudonym.key"


def load_or_create_key(file: Path) -> bytes:
    """Return the key in `file`, which is created if it is missing."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        # A temporary file is private to its owner, and linking it lets only one of two racing exports win.
        with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft, suppress(FileExistsError):
            draft.write(f"{secrets.token_hex(_GENERATED_KEY_BYTES)}\n".encode())
            file.hardlink_to(draft.name)
    key = file.read_bytes().strip()
    if len(key) < _MIN_KEY_BYTES:
        raise UsageError(
            f"The key in {file} has fewer than {_MIN_KEY_BYTES} bytes, so it is easy to guess; give "
            "--key-file the path of a new file, and a key will be generated."
        )
    return key


class Pseudonymizer:
    """Replaces people. `other_names` maps display names and account ids to one of the `logins`.

    `project_terms` count as ordinary words. `counts` holds the number of replacements so far, by kind.
    """

    def __init__(
        self,
        key: bytes,
        logins: Iterable[str],
        other_names: Mapping[str, str],
        project_terms: Iterable[str] = (),
    ) -> None:
        self.counts = dict.fromkeys((PERSON_FIELDS, NAME, LOGIN, ADDRESS), 0)
        self._key = key
        self._matcher = PersonMatcher(logins, other_names, project_terms)
        self._pseudonyms: dict[str, str] = {}

    def get_pseudonym(self, name: str) -> str:
        """Return the pseudonym of the person with this login, account id or display name."""
        if name not in self._pseudonyms:
            login = self._matcher.resolve_login(name)
            digest = hmac.digest(self._key, login.encode(), "sha256")
            self._pseudonyms[name] = "person-" + digest.hex()[:_PSEUDONYM_HEX_DIGITS]
        return self._pseudonyms[name]

    def replace_in_text(self, text: str) -> str:
        """Return `text` with a pseudonym for each person in it."""
        return str(self.replace_in_texts(pa.array([text]))[0].as_py())

    def replace_logins(self, column: pa.Array, separator: str | None = None) -> pa.Array:
        """Replace each value of `column`: a login, or several that are joined by `separator`."""
        self.counts[PERSON_FIELDS] += len(column) - column.null_count
        if separator is None:
            return map_distinct(column, self.get_pseudonym)
        return map_distinct(
            column, lambda logins: separator.join(map(self.get_pseudonym, logins.split(separator)))
        )

    def replace_in_texts(self, column: pa.Array) -> pa.Array:
        """Replace the people in a column of text or of lists of text. Skip other types."""
        return map_texts(column, self._replace_in_strings)

    def _replace_in_strings(self, column: pa.Array) -> pa.Array:
        # Most columns repeat a few short values, such as statuses, that name nobody.
        is_short = column.nbytes < _SHORT_VALUE_BYTES * len(column)
        if is_short and not self._matcher.find_spans(join_rows(column.unique())):
            return column
        return pa.concat_arrays([self._replace_in_chunk(chunk) for chunk in split_into_chunks(column)])

    def _replace_in_chunk(self, column: pa.Array) -> pa.Array:
        source = join_rows(column)
        spans = self._matcher.find_spans(source)
        if not spans:
            return column
        pieces: list[bytes | memoryview] = []
        offset = 0
        for start, end, kind, identity in spans:
            pieces += (source[offset:start], self.get_pseudonym(identity).encode())
            offset = end
            self.counts[kind] += 1
        pieces.append(source[offset:])
        return split_rows(b"".join(pieces), column)
