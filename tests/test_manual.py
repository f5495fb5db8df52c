"""The manual's examples, run in their order on generated reports. A further page is a line in `PAGES`.

A `text` block that directly follows a `sh` block shows that block's output, and is compared with it.
"""

import re
import shlex
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bugmill
from bugmill.cli import app
from bugmill.datasets.synthetic import generate_reports
from tests.conftest import ROOT
from tests.manual_output import matches_shown_output
from tests.report_factories import store_reports
from tests.tracker import Tracker

pytestmark = pytest.mark.slow


@dataclass(frozen=True)
class Page:
    """A page assumes that `setup_commands` have run. `files` names its TOML blocks, in order.

    Shell lines with one of `skipped_prefixes` are not run. `substitutions` replace slow examples.
    """

    setup_commands: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    skipped_prefixes: tuple[str, ...] = ()
    substitutions: tuple[tuple[str, str], ...] = ()
    needs_gensim: bool = False
    needs_demo: bool = False


TRIAGE = "bugmill build triage -w warehouse --out snapshots/triage"
PAGES = {
    "tutorial-maintainer": Page(needs_demo=True),
    "tutorial-researcher": Page(needs_demo=True),
    "harvesting": Page(skipped_prefixes=("python benchmarks/", "BUGMILL_TEST_")),
    "importing": Page(),
    "warehouse": Page(),
    "vocabulary": Page(),
    "datasets": Page(),
    "recipes": Page(files=("hadoop.toml", "aliases.toml")),
    "export": Page(setup_commands=("bugmill build triage -w warehouse --out triage",)),
    "models": Page(
        setup_commands=(
            TRIAGE,
            "bugmill build pairs -w warehouse --out snapshots/pairs",
            "bugmill train snapshots/pairs --out models/pairs --encoder none",
        )
    ),
    "fixers": Page(setup_commands=(TRIAGE,), skipped_prefixes=("python benchmarks/",)),
    "text-models": Page(setup_commands=(TRIAGE,)),
    "networks": Page(
        needs_gensim=True,
        setup_commands=(TRIAGE,),
        substitutions=(("filters=512", "filters=4 --epochs 1"), ('model="cnn",', 'model="cnn", epochs=1,')),
    ),
    "duplicates": Page(
        skipped_prefixes=("python benchmarks/",),
        substitutions=(("--out models/duplicates", "--out models/duplicates --encoder none"),),
    ),
    "experiments": Page(
        needs_gensim=True,
        setup_commands=(
            "bugmill build triage -w warehouse --project CORE --min-fixes 1 --out snapshots/hdfs",
            *(
                f"bugmill train snapshots/hdfs --model {m} --epochs 1 --out models/{m}"
                for m in ("cnn", "svm")
            ),
            *(f"bugmill evaluate models/{m} snapshots/hdfs --out results/{m}" for m in ("cnn", "svm")),
        ),
        files=("grid.toml",),
        skipped_prefixes=("bugmill reproduce",),
        substitutions=(
            ("[256, 512]", "[4]\nepochs = [1]"),
            ("[0, 1, 2]", "[0]"),
            ("sweeps/filters", "sweeps --jobs 1"),
        ),
    ),
    "running": Page(
        skipped_prefixes=("bugmill demo", "bugmill run fixed.csv"),
        substitutions=(
            ("--project APP", "--project CORE"),
            ("--out run", "--out run --encoder none --epochs 1 --project CORE --min-fixes 1"),
            ('"exports", "run"', '"exports", "run", projects="CORE", encoder="none", epochs=1, min_fixes=1'),
        ),
    ),
    "suggestions": Page(
        needs_demo=True,
        skipped_prefixes=("bugmill serve", "curl", "export BUGMILL_SERVE_PASSWORD"),
        substitutions=(("run --file untriaged.csv", "demo --file few.csv"),),
    ),
}
TRACKERS = {
    "jira": r"https://jira\.example\.org|https://issues\.apache\.org/jira|(?<=\")apache(?=\")",
    "bugzilla": r"(?<=harvest )gcc",
}
"""What the loopback tracker of each dialect stands in for."""
CODE_BLOCK = re.compile(
    r"^```(?P<language>sh|python|toml)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```)?",
    re.DOTALL | re.MULTILINE,
)


