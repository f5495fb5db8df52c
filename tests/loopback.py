"""For tests that start a real server."""

import socket
import time


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, process=None, log=None, seconds=180):
    """Return what `condition` gives once it is true. Fails with the `log` if `process` ends first."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        is_running = process is None or process.poll() is None
        assert is_running and time.monotonic() < deadline, log.read_text()[-3000:] if log else "Timed out."
        time.sleep(0.1)
    return result
