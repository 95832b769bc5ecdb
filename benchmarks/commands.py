"""Every command on a small input and on ten times as much, beside its floor or peer.

python -m benchmarks.commands       (through cluster/try-s3.sh for the row on S3)

Rewrites the table in docs/speed.md and the plot of accuracy against speed.
"""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import dask.array
import numpy as np

import bgdask
from benchmarks import footage, peers, tradeoff
from benchmarks.speed import SCRIPT, compile_kernels
from benchmarks.timing import command, python
from bgdask.demo.road import save_roads
from bgdask.demo.street import Street
from bgdask.results.exports import KINDS
from bgdask.stages.masks.subtract import warm_up
from tests.labelled import save_sequence

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
READ_PICTURES = """import sys, pathlib, PIL.Image
for path in pathlib.Path(sys.argv[1]).iterdir(): PIL.Image.open(path).load()"""
READ_MASKS = """import sys, xarray
for camera in xarray.open_datatree(sys.argv[1], engine="zarr").children.values():
    for row in range(0, len(camera.mask), 256): camera.mask[row : row + 256].values"""
OPEN = """import sys, bgdask
(camera,) = bgdask.status(sys.argv[1]).cameras
bgdask.open(sys.argv[1], camera.camera)["mask"].data.max().compute()"""
ENCODE = """import sys, av
with av.open(sys.argv[1]) as video, av.open(sys.argv[2], "w") as out:
    size = {"width": video.streams[0].width, "height": video.streams[0].height}
    stream = out.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "22"}, **size)
    stream.codec_context.thread_type = "FRAME"
    for frame in video.decode(): frame.pict_type = 0; out.mux(stream.encode(frame))
    out.mux(stream.encode())"""

Row = tuple[str, float, str, float]
"""What was timed and its seconds, then the same for its floor or peer."""


def clip(name: str, street: Street, times: int) -> Path:
    video = footage.video(name, street.frames)
    return footage.looped(video, times * len(street) * street.width * street.height)


def sequence(frames: int) -> Path:
    street = Street(seconds=frames / 25, seed=7)
    return footage.made(
        f"sequence-{frames}", lambda folder: save_sequence(folder, street, range(0, frames, 25))
    )


def short_files(count: int) -> Path:
    source = clip("two-seconds", Street(seconds=2, seed=8), 1)
    return footage.made(f"short-{count}", lambda path: footage.save_copies(path, source, count, 2))


