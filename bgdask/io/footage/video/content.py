"""Checksums by which a video is known in any container, and while it is still being written."""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from bgdask.io.footage.recording import Content, Segment
from bgdask.io.footage.video.demux import Video

# For each codec: the bits of a unit's first byte that give its type, and the types of slices.
_SLICES = {"h264": (0x1F, range(1, 6)), "hevc": (0x7E, range(64))}


class Digester:
    """Takes a video's packets in order."""

    def __init__(self, video: Video) -> None:
        self._slices = _SLICES.get(video.codec.name)
        self._prefixed = (video.codec.extradata or b"").startswith(b"\1")
        self.content = Content(0, 0, 0, 0)

    def add(self, packet: Any) -> None:
        packets, first, _, before = self.content
        whole = before
        for part in self._pictures(bytes(packet)):
            whole = zlib.crc32(part, whole)
        self.content = Content(packets + 1, first if packets else whole, before, whole)

    def _pictures(self, data: bytes) -> list[bytes]:
        """Containers frame slices in different ways, and put different headers among them."""
        if self._slices is None:
            return [data]
        bits, kinds = self._slices
        units = _prefixed_units(data) if self._prefixed else data.split(b"\0\0\1")
        return [unit.rstrip(b"\0") for unit in units if unit and unit[0] & bits in kinds]


def _prefixed_units(data: bytes) -> Iterator[bytes]:
    end = 0
    while (start := end + 4) < len(data):
        end = start + int.from_bytes(data[end:start])
        yield data[start:end]


def starts_with(segment: Segment, earlier: Content) -> bool:
    """Whether a segment's file begins with the packets that another file once held."""
    with Video.of(segment) as video:
        digester = Digester(video)
        for packet in islice(video.packets(), earlier.packets):
            digester.add(packet)
    return digester.content[:-1] == earlier[:-1]
