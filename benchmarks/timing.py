"""Time whole commands, start-up included."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak: float
    """Gigabytes resident in all its processes together."""


def python(*arguments: object, **options: object) -> Cost:
    started, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *map(str, arguments)], **quiet, **options)
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(0.2):
                raise SystemExit(f"{arguments} ended with status {status}")
            return Cost(time.perf_counter() - started, peak / 1e9)


def command(*arguments: object, **options: object) -> Cost:
    return python("-m", "bgdask", *arguments, **options)
