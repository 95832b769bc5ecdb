"""Tasks for the runtime's tests, and ways to watch the processes that run them."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]


def square(number):
    return number * number


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def hold(number, folder):
    """Note this process in `folder`, and finish only when it holds a file named `go`."""
    (folder / f"{os.getpid()}.pid").touch()
    until((folder / "go").exists, 300)
    return number


def holders(folder):
    return {int(path.stem) for path in folder.glob("*.pid")}


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def python(*arguments, env=(), **options):
    """A Python process that can import these tests, and does not outlive the block."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | dict(env)
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=environment, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scheduler(folder, *options):
    """`dask scheduler` on loopback. Yields its process, with its `address`."""
    file = folder / f"scheduler-{time.monotonic_ns()}.json"
    command = "-m", "distributed.cli.dask_scheduler", "--scheduler-file", file, "--port", "0"
    with python(*command, *LOOPBACK, *options, stderr=subprocess.DEVNULL) as process:
        until(lambda: file.exists() and file.read_text().endswith("}"))
        process.address = json.loads(file.read_text())["address"]
        yield process


def worker(address, *options, **process_options):
    """`dask worker` with one thread and no nanny."""
    command = "-m", "distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny"
    return python(*command, *LOOPBACK, *options, stderr=subprocess.DEVNULL, **process_options)


LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
