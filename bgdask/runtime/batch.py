"""Workers from a batch system, through dask-jobqueue: as many jobs as the work can use.

Dask's own adaptive scaling neither replaces a job of several processes nor notices one that ends
before its workers arrive, so the jobs are looked after here.
"""

import asyncio
import itertools
import os
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bgdask.errors import BgdaskError, UsageError
from bgdask.runtime import child
from bgdask.runtime.cluster import CONFIG, Cluster
from bgdask.runtime.profile import BatchProfile
from bgdask.runtime.progress import say

if TYPE_CHECKING:
    from distributed import Client

GIGABYTES_A_CORE = 2
STEP_SECONDS = 0.5
IDLE_SECONDS = 60
"""A job that is not needed is kept this long, for the next stage's tasks."""
LOST_SECONDS = 30
"""A job whose workers have all been gone this long is over. A nanny restarts one sooner."""
MOST_FAILED_STARTS = 3
JOB_NAME = "bgdask-worker"


@dataclass
class _Job:
    arrived: bool = False
    seen: float = field(default_factory=time.monotonic)
    needed: float = field(default_factory=time.monotonic)
    asked: float = field(default_factory=time.monotonic)


class BatchCluster(Cluster):
    def __init__(self, profile: BatchProfile) -> None:
        super().__init__()
        self._profile = profile
        self._jobs: defaultdict[str, _Job] = defaultdict(_Job)
        self._numbers = itertools.count()
        self._failed_starts = 0
        self._fault: str | None = None

    @property
    def cores(self) -> int:
        return self._profile.cores * self._profile.max_jobs

    def check(self) -> None:
        if self._fault:
            raise BgdaskError(self._fault)

    def _start(self) -> "Client":
        self._configure(CONFIG | {"distributed.deploy.lost-worker-timeout": "1000d"})
        self._cluster = jobqueue_cluster(self._profile)
        self.cleanup.callback(self._close)
        client = self._connect_to_our_own(self._cluster)
        loop = self._cluster.loop.asyncio_loop
        self.cleanup.callback(asyncio.run_coroutine_threadsafe(self._tend(), loop).cancel)
        say(f"Asking {self._profile.kind} for workers; their logs go to {self._profile.logs}")
        return client

    def _close(self) -> None:
        # Dask asserts that every job has started, after it has cancelled them.
        with suppress(AssertionError):
            self._cluster.close()
        # dask-jobqueue would leave the workers' certificates until the cluster is collected.
        for part in "ca_file", "cert", "key":
            if file := getattr(self._cluster, f"_job_{part}", None):
                file.close()

    async def _tend(self) -> None:
        try:
            while self._failed_starts < MOST_FAILED_STARTS:
                await asyncio.shield(self._step())
                await asyncio.sleep(STEP_SECONDS)
            self._fault = f"jobs end before their workers start; see {self._profile.logs}"
        except Exception as error:
            answer = " ".join(str(error).rpartition("stderr:")[2].split())
            self._fault = f"{self._profile.kind} did not take the job: {answer}"

    async def _step(self) -> None:
        cluster, now = self._cluster, time.monotonic()
        tasks = sum(task.state != "memory" for task in cluster.scheduler.tasks.values())
        wanted = min(-(-tasks // self._profile.cores), self._profile.max_jobs)
        absent = []
        for name in cluster.worker_spec:
            job = self._jobs[name]
            workers = [w for w in cluster.scheduler.workers.values() if _of_job(w.name, name)]
            if workers:
                job.arrived, job.seen, self._failed_starts = True, now, 0
            else:
                absent.append(name)
            if len(cluster.worker_spec) <= wanted or any(w.processing for w in workers):
                job.needed = now
        over = await self._ended(absent)
        self._failed_starts += any(not self._jobs[name].arrived for name in over)
        spare = [name for name, job in self._jobs.items() if now > job.needed + IDLE_SECONDS]
        for name in over or spare[:1]:
            del cluster.worker_spec[name], self._jobs[name]
        while len(cluster.worker_spec) < wanted and self._failed_starts < MOST_FAILED_STARTS:
            cluster.worker_spec[f"job{next(self._numbers)}"] = cluster.new_spec
        await cluster

    async def _ended(self, absent: list[str]) -> list[str]:
        """Those of the jobs without workers that will get none."""
        now, jobs = time.monotonic(), {name: self._jobs[name] for name in absent}
        lost = [name for name, job in jobs.items() if job.arrived and now > job.seen + LOST_SECONDS]
        # The longer a job has waited, the less often SLURM is asked about it.
        due = any(now > job.asked + min(2 + (now - job.seen) / 5, 60) for job in jobs.values())
        if self._profile.kind != "slurm" or not due:
            return lost
        for job in jobs.values():
            job.asked = now
        if (live := await asyncio.to_thread(_live_jobs)) is None:
            return lost
        return [n for n in absent if n in lost or self._cluster.workers[n].job_id not in live]


def _live_jobs() -> list[str] | None:
    """None if SLURM does not answer. A user's SQUEUE_PARTITION and the like would hide some."""
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i", "--states=PD,CF,R,S,RQ,RH"]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=plain)
    return None if answer.returncode else answer.stdout.split()


def _of_job(worker: object, job: str) -> bool:
    return worker == job or str(worker).startswith(f"{job}-")


def _logs(profile: BatchProfile) -> Path:
    if unsafe := re.search(r"[^\w@+=:,./-]", profile.logs):
        raise UsageError(
            f"a job script cannot name {profile.logs}, which holds {unsafe[0]!r};"
            " give the cluster profile another folder as logs"
        )
    Path(profile.logs).mkdir(parents=True, exist_ok=True)
    return Path(profile.logs)


def _configured(profile: BatchProfile) -> dict[str, Any]:
    """The arguments that we add to. Given one, dask-jobqueue would ignore its own configuration."""
    import dask
    import dask_jobqueue  # noqa: F401 (it reads its configuration)

    section = profile.jobqueue.get("config_name", profile.kind)
    empty: dict[str, Any] = {
        "job_script_prologue": [],
        "worker_extra_args": [],
        "scheduler_options": {},
    }
    found = {key: dask.config.get(f"jobqueue.{section}.{key}", None) for key in empty}
    return empty | {key: value for key, value in found.items() if value} | profile.jobqueue


def jobqueue_cluster(profile: BatchProfile) -> Any:
    """dask-jobqueue's cluster, with no jobs yet."""
    import dask_jobqueue

    from bgdask.runtime.privacy import PrivateScheduler, new_security

    kinds = {name.lower(): kind for name, kind in vars(dask_jobqueue).items()}
    given, logs = _configured(profile), str(_logs(profile))
    given |= profile.model_dump(include={"queue", "account", "interface"}, exclude_none=True)
    processes = given.get("processes") or _processes(profile.cores)
    settings = child.ENVIRONMENT | {
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        "DASK_DISTRIBUTED__ADMIN__TICK__LIMIT": "1h",
        "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    }
    options = {
        "cores": profile.cores,
        "processes": processes,
        "memory": profile.memory or f"{GIGABYTES_A_CORE * profile.cores}GiB",
        "job_name": JOB_NAME,
        "log_directory": logs,
        "python": shlex.quote(sys.executable),
        "security": new_security(),
        "shared_temp_directory": logs,
        **({} if profile.kind == "htcondor" else {"walltime": profile.walltime}),
        **given,
        "job_script_prologue": [
            *(f"export {name}={shlex.quote(value)}" for name, value in settings.items()),
            *given["job_script_prologue"],
        ],
        # The batch system limits memory. Dask would pause a worker that is merely busy.
        "worker_extra_args": [
            *("--memory-limit", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *given["worker_extra_args"],
        ],
        "scheduler_cls": PrivateScheduler,
    }
    try:
        return kinds[f"{profile.kind}cluster"](**options, silence_logs=False)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"cluster profile: {str(error).splitlines()[0]}") from None


def _processes(cores: int) -> int:
    """The fewest that divide the cores evenly, since dask-jobqueue gives each the same share."""
    fewest = len(child.share_threads(cores))
    return next(count for count in range(fewest, cores + 1) if cores % count == 0)


def detach(arguments: list[str], profile: BatchProfile) -> tuple[str, Path]:
    """Have SLURM run `bgdask ARGUMENTS`. Returns the job's number and its log."""
    from dask.utils import parse_bytes

    logs = _logs(profile)
    try:
        megabytes = parse_bytes(profile.driver_memory) >> 20
    except ValueError as error:
        raise UsageError(f"driver_memory: {error}") from None
    options = {
        "job-name": "bgdask",
        "time": profile.driver_walltime,
        "mem": f"{megabytes}M",
        "partition": profile.queue,
        "account": profile.account,
        "output": logs / "bgdask-%j.log",
    }
    # The log will hold the dashboard's address, so it is private. What the job writes is not.
    os.umask(usual := os.umask(0o077))
    script = [
        "#!/usr/bin/env bash",
        f"umask {usual:03o}",
        *_configured(profile)["job_script_prologue"],
        # The workers' jobs would inherit this job's size.
        "unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU SLURM_CPUS_PER_TASK",
        "exec " + shlex.join([sys.executable, "-m", "bgdask", *arguments]),
    ]
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    try:
        answer = subprocess.run(
            ["sbatch", "--parsable", *flags],
            input="\n".join(script),
            capture_output=True,
            text=True,
            umask=0o077,
        )
    except FileNotFoundError:
        raise BgdaskError("sbatch is not on this machine") from None
    if answer.returncode:
        raise BgdaskError(f"slurm did not take the job: {' '.join(answer.stderr.split())}")
    number = answer.stdout.strip().partition(";")[0]
    return number, logs / f"bgdask-{number}.log"
