"""The contexts in which an ordinary word, a given name or a surname denotes a person."""

import re
from typing import NamedTuple

from bugmill.datasets.export.folding import ROW_TOKEN

PRONOUNS = frozenset(b"all anyone everyone he her him i it me none she someone them they us we you".split())
"""They stay in every context, as in "assigned to me", even if they are logins."""

_WINDOW_BYTES = 64
_WORD_END = rb"(?![\w(]|[.-]\w)"
_CLAUSE_END = _WORD_END + rb"(?![ \t]+(?!(?:and|at|but|for|from|in|on|via|who|with)\b)[a-z0-9])"
"""No further word follows, as one does in "fixed by cutting the string" and "thanks, will do"."""
_ROW_END = rb"\.?\s*\n" + ROW_TOKEN
_WORD_START = rb"(?<![\w./-])"
_NO_DETERMINER = rb"(?<!\b[Tt]he )(?<!\b[Aa] )(?<!\b[Aa]n )(?<!\b[Tt]his )(?<!\bmy )(?<!\bour )(?<!\beach )"


class Context(NamedTuple):
    """One of the folded `cues` is next to the word, and the source matches `before` and `after` around it."""

    cues: tuple[bytes, ...]
    cue_precedes: bool
    before: re.Pattern[bytes]
    after: re.Pattern[bytes]

    def matches(self, source: bytes, start: int, end: int) -> bool:
        """Whether the word from `start` to `end` is in this context."""
        if not self.after.match(source, end, end + _WINDOW_BYTES):
            return False
        return bool(self.before.search(source, max(0, start - _WINDOW_BYTES), start))


def _define_context(cues: bytes, before: bytes, after: bytes, *, cue_precedes: bool = True) -> Context:
    anchored = re.compile(rb"(?:%s)\Z" % before, re.IGNORECASE)
    return Context(tuple(cue.strip() for cue in cues.split(b",")), cue_precedes, anchored, re.compile(after))


_CREDITS = b"""approved by, authored by, committed by, contributed by, created by, filed by, fixed by, off by,
    patch by, patch from, posted by, reported by, reviewed by, submitted by, suggested by, tested by,
    written by, acked by, assigned to, reassigned to, assigning to, courtesy of, in reply to"""
_GREETINGS = b"thanks, thank you, thanks to, thx, hi, hello, hey, dear, cc, regards, cheers, sincerely"
_FIELDS = (
    b"assignee, author, committer, from, login, owner, reporter, reviewer, user, username, ugi, user name"
)

CONTEXTS = (
    _define_context(b"home, user, users, people, u", rb"[/\\](?:home|users?|people|u)[/\\]+", _WORD_END),
    _define_context(
        b"github com, gitlab com, bitbucket org, twitter com, githubusercontent com", rb"[/:]", _WORD_END
    ),
    _define_context(_FIELDS, rb"(?<!\bfrom)=[\"']?|@author[ \t]+", _WORD_END),
    _define_context(_FIELDS, rb"\w:[ \t]*", _CLAUSE_END),
    _define_context(b"user", rb"user ['\"`]", rb"['\"`]"),
    _define_context(b"r, sr", rb"[ (,]s?r[=?]", _CLAUSE_END),
    _define_context(_CREDITS, rb"\w:?\s+", _CLAUSE_END),
    _define_context(_GREETINGS, rb"\w[,:]?\s+|\w,", _CLAUSE_END),
    _define_context(b"rev", rb"\(", rb": rev ", cue_precedes=False),
    _define_context(b"via", rb"\([^()\n]+ via\s+", rb"\)"),
    _define_context(b"via", rb"\(|by\s+", rb"\s+via\s[^()\n]{1,50}(?:\)|\n)", cue_precedes=False),
    _define_context(
        b"wrote, writes, said, says, commented",
        _WORD_START + _NO_DETERMINER,
        rb" (?:(?:wrote|said|commented)\b|writes:|says:)",
        cue_precedes=False,
    ),
)
DASHED_SIGNATURE = _define_context(ROW_TOKEN, rb"\s(?:--?|~|/)\s*", _ROW_END, cue_precedes=False)
SIGNATURE = _define_context(ROW_TOKEN, rb"[^\s\xfe][ \t\r]*\n\s*", _ROW_END, cue_precedes=False)
"""A last line of one word. That may be a command or a log's end, so a word must be capitalized to count."""
MAILBOX = _define_context(
    b"at",
    _WORD_START + _NO_DETERMINER,
    rb"(?i: at | ?[\[(]at[\])] ?)(?:[\w-]++\.)+(?:com|org|net|edu|gov|io|de|fr|uk|cn|jp|ru)"
    + _WORD_END
    + rb"(?![:/])",
    cue_precedes=False,
)
"""`login at host.org`."""
FREQUENT_CONTEXTS = (DASHED_SIGNATURE, SIGNATURE, MAILBOX)
"""Every row or stack frame has their cue, so search for each word and the cue together."""
