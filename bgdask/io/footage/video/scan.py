"""One pass over a file's packets, decoding only its first keyframes and any that change size."""

import re
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage import limits, view
from bgdask.io.footage.deep import is_deep
from bgdask.io.footage.pictures import orientation_of, shown_shape
from bgdask.io.footage.recording import BT601, BT709, BT2020, Content, Unusable
from bgdask.io.footage.video.content import Digester
from bgdask.io.footage.video.demux import Video, packet_of
from bgdask.io.footage.video.numbering import Numbering, numbering

NONE = -(2**63)
"""In the place of a missing timestamp or position."""
PACKET = np.dtype(
    [(name, "i8") for name in ("pts", "dts", "pos", "size", "key", "hidden", "damage", "slack")]
)
_GLIMPSES = (0, 40, 120, 280, 600)
"""The view is taken from the first keyframe at or after each of these packets."""
_ZEROS = bytes(32)
_BLANK = re.compile(rb"[^\0]\0{32,}+[^\1]")
_BLIND_TRIES = 300

# The bytes of a keyframe that state its size. While they stay the same, so does the size.
_START = rb"(?:\x00\x00\x01|\x00\x00\x00[\x04-\xff])"
_HEADERS = {
    codec: re.compile(pattern, re.S)
    for codec, pattern in {
        "h264": _START + rb"[\x27\x47\x67].{4,24}?(?=\x00\x00\x00|\x00\x00\x01)|"
        + _START + rb"[\x27\x47\x67].{24}",
        "hevc": _START + rb"\x42\x01.{28}",
        "mjpeg": rb"\xff[\xc0-\xc2]\x00[\x0b\x11]\x08.{4}",
        "mpeg1video": rb"\x00\x00\x01\xb3.{3}",
        "mpeg2video": rb"\x00\x00\x01\xb3.{3}",
        "mpeg4": rb"\x00\x00\x01[\x20-\x2f].{12}",
        "vp8": rb"\x9d\x01\x2a.{4}",
        "vp9": rb"\x49\x83\x42.{5}",
        "libdav1d": rb"\x0a.{10}",
        "png": rb"IHDR.{8}",
    }.items()
}  # fmt: skip


@dataclass
class Part:
    """The packets from `first` on, which show frames of one size."""

    first: int
    shape: tuple[int, int]
    orientation: int
    matrix: int
    deep: bool
    glimpses: list[NDArray[np.uint8]] = field(default_factory=list)

    def wants_view(self, number: int) -> bool:
        age = number - self.first
        due = len(self.glimpses) < bisect_right(_GLIMPSES, age) and age < 2 * _GLIMPSES[-1]
        return due or not self.glimpses


class Scan(NamedTuple):
    packets: NDArray[np.void]
    """Of the video, in file order. `slack` counts the bytes before each that no packet holds."""
    parts: list[Part]
    digest: int
    content: Content
    last_duration: int
    end: float
    """The latest time in any stream, in seconds."""
    interlaced: bool


@dataclass
class _Looker:
    """Decodes the few keyframes that tell a file's sizes and its view."""

    video: Video
    parts: list[Part] = field(default_factory=list)
    header: bytes | None = None
    interlaced: bool = False

    def offer(self, packet: Any, number: int) -> None:
        if not packet.is_keyframe and (self.parts or number > _BLIND_TRIES):
            return
        pattern = _HEADERS.get(self.video.codec.name)
        stated = pattern and pattern.search(memoryview(packet)[:4096])
        header = bytes(stated[0]) if stated else self.header
        changed = header != self.header or packet.has_sidedata("new_extradata")
        if changed or not self.parts or self.parts[-1].wants_view(number):
            pictures, damaged = self.video.decode(_shown(packet))
            pictures += self.video.decode(None)[0]
            self.video.codec.flush_buffers()
            self.header = header if pictures else None
            if pictures:
                self._note(pictures[0], number, damaged or pictures[0].is_corrupt)

    def run_in(self) -> None:
        """A file that starts with a gradual refresh gives no picture from any one packet."""
        with self.video.again() as video:
            video.prepare(strict=False)
            packets = chain(islice(video.packets(), 2 * _BLIND_TRIES), [None])
            for picture in islice((p for each in packets for p in video.decode(each)[0]), 1):
                self._note(picture, 0, damaged=False)

    def _note(self, picture: av.VideoFrame, number: int, damaged: bool) -> None:
        if not self.parts:
            limits.check_size(picture.width, picture.height)
        elif damaged or max(picture.width, picture.height) > limits.MAX_SIDE:
            return
        # A flag in the stream is given once, and holds from there on.
        orientation = self.parts[0].orientation if self.parts else orientation_of(picture)
        shape = shown_shape(picture.height, picture.width, orientation)
        if not self.parts or shape != self.parts[-1].shape:
            matrix = int(picture.colorspace) if picture.colorspace in (BT709, BT2020) else BT601
            first = number if self.parts else 0
            self.parts.append(Part(first, shape, orientation, matrix, is_deep(picture)))
        limits.check_size_changes(len(self.parts) - 1)
        self.interlaced |= picture.interlaced_frame
        if self.parts[-1].wants_view(number) and not damaged:
            self.parts[-1].glimpses.append(view.glimpse(picture, orientation))


