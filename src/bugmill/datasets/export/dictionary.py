"""Tells ordinary words, which stay in prose even if they are someone's login, from distinctive ones."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from bugmill.datasets.export.folding import fold_name

TERM_COLUMNS = ("project", "summary", "reporter")
"""The columns that `find_project_terms` reads."""

MIN_DISTINCTIVE_LENGTH = 4
_COMMON_WORD_COUNT = 8000
"""In the word list, nearly every personal name has a lower count than this."""
_MIN_TERM_REPORTER_COUNT = 10
_SUFFIXES = ("s", "es", "ed", "ing", "ly")
_TECHNICAL_WORDS = frozenset(
    b"""admin ajax android anonymous ansible apache api app args async auth autoconf automation
    backend backlog bash bitbucket bool bugfix bugzilla builtin changelog chrome chromium cmake
    codec conf config const cpu cron css ctrl cuda daemon db debian debug dependabot dev devel
    devops django dns doc docker docs eclipse emacs enum env firefox frontend gcc gerrit git github
    gitlab gmail gnome golang google gradle grep gui hadoop hdfs hostmaster hostname hotfix html
    http https hudson id impl inbox info infra init io ip java javascript jdbc jdk jenkins jira js
    json junit jvm kafka kotlin kubernetes ldap lib libc linux localhost login lucene macos maven
    md5 metadata microsoft misc mongo mozilla mysql namespace nginx nodejs noreply null oauth
    offline online openssl oracle os param perl plugin postgres proc qa readme redhat redis regex
    repo runtime scala sh smtp solaris sql sqlite src ssh ssl stderr stdin stdout struct sudo svn
    sync sysadmin syslog tcp tech temp tmp todo tomcat travis triage ubuntu udp ui unassigned unix
    upstream uri url username util utils vm web webkit webmaster wiki wontfix workflow xml yaml""".split()
)


class Dictionary:
    """English and technical words. `project_terms` adds a project's own words."""

    def __init__(self, project_terms: Iterable[str] = ()) -> None:
        self._words = _TECHNICAL_WORDS.union(*(fold_name(term).split() for term in project_terms))

    def is_ordinary(self, token: bytes) -> bool:
        """Whether the folded `token` is a word, a number, or too short to be told from an abbreviation."""
        return len(token.decode(errors="replace")) < MIN_DISTINCTIVE_LENGTH or self.is_word(token)

    def is_word(self, token: bytes, *, plural_suffices: bool = True) -> bool:
        """Whether the folded `token` is a word, a number or a single character.

        Without `plural_suffices`, a rare noun is no word, since it may be a name, as "martin" is.
        """
        word = token.decode(errors="replace")
        if len(word) == 1 or word.isdecimal() or token in self._words:
            return True
        return _is_english_word(word, plural_suffices=plural_suffices)


def find_project_terms(reports: pa.Table) -> list[str]:
    """Return the `project` names of `reports`, and the words in the summaries of many reporters.

    Someone may have the product's name for a login, but summaries rarely name people.
    """
    words = pc.utf8_split_whitespace(pc.utf8_lower(reports["summary"]))
    reporters = reports["reporter"].take(pc.list_parent_indices(words))
    usage = pa.table({"word": pc.list_flatten(words), "reporter": reporters})
    counts = usage.group_by("word", use_threads=False).aggregate([("reporter", "count_distinct")])
    terms = counts["word"].filter(
        pc.greater_equal(counts["reporter_count_distinct"], _MIN_TERM_REPORTER_COUNT)
    )
    return [*reports["project"].drop_null().unique().to_pylist(), *terms.to_pylist()]


def _is_english_word(word: str, *, plural_suffices: bool) -> bool:
    """The word list has personal names too, in lower case. They are rare, and take no suffix but "s"."""
    counts = _load_word_counts()
    if word not in counts:
        return False
    if len(word) < MIN_DISTINCTIVE_LENGTH and not plural_suffices:  # "ab" is not the stem of "abed".
        return counts[word] >= _COMMON_WORD_COUNT
    inflections = [word + suffix for suffix in _SUFFIXES if plural_suffices or not suffix.endswith("s")]
    if word.endswith("y"):
        inflections += [word[:-1] + "ies", word[:-1] + "ier"]
    if word.endswith("e"):
        inflections += [word[:-1] + "ing"]
    stems = [word.removesuffix(suffix) for suffix in _SUFFIXES if word.endswith(suffix)]
    # A suffix may have replaced a final "e", or doubled a final consonant.
    stems += [variant for stem in stems if not word.endswith("s") for variant in (stem + "e", stem[:-1])]
    return counts[word] >= _COMMON_WORD_COUNT or any(form in counts for form in (*inflections, *stems))


@cache
def _load_word_counts() -> dict[str, int]:
    """Read pyspellchecker's English word list. Its `SpellChecker` class takes three times as long."""
    compressed = files("spellchecker").joinpath("resources/en.json.gz").read_bytes()
    return msgspec.json.decode(igzip.decompress(compressed), type=dict[str, int])
