"""A Dask cluster on this machine's loopback, made to start and stop quickly.

The workers are started first, and import their libraries while the driver imports its own.
"""

import asyncio
import gc
import logging
import os
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bgdask.errors import BgdaskError
from bgdask.runtime import child
from bgdask.runtime.cluster import CONFIG, Cluster

if TYPE_CHECKING:
    from distributed import Client, Security

# The driver sees a worker's process end, so a silent one is busy or suspended, never dead.
LOCAL_CONFIG = CONFIG | {"distributed.scheduler.worker-ttl": None}
LOOPBACK: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
MOST_SPARE_THREADS = 8
"""Threads beyond the machine's cores only cost memory, so a larger request is cut to this."""
MOST_FAILED_STARTS = 3


class LocalCluster(Cluster):
    """A scheduler in this process, and worker processes that are replaced when they die."""

    def __init__(self, cores: int | None, preload: tuple[str, ...]) -> None:
        super().__init__()
        self._preload = preload
        self._lock = threading.Lock()
        self._closed = self._failed = False
        self._joined: set[int] = set()
        self._processes = [self._spawn()]
        self.cleanup.callback(self._kill_workers)
        usable = child.usable_cores()
        self._shares = child.share_threads(min(cores or usable, max(usable, MOST_SPARE_THREADS)))
        self._processes += [self._spawn() for _ in self._shares[1:]]

    @property
    def cores(self) -> int:
        return sum(self._shares)

    def check(self) -> None:
        if self._failed:
            raise BgdaskError("the workers cannot start; is the machine short of memory?")

    def _spawn(self) -> child.Process:
        process = child.start(serve)
        child.send(process, self._preload)
        return process

    def _start(self) -> "Client":
        from distributed import SpecCluster

        from bgdask.runtime.privacy import new_security

        self._configure(LOCAL_CONFIG)
        security = new_security()
        cluster = SpecCluster(scheduler=self._scheduler_spec(security), security=security)
        self.cleanup.callback(_purge_scratch, Path(cluster.scheduler.local_directory).parent)
        self.cleanup.callback(cluster.close)
        for number in range(len(self._shares)):
            arguments = number, cluster.scheduler_address, security
            threading.Thread(target=self._supervise, args=arguments, daemon=True).start()
        client = self._connect_to_our_own(cluster)
        self.cleanup.callback(self._kill_workers)
        return client

    def _scheduler_spec(self, security: "Security") -> dict[str, Any]:
        from distributed import Scheduler, SchedulerPlugin

        from bgdask.runtime.privacy import PrivateScheduler

        joined = self._joined

        class Register(SchedulerPlugin):
            def add_worker(self, scheduler: Scheduler, worker: str) -> None:
                joined.add(int(str(scheduler.workers[worker].name)))

        options = {**LOOPBACK, "port": 0, "security": security, "plugins": [Register()]}
        return {"cls": PrivateScheduler, "options": options}

    def _supervise(self, number: int, address: str, security: "Security") -> None:
        failed_starts = 0
        while True:
            process = self._processes[number]
            child.send(process, (address, security, self._shares[number]))
            process.wait()
            child.stop(process)
            failed_starts = 0 if process.pid in self._joined else failed_starts + 1
            with self._lock:
                self._failed |= failed_starts == MOST_FAILED_STARTS
                if self._closed or self._failed:
                    return
                self._processes[number] = self._spawn()

    def _kill_workers(self) -> None:
        """A worker holds nothing that is worth waiting for."""
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.kill()
        for process in self._processes:
            child.stop(process)


def _purge_scratch(folder: Path) -> None:
    """Dask clears the scratch of dead workers whenever it makes a new folder beside theirs."""
    from distributed.diskutils import WorkSpace

    with suppress(OSError):
        WorkSpace(str(folder)).new_work_dir(prefix="purge-").release()


def serve(receive: Callable[[], Any]) -> None:
    """The worker process."""
    gc.disable()
    import dask
    from distributed import Worker

    async def work(address: str, security: "Security", threads: int) -> None:
        options = {**LOOPBACK, "name": str(os.getpid()), "memory_limit": 0}
        worker = await Worker(address, security=security, nthreads=threads, **options)
        await worker.finished()

    dask.config.set(LOCAL_CONFIG)
    for name in "distributed", "tornado":
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        for module in receive():
            __import__(module)
        gc.freeze()
        gc.enable()
        asyncio.run(work(*receive()))
    except Exception:
        traceback.print_exc()
