import os
import subprocess
import sys

HOLD_TEMPORARY_DIRECTORY = """
import sys
from bugmill.common.temporary import create_temporary_directory
with create_temporary_directory() as directory:
    (directory / "reports").write_text("private")
    print(directory.name, flush=True)
    sys.stdin.read()
"""


def test_only_the_directory_of_a_killed_process_is_removed(tmp_path):
    def start_process():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", HOLD_TEMPORARY_DIRECTORY]
        process = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes)
        return process, process.stdout.readline().strip()

    (tmp_path / ".bugmill-notes").mkdir()
    killed_process, abandoned_name = start_process()
    running_process, active_name = start_process()
    killed_process.kill()
    killed_process.communicate()
    assert (tmp_path / abandoned_name / "reports").exists()
    start_process()[0].communicate()
    assert {entry.name for entry in tmp_path.iterdir()} == {".bugmill-notes", active_name}
    running_process.communicate()
    assert [entry.name for entry in tmp_path.iterdir()] == [".bugmill-notes"]