def scan(video: Video) -> Scan:
    video.prepare(strict=False)
    looker, digester, rows = _Looker(video), Digester(video), array("q")
    numbers = numbering(video.codec.name, video.codec.extradata, raw=video.is_raw)
    ends: dict[int, int] = {}
    digest = number = position = payload = duration = errors = size = 0
    for packet in video.packets(every_stream=True):
        stream, pts, pos = packet.stream_index, packet.pts, packet.pos
        if pts is not None:
            ends[stream] = max(ends.get(stream, pts), pts + (packet.duration or 0))
        if stream == video.stream.index:
            slack = 0
            if pos is not None and pos > position:
                slack, position, payload = pos - position - payload if number else 0, pos, 0
            noticed = packet.is_corrupt or len(video.errors) > errors
            damage = _spoilt(video, packet, numbers, size) or noticed
            hidden = packet.is_discard or _invisible(video, packet)
            rows.extend([NONE if value is None else value for value in (pts, packet.dts, pos)])
            rows.extend((packet.size, packet.is_keyframe, hidden, damage, slack))
            digest, duration = zlib.crc32(packet, digest), packet.duration or 0
            digester.add(packet)
            looker.offer(packet, number)
            number, errors, size = number + 1, len(video.errors), packet.size
            limits.check_frames(number)
        payload += packet.size
    if number and not looker.parts:
        looker.run_in()
    if not looker.parts:
        raise Unusable("none of its frames can be decoded" if number else "it holds no frames")
    streams = video.container.streams
    end = max((float(pts * (streams[i].time_base or 0)) for i, pts in ends.items()), default=0)
    packets = np.frombuffer(rows, PACKET)
    packets["damage"][numbers.holes()] = 1
    digest += number << 32
    return Scan(packets, looker.parts, digest, digester.content, duration, end, looker.interlaced)


def _spoilt(video: Video, packet: Any, numbers: Numbering, size_before: int) -> bool:
    """Damage that may decode unremarked: a missing frame, or a run of zeros."""
    codec = video.codec.name
    if video.format in ("mjpeg", "jpeg_pipe"):  # JPEG may hold zeros, but not a frame's worth.
        return 0 < size_before < packet.size and bytes(size_before) in bytes(packet)
    if codec not in ("h264", "hevc"):
        return False
    data = bytes(packet)
    return numbers.skips(data) or bool(_ZEROS in data and _BLANK.search(data))


def _invisible(video: Video, packet: Any) -> bool:
    """VP8 sends some reference frames that are never shown."""
    return video.codec.name == "vp8" and not memoryview(packet)[0] & 0x10


def _shown(packet: Any) -> Any:
    """The packet, without the flag by which an edit list would hide its frame."""
    return packet_of(packet) if packet.is_discard else packet


def shown_order(opened: Video) -> tuple[NDArray[np.int64], bool]:
    """Decode a file to learn the order in which its packets are shown, and if any is damaged."""
    order, damaged = [], False
    with opened.again() as video:
        video.prepare(strict=False)
        video.codec.options |= {"skip_loop_filter": "all", "skip_idct": "all"}
        for packet in _numbered(video):
            pictures, spoilt = video.decode(packet)
            order += [picture.pts for picture in pictures if picture.pts is not None]
            damaged |= spoilt or any(picture.is_corrupt for picture in pictures)
    return np.array(list(dict.fromkeys(order)), np.int64), damaged


def _numbered(video: Video) -> Iterator[Any]:
    for number, packet in enumerate(video.packets()):
        packet.pts = packet.dts = number
        yield packet
    yield None
