"""Phrases that reveal a duplicate label. The pattern is for DuckDB's RE2.

A bug may be about duplicates ("duplicate key"), so a phrase must name a report or say that one was marked.
"""

_DUPLICATE = r"dup(?:e|licate)?"
_SPACE = r"[\s\xa0]"
_NUMBERED_REPORT = rf"(?:bug|issue|ticket)(?: no\.| number|:)?{_SPACE}*#?\d+\b"
_KEY = r"(?-i:[A-Z][A-Z0-9_]+)-\d+\b"
# A link to the report, in Jira's markup or in Markdown, is removed with its key.
_REPORT = (
    rf"(?:the )?(?:(?:bug|issue|ticket|jira) )?(?:\[?https?://\S+|"
    rf"[\[\x22*]?(?:{_NUMBERED_REPORT}|#\d+\b|{_KEY})(?:\|http\S+|\]\(\S+|[\]\x22*])?)"
)

LABEL_LEAKAGE_PATTERN = "(?i)" + "|".join(
    (
        # Bugzilla's own notices, in the original and in the duplicate.
        r"\*\*\* (?:this )?bug (?:\d+ )?has been marked as a duplicate of [^*\n]{1,40}\*\*\*",
        rf"\b{_NUMBERED_REPORT} has been marked as a duplicate of this (?:bug|issue)\b",
        rf"\b(?:mark|clos|resolv)(?:ed|ing) (?:this |it )?as (?:a )?{_DUPLICATE}\b"
        rf"(?: of\b(?::?{_SPACE}+(?:{_REPORT}|\d+\b))?)?",
        rf"\b{_DUPLICATE} of:?{_SPACE}+(?:{_REPORT}|\d{{3,}}\b)",
        rf"\bduped (?:to|against){_SPACE}+(?:{_REPORT}|\d{{3,}}\b)",
        rf"\b(?:{_DUPLICATE} (?:to|with)|duplicates|duplicated by):?{_SPACE}+{_REPORT}",
        # Tags that triagers add to a summary.
        rf"\[{_DUPLICATE}\]\s*|^\s*\({_DUPLICATE}\)\s*|\s*\({_DUPLICATE}\)\s*$",
        rf"^\s*{_DUPLICATE}(?::| -)\s+",
    )
)
