"""Time and peak memory of a command, from its start to its exit."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

BUGMILL = (sys.executable, "-m", "bugmill")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self):
        return f"{self.seconds:7.2f} s  {self.cpu_seconds:7.2f} s CPU  {self.peak_mb:6.0f} MB"


def measure_command(*command, output=subprocess.DEVNULL):
    started = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=subprocess.PIPE)
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{messages}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def get_median_cost(costs):
    return sorted(costs)[len(costs) // 2]
