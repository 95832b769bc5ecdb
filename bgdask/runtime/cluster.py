"""What every kind of cluster gives the pool, and the two kinds that others have started."""

import logging
import time
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bgdask.errors import BgdaskError, UsageError
from bgdask.runtime.profile import SchedulerProfile
from bgdask.runtime.progress import say

if TYPE_CHECKING:
    from distributed import Client, SpecCluster

# Dask would keep the last thousand messages of each connection, with the tasks in them.
SHORT_LOGS = {"distributed.admin.low-level-log-length": 10}
CONFIG = SHORT_LOGS | {
    # The pool tries a lost task again, in a way that shows which task was to blame.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing-interval": "100ms",
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
}
"""For a scheduler of our own."""

CONNECT_SECONDS = 10


class Cluster:
    """Workers behind a Dask client, which is made when it is first needed."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self._threads, self._counted = 0, -1e9

    @cached_property
    def client(self) -> "Client":
        return self._start()

    def _start(self) -> "Client":
        raise NotImplementedError

    @property
    def cores(self) -> int:
        """The threads that the cluster has, or may grow to."""
        if time.monotonic() > self._counted + 1:
            self._threads, self._counted = sum(self.client.nthreads().values()), time.monotonic()
        return self._threads

    def check(self) -> None:
        """Raise if no worker will ever come."""

    def _configure(self, config: dict[str, Any]) -> None:
        """Set Dask's configuration, and hush its log, until the cluster is closed."""
        import dask
        import distributed  # noqa: F401 (it sets the level of its log)

        self.cleanup.enter_context(dask.config.set(config))
        for name in ("distributed", "distributed.client", "tornado"):
            log = logging.getLogger(name)
            self.cleanup.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)

    def _connect_to_our_own(self, cluster: "SpecCluster") -> "Client":
        """The client of a cluster that has a PrivateScheduler."""
        from distributed import Client

        from bgdask.runtime.dashboard import offer_dashboard

        client = Client(cluster, set_as_default=False)
        self.cleanup.callback(client.close)
        offer_dashboard(cluster.scheduler, self.cleanup)
        return client


class CallersCluster(Cluster):
    """That of the caller's own client."""

    def __init__(self, client: "Client") -> None:
        super().__init__()
        self.client = client


class RunningCluster(Cluster):
    """That of a scheduler at some address."""

    def __init__(self, profile: SchedulerProfile) -> None:
        super().__init__()
        self._profile = profile

    def _start(self) -> "Client":
        from distributed import Client

        self._configure(SHORT_LOGS | _flat(self._profile.dask))
        address = self._profile.address
        try:
            client = Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
        except OSError as error:
            cause = error.__cause__ or error
            raise BgdaskError(f"no Dask scheduler answers at {address}: {cause}") from None
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"scheduler {address}: {error}") from None
        self.cleanup.callback(client.close)
        say(f"Dashboard: {client.dashboard_link}")
        return client


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys, so that a table does not replace the whole of Dask's."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
