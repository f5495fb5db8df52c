"""Analyzers: functions that turn text into index terms, or into the input of a sentence encoder.

Stored models depend on their exact output. To change one, add a new analyzer beside it.
"""

import re
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise

from Stemmer import Stemmer

from bugmill.text.stack_traces import JAVA_FRAME_LINE_PATTERN, PACKAGE_PATTERN, remove_packages
from bugmill.text.tokens import MAX_CHARACTERS, STOP_WORDS, Tokenizer, split_camel_case

_WORD_CACHE_SIZE = 1 << 17
_MAX_EMBEDDING_CHARACTERS = 6000

_TOKENIZER = Tokenizer(drop_stop_words=True)
_WORD_PATTERN = re.compile(r"\w+")
_DOTTED_NAME_PATTERN = re.compile(r"(?<![\w.-])\w{1,80}(?:[.-]\w{1,80}){0,12}")
_CODE_LIKE_PATTERN = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]|\w[._]\w|[A-Za-z]-?\d|\d{3}")
_EMBEDDING_NOISE_PATTERNS = (
    JAVA_FRAME_LINE_PATTERN,
    re.compile(r"\{(?:code|noformat|quote|panel|color)[^}\n]{0,80}\}"),  # Jira markup
    re.compile(r"\b(?:https?|ftp)://\S+"),
    PACKAGE_PATTERN,
    re.compile(r"\b\d[\d:,./-]{5,}\b|\b(?=[a-f]{0,7}\d)[0-9a-f]{8,}\b"),  # Timestamps, numbers and hashes
    re.compile(r"[^\w\s.,'?]+|_|[.,]{2,}"),  # Symbols
)


class _ThreadState(threading.local):
    """A stemmer is not thread-safe, so each thread has its own."""

    def __init__(self) -> None:
        self.stemmer = Stemmer("english", 0)


_THREAD_STATE = _ThreadState()


def split_words(text: str) -> list[str]:
    """Return the runs of letters, digits and underscores, in their original case."""
    return _WORD_PATTERN.findall(text)


def stem_tokens(tokens: Iterable[str]) -> list[str]:
    """Apply the Snowball English stemmer to lower-case tokens."""
    stems: list[str] = _THREAD_STATE.stemmer.stemWords(tokens)
    return stems


def _stem_word(word: str) -> tuple[str, ...]:
    # Most words are a single token, and a log has thousands that miss the cache.
    if word.isascii() and word.isalnum():
        token = word.lower()
        return () if token in STOP_WORDS else (_THREAD_STATE.stemmer.stemWord(token),)
    return tuple(stem_tokens(_TOKENIZER(word)))


@lru_cache(_WORD_CACHE_SIZE)
def stem_word(word: str) -> tuple[str, ...]:
    """Split `word` at underscores, drop stop words, and stem."""
    return _stem_word(word)


@lru_cache(_WORD_CACHE_SIZE)
def stem_subwords(word: str) -> tuple[str, ...]:
    """As `stem_word`, but also split at camelCase boundaries."""
    return _stem_word(word if word.islower() or word.isdigit() else split_camel_case(word))


def analyze_english(text: str) -> list[str]:
    """Return stemmed words without stop words, as a search engine's English analyzer does."""
    return list(chain.from_iterable(map(stem_word, split_words(text[:MAX_CHARACTERS]))))


def analyze_subwords(text: str) -> list[str]:
    """As `analyze_english`, but split identifiers and drop Java package prefixes."""
    return list(chain.from_iterable(map(stem_subwords, split_words(remove_packages(text)))))


def analyze_identifiers(text: str) -> list[str]:
    """Return identifiers, file names, settings, error numbers and report keys, in lower case.

    A dotted name is followed by those of its parts that look like code.
    """
    identifiers = []
    for name in filter(_CODE_LIKE_PATTERN.search, _DOTTED_NAME_PATTERN.findall(remove_packages(text))):
        identifiers.append(name)
        if "." in name:
            identifiers += filter(_CODE_LIKE_PATTERN.search, name.split("."))
    return [identifier.lower() for identifier in identifiers]


def analyze_character_ngrams(text: str, length: int) -> list[str]:
    """Return the lower-case character n-grams of `text` without its spaces and punctuation."""
    characters = "".join(split_words(text.lower()))
    return [characters[start : start + length] for start in range(len(characters) - length + 1)]


def join_bigrams(terms: Sequence[str]) -> list[str]:
    return list(map(" ".join, pairwise(terms)))


def normalize_for_embedding(text: str) -> str:
    """Remove stack frames, markup, URLs, packages, long numbers and symbols, and split identifiers.

    A sentence encoder reads few tokens, so none should be spent on these.
    """
    text = text[:_MAX_EMBEDDING_CHARACTERS]
    for pattern in _EMBEDDING_NOISE_PATTERNS:
        text = pattern.sub(" ", text)
    return " ".join(split_camel_case(text).split())


REPORT_REFERENCE_PATTERN = re.compile(
    r"\b([A-Z][A-Z0-9_]{0,19}-\d{1,9})\b"  # HDFS-123
    r"|(?i:\bbug[ #]{0,2}|#|\bid=)(\d{1,9})\b"  # bug 123, #123 and id=123
)
_LOGIN_PATTERN = re.compile(r"\w+(?:[.-]\w+)*")
_LOGIN_PART_PATTERN = re.compile(r"[^\W\d_]{4,}")
_TAG_PATTERN = re.compile(r"\[([^\[\]]{1,30})\]|^([^\s:]{1,30}):")


def find_report_references(text: str, max_length: int) -> list[str]:
    """Return the Jira keys and Bugzilla numbers that the first `max_length` characters of `text` cite.

    A reference that the limit cuts is ignored, because its prefix is the key of another report.
    """
    matches = REPORT_REFERENCE_PATTERN.finditer(text, 0, max_length + 1)
    return [match[1] or match[2] for match in matches if match.end() <= max_length]


def analyze_logins(text: str) -> list[str]:
    """Return the lower-case tokens that could be logins, such as `ann.lee`."""
    return _LOGIN_PATTERN.findall(text.lower())


def split_login(login: str) -> list[str]:
    """Return the runs of four or more letters in `login`, which are often a first or last name."""
    return _LOGIN_PART_PATTERN.findall(login)


def analyze_tags(summary: str) -> list[str]:
    """Return the lower-case `[tags]` and `prefix:` by which teams categorize summaries."""
    return [(tag or prefix).lower() for tag, prefix in _TAG_PATTERN.findall(summary)]