@pytest.fixture(scope="module")
def reports():
    return list(generate_reports(2000, projects=[*["HDFS"] * 9, "HADOOP", "CORE", "gcc"]))


@pytest.fixture(scope="module")
def urls(reports):
    with Tracker(reports, "jira") as jira, Tracker(reports, "bugzilla") as bugzilla:
        yield {"jira": jira.url, "bugzilla": bugzilla.url}


@pytest.fixture(scope="module")
def input_directory(reports, tmp_path_factory):
    """The files that the manual assumes."""
    directory = tmp_path_factory.mktemp("manual")
    store_reports(directory / "warehouse", reports)
    (directory / "exports").mkdir()
    rows = [f"{r.assignee},{r.summary},{r.description},{r.created_at:%Y-%m-%d %H:%M}" for r in reports]
    for name in ("bugs.csv", "exports/bugs.csv", "classifier_data_20.csv"):
        (directory / name).write_text("\n".join(["Owner,Summary,Description,Created", *rows]))
    (directory / "few.csv").write_text("\n".join(["Owner,Summary,Description,Created", *rows[-3:]]))
    shutil.make_archive(directory / "classifier_data_20.csv", "zip", directory, "classifier_data_20.csv")
    return directory


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    """What the README's first command writes."""
    directory = tmp_path_factory.mktemp("manual") / "demo"
    bugmill.demo(directory)
    return directory


@pytest.fixture
def working_directory(input_directory, tmp_path, monkeypatch):
    """A copy of `input_directory` as the working directory. Only the loopback address resolves."""

    def resolve_host(host, *rest, real=socket.getaddrinfo, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            pytest.fail(f"An example would reach {host}; give it a stand-in in TRACKERS.")
        return real(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "working"))


def run_shell_line(line, monkeypatch):
    """Run one command, and return what it prints to standard output and standard error."""
    program, *words = shlex.split(line, comments=True)
    if program == "export":
        for word in words:
            monkeypatch.setenv(*word.split("=", 1))
        return ""
    assert Path(program).name == "bugmill", f"Not a command of ours; add it to skipped_prefixes: {line}"
    words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    if target:
        Path(target).write_text(result.stdout)
        return result.stderr
    return result.output


def run_shell_block(code, page, monkeypatch):
    """Run the commands in `code` that `page` does not skip, and return their output."""
    lines = code.replace("\\\n", "").splitlines()
    commands = [line for line in lines if line.strip() and not line.startswith(("#", *page.skipped_prefixes))]
    return "".join(run_shell_line(command, monkeypatch) for command in commands)


def read_page(name, urls):
    """Return the page's text, with its substitutions and with loopback `urls` for its trackers."""
    text = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    for dialect, pattern in TRACKERS.items():
        text = re.sub(pattern, urls[dialect], text)
    for old, new in PAGES[name].substitutions:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("name", PAGES)
def test_examples_run_and_print_the_shown_output(name, urls, working_directory, monkeypatch, request):
    page, text = PAGES[name], read_page(name, urls)
    if page.needs_gensim:
        request.getfixturevalue("gensim")
    if page.needs_demo:
        shutil.copytree(request.getfixturevalue("demo_directory"), "demo")
    blocks = list(CODE_BLOCK.finditer(text))
    assert blocks
    toml_contents = [block["code"] for block in blocks if block["language"] == "toml"]
    for file, content in zip(page.files, toml_contents, strict=True):
        Path(file).write_text(content)
    namespace = {"bugmill": bugmill} | {
        module: __import__(module) for module in ("duckdb", "pandas") if f"{module}." in text
    }
    if "datasets.load" in text:
        namespace["datasets"] = request.getfixturevalue("hugging_face_datasets")
    for command in page.setup_commands:
        run_shell_line(command, monkeypatch)
    for block in blocks:
        if block["language"] == "python":
            exec(block["code"], namespace)
        elif block["language"] == "sh":
            output = run_shell_block(block["code"], page, monkeypatch)
            if block["output"]:
                assert matches_shown_output(output, block["output"]), f"{block['code']}printed:\n{output}"
