"""Time whole commands, start-up included."""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil
from distributed import Client


class Cost(NamedTuple):
    seconds: float
    cpu: float
    peak: float
    """Gigabytes resident in all its processes together."""
    output: str


def program(*words: object, **options: object) -> Cost:
    started, used, peak = time.perf_counter(), _children_cpu(), 0
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(list(map(str, words)), **streams, **options)
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            output, messages = process.communicate(timeout=0.2)
            if process.returncode:
                raise SystemExit(f"{messages}{words} ended with status {process.returncode}")
            return Cost(time.perf_counter() - started, _children_cpu() - used, peak / 1e9, output)


def python(*arguments: object, **options: object) -> Cost:
    return program(sys.executable, *arguments, **options)


def command(*arguments: object, **options: object) -> Cost:
    return python("-m", "bgdask", *arguments, **options)


def workers_here() -> Client:
    """While it is open, jobs run on two threads of this process."""
    local = {"protocol": "tcp", "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    return Client(processes=False, threads_per_worker=2, **local)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
