"""How the job scales, what crosses the network, and how many cores one driver can feed.

python -m benchmarks.cluster cores
cluster/try-s3.sh python -m benchmarks.cluster traffic
python -m benchmarks.cluster feed
"""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import click
from distributed import Client

from benchmarks import feed, footage
from benchmarks.store import pixels
from benchmarks.timing import command
from bgdask.io.files.location import locate
from bgdask.words import size
from tests.relay import Relay
from tests.runtime.jobs import scheduler, worker


def run(files: list, store: object, *options: object, **process: object) -> float:
    return command("run", *files, "--out", store, *options, **process).seconds


def on_cores(count: int, files: list[Path], store: Path) -> float:
    """The driver and the scheduler are confined to the same cores as the workers."""
    shutil.rmtree(store, ignore_errors=True)
    chosen = sorted(os.sched_getaffinity(0))[:count]
    return run(files, store, "--workers", count, preexec_fn=lambda: os.sched_setaffinity(0, chosen))


def cores(folder: Path) -> None:
    files = footage.busy()
    run([footage.BENCH / "footage/station.mp4"], folder / "compiled")
    for name, given in ("two cameras", files), ("one camera", files[:1]):
        one, two = (on_cores(count, given, folder / "store") for count in (1, 2))
        print(f"{name}: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}x (goal: 1.8)")


def traffic(folder: Path) -> None:
    """Every byte passes a relay, in front of S3 or of the scheduler."""
    root, files = locate(os.environ["BGDASK_TEST_S3"]) / folder.name, footage.busy()
    for file in files:
        (root / "footage" / file.name).write_bytes(file.read_bytes())
    with (
        closing(Relay(os.environ["AWS_ENDPOINT_URL"])) as s3,
        scheduler(folder) as running,
        closing(Relay(running.address)) as dask,
        worker(dask.url, env={"AWS_ENDPOINT_URL": s3.url}),
        worker(dask.url, env={"AWS_ENDPOINT_URL": s3.url}),
    ):
        environment = os.environ | {"AWS_ENDPOINT_URL": s3.url}
        run([root / "footage"], root / "store", "--scheduler", dask.url, env=environment)
        with Client(running.address) as client:
            between = client.run(
                lambda dask_worker: dask_worker.state.transfer_incoming_count_total
            )
    stored = sum(stat.size for _, stat in (root / "store").walk())
    print(f"recordings: {size(sum(file.stat().st_size for file in files))}")
    print(f"decoded frames: {size(1.5 * pixels(root / 'store'))}")
    print(f"read from S3: {size(s3.received)}, in {s3.requests:,} requests of all kinds")
    print(f"written to S3: {size(s3.sent)}, for a store of {size(stored)}")
    print(f"through the scheduler: {size(dask.sent + dask.received)}")
    print(f"transfers between workers: {sum(between.values())}")


BENCHMARKS = {"cores": cores, "traffic": traffic, "feed": feed.measure}


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(list(BENCHMARKS)))
def main(what: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[what](Path(folder))


if __name__ == "__main__":
    main()
