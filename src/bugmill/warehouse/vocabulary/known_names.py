"""Lookups in `known_names.toml`."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any

_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_LATIN_AND_CYRILLIC_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[\w']+")


@cache
def load_known_names() -> dict[str, dict[str, Any]]:
    """Return the data table, by section and list name."""
    return tomllib.loads(files(__package__).joinpath("known_names.toml").read_text("utf-8"))


def normalize_name(name: str) -> str:
    """Return `name` without letter case, accents, spaces or punctuation."""
    decomposed = _LATIN_AND_CYRILLIC_ACCENTS.sub("", unicodedata.normalize("NFKD", name.casefold()))
    return _NON_ALPHANUMERIC.sub("", unicodedata.normalize("NFC", decomposed))


def is_known_name(name: str, section: str, list_name: str) -> bool:
    """Return whether the list `list_name` of `section` has `name`."""
    return normalize_name(name) in _load_normalized_names(section, list_name)


def contains_known_name(text: str, section: str, list_name: str, min_word_count: int = 1) -> bool:
    """Return whether at least `min_word_count` consecutive words of `text` are a name in that list."""
    words = _WORD.findall(text.replace("\u2019", "'").replace("_", " "))
    return any(
        is_known_name("".join(words[start:end]), section, list_name)
        for start in range(len(words))
        for end in range(start + min_word_count, len(words) + 1)
    )


def mentions_duplicate(text: str) -> bool:
    """Return whether `text` has a word for "duplicate" in any known language, and no negation."""
    known, folded = load_known_names()["duplicate"], text.casefold()
    if not any(stem in folded for stem in known["stems"]):
        return False
    return set(known["negations"]).isdisjoint(_WORD.findall(folded))


@cache
def _load_normalized_names(section: str, list_name: str) -> frozenset[str]:
    return frozenset(map(normalize_name, load_known_names()[section][list_name]))