def seconds(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def runs(times: int, out: Path) -> Iterator[Row]:
    files, uhd = short_files(20 * times), clip("4k", Street(3840, 2160, seconds=1, seed=9), times)
    for name, source, videos in (
        ("20 two-second files", files, files.iterdir()),
        ("1 s of 4K", uhd, [uhd]),
    ):
        ours = command("run", source, "--out", out / name).seconds
        yield f"`run`, {name}", ours, "decoding", python(SCRIPT, "-", *videos).seconds


def pruning(times: int, out: Path) -> Iterator[Row]:
    """Of the store that `runs` left of the short files. All that stays is moved."""
    store = out / "20 two-second files"
    verify = command("verify", store).seconds
    prune = command("prune", store, "--before", "2024-01-31 12:00:10").seconds
    yield "`prune`, 10 s of the two-second files", prune, "`verify`", verify


def labelled(times: int, out: Path) -> Iterator[Row]:
    folder = sequence(200 * times)
    run = command("run", folder / "input", "--out", out / "images").seconds
    reading = python("-c", READ_PICTURES, folder / "input").seconds
    yield "`run`, 200 JPEG frames", run, "Pillow reading", reading
    yield "`evaluate`, the same", command("evaluate", folder).seconds, "`run`", run
    train = command("train", folder, "--out", out / "c.json").seconds
    yield "`train`, 8 of them labelled", train, "`run`", run
    frames, mog2 = np.stack(list(footage.enlarged(folder / "input", 1))), peers.PEERS["MOG2"]()
    peer = "MOG2", seconds(lambda: [mog2(frame) for frame in frames])
    yield "`bgdask.subtract`, the same", seconds(lambda: bgdask.subtract(frames)), *peer
    lazy = bgdask.subtract(dask.array.from_array(frames, (50, -1, -1, -1)))
    yield "`bgdask.subtract`, as a Dask array", seconds(lazy.compute), *peer


def ten_seconds(times: int) -> Path:
    return clip("ten-seconds", Street(1280, 720, seconds=10, seed=6), times)


def stores(times: int, out: Path) -> Iterator[Row]:
    video, store, kept = ten_seconds(times), out / "store", out / "kept"
    run = command("run", video, "--out", store).seconds
    yield "`run`, 10 s of 720p", run, "the MOG2 script", python(SCRIPT, out / "mog2", video).seconds
    yield "`bgdask.run`", seconds(lambda: bgdask.run(video, out / "python")), "`run`", run
    if bucket := os.environ.get("BGDASK_TEST_S3"):
        to_s3 = command("run", video, "--out", f"{bucket}/{out.name}").seconds
        yield "`run`, to S3", to_s3, "`run`", run
    keeping = command("run", video, "--out", kept, "--keep-frames").seconds
    yield "`run --keep-frames`", keeping, "`run`", run
    yield "`rebuild`, from kept frames", command("rebuild", kept).seconds, "`run`", run
    yield "`rebuild`", command("rebuild", store).seconds, "`run`", run
    objects = command("rebuild", store, "--stage", "objects").seconds
    yield "`rebuild --stage objects`", objects, "`run`", run


def answers(times: int, out: Path) -> Iterator[Row]:
    """Of the store that `stores` left."""
    video, store = ten_seconds(times), out / "store"
    reading = "xarray reading the masks", python("-c", READ_MASKS, store).seconds
    decoding = "decoding", python(SCRIPT, "-", video).seconds
    encoding = "decoding and encoding", python("-c", ENCODE, video, out / "again.mp4").seconds
    for name in "status", "verify", "events":
        yield f"`{name}`", command(name, store).seconds, *reading
    yield "`bgdask.events`", seconds(lambda: bgdask.events(store)), *reading
    yield "`bgdask.open`, reading the masks", python("-c", OPEN, store).seconds, *reading
    floors = {"clips": decoding, "overlay": encoding}
    for kind in KINDS:
        export = command("export", store, kind, "--out", out / kind).seconds
        yield f"`export {kind}`", export, *floors.get(kind, reading)
    yield "`report`", command("report", store, "--out", out / "r.html").seconds, *decoding


def roads(times: int, out: Path) -> Iterator[Row]:
    folder = footage.made(f"roads-{4 * times}", lambda path: save_roads(path, 4 * times))
    images, model = folder / "images", ("--model", out / "road.npz")
    reading = "Pillow reading", python("-c", READ_PICTURES, images).seconds
    learn = command("survey", "learn", images, folder / "labels", *model)
    yield "`survey learn`, 4 images", learn.seconds, *reading
    run = command("survey", "run", images, *model, "--out", out / "roads")
    yield "`survey run`, the same", run.seconds, *reading


def measure(times: int, *groups: Callable[[int, Path], Iterator[Row]]) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [row for group in groups for row in group(times, Path(folder))]


def main() -> None:
    compile_kernels()
    warm_up()
    measure(1, stores, answers, labelled, roads)  # Compiles their kernels, and wakes S3.
    groups = stores, answers, runs, pruning, labelled, roads
    small, large = (measure(times, *groups) for times in (1, 10))
    lines = [
        "| job | seconds | ten times as much | beside | seconds | ten times as much |",
        "|---" * 6 + "|",
    ]
    for (name, ours, other, theirs), (_, ours_large, _, theirs_large) in zip(
        small, large, strict=True
    ):
        cells = (
            name,
            f"{ours:.1f}",
            f"{ours_large:.1f}",
            other,
            f"{theirs:.1f}",
            f"{theirs_large:.1f}",
        )
        lines.append(f"| {' | '.join(cells)} |")
    print(table := "\n".join(lines))
    PAGE.write_text(re.sub(r"\| job \|.*\n(\|.*\n)*", table + "\n", PAGE.read_text()))
    print(f"bgdask --help: {min(command('--help').seconds for _ in range(5)):.2f} s")
    tradeoff.plot(PAGE.parent / "img" / "accuracy-speed.png")


if __name__ == "__main__":
    main()
