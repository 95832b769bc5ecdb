"""What a long history costs: one camera at 25 frames a second, after 9 days and after 90.

python -m benchmarks.history FOLDER PART... [--days 9 --days 90]

add, status, open: each should cost at most 1.5 times as much at 90 days as at 9.
xarray: plain `open_datatree`.
late, prune: a file before the first, and pruning a day.
nights: a store that is added to and pruned every night, beside a fresh one.

Footage and stores are made in FOLDER the first time, and used again after that. 90 days take 6 GB,
and `late` and `prune` need 11 GB more.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

import bgdask
from benchmarks.months import CAMERA, FILES_A_DAY, Archive
from benchmarks.timing import command, python, workers_here
from benchmarks.week import START, start_of
from bgdask.demo.street import Street
from bgdask.io.store import Store

GOAL = 1.5
OPEN = """import sys, time, bgdask, bgdask.api.dataset, bgdask.runtime.lazy, xarray
started = time.perf_counter()
hour = bgdask.open(*sys.argv[1:])
opened = time.perf_counter()
little = hour.isel(time=slice(2500, 2600)).compute()
assert hour.sizes["time"] == 90_000 and little["mask"].any() and little["frames"].any()
print(opened - started, time.perf_counter() - started)"""
OPEN_TREE = """import sys, time, xarray, zarr
started = time.perf_counter()
xarray.open_datatree(sys.argv[1], engine="zarr")
print(time.perf_counter() - started)"""

Seconds = Iterator[tuple[str, float]]


def add(archive: Archive) -> Seconds:
    new = archive.add(_spans(archive))
    yield "run NEWFILE", command("run", new, "--out", archive.store).seconds
    archive.add(_spans(archive))
    yield "run ARCHIVE", command("run", archive.footage, "--out", archive.store).seconds


def status(archive: Archive) -> Seconds:
    for options in (), ("--json",), ("--cameras",):
        yield " ".join(["status", *options]), command("status", archive.store, *options).seconds


def open_hour(archive: Archive) -> Seconds:
    middle = _spans(archive) // 2
    script = python("-c", OPEN, archive.store, CAMERA, start_of(middle), start_of(middle + 12))
    opened, computed = map(float, script.output.split())
    yield "open an hour, after imports", opened
    yield "and compute 100 frames and masks", computed
    yield "the whole script", script.seconds


def _spans(archive: Archive) -> int:
    return len(Store.open(archive.store).camera(CAMERA).spans)


def compare(measure: Callable[[Archive], Seconds], archives: list[Archive], turns: int) -> None:
    """The median of some turns, taken in alternation after one that fills the caches."""
    times: dict[str, dict[Archive, list[float]]] = {}
    for _, archive in product(range(turns + 1), archives):
        for name, seconds in measure(archive):
            times.setdefault(name, {}).setdefault(archive, []).append(seconds)
    for name, each in times.items():
        medians = [median(seconds[1:]) for seconds in each.values()]
        shown = ", ".join(f"{seconds:.2f} s" for seconds in medians)
        print(f"{name}: {shown}; {medians[-1] / medians[0]:.2f}x (goal: {GOAL})", flush=True)


def open_tree(archive: Archive) -> str:
    script = python("-c", OPEN_TREE, archive.store)
    return f"open_datatree in {float(script.output):.1f} s, with {script.peak:.2f} GB at its peak"


def late(archive: Archive) -> str:
    with _copy_of(archive.store) as store:
        run = command("run", first := archive.add(-1), "--out", store)
    shutil.rmtree(first.parent)
    return f"a file before the first in {run.seconds:.0f} s, {run.cpu:.0f} s of CPU"


def prune(archive: Archive) -> str:
    with _copy_of(archive.store) as store:
        pruning = command("prune", store, "--before", start_of(FILES_A_DAY).date())
    return f"the first day pruned in {pruning.seconds:.0f} s, {pruning.cpu:.0f} s of CPU"


@contextmanager
def _copy_of(store: Path) -> Iterator[Path]:
    """Of hard links. A command replaces files, and never writes into one."""
    with TemporaryDirectory(dir=store.parent) as folder:
        yield shutil.copytree(store, Path(folder, "store"), copy_function=os.link)


def nights(count: int, kept: int, folder: Path, deleting: bool) -> None:
    """Ten seconds of footage a night. If `deleting`, a file goes when its time is pruned."""
    street, files, store = Street(96, 72, seconds=10 * count), [], folder / "store"
    for night in range(count):
        start, frames = START + timedelta(days=night), 10 * round(street.fps)
        path = folder / "footage" / f"{CAMERA}_{start:%Y%m%d_%H%M%S}.mp4"
        files.append(street.save(path, night * frames, (night + 1) * frames))
        bgdask.run(path.parent, store)
        if deleting and night >= kept:
            files[night - kept].unlink()
        bgdask.prune(store, before=(start - timedelta(days=kept - 1)).date())
    bgdask.run(files[-kept:], folder / "fresh")
    assert bgdask.status(store) == bgdask.status(folder / "fresh")
    print(f"{count} nights, {kept} kept, old footage {'deleted' if deleting else 'kept'}:")
    sizes = _size(store), _size(folder / "fresh")
    for unit, used, fresh in zip(("bytes", "files"), *sizes, strict=True):
        print(f"  {used:,} {unit}, fresh {fresh:,}: {used / fresh:.2f}x (goal: {GOAL})", flush=True)


def _size(store: Path) -> tuple[int, int]:
    sizes = [path.stat().st_size for path in store.rglob("*") if path.is_file()]
    return sum(sizes), len(sizes)


def archive_of(folder: Path, days: int) -> Archive:
    archive = Archive(folder / f"{days}-days")
    if not archive.store.exists():
        archive.build(days * FILES_A_DAY)
    return archive


COMPARED = {"add": add, "status": status, "open": open_hour}
ONCE = {"xarray": open_tree, "late": late, "prune": prune}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("parts", nargs=-1, required=True, type=click.Choice([*COMPARED, *ONCE, "nights"]))
@click.option("--days", "sizes", type=int, multiple=True, default=(9, 90), show_default=True)
@click.option("--turns", default=5, show_default=True, help="Of which the median is given.")
def main(folder: Path, parts: tuple[str, ...], sizes: tuple[int, ...], turns: int) -> None:
    for part in parts:
        if part in COMPARED:
            compare(COMPARED[part], [archive_of(folder, days) for days in sizes], turns)
        elif part in ONCE:
            for days in sizes:
                print(f"{days} days: {ONCE[part](archive_of(folder, days))}", flush=True)
        else:
            for deleting in False, True:
                with workers_here(), TemporaryDirectory() as scratch:
                    nights(max(sizes), min(sizes), Path(scratch), deleting)


if __name__ == "__main__":
    main()
