"""Finds people by the syntax around them: addresses, mentions and headers. Most need not be known."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from bugmill.datasets.export.folding import find_offsets, fold_name
from bugmill.datasets.export.spellings import ADDRESS, LOGIN, NAME, Span, Spellings

# Each search reads a window of limited size, so the total time is linear on any text.
_WINDOW_BYTES = 256
_LOCAL_PART = re.compile(r"[\w.%+-]++(?:'[\w.%+-]++)?")
_DOMAIN = re.compile(r"(?!\dx\.(?:png|jpe?g|gif|svg|webp)\b)(?:[\w-]++\.)+[^\W\d_]{2,}+")
_HANDLE = re.compile(r"\w[\w+-]*+(?:[.:'][\w+-]++)*+(?: [^\W\d_][\w'-]*+){0,3}(?![\w.+-]*+@)")
_UNKNOWN_HANDLE = re.compile(r"[a-z][\w.+-]{2,}+(?![/(={])")
_JIRA_MENTION = re.compile(rb"(?<=\[)~(?P<person>(?:accountid:)?[^\]\n/]{1,200}+)\]")
_TILDE_LOGIN = re.compile(rb"~(?P<person>\w{1,64}+)(?![.-]\w)")
_AT = rb"(?: at | ?[\[({<]at[\])}>] ?|_at_| -at- )"
_DOT = rb"(?: dot | ?[\[({<]dot[\])}>] ?|_dot_| -dot- )"
_OBFUSCATED_ADDRESS = re.compile(
    rb"(?<![\w.+-])(?P<local>[a-z0-9][a-z0-9.+_-]{0,63}?(?:%s[a-z0-9+-]++){0,3})%s"
    rb"(?P<domain>(?:[a-z0-9-]++(?:%s|\.)){1,5}[a-z]{2,6})\b" % (_DOT, _AT, _DOT),
    re.IGNORECASE,
)
_CODE_KEYWORDS = frozenset(
    "abstract author charset classmethod code deprecated echo event exception font-face ignore import "
    "include inheritDoc internal keyframes require "
    "link media namespace override param private property return returns see since staticmethod "
    "supports throws todo type value version After Before Ignore Override Test".split()
)
"""Annotations, documentation tags and CSS rules that could pass for a person."""

_HEADER_VALUE = rb"[\w -]{2,16}:[ \t]+\"?(?P<person>[^\s<>\"@:][^\n<>\"@:]{0,80}?)\"? <[^\s<>@]++(?:@| at )"
PREFIXED_PEOPLE = {
    b"viewprofile jspa name": (LOGIN, re.compile(rb"ViewProfile\.jspa\?name=(?P<person>[\w.%+@-]{1,200}+)")),
    b"in reply to": (NAME, re.compile(rb"(?<=\()In reply to (?P<person>[^\n]{1,200}?) from comment #?\d")),
    b"github user": (LOGIN, re.compile(rb"Git[Hh]ub user (?P<person>[\w-]{1,39}+)")),
    **dict.fromkeys(
        (b"author", b"committer", b"signed off by", b"authored by"), (NAME, re.compile(_HEADER_VALUE))
    ),
}
"""For each folded cue, the kind of replacement and the pattern that the source matches at the cue."""
_GITHUB_ACTION = re.compile(rb" (?:opened|commented|closed|reopened|edited|merged)\b")


class MarkupFinder:
    """`logins` overrides the list of annotations: `@echo` is a mention if `echo` is a login."""

    def __init__(self, spellings: Spellings, logins: frozenset[str]) -> None:
        self._spellings = spellings
        self._logins = logins

    def find_spans(self, source: bytes) -> Iterator[Span]:
        """Find the people who are marked by `@`, `%40` or `~`."""
        for marker in (b"@", b"%40"):
            for offset in find_offsets(source, marker[:1]):
                if source.startswith(marker, offset) and (
                    span := self._match_at_sign(source, offset, marker)
                ):
                    yield span
        for offset in find_offsets(source, b"~"):
            if match := _JIRA_MENTION.match(source, offset):
                yield Span(
                    *match.span("person"), LOGIN, _decode_window(match["person"]).removeprefix("accountid:")
                )
            elif match := _TILDE_LOGIN.match(source, offset):
                login = _decode_window(match["person"])
                if login.casefold() in self._spellings.identities and not login.isdecimal():
                    yield Span(*match.span("person"), LOGIN, login)

    def match_prefixed_person(self, source: bytes, offset: int, cue: bytes) -> Span | None:
        """Match the person after `cue`, a key of `PREFIXED_PEOPLE` that starts at `offset`."""
        kind, pattern = PREFIXED_PEOPLE[cue]
        if not (match := pattern.match(source, offset)):
            return None
        person = unquote(_decode_window(match["person"]))
        # A "GitHub user interface" is no person.
        is_prose = cue == b"github user" and not _GITHUB_ACTION.match(source, match.end())
        if is_prose and not self._is_known(person) and self._spellings.dictionary.is_word(fold_name(person)):
            return None
        return Span(*match.span("person"), kind, person)

    def match_obfuscated_address(self, source: bytes, offset: int) -> Span | None:
        """Match an address such as `name at host dot com` around the `dot` at `offset`."""
        start = max(0, offset - _WINDOW_BYTES // 2)
        for match in _OBFUSCATED_ADDRESS.finditer(source, start, offset + _WINDOW_BYTES // 2):
            if match.start() <= offset < match.end():
                local_part, domain = (
                    re.sub(_DOT, b".", part, flags=re.IGNORECASE) for part in match.groups()
                )
                return Span(*match.span(), ADDRESS, _decode_window(local_part + b"@" + domain))
        return None

    def _match_at_sign(self, source: bytes, offset: int, marker: bytes) -> Span | None:
        end = offset + len(marker)
        reversed_prefix = _decode_window(source[max(0, offset - _WINDOW_BYTES) : offset])[::-1]
        suffix = _decode_window(source[end : end + _WINDOW_BYTES])
        if match := _LOCAL_PART.match(reversed_prefix):
            local_part = match[0][::-1]
            start = offset - len(local_part.encode())
            if domain := _DOMAIN.match(suffix):
                return Span(start, end + len(domain[0].encode()), ADDRESS, f"{local_part}@{domain[0]}")
            if marker == b"@" and suffix[:1].isalnum() and self._is_known(local_part):  # A shell prompt.
                return Span(start, offset, LOGIN, local_part)
        previous = reversed_prefix[:1]
        if marker != b"@" or previous.isalnum() or previous in ("_", "@"):
            return None
        handle = self._match_handle(suffix, is_delimited=previous.isspace() or previous in "(,")
        return Span(end, end + len(handle.encode()), LOGIN, handle) if handle else None

    def _match_handle(self, text: str, *, is_delimited: bool) -> str | None:
        """Much after an @ is code, so an unknown person counts only where `text` reads as a mention."""
        if not (match := _HANDLE.match(text)):
            return None
        words = match[0].split(" ")
        if words[0] in _CODE_KEYWORDS and words[0] not in self._logins:
            return None
        names = [" ".join(words[:length]).removesuffix("'s") for length in range(len(words), 0, -1)]
        for name in names:
            if name.casefold() in self._spellings.identities:
                return name
        is_mention = self._is_known(names[-1]) or (is_delimited and _UNKNOWN_HANDLE.match(text))
        return names[-1] if is_mention else None

    def _is_known(self, name: str) -> bool:
        if name.casefold() in self._spellings.identities:
            return True
        folded = fold_name(name)
        is_word = name.islower() and self._spellings.dictionary.is_word(folded)
        return folded in self._spellings.name_parts and not is_word


def _decode_window(window: bytes) -> str:
    """A window may start or end inside a character, and may hold a row separator."""
    return window.decode(errors="replace")
