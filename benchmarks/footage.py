"""The footage that the benchmarks run on, made once and kept in BGDASK_BENCH."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import av
import numpy as np
from PIL import Image

from bgdask.demo.street import Street, encode

DATA = Path(os.environ.get("BGDASK_DATA", Path(__file__).parents[2] / "shared" / "data"))
BENCH = Path(os.environ.get("BGDASK_BENCH", Path(tempfile.gettempdir()) / "bgdask-bench"))
VTEST = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")
X264 = {"crf": 23, "g": 250}
"""x264's own defaults."""

Pictures = Iterator[np.ndarray]


def made(name: str, make: Callable[[Path], object]) -> Path:
    path = BENCH / "footage" / name
    if not path.exists():
        unfinished = BENCH / "unfinished" / path.name
        unfinished.parent.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        make(unfinished)
        unfinished.rename(path)
    return path


def video(name: str, pictures: Callable[[], Pictures], fps: float = 25) -> Path:
    return made(f"{name}.mp4", lambda path: encode(path, pictures(), fps, **X264))


def save_copies(folder: Path, clip: Path, count: int, seconds: float) -> None:
    """Copies of a clip that lasts `seconds`, named as one camera's files, end to end."""
    folder.mkdir(parents=True)
    for number in range(count):
        start = datetime(2024, 1, 31, 12) + timedelta(seconds=number * seconds)
        shutil.copy(clip, folder / f"gate_{start:%Y%m%d_%H%M%S}{clip.suffix}")


def looped(source: Path, pixels: float) -> Path:
    """The video's packets, repeated until it has about this many pixels."""
    with av.open(source) as file:
        stream = file.streams.video[0]
        length = stream.duration
        times = max(round(pixels / (stream.frames * stream.width * stream.height)), 1)

    def repeat(path: Path) -> None:
        with av.open(path, "w") as out, av.open(source) as template:
            copy = out.add_stream_from_template(template.streams.video[0])
            for turn in range(times):
                with av.open(source) as file:
                    for packet in (p for p in file.demux(video=0) if p.size):
                        packet.pts += turn * length
                        packet.dts += turn * length
                        packet.stream = copy
                        out.mux(packet)

    return made(f"{source.stem}-x{times}.mp4", repeat)


def enlarged(folder: Path, scale: float) -> Pictures:
    for path in sorted(folder.iterdir()):
        with Image.open(path) as picture:
            size = round(picture.width * scale), round(picture.height * scale)
            yield np.asarray(picture.resize(size, Image.Resampling.BICUBIC))


def decoded(path: Path) -> Pictures:
    with av.open(path) as file:
        yield from (frame.to_ndarray(format="rgb24") for frame in file.decode(video=0))


def busy() -> list[Path]:
    """A bus station, and a road from a shaking camera: 720 wide, 2.5 gigapixels each."""
    station = video("station", lambda: enlarged(DATA / "labelled/shadow/busStation/input", 2))
    road = video("road", lambda: enlarged(DATA / "labelled/cameraJitter/traffic/input", 2.25))
    return [looped(station, 2.5e9), looped(road, 2.5e9)]


def unseen() -> list[Path]:
    """A crowded square and a 720p street, on which nothing was trained or tuned."""
    square = video("square", lambda: decoded(VTEST))
    street = video("street", lambda: decoded(DATA / "clips/traffic_camera.mp4"))
    return [looped(square, 2.5e9), looped(street, 2.5e9)]


def quiet(seconds: float = 90) -> list[Path]:
    """Two rendered 1080p streets with a few walkers and sensor noise."""
    streets = [Street(1920, 1080, 25, 30, seed, walkers=3, cars=0, noise=3) for seed in (1, 2)]
    clips = [video(f"quiet{n}", street.frames) for n, street in enumerate(streets)]
    return [looped(clip, seconds * 25 * 1920 * 1080) for clip in clips]


def restless() -> list[Path]:
    """The worst case: a picture that scrolls, so that every block is scored in every frame."""

    def scrolling(name: str, step: int) -> Pictures:
        scene = next(enlarged(DATA / "labelled" / name / "input", 2))
        return (np.roll(scene, (n * 3, n * step), (0, 1)) for n in range(480))

    leaves = video("scroll0", lambda: scrolling("dynamicBackground/foliage", 3))
    room = video("scroll1", lambda: scrolling("baseline/office", -6))
    return [looped(leaves, 2.5e9), looped(room, 2.5e9)]
