"""Write docs/api.md from the signatures and docstrings of the names in `bugmill.__all__`.

python scripts/write_api_reference.py
"""

import inspect
import re
import textwrap
from pathlib import Path

import bugmill

REFERENCE_FILE = Path(__file__).parent.parent / "docs/api.md"
LINE_WIDTH = 110
SECTION = re.compile(r"^(\w+):\n((?:    .*\n?)+)", re.MULTILINE)
NAMED_ITEM = re.compile(r"^([\w*][\w*, ]*): ", re.MULTILINE)
INTRODUCTION = """\
# Python API reference

Each command is a function of the same name in `bugmill` (`import_` for `import`). The functions print
nothing unless they are called inside `show_progress`. The public API is the names below, and the methods of a
loaded model that [Models](models.md), [Fixers](fixers.md) and [Duplicates](duplicates.md) show.

`scripts/write_api_reference.py` generates this page from the docstrings.
"""


def format_signature(name, function):
    """Return the call signature of `function` without `self` and without annotations."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    plain_signature = signature.replace(parameters=parameters, return_annotation=inspect.Signature.empty)
    lines = textwrap.wrap(f"{name}{plain_signature}", LINE_WIDTH, subsequent_indent="    ")
    return "\n".join(["```text", *lines, "```"])


def format_section(match):
    """Return a docstring section, such as `Args:`, as Markdown: a list, or for `Returns:` a paragraph."""
    title, body = match[1], textwrap.dedent(match[2])
    if title == "Returns":
        return f"**{title}:** {body}"
    items = NAMED_ITEM.sub(r"- `\1`: ", body)
    return f"**{title}:**\n\n{items}"


def format_docstring(value):
    return SECTION.sub(format_section, inspect.getdoc(value))


def format_entry(name, value):
    is_exception = inspect.isclass(value) and issubclass(value, Exception)
    parts = [f"## `{name}`"]
    if not is_exception:
        parts.append(format_signature(f"bugmill.{name}", value))
    parts.append(format_docstring(value))
    if inspect.isclass(value) and not is_exception:
        for method_name, method in inspect.getmembers(value, inspect.isfunction):
            if not method_name.startswith("_") and method.__doc__:
                parts += [format_signature(f"{name}.{method_name}", method), format_docstring(method)]
    return "\n\n".join(parts) + "\n"


def format_reference():
    names = sorted((name for name in bugmill.__all__ if not name.startswith("_")), key=str.swapcase)
    return "\n".join([INTRODUCTION, *(format_entry(name, getattr(bugmill, name)) for name in names)])


if __name__ == "__main__":
    REFERENCE_FILE.write_text(format_reference(), "utf-8")
