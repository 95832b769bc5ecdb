"""A camera's rows, decoded and encoded again."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from bgdask.io.footage.frames import Frame
from bgdask.io.footage.recording import NS
from bgdask.io.store.camera import StoredCamera
from bgdask.results.exports.output import Unreadable, whole

TICK = Fraction(1, 90_000)


def frames_of(camera: StoredCamera, rows: range) -> Iterator[Frame]:
    """A lost frame is grey. If all of them are, that is an error."""
    found = False
    for frame in camera.footage(rows).read(np.arange(len(rows))):
        found |= frame is not None
        yield frame or _blank(camera.shape)
    if not found:
        raise Unreadable(f"{camera.timeline.sources(rows)[0]} is gone, changed or unreadable")


def write_video(
    path: Path, camera: StoredCamera, rows: range, frames: Iterable[Frame]
) -> list[Path]:
    """H.264, with each frame at its row's time."""
    times = camera.timeline.times(rows)
    seconds = (times - times[0]) / NS
    rate = Fraction((len(rows) - 1) / seconds[-1] if len(rows) > 1 else 25).limit_denominator(1001)
    with whole(path) as draft, av.open(str(draft), "w", format="mp4") as output:
        stream: Any = output.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "22"})
        codec = stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in camera.shape)
        codec.colorspace = camera.timeline.placed_at(rows.start).segment.matrix
        codec.thread_type = "FRAME"  # It then encodes while the next frames are being made.
        codec.time_base, tick = TICK, -1
        for frame, second in zip(frames, seconds.tolist(), strict=True):
            picture = frame.to_av()
            picture.pts = tick = max(tick + 1, round(second / TICK))
            picture.time_base = TICK
            output.mux(stream.encode(picture))
        output.mux(stream.encode())
    return [path]


def _blank(shape: tuple[int, int]) -> Frame:
    """Plain grey, to stand for a frame that is lost."""
    chroma = np.full([(side + 1) // 2 for side in shape], 128, np.uint8)
    return Frame(np.full(shape, 128, np.uint8), chroma, chroma)
