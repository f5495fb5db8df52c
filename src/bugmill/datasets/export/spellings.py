"""Derives the spellings of each known person from their login, account id and display names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import NamedTuple
from urllib.parse import quote

from bugmill.datasets.export.dictionary import MIN_DISTINCTIVE_LENGTH, Dictionary
from bugmill.datasets.export.folding import UNSPACED_SCRIPTS, fold_name

NAME, LOGIN, ADDRESS = "display_names", "logins", "email_addresses"
"""The kinds of replacement in text, as the export's counts name them."""

GUARD_LOOKAHEAD = 3
"""The number of bytes after a spelling that its guard sees."""

_MAX_NAME_LENGTH = 256
_MIN_UNDELIMITED_LENGTH = 10
"""A distinctive full name of this length is matched inside a longer word too, as after a literal `\\n`."""
_MIN_JOINED_LENGTH = 6
_MIN_COMPOUND_LENGTH = 4
_TOP_LEVEL_DOMAINS = (".com", ".net", ".org")
_BRACKETED = re.compile(r"[(\[{<\uff08]([^()\[\]{}<>\uff08\uff09]*)[)\]}>\uff09]?")
_TRAILING_REMARK = re.compile(r"\s[-\u2013\u2014/@].*|[|;].*|,\s*(?:Ph\.?\s?D|Jr|Sr|II+)\b.*", re.DOTALL)
_NICKNAME = re.compile(r"(?<!\w):+(\w[\w.-]*)")
_UNSPACED_NAME = re.compile(f"[{UNSPACED_SCRIPTS}]+(?:[\\s,\u00b7\u30fb]+[{UNSPACED_SCRIPTS}]+)*")
_UNSPACED_SEPARATORS = ("", " ", "  ", "\n", "\u3000", "\u00b7", "\u30fb", ", ", "_")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_WORD_GAP = rb"(?:[\s_+>*/-]|\.(?!\s)|%20|&nbsp;|\xc2\xa0|\xe2\x80[\x80-\xaf]|\xe3\x80\x80)++"
_WITHIN_CLAUSE = rb"(?s)[^<(\[:;]*+.{0,%d}\Z" % GUARD_LOOKAHEAD
_CAPITALIZED = rb"[A-Z][a-z]"
_COMMIT_CREDIT = rb"(?<=\s[(\[])[a-z0-9]++[)\]:]|(?<=\n)[a-z0-9]++ : "
"""`(login)`, `[login]`, `(login: rev 1)`, or `login : URL` at the start of a line."""
_SURNAME_FIRST = rb"[A-Z][^,\n]{0,80},\s*[A-Z]"
_CAMEL_CASE = rb"[A-Z][a-z]+[A-Z]"
_CAPITALIZED_PAIR = rb"[A-Z]\w*+\s++[A-Z]"
_TOKEN = rb"[^\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\x7f\xc2\xe2\xe3]++"


class Span(NamedTuple):
    """The bytes from `start` to `end` name a person. `identity` is their login, else the text."""

    start: int
    end: int
    kind: str
    identity: str


class Spelling(NamedTuple):
    """If there is a `guard`, it must match the source text at the start of the spelling."""

    kind: str
    identity: str
    guard: bytes | None = None


