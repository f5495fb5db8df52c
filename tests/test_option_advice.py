"""No message advises an option that its command lacks.

Each string literal in the source is checked. A clause that names commands, as in `bugmill import`, may use
their options. Any other clause may use only the options of all commands that can print it.
"""

import ast
import re

import pytest
from typer.main import get_command

from bugmill.cli import app
from tests.conftest import ROOT

SOURCE_DIRECTORY = ROOT / "src/bugmill"
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
NAMED_COMMAND = re.compile(r"`bugmill ([a-z]+)")
CLAUSE_BOUNDARY = re.compile(r"[.;] |, or ")

OPTION_DECLARATIONS = {SOURCE_DIRECTORY / "cli/__init__.py", SOURCE_DIRECTORY / "cli/options.py"}
"""These modules declare options for other commands, and give no advice."""

PRINTING_COMMANDS = {
    "crawler/": "harvest run",
    "datasets/": "build run",  # `reproduce` removes the advice from these messages.
    "datasets/export/": "export",
    "evaluation/": "evaluate run sweep reproduce",
    "formats/": "import run suggest",
    "models/": "train evaluate run sweep reproduce",
    "snapshot.py": "audit train vectors evaluate",
    "embeddings/": "train vectors evaluate run suggest serve",
    "warehouse/": "import run",
    "serving/http/": "serve",
    "warehouse/ingestion/harvesting.py": "harvest",
    "deployment/": "run",
    "experiments/reproduction/": "reproduce",
    "serving/": "suggest serve",
    "experiments/sweeps/": "sweep reproduce",
}
"""By the longest matching path prefix. Any other module is named after its command."""


def get_options_by_command():
    commands = get_command(app).commands
    return {
        name: {"--help", *(option for parameter in command.params for option in parameter.opts)}
        for name, command in commands.items()
    }


def list_messages(source):
    """Yield each string literal that is not a docstring. An f-string is one message."""
    skipped_nodes = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Expr):
            skipped_nodes.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            parts = [part for part in node.values if isinstance(part, ast.Constant)]
            skipped_nodes.update(parts)
            yield " ".join(part.value for part in parts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped_nodes:
            yield node.value


def find_missing_options(source, printing_commands):
    options_by_command = get_options_by_command()
    for message in list_messages(source):
        for clause in CLAUSE_BOUNDARY.split(message):
            for option in OPTION.findall(clause):
                for command in NAMED_COMMAND.findall(clause) or printing_commands:
                    if option not in options_by_command.get(command, ()):
                        yield command, option


def get_printing_commands(path):
    relative_path = path.relative_to(SOURCE_DIRECTORY).as_posix()
    prefix = max(filter(relative_path.startswith, PRINTING_COMMANDS), key=len, default=None)
    return PRINTING_COMMANDS[prefix].split() if prefix else [path.stem.rstrip("_")]


def test_no_message_advises_an_option_that_its_command_lacks():
    missing_options = {
        f"{path.relative_to(SOURCE_DIRECTORY)}: {command} lacks {option}"
        for path in SOURCE_DIRECTORY.rglob("*.py")
        if path not in OPTION_DECLARATIONS and OPTION.search(source := path.read_text("utf-8"))
        for command, option in find_missing_options(source, get_printing_commands(path))
    }
    assert sorted(missing_options) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('fail(f"{count} are open; name fixes with --resolution.")', [("run", "--resolution")]),
        ('fail("Use `bugmill build --resolution R`, or --split random.")', []),
        ('fail("Use `bugmill import --split random`.")', [("import", "--split")]),
        ('"""A docstring about --resolution."""', []),
    ],
)
def test_the_check_finds_wrong_advice(source, expected):
    assert list(find_missing_options(source, ["build", "run"])) == expected
