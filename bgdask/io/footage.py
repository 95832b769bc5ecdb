"""What the stages see of a camera: frames by row, wherever they come from."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import av
import numpy as np
from numpy.typing import NDArray

BACKGROUND, FOREGROUND, UNPROCESSED = 0, 1, 255
_local = threading.local()


class Box(NamedTuple):
    """A rectangle of pixels. `x1` and `y1` lie just outside it."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)


class Frame(NamedTuple):
    """A picture as a player shows it, in limited-range YUV 4:2:0. Chroma sizes round up."""

    y: NDArray[np.uint8]
    u: NDArray[np.uint8]
    v: NDArray[np.uint8]

    @classmethod
    def from_av(cls, picture: av.VideoFrame) -> "Frame":
        """Views of the decoder's own planes, unless they need converting."""
        full_range = picture.color_range == av.video.reformatter.ColorRange.JPEG
        if picture.format.name != "yuv420p" or full_range:
            # Setting a converter up costs more than using it, so each thread keeps one.
            converter = vars(_local).setdefault(
                "converter", av.video.reformatter.VideoReformatter()
            )
            picture = converter.reformat(
                picture, format="yuv420p", dst_color_range="MPEG", threads=1
            )
        planes: tuple[Any, ...] = picture.planes
        rows = [np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in planes]
        return cls(*(row[:, : plane.width] for row, plane in zip(rows, planes, strict=True)))

    @classmethod
    def from_rgb(cls, rgb: NDArray[np.uint8]) -> "Frame":
        return cls.from_av(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24"))

    def to_rgb(self) -> NDArray[np.uint8]:
        height, width = self.y.shape
        even = np.pad(self.y, ((0, height % 2), (0, width % 2)), mode="edge")
        planes = np.concatenate([even, self.u, self.v], axis=None).reshape(-1, even.shape[1])
        picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        return np.asarray(picture.to_ndarray(format="rgb24", threads=1)[:height, :width], np.uint8)


class Footage(Protocol):
    """Consecutive rows of one camera, counted from 0: a span and its margins."""

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""

    @property
    def seconds(self) -> NDArray[np.float64]:
        """Each row's time, never decreasing. Only differences matter."""

    @property
    def keyframes(self) -> NDArray[np.bool_]:
        """The rows that can be read without decoding any other."""

    def read(self, rows: NDArray[np.int64], box: Box | None = None) -> Iterator[Frame | None]:
        """One whole-size frame for each of the ascending `rows`, or None where it is lost.

        Given a `box`, only the pixels in it need be right. Several reads may be open at once.
        """
