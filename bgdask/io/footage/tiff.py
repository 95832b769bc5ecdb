"""The TIFFs of thermal and scientific cameras: deep pixels, and stacks of many pages."""

import logging
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import BgdaskError
from bgdask.io.footage import limits
from bgdask.io.footage.recording import Unusable

SUFFIXES = frozenset({"tif", "tiff"})
_WHITE_IS_ZERO, _PALETTE, _CMYK = 0, 3, 5


class Page(NamedTuple):
    number: int
    shape: tuple[int, int]
    """As it is stored."""
    orientation: int
    deep: bool


class Tiff:
    """An open file. Whatever is wrong with it raises Unusable."""

    def __init__(self, file: BinaryIO) -> None:
        import tifffile  # It is slow to import.

        logging.getLogger("tifffile").addHandler(_SILENCE)
        with _reading():
            self._tiff: Any = tifffile.TiffFile(file, name="image.tif", is_scanimage=False)
            self._first: Any = self._tiff.pages.first
            self._imagej = self._tiff.imagej_metadata or {}
            # Over 4 GB, ImageJ describes only the first page, and the others follow its pixels.
            self._bare = self._imagej.get("images", 1) > 1 == len(self._tiff.pages)

    def pages(self) -> list[Page]:
        """All but thumbnails."""
        with _reading():
            count = self._imagej["images"] if self._bare else len(self._tiff.pages)
            limits.check_frames(count)
            if count > 1:
                self._check_axes()
            found = []
            for number in range(count):
                page = self._page(number)
                limits.check_size(page.imagewidth, page.imagelength)
                if not (number and page.is_reduced):
                    shape, turn = (page.imagelength, page.imagewidth), page.tags.valueof(274, 1)
                    found.append(Page(number, shape, int(turn), page.dtype.itemsize > 1))
            return found

    @property
    def period(self) -> float | None:
        """Seconds from one page to the next, if it says."""
        period, fps = self._imagej.get("finterval"), self._imagej.get("fps")
        unit = {"ms": 1e-3, "min": 60, "h": 3600}.get(self._imagej.get("tunit", ""), 1)
        if isinstance(period, int | float):
            return period * unit if 1e-6 <= period <= 1e6 else None
        return 1 / fps if isinstance(fps, int | float) and 1e-3 <= fps <= 1e6 else None

    @property
    def is_cut_short(self) -> bool:
        """Whether its last page points to another, which is not there."""
        with _reading():
            file, size = self._tiff.filehandle, self._tiff.tiff.offsetsize
            file.seek(self._tiff.pages.next_page_offset or 0)
            return not self._bare and file.read(size) != bytes(size)

    def checksum(self, number: int) -> int:
        """Of a page's number and its coded pixels, which stay the same as a stack grows."""
        checksum = number
        with _reading():
            for part in self._coded(number):
                checksum = zlib.crc32(part, checksum)
        return checksum

    def picture(self, number: int) -> NDArray[Any]:
        """Grey or RGB."""
        with _reading():
            page = self._page(number)
            limits.check_size(page.imagewidth, page.imagelength)
            many = page.samplesperpixel > 4 or page.imagedepth > 1
            if many or page.photometric == _CMYK or page.dtype.kind == "c":
                raise Unusable("its pixels are neither grey nor RGB")
            if self._bare:
                kind = page.dtype.newbyteorder(self._tiff.byteorder)
                values = np.frombuffer(b"".join(self._coded(number)), kind).astype(page.dtype)
            else:
                values = page.asarray(maxworkers=1)
            values = np.moveaxis(values.reshape(page.shaped), 0, -1).reshape(*page.shaped[2:4], -1)
            if page.photometric == _PALETTE:
                return (page.colormap.T >> 8).astype(np.uint8)[values[..., 0].astype(np.intp)]
            values = values[..., 0] if values.shape[2] < 3 else values[..., :3]
            if page.bitspersample < 8:
                values = values.astype(np.uint8) * (255 // (2**page.bitspersample - 1))
            inverted = page.photometric == _WHITE_IS_ZERO and values.dtype.kind == "u"
            return ~values if inverted else values

    def _page(self, number: int) -> Any:
        return self._first if self._bare else self._tiff.pages.get(number, cache=False)

    def _coded(self, number: int) -> Iterator[bytes]:
        page, file = self._page(number), self._tiff.filehandle
        skip = number * self._first.nbytes if self._bare else 0
        for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True):
            if offset + skip + size > file.size:
                raise Unusable("it is cut short")
            file.seek(offset + skip)
            yield file.read(size)

    def _check_axes(self) -> None:
        if self._tiff.is_imagej:
            sizes = [self._imagej.get(axis, 1) for axis in ("frames", "slices", "channels")]
        elif self._tiff.is_ome:
            series = self._tiff.series[0]
            sizes = [
                size
                for axis, size in zip(series.axes, series.shape, strict=True)
                if axis not in "YXS"
            ]
        else:
            shape = re.search(r"shape\W+([\d, ]+)", self._first.shaped_description or "")
            sizes = [int(n) for n in re.findall(r"\d+", shape[1] if shape else "") if n != "1"]
            sizes = sizes[: -len(self._first.shape)]
        if math.prod(sizes) > max(sizes, default=1):
            raise Unusable("its pages mix channels or depths with time; save each as a stack")


_SILENCE = logging.NullHandler()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (Unusable, BgdaskError, MemoryError):
        raise
    except Exception:  # A damaged header can make the parser raise nearly anything.
        raise Unusable("it is not a whole image") from None
