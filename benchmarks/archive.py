"""What a large archive costs before any frame is classified, and what reading adds to decoding.

python -m benchmarks.archive FOLDER plan|again|read

Footage and stores are made in FOLDER the first time, and used again after that.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import av
import click
import numpy as np
from PIL import Image

from benchmarks.store import timed
from benchmarks.week import add_camera, mark_done, new_store, segment_of
from bgdask.demo.street import Street
from bgdask.io.archive.clock import from_name
from bgdask.io.archive.discover import discover
from bgdask.io.archive.names import stem
from bgdask.io.archive.reader import open_footage
from bgdask.io.store.records import MASKS, Record
from bgdask.stages.pipeline import STAGES

CAMERAS, TAKES, FPS, SECONDS = 4, 25, 25, 2


def archive(folder: Path, files: int) -> Path:
    """240p files of four cameras, mixed in hour folders. They are links to a hundred recordings."""
    root, frames = folder / str(files), FPS * SECONDS
    if root.exists():
        return root
    takes = {}
    for camera, take in np.ndindex(CAMERAS, TAKES):
        street = Street(320, 240, FPS, TAKES * SECONDS, seed=camera)
        path = folder / "takes" / f"{camera}-{take}.mp4"
        takes[camera, take] = (
            path if path.exists() else street.save(path, take * frames, (take + 1) * frames)
        )
    for number, camera in np.ndindex(files // CAMERAS, CAMERAS):
        start = datetime(2024, 1, 31) + timedelta(seconds=number * SECONDS)
        path = root / f"{start:%Y-%m-%d/%H/%Y%m%d_%H%M%S}_{camera}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(takes[camera, number % TAKES])
    return root


def plan(folder: Path, sizes: tuple[int, ...]) -> None:
    for files in sizes:
        footage = archive(folder, files)
        seconds = timed("run", footage, "--out", folder / "none.zarr", "--dry-run")
        floor = files * cpu_seconds(partial(_open_each, sorted(footage.rglob("*.mp4"))[:500])) / 500
        print(f"{files:,} files planned in {seconds:.1f} s; opening them takes {floor:.1f} CPU s")


def _open_each(paths: list[Path]) -> Iterator[object]:
    for path in paths:
        with av.open(str(path)) as container:
            yield from container.demux()


def again(folder: Path, sizes: tuple[int, ...]) -> None:
    for files in sizes:
        footage, store = archive(folder, files), folder / f"{files}.zarr"
        if not store.exists():
            _mark_done(footage, store)
        print(f"{files:,} files, nothing new: {timed('run', footage, '--out', store):.1f} s")


def _mark_done(footage: Path, store: Path) -> None:
    """A store whose spans are done but hold no masks, which a second run does not read."""
    takes, segments = {}, []
    with new_store(store) as writer:
        for source in discover([footage]).sources:
            take = Path(source.url).stat().st_ino
            if take not in takes:
                takes[take] = segment_of(Path(source.url))
            start = from_name(stem(source.url), writer.settings)
            segments.append(start.set_on(replace(takes[take], source=source.url)))
        for number in range(CAMERAS):
            camera = add_camera(writer, f"cam{number}", segments[number::CAMERAS])
            mark_done(camera, Record(STAGES[MASKS].version), {})


def cpu_seconds(items: Callable[[], Iterator[object]]) -> float:
    started = time.process_time()
    deque(items(), maxlen=0)
    return time.process_time() - started


def _plainly(path: Path) -> Iterator[object]:
    if path.is_dir():
        for file in sorted(path.iterdir()):
            with Image.open(file) as image:
                yield image.load()
        return
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        yield from container.decode(video=0)


def _samples(folder: Path) -> Iterator[Path]:
    small, large = Street(320, 240, seconds=60), Street(1920, 1080, seconds=6)
    for name, street, options in [
        ("240p.mp4", small, {}),
        ("1080p.mp4", large, {}),
        ("1080p.ts", large, {}),
        ("1080p-full-range.mp4", large, {"pix_fmt": "yuvj420p"}),
    ]:
        yield folder / name if (folder / name).exists() else street.save(folder / name, **options)
    for suffix in "jpg", "png":
        if not (images := folder / f"480p-{suffix}").exists():
            images.mkdir()
            for number, frame in enumerate(Street(720, 480, seconds=4).frames()):
                Image.fromarray(frame).save(images / f"{number}.{suffix}")
        yield images


def read(folder: Path, _: tuple[int, ...]) -> None:
    print("CPU ns a pixel: ours, then PyAV (Pillow for images) with nothing else, then the ratio")
    for path in _samples(folder):
        footage = open_footage(path)
        rows = np.arange(len(footage))
        trials = [
            (cpu_seconds(partial(footage.read, rows)), cpu_seconds(partial(_plainly, path)))
            for _ in range(5)
        ]
        ours, plain = np.min(trials, axis=0) * 1e9 / (len(rows) * np.prod(footage.shape))
        print(f"{path.name:22} {ours:5.2f} {plain:5.2f} {ours / plain:5.2f}")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("part", type=click.Choice(["plan", "again", "read"]))
@click.option("--files", type=int, multiple=True, default=(5_000, 50_000), show_default=True)
def main(folder: Path, part: str, files: tuple[int, ...]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    {"plan": plan, "again": again, "read": read}[part](folder, files)


if __name__ == "__main__":
    main()
