"""A Dask cluster on this machine's loopback, made to start and stop quickly.

The workers are started first, and import their libraries while the driver imports its own.
"""

import asyncio
import gc
import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bgdask.errors import BgdaskError
from bgdask.runtime import child

if TYPE_CHECKING:
    from distributed import Client

THREADS_A_PROCESS = 4
"""Kernels and decoders release the GIL, but the Python between them does not."""

CONFIG = {
    # The pool tries a lost task again, in a way that shows which task was to blame.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


class Workers:
    """Worker processes, each replaced when it dies."""

    def __init__(self, cores: int, preload: tuple[str, ...]) -> None:
        count = -(-cores // THREADS_A_PROCESS)
        self.threads = [len(range(number, cores, count)) for number in range(count)]
        self._preload = preload
        self._lock = threading.Lock()
        self._closed = False
        self._failed: int | None = None
        self._processes = [self._start() for _ in self.threads]

    def _start(self) -> child.Process:
        process = child.start(serve)
        child.send(process, self._preload)
        return process

    def join(self, address: str) -> None:
        for number in range(len(self.threads)):
            threading.Thread(target=self._supervise, args=(number, address), daemon=True).start()

    def _supervise(self, number: int, address: str) -> None:
        while True:
            with self._processes[number] as process:
                child.send(process, (address, self.threads[number]))
                status = process.wait()
            with self._lock:
                if status == CANNOT_START:
                    self._failed = status
                if self._closed or self._failed:
                    return
                self._processes[number] = self._start()

    def check(self) -> None:
        if self._failed:
            raise BgdaskError("a worker could not start; its own message is above")

    def close(self) -> None:
        """Kill them: a worker holds nothing that is worth waiting for."""
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
            assert process.stdin
            process.stdin.close()


CANNOT_START = 87


def start_scheduler(workers: Workers, cleanup: ExitStack) -> "Client":
    import dask
    from distributed import Client, LocalCluster

    cleanup.enter_context(dask.config.set(CONFIG))
    cluster = LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    cleanup.callback(cluster.close)
    workers.join(cluster.scheduler_address)
    client = Client(cluster, set_as_default=False)
    cleanup.callback(client.close)
    cleanup.callback(workers.close)
    return client


def serve(receive: Callable[[], Any]) -> None:
    """The worker process."""
    import os
    import traceback

    try:
        gc.disable()
        import dask

        dask.config.set(CONFIG)
        for module in ("distributed", *receive()):
            import_module(module)
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        gc.freeze()
        gc.enable()
        asyncio.run(_work(*receive()))
    except Exception:
        traceback.print_exc()
        os._exit(CANNOT_START)


async def _work(address: str, threads: int) -> None:
    from distributed import Worker

    worker = await Worker(
        address,
        nthreads=threads,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
    )
    await worker.finished()