class Spellings:
    """All the ways to write the known people. `other_names` maps display names and account ids to `logins`.

    - `patterns` are matched anywhere in folded text, with a spelling for each guard, and
      `unspaced_patterns` anywhere in the source.
    - `ambiguous_words` are folded logins and one-word names that name a person only in certain contexts.
    - `name_parts` are folded given names and surnames, which may be anyone's.
    - `identities` maps each case-folded login and name to its login.
    """

    def __init__(self, logins: Iterable[str], other_names: Mapping[str, str], dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self.patterns: dict[bytes, dict[bytes | None, Spelling]] = {}
        self.unspaced_patterns: dict[bytes, Spelling] = {}
        self.ambiguous_words: dict[bytes, Spelling] = {}
        self.name_parts: set[bytes] = set()
        sorted_logins = sorted(logins)
        local_parts = {login.partition("@")[0]: login for login in sorted_logins if "@" in login[1:]}
        # Where two people share a spelling, the earlier entry wins.
        entries = [
            *((login, Spelling(LOGIN, login)) for login in sorted_logins),
            *((name, Spelling(NAME, login)) for name, login in sorted(other_names.items())),
            *((local_part, Spelling(LOGIN, login)) for local_part, login in local_parts.items()),
        ]
        distinct_entries: dict[str, tuple[str, Spelling]] = {}
        for entry in entries:
            distinct_entries.setdefault(entry[0].casefold(), entry)
        self.identities = {key: spelling.identity for key, (_, spelling) in distinct_entries.items()}
        self._given_names: set[bytes] = set()
        self._derived_patterns: list[tuple[bytes, Spelling]] = []
        for text, spelling in distinct_entries.values():
            self._add_entry(text[:_MAX_NAME_LENGTH], spelling)
        for word, spelling in self.ambiguous_words.items():
            self._add_rare_word(word, spelling)
        for pattern, spelling in self._derived_patterns:
            self._add_pattern(pattern, spelling)

    def _add_entry(self, text: str, spelling: Spelling) -> None:
        if text.isascii() and text.replace(" ", "").isalnum():  # The usual case needs no parsing.
            self._add_name(text, spelling)
            return
        for match in _UNSPACED_NAME.finditer(text):
            self._add_unspaced_name(re.findall(f"[{UNSPACED_SCRIPTS}]+", match[0]), spelling)
        text = _UNSPACED_NAME.sub(" ", text)
        for nickname in _NICKNAME.findall(text):
            self._add_nickname(nickname, spelling._replace(kind=LOGIN))
        for name in _list_name_variants(text):
            self._add_name(name, spelling)
        if text.strip() and (_BRACKETED.search(text) or _NICKNAME.search(text)):
            # The whole display name goes too, so that no remark is left beside the pseudonym.
            first_word = re.search(r"\w.*\w", text, re.DOTALL)
            if first_word and b" " in (folded := fold_name(text)):
                self._add_pattern(b" %s " % folded, spelling._replace(guard=_match_literally(first_word[0])))

    def _add_name(self, name: str, spelling: Spelling) -> None:
        words = [word for word in name.replace(",", " ").split() if any(map(str.isalnum, word))]
        if len(words) > 1:
            self._add_full_name(name, words, Spelling(NAME, spelling.identity))
        elif words:
            self._add_word(words[0], spelling)

    def _add_word(self, word: str, spelling: Spelling) -> None:
        folded = fold_name(word)
        tokens = folded.split()
        if "@" in word[1:]:
            self._add_address(word, spelling._replace(kind=ADDRESS))
        elif not all(map(self.dictionary.is_ordinary, tokens)):
            self._add_pattern(b" %s " % folded, spelling)
        elif len(tokens) == 1:
            self.ambiguous_words.setdefault(folded, spelling)
            if len(word) >= _MIN_COMPOUND_LENGTH and not word.isalnum() and word[0].isalnum():
                self._add_pattern(b" %s " % folded, spelling._replace(guard=_match_literally(word)))
        elif len(word) >= _MIN_COMPOUND_LENGTH and not word.endswith(_TOP_LEVEL_DOMAINS):
            self._add_pattern(b" %s " % folded, spelling._replace(guard=_match_literally(word)))

    def _add_rare_word(self, word: bytes, spelling: Spelling) -> None:
        """Initials and rare nouns need less context than common words do, and given names need none."""
        if self.dictionary.is_word(word, plural_suffices=False):
            return
        self._add_pattern(b" %s " % word, spelling._replace(guard=_COMMIT_CREDIT))
        if word in self._given_names:
            guard = None if len(word) >= MIN_DISTINCTIVE_LENGTH else _CAPITALIZED
            self._add_pattern(b" %s " % word, spelling._replace(guard=guard))

    def _add_address(self, address: str, spelling: Spelling) -> None:
        local_part, _, domain = (fold_name(part) for part in address.partition("@"))
        for separator in (b" ", b" at "):
            for spelled_domain in {domain, domain.replace(b" ", b" dot ")}:
                self._add_pattern(b" %s%s%s " % (local_part, separator, spelled_domain), spelling)

    def _add_nickname(self, nickname: str, spelling: Spelling) -> None:
        """Bugzilla's users write `:nickname` to address each other."""
        self._add_word(nickname, spelling)
        self.identities.setdefault(nickname.casefold(), spelling.identity)
        self._add_pattern(b" %s " % fold_name(nickname), spelling._replace(guard=rb"(?<=[\s(\[,]:)"))

    def _add_full_name(self, name: str, words: list[str], spelling: Spelling) -> None:
        folded_words = [fold_name(word) for word in words]
        if "," in name:
            surname_length = len(fold_name(name.partition(",")[0]).split())
            tokens = b" ".join(folded_words).split()
            folded_words = tokens[surname_length:] + tokens[:surname_length]
        first, last = folded_words[0], folded_words[-1]
        self.name_parts |= {part for part in (first, last) if len(part) > 1 and b" " not in part}
        self._given_names.add(first)
        in_order, surname_first = b" ".join(folded_words), b" ".join([last, *folded_words[:-1]])
        if self._is_phrase(in_order):
            self._add_ordinary_name(name, folded_words, spelling)
            return
        for form in dict.fromkeys((in_order, fold_name(name))):
            self._add_pattern(form if len(form) >= _MIN_UNDELIMITED_LENGTH else b" %s " % form, spelling)
        forms = [surname_first]
        if len(folded_words) > 2:
            pairs = ((first, last), (last, first), (first, folded_words[1]))
            short_forms = [b" ".join(pair) for pair in pairs if min(map(len, pair)) > 1]
            forms += [b" ".join([*folded_words[1:], first]), *filterfalse(self._is_phrase, short_forms)]
        for joined in dict.fromkeys(form.replace(b" ", b"") for form in (in_order, first + last)):
            if len(joined) >= _MIN_JOINED_LENGTH and not self.dictionary.is_word(joined):
                forms.append(joined)
        derived = Spelling(NAME, spelling.identity, _WITHIN_CLAUSE)
        self._derived_patterns += [(b" %s " % form, derived) for form in forms]

    def _add_ordinary_name(self, name: str, folded_words: list[bytes], spelling: Spelling) -> None:
        """Add a name of ordinary words: "Will Power", but not "will. Power" or "power will"."""
        first, last = folded_words[0], folded_words[-1]
        in_order = b" ".join(folded_words)
        for form, guard in ((in_order, _match_words(in_order)), (fold_name(name), _match_literally(name))):
            self._add_pattern(b" %s " % form, spelling._replace(guard=guard))
        guards = {
            b" ".join([last, *folded_words[:-1]]): _SURNAME_FIRST,
            in_order.replace(b" ", b""): _CAMEL_CASE,
        }
        if len(folded_words) > 2 and min(len(first), len(last)) > 1:
            guards[first + b" " + last] = _CAPITALIZED_PAIR
        self._derived_patterns += [
            (b" %s " % form, spelling._replace(guard=guard)) for form, guard in guards.items()
        ]

    def _add_unspaced_name(self, parts: list[str], spelling: Spelling) -> None:
        if len(parts) == 1 and len(parts[0]) > 1:  # A surname has one or two characters.
            splits = [[parts[0][:length], parts[0][length:]] for length in (1, 2) if parts[0][length:]]
            forms = {separator.join(split) for split in splits for separator in _UNSPACED_SEPARATORS}
        elif len(parts) > 1:
            forms = {gap.join(order) for order in (parts, parts[::-1]) for gap in _UNSPACED_SEPARATORS}
        else:
            return
        for form in sorted(forms):
            for encoded in (form, quote(form), quote(form).lower()):
                self.unspaced_patterns.setdefault(encoded.encode(), spelling._replace(kind=NAME))

    def _add_pattern(self, pattern: bytes, spelling: Spelling) -> None:
        if pattern.strip():
            self.patterns.setdefault(pattern, {}).setdefault(spelling.guard, spelling)

    def _is_phrase(self, folded: bytes) -> bool:
        return all(map(self.dictionary.is_word, folded.split()))


def _list_name_variants(display_name: str) -> list[str]:
    """Return `display_name` without remarks, with umlauts transliterated, and with an inner nickname."""
    name = _TRAILING_REMARK.sub("", _NICKNAME.sub(" ", _BRACKETED.sub(" ", display_name))).strip()
    variants = [name or display_name.strip("()[]{}<> "), *_substitute_given_name(display_name)]
    return list(dict.fromkeys([*variants, *(variant.translate(_UMLAUTS) for variant in variants)]))


def _substitute_given_name(display_name: str) -> Iterator[str]:
    """For "Lei (Eddy) Xu" yield "Eddy Xu". For "jdoe (Jane Doe)" yield "Jane Doe"."""
    match = _BRACKETED.search(display_name)
    if match and match[1].istitle() and ":" not in match[1]:
        before, after = display_name[: match.start()].split(), display_name[match.end() :].split()
        if after and after[-1].isalpha() and " " not in match[1]:
            yield f"{match[1]} {after[-1]}"
        elif len(before) < 2 and " " in match[1]:
            yield match[1]


def _match_literally(text: str) -> bytes:
    """Return a guard for `text` in any letter case and whitespace, from its first letter or digit."""
    words = re.sub(r"^[\W_]+", "", text).encode().split()
    return b"(?i)" + rb"\s+".join(map(re.escape, words))


def _match_words(folded: bytes) -> bytes:
    """Return a guard that allows no sentence punctuation between as many tokens as `folded` has."""
    return _WORD_GAP.join([_TOKEN] * len(folded.split()))
