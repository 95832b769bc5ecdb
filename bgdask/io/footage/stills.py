"""One image file: what it holds, and its pictures."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from typing import Any, NamedTuple

import av
import numpy as np

from bgdask.io.files.location import Location
from bgdask.io.footage import exif, limits, tiff
from bgdask.io.footage.deep import Picture
from bgdask.io.footage.pictures import shown_shape
from bgdask.io.footage.recording import Unusable
from bgdask.io.footage.video.demux import packet_of
from bgdask.io.footage.watchdog import watched

_CODECS = {b"\xff\xd8": "mjpeg", b"\x89P": "png", b"BM": "bmp", b"P5": "pgm", b"P6": "ppm"}


class Layout(NamedTuple):
    """What the rows of a segment share. `Segment` explains the fields."""

    shape: tuple[int, int]
    orientation: int
    deep: bool

    @classmethod
    def of(cls, height: int, width: int, orientation: Any, deep: bool) -> "Layout":
        orientation = orientation if orientation in range(1, 9) else 1
        return cls(shown_shape(height, width, orientation), orientation, deep)


class Still(NamedTuple):
    """One picture of a file."""

    layout: Layout | None
    digest: int
    fault: str = ""
    page: int | None = None
    """Its number, if the file is a stack."""
    taken: str = ""
    """The time in its Exif data."""


class Contents(NamedTuple):
    stills: list[Still]
    data: bytes = b""
    """The whole file, unless it is a stack."""
    period: float | None = None
    """Seconds between the pages of a stack, if it says."""
    is_cut_short: bool = False


def contents(file: Location) -> Contents:
    """No picture is decoded. One that cannot be read has a `fault`."""
    data, deep = b"", None
    try:
        if _is_tiff(file):
            with file.open() as handle:
                opened = tiff.Tiff(handle)
                pages = opened.pages()
                if len(pages) > 1 or opened.is_cut_short:
                    stills = [_page(opened, page) for page in pages]
                    return Contents(stills, b"", opened.period, opened.is_cut_short)
                deep = _page(opened, pages[0]) if pages[0].deep else None
        data = file.read_bytes()
        if not deep:
            return Contents([_still(data)], data)
        with suppress(Unusable):  # Pillow does not know every kind of deep pixel.
            deep = deep._replace(taken=_still(data).taken)
        return Contents([deep._replace(digest=zlib.crc32(data), page=None)], data)
    except (Unusable, OSError) as error:
        fault = getattr(error, "strerror", None) or str(error)
        return Contents([Still(None, zlib.crc32(data), fault)], data)


def _is_tiff(file: Location) -> bool:
    if file.name.rpartition(".")[2].lower() not in tiff.SUFFIXES:
        return False
    return file.read_range(0, 2) in (b"II", b"MM")


def _page(opened: tiff.Tiff, page: tiff.Page) -> Still:
    layout = Layout.of(*page.shape, page.orientation, page.deep)
    try:
        return Still(layout, opened.checksum(page.number), page=page.number)
    except Unusable as error:
        return Still(layout, page.number, str(error), page.number)


def _still(data: bytes) -> Still:
    with _opened(data) as image:
        # Asking a PNG for Exif data that it lacks would decode it.
        tags = image.getexif() if "exif" in image.info or image.format == "TIFF" else None
        # Pillow turns a TIFF upright itself.
        orientation = tags.get(exif.ORIENTATION) if tags and image.format != "TIFF" else 1
        taken = ""
        with suppress(OSError, ValueError, SyntaxError, TypeError, struct.error):
            taken = exif.taken(tags) if tags else ""
    deep = image.format == "PPM" or (image.format == "PNG" and data[24] == 16)
    layout = Layout.of(image.height, image.width, orientation, deep)
    return Still(layout, zlib.crc32(data), taken=taken)


class StillDecoder(ExitStack):
    """FFmpeg gives a JPEG's planes without going through RGB. The latest stack is kept open."""

    def __init__(self) -> None:
        super().__init__()
        self._codecs: dict[str, Any] = {}
        self._stack: tuple[Location, tiff.Tiff] | None = None

    def picture(
        self, file: Location, page: int | None, digest: int | None, *, deep: bool
    ) -> Picture:
        """Given a `digest`, only the picture that had it."""
        if page is not None:
            if self._stack is None or self._stack[0] != file:
                self.close()
                self._stack = None
                self._stack = file, tiff.Tiff(self.enter_context(file.open()))
            if digest is not None and digest != self._stack[1].checksum(page):
                raise Unusable("it has changed")
            return self._stack[1].picture(page)
        data = file.read_bytes()
        if digest is not None and digest != zlib.crc32(data):
            raise Unusable("it has changed")
        if name := _CODECS.get(data[:2]):
            return self._decode(name, data)
        return tiff.Tiff(BytesIO(data)).picture(0) if deep else _by_pillow(data)

    def _decode(self, name: str, data: bytes) -> av.VideoFrame:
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


def _by_pillow(data: bytes) -> av.VideoFrame:
    """It knows more of TIFF's kinds of colour than FFmpeg does."""
    with _opened(data) as image:
        if image.mode.startswith("I;16"):
            return av.VideoFrame.from_ndarray(np.asarray(image, "<u2"), "gray16le")
        return av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), "rgb24")


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(BytesIO(data), formats=("JPEG", "PNG", "BMP", "TIFF", "PPM"))
            limits.check_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise Unusable(f"it is over the limit of {limits.MAX_SIDE}x{limits.MAX_SIDE}") from None
    except (OSError, ValueError, SyntaxError, struct.error):
        raise Unusable("it is not a whole image") from None
