"""Finding and removing stack frames and Java package prefixes."""

import re

FRAME_PATTERN = re.compile(
    r"\bat (?:[\w$/]{1,80}\.){0,20}?([\w$]{1,80}\.[\w$<>]{1,80}) ?\("  # Java, .NET, JavaScript
    r'|File "[^"\n]{1,300}", line \d+, in (\w{1,80})'  # Python
    r"|^#\d+ +(?:0x\w+ in )?([\w:~]{1,160}) ?\(",  # GDB
    re.M,
)
"""The start of a frame. The group that matched is the function's name."""

JAVA_FRAME_LINE_PATTERN = re.compile(r"^\W*at [\w.$<>/]+ ?\(.*$|^\s*\.\.\. \d+ more\s*$", re.M)
"""A whole line of a Java, .NET or JavaScript stack trace."""

PACKAGE_PATTERN = re.compile(r"\b(?:[a-z][a-z0-9]{0,30}+\.){2,12}+(?=[A-Z])")
"""The `org.example.` of `org.example.ClassName`."""

_QUALIFIED_CLASS_PATTERN = re.compile(r"\.[A-Z]")


def find_frame_functions(text: str) -> list[str]:
    """Return the function name of each stack frame in `text`, in order."""
    if not _may_contain_frames(text):
        return []
    return ["".join(groups) for groups in FRAME_PATTERN.findall(text)]


def remove_frames(text: str) -> str:
    """Replace each stack frame, up to its function name, with a space."""
    return FRAME_PATTERN.sub(" ", text) if _may_contain_frames(text) else text


def remove_packages(text: str) -> str:
    """Remove the package prefixes of qualified class names."""
    # PACKAGE_PATTERN has no literal prefix, so searching for it is slow. Most texts need no search.
    return PACKAGE_PATTERN.sub("", text) if _QUALIFIED_CLASS_PATTERN.search(text) else text


def _may_contain_frames(text: str) -> bool:
    """Test for the literals that `FRAME_PATTERN` requires, which is much faster than searching for it."""
    return ("(" in text and ("at " in text or "#" in text)) or 'File "' in text
