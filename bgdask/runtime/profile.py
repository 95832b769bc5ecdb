"""Cluster profiles: TOML files that say where the workers are, or how to get them."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field

from bgdask.errors import UsageError
from bgdask.io.files.toml import faults_of, of_kind, read_toml
from bgdask.settings import Compute, Options

BatchSystem = Literal["slurm", "pbs", "sge", "lsf", "oar", "moab", "htcondor"]


class LocalProfile(Options):
    """Workers on this machine."""

    kind: Literal["local"] = "local"
    workers: int | None = Field(None, ge=1)


class SchedulerProfile(Options):
    """A Dask scheduler that is running already."""

    kind: Literal["scheduler"] = "scheduler"
    address: str
    dask: dict[str, Any] = Field(default_factory=dict)
    """Added to Dask's own configuration."""


class BatchProfile(Options):
    """Workers that dask-jobqueue asks a batch system for."""

    kind: BatchSystem
    cores: int = Field(4, ge=1)
    memory: str | None = None
    walltime: str = "04:00:00"
    max_jobs: int = Field(8, ge=1)
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    logs: str = "bgdask-logs"
    driver_memory: str = "8GB"
    driver_walltime: str = "24:00:00"
    jobqueue: dict[str, Any] = Field(default_factory=dict)
    """Further arguments of dask-jobqueue's cluster."""


Profile = LocalProfile | SchedulerProfile | BatchProfile
_KINDS: dict[str, type[Profile]] = {
    "local": LocalProfile,
    "scheduler": SchedulerProfile,
    **dict.fromkeys(get_args(BatchSystem), BatchProfile),
}


def read_profile(path: Path) -> Profile:
    table = read_toml(path)
    with faults_of(path):
        profile = of_kind(table, _KINDS)
    if isinstance(profile, BatchProfile):
        logs = (path.parent / Path(profile.logs).expanduser()).resolve()
        return profile.model_copy(update={"logs": str(logs)})
    return profile


def chosen_profile(compute: Compute) -> Profile | None:
    """What `--cluster` or `--scheduler` asks for."""
    if compute.cluster and compute.scheduler:
        raise UsageError("give --cluster or --scheduler, not both")
    if compute.scheduler:
        return SchedulerProfile(address=compute.scheduler)
    return read_profile(Path(compute.cluster).expanduser()) if compute.cluster else None
