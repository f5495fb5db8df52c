import json
import shutil
import signal
import stat
import subprocess
import sys

import pytest

from bugmill.common.filesystem import write_directory_atomically
from bugmill.errors import UsageError

KILL_WHILE_WRITING = """
import os, signal, sys
from pathlib import Path
from bugmill.common.filesystem import write_directory_atomically
with write_directory_atomically(Path(sys.argv[1]), "marker") as draft:
    (draft / "weights").write_text("partial")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def format_marker(text):
    return json.dumps({"task": text, "notes": []})


def write_output(target, text, fail=False):
    with write_directory_atomically(target, "marker") as directory:
        (directory / "marker").write_text(format_marker(text))
        if fail:
            raise RuntimeError


def test_a_failure_leaves_the_earlier_output_and_no_temporary_directory(tmp_path):
    write_output(tmp_path / "out", "first")
    with pytest.raises(RuntimeError):
        write_output(tmp_path / "out", "second", fail=True)
    assert (tmp_path / "out/marker").read_text() == format_marker("first")
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]


def test_a_users_own_files_survive_a_replacement(tmp_path):
    write_output(tmp_path / "out", "first")
    (tmp_path / "out/notes").write_text("mine")
    write_output(tmp_path / "out", "second")
    assert {file.name: file.read_text() for file in (tmp_path / "out").iterdir()} == {
        "marker": format_marker("second"),
        "notes": "mine",
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [("thesis", "mine"), ("marker", "mine"), ("marker", '{"task": "mine"}'), ("marker", "[]")],
)
def test_a_directory_with_foreign_files_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match="other files"):
        write_output(tmp_path, "first")
    assert (tmp_path / name).read_text() == text


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.usefixtures("permissive_umask")
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("private", "directory_mode", "file_mode"), [(True, 0o700, 0o600), (False, 0o755, 0o644)]
)
def test_an_output_is_owner_only_unless_it_is_for_sharing(
    tmp_path, exists, private, directory_mode, file_mode
):
    target = tmp_path / "parent/out"
    (target if exists else target.parent).mkdir(parents=True)
    with write_directory_atomically(target, "marker", private=private) as draft:
        (draft / "tables").mkdir()
        for name in ("marker", "tables/rows"):
            (draft / name).write_text(format_marker("first"))
    assert {get_mode(target), get_mode(target / "tables")} == {directory_mode}
    assert {get_mode(target / "marker"), get_mode(target / "tables/rows")} == {file_mode}
    assert get_mode(target.parent) == 0o755


@pytest.mark.usefixtures("permissive_umask")
def test_a_directory_with_the_users_files_keeps_its_mode(tmp_path):
    write_output(target := tmp_path / "out", "first")
    target.chmod(0o755)
    (target / "notes").write_text("mine")
    write_output(target, "second")
    assert [get_mode(path) for path in (target, target / "notes", target / "marker")] == [0o755, 0o644, 0o600]


def test_the_next_call_removes_what_a_killed_one_left(tmp_path):
    write_output(tmp_path / "out", "first")
    killed = subprocess.run([sys.executable, "-c", KILL_WHILE_WRITING, tmp_path / "out"])
    assert killed.returncode == -signal.SIGKILL and len(list(tmp_path.iterdir())) == 2
    assert (tmp_path / "out/marker").read_text() == format_marker("first")
    write_output(tmp_path / "out", "second")
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]


def test_an_interrupted_replacement_is_marked_and_loses_no_user_file(tmp_path, monkeypatch):
    def move_only_first_file(source, destination):
        monkeypatch.setattr(shutil, "move", lambda *_: sys.exit())
        source.replace(destination)

    write_output(target := tmp_path / "out", "first")
    (target / "notes").write_text("mine")
    monkeypatch.setattr(shutil, "move", move_only_first_file)
    with pytest.raises(SystemExit):
        write_output(target, "second")
    monkeypatch.undo()
    assert "incomplete" in (target / "marker").read_text()
    write_output(target, "third")
    assert ((target / "marker").read_text(), (target / "notes").read_text()) == (
        format_marker("third"),
        "mine",
    )
