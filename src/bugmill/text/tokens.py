"""Tokenizers. Stored models depend on their exact output, so the variants are not interchangeable."""

import re
from dataclasses import dataclass, field

from bugmill.text.cleaning import remove_non_prose

MAX_CHARACTERS = 100_000
"""Longer text is truncated, since the rest is usually a pasted log."""

# Chinese and Japanese put no spaces between words, so each of their characters is a word.
_CJK_RANGES = "\u3040-\u30ff\u3400-\u9fff"
_WORD_PATTERN = re.compile(rf"[^\W_{_CJK_RANGES}]+|[{_CJK_RANGES}]")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z]|[A-Z]{2})|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SUBWORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_WORD_OR_SYMBOL_PATTERN = re.compile(r"[^\W_]+|\S|\n")
STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being between both but by
    can could did do does doing during each for from had has have having he her here him his how i if in into
    is it its just me more most my of on once only or other our s same she should so some such t than that the
    their them then there these they this those through to too until very was we were what when where which
    while who why will with would you your
    """.split()
)


@dataclass(frozen=True)
class Tokenizer:
    """Splits text into lower-case runs of letters and digits, and keeps the first `max_tokens`, or all.

    `clean` first removes code, URLs and paths. The fields are model settings; see `models/settings.py`.
    """

    max_tokens: int | None = field(
        default=None, metadata={"name": "max_tokens", "range": (1, MAX_CHARACTERS)}
    )
    drop_stop_words: bool = field(default=False, metadata={"name": "drop_stop_words"})
    clean: bool = field(default=False, metadata={"name": "clean"})

    def __call__(self, text: str) -> list[str]:
        return self.split_preserving_case(text[:MAX_CHARACTERS].lower())

    def split_preserving_case(self, text: str) -> list[str]:
        """Return the tokens of `text` in their original case."""
        text = text[:MAX_CHARACTERS]
        words: list[str] = _WORD_PATTERN.findall(remove_non_prose(text) if self.clean else text)
        if self.drop_stop_words:
            words = [word for word in words if word.lower() not in STOP_WORDS]
        return words[: self.max_tokens]


def split_camel_case(text: str) -> str:
    """Turn `parseHTTPHeader` into `parse HTTP Header`."""
    return _CAMEL_CASE_BOUNDARY.sub(" ", text)


def split_subwords(text: str) -> list[str]:
    """Return runs of letters or of digits, also split before capitals, in their original case.

    `getURLs2` gives `get UR Ls 2`, whereas `split_camel_case` gives `get URLs2`.
    """
    return _SUBWORD_PATTERN.findall(text)


def split_words_and_symbols(text: str) -> list[str]:
    """Return runs of letters and digits, single symbols and newlines, in their original case."""
    return _WORD_OR_SYMBOL_PATTERN.findall(text)
