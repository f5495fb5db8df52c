"""Comparing a command's output with what the manual shows of it."""

import re

ELLIPSIS = "..."
TOLERANCE = 0.025
"""The allowed difference in a score from 0 to 1. Other processors can reorder a few test rows."""

_TABLE_RULE = re.compile("─+")
_HASH = re.compile(r"\b[0-9a-f]{12}\b")
_DURATION = re.compile(r"\b[\d.]+ (?:s|min)\b")
_SCORE = re.compile(r"(\d+(?:\.\d+)?%|\b[01]\.\d{3}\b)")


def matches_shown_output(output, shown_output):
    """Return whether `output` is `shown_output`, in which `...` stands for any text.

    Whitespace, table rules, hashes and durations are ignored, and scores may differ by `TOLERANCE`.
    """
    text = _normalize_output(output)
    first_excerpt, *later_excerpts = _normalize_output(shown_output).split(ELLIPSIS)
    end = _find_excerpt_end(first_excerpt, text, [0])
    for excerpt in later_excerpts:
        if end is None:
            return False
        end = _find_excerpt_end(excerpt, text, range(end, len(text) + 1))
    return end == len(text) or (end is not None and shown_output.rstrip().endswith(ELLIPSIS))


def _normalize_output(text):
    text = _DURATION.sub("DURATION", _HASH.sub("HASH", _TABLE_RULE.sub("", text)))
    return " ".join(text.split())


def _find_excerpt_end(excerpt, text, start_offsets):
    """Return the end of the first match of `excerpt` in `text` at one of `start_offsets`, or None."""
    parts = _SCORE.split(excerpt.strip())
    pattern = re.compile(_SCORE.pattern.join(map(re.escape, parts[::2])))
    shown_scores = [_parse_score(score) for score in parts[1::2]]
    for offset in start_offsets:
        if match := pattern.match(text, offset):
            score_pairs = zip(map(_parse_score, match.groups()), shown_scores, strict=True)
            if all(abs(actual - shown) <= TOLERANCE for actual, shown in score_pairs):
                return match.end()
    return None


def _parse_score(text):
    return float(text.removesuffix("%")) / 100 if text.endswith("%") else float(text)
