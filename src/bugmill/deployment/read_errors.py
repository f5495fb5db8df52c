"""The message that `run` and `suggest` share for input files without a readable report."""

from collections.abc import Sequence

from bugmill.formats.files import ReadProblem


def describe_empty_input(problems: Sequence[ReadProblem]) -> str:
    """Return why the files yielded no report: the first of `problems`, or that they are empty."""
    if not problems:
        return "The files hold no reports; give exports of Jira or Bugzilla, or a table."
    return f"No report could be read from {problems[0].where}: {problems[0].message}."
