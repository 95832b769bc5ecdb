"""Index and read a folder of numbered images."""

import os
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from itertools import groupby
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive import clock, names
from bgdask.io.archive.discover import folder_of
from bgdask.io.files.location import Location
from bgdask.io.footage import limits, view
from bgdask.io.footage.pictures import shown_shape
from bgdask.io.footage.recording import LOST, NS, Segment, Source, Unusable
from bgdask.io.footage.video import timestamps
from bgdask.io.footage.video.demux import packet_of
from bgdask.io.footage.watchdog import watched
from bgdask.settings import Settings
from bgdask.words import count

_CODECS = {b"\xff\xd8": "mjpeg", b"\x89P": "png", b"BM": "bmp"}
_ORIENTATION = 274
_Layout = tuple[tuple[int, int], int]
"""The shape as shown, and the orientation."""


class ImageDecoder:
    """Decodes whole images. FFmpeg gives a JPEG's planes without going through RGB."""

    def __init__(self) -> None:
        self._codecs: dict[str, Any] = {}

    def decode(self, data: bytes) -> av.VideoFrame:
        name = _CODECS.get(data[:2])
        if name is None:
            return _decode_tiff(data)
        if name == "mjpeg" and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
            raise Unusable("it is cut short")
        packet = packet_of(data)
        packet.is_keyframe = True  # Else a PNG is added to the one before.
        codec = self._codecs.pop(name, None) or _codec(name)
        try:
            with watched:
                [picture] = codec.decode(packet)
        except (av.FFmpegError, ValueError):
            raise Unusable("it is damaged") from None
        self._codecs[name] = codec
        return picture


def _codec(name: str) -> Any:
    codec: Any = av.CodecContext.create(name, "r")
    codec.thread_count = 1
    codec.options = {"err_detect": "explode", "max_pixels": str(limits.MAX_PIXELS)}
    return codec


def _decode_tiff(data: bytes) -> av.VideoFrame:
    """Pillow knows more of TIFF's many kinds than FFmpeg does, and turns them upright itself."""
    with _opened(data) as image:
        if image.mode.startswith("I;16"):
            return av.VideoFrame.from_ndarray(np.asarray(image, "<u2"), "gray16le")
        return av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), "rgb24")


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(BytesIO(data), formats=("JPEG", "PNG", "BMP", "TIFF"))
            limits.check_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise Unusable(f"it is over the limit of {limits.MAX_SIDE}x{limits.MAX_SIDE}") from None
    except (OSError, ValueError, SyntaxError, struct.error):
        raise Unusable("it is not a whole image") from None


@lru_cache(maxsize=4)
def file_names(segment_images: bytes) -> list[str]:
    return os.fsdecode(zlib.decompress(segment_images)).split("/")


def index_images(
    source: Source, settings: Settings
) -> tuple[list[Segment], list[str], clock.Clock | None]:
    """A folder's segments, what is wrong with it, and the start time that its files' names give."""
    limits.check_frames(len(source.images))
    folder = folder_of(source.url)
    files, seconds, start = _timed(folder, source.images, settings)
    layouts, faults, digest, digests = _layouts(folder, files)
    listing = zlib.compress(os.fsencode("/".join(files)))
    held = np.array([name not in faults for name in files])
    fingerprints = dict(zip(source.images, source.image_fingerprints, strict=True))
    segments, first = [], 0
    for (shape, orientation), run in groupby(layouts):
        stop = first + len(list(run))
        rows = np.arange(first, stop)
        segment = Segment.of(
            source,
            first,
            seconds[first : stop + 1],
            np.where(held[rows], rows, LOST),
            rows,
            np.zeros((0, 4), np.int64),
            shape=shape,
            digest=digest,
            view=_view(folder, [files[row] for row in rows[held[rows]]], orientation),
            orientation=orientation,
            timed=start is not None,
            images=listing,
            image_digests=digests[first:stop].tobytes(),
            image_fingerprints=np.array(
                [fingerprints[name] for name in files[first:stop]], "<u4"
            ).tobytes(),
        )
        segments.append(segment)
        first = stop
        limits.check_size_changes(len(segments) - 1)
    example = next((f"{name}: {why}" for name, why in faults.items()), "")
    return segments, [f"{count(len(faults), 'image')} unreadable ({example})"] * bool(faults), start


def _timed(
    folder: Location, files: tuple[str, ...], settings: Settings
) -> tuple[tuple[str, ...], NDArray[np.float64], clock.Clock | None]:
    """The files in order, when each is shown and the last ends, and the clock of the first."""
    clocks = []
    for name in files:
        found = clock.from_name(
            names.stem(f"{folder}/{name}"), settings.timezone, settings.date_order
        )
        if found is None:
            break
        clocks.append(found)
    if len(clocks) < len(files) or len(set(clocks)) < 2:
        start = clocks[0] if len(clocks) == len(files) else None
        return files, np.arange(len(files) + 1) / settings.fps, start
    ns = np.array([each.clock for each in clocks])
    order = np.argsort(ns, kind="stable")
    times = np.append((ns[order] - ns.min()) / NS, np.nan)
    return tuple(files[i] for i in order), timestamps.filled(times, 1), clocks[order[0]]


def _layouts(
    folder: Location, files: tuple[str, ...]
) -> tuple[list[_Layout], dict[str, str], int, NDArray[np.uint32]]:
    """Each file's layout, why any is unreadable, a digest of all and one of each.

    An unreadable file takes a neighbour's layout.
    """
    layouts: list[_Layout] = []
    faults, digest, digests = {}, 0, np.zeros(len(files), "<u4")
    for number, name in enumerate(files):
        try:
            data = (folder / name).read_bytes()
            digest, digests[number] = zlib.crc32(data, digest), zlib.crc32(data)
            layouts += [_layout(data)] * (number + 1 - len(layouts))
        except (Unusable, OSError) as error:
            faults[name] = getattr(error, "strerror", None) or str(error)
            layouts += layouts[-1:]
    if not layouts:
        raise Unusable(f"none of its images can be read ({files[0]}: {faults[files[0]]})")
    return layouts, faults, digest + (len(files) << 32), digests


def _layout(data: bytes) -> _Layout:
    with _opened(data) as image:
        # Asking a PNG for Exif data that it lacks would decode it.
        tagged = "exif" in image.info and image.format != "TIFF"
        orientation = image.getexif().get(_ORIENTATION) if tagged else 1
    orientation = orientation if orientation in range(1, 9) else 1
    return shown_shape(image.height, image.width, orientation), orientation


def _view(folder: Location, files: list[str], orientation: int) -> bytes:
    glimpses = []
    for name in files[:600][:: max(1, min(len(files), 600) // 4)]:
        with suppress(Unusable):
            picture = ImageDecoder().decode((folder / name).read_bytes())
            glimpses.append(view.glimpse(picture, orientation))
    return view.signature(glimpses)
