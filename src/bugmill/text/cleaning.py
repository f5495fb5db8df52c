"""The text cleaning of Zaidi et al. (2020), which removes code, stack frames, URLs and paths.

Its frame patterns differ from those of `stack_traces.py`, and stored models depend on both.
"""

import re

# Every alternative runs in linear time: none can restart inside a run of characters on which it failed.
_NON_PROSE_PATTERN = re.compile(
    r"""
      ```(?s:.*?)(?:```|\Z)
    | \{(code|noformat)(?::[^}\n]{0,200})?\}(?s:.*?)(?:\{\1\}|\Z)
    | <(pre|code)>(?s:(?!<\2>).)*?</\2>
    | (?<!\S)at[ ][\w$.<>]++\([^()\n]{0,200}\)                 # A Java frame.
    | ^[ \t]*+\#\d++[ \t]++(?:0x|\S++[ ]\().*                  # A GDB frame.
    | ^[ \t]*+File[ ]"[^"\n]*+",[ ]line.*                      # A Python frame.
    | ^(?=.{0,200}$)(?:[^=(\n]*+[=(].*;[ }]*|.*\{|[ \t]*+\}[ \t});]*+)[ \t\r]*+$  # A statement or a brace.
    | (?<![\w+.-])(?:[a-z][\w+.-]*+://|www\.)\S+               # A URL.
    | (?<![^\s"'(<\[=])(?:[a-z]:\\|~?/(?=\w)|\.\.?/)\S+        # A path, by its prefix.
    | (?<![\w.-])[\w.-]++[/\\](?:[\w.-]++[/\\]|[\w-]++\.\w)\S* # A path, by its depth or extension.
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


def remove_non_prose(text: str) -> str:
    """Return `text` with a space for each code block, stack frame, statement, URL and path."""
    return _NON_PROSE_PATTERN.sub(" ", text)
