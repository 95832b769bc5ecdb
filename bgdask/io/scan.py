"""One pass over a file's packets, decoding only its first keyframes and any that change size."""

import logging
import re
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io import limits, view
from bgdask.io.demux import Video
from bgdask.io.pictures import orientation_of, shown_shape
from bgdask.io.recording import Unusable

NONE = -(2**63)
"""In the place of a missing timestamp or position."""
PACKET = np.dtype(
    [(name, "i8") for name in ("pts", "dts", "pos", "size", "key", "hidden", "damage", "slack")]
)
_VIEW_TRIES = 4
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
    view: bytes = b""
    tries: int = 0


class Scan(NamedTuple):
    packets: NDArray[np.void]
    """Of the video, in file order. `slack` counts the bytes before each that no packet holds."""
    parts: list[Part]
    digest: int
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

    def keyframe(self, packet: Any, number: int) -> None:
        pattern = _HEADERS.get(self.video.codec.name)
        stated = pattern and pattern.search(memoryview(packet)[:4096])
        header = bytes(stated[0]) if stated else self.header
        renewed = packet.has_sidedata("new_extradata")
        if renewed or header != self.header or not self.parts or self._wants_view(self.parts[-1]):
            self.header = header if self.look(packet, number) else None

    def look(self, packet: Any, number: int) -> bool:
        pictures = []
        with suppress(av.FFmpegError):
            pictures += self.video.decode(packet)
        with suppress(av.FFmpegError):
            pictures += self.video.decode(None)
        self.video.codec.flush_buffers()
        if pictures:
            self._note(pictures[0], number)
        return bool(pictures)

    def _note(self, picture: av.VideoFrame, number: int) -> None:
        if not self.parts:
            limits.check_size(picture.width, picture.height)
        elif picture.is_corrupt or max(picture.width, picture.height) > limits.MAX_SIDE:
            return
        # A flag in the stream is given once, and holds from there on.
        orientation = self.parts[0].orientation if self.parts else orientation_of(picture)
        shape = shown_shape(picture.height, picture.width, orientation)
        if not self.parts or shape != self.parts[-1].shape:
            self.parts.append(Part(number if self.parts else 0, shape, orientation))
        if len(self.parts) > limits.MAX_SIZE_CHANGES:
            raise Unusable(f"its frame size changes over {limits.MAX_SIZE_CHANGES} times")
        self.interlaced |= picture.interlaced_frame
        part = self.parts[-1]
        if self._wants_view(part):
            part.tries += 1
            seen = view.signature(picture, orientation)
            part.view = b"" if picture.is_corrupt else seen

    @staticmethod
    def _wants_view(part: Part) -> bool:
        return not part.view and part.tries < _VIEW_TRIES


def scan(video: Video) -> Scan:
    video.prepare(strict=False)
    looker = _Looker(video)
    rows = array("q")
    ends: dict[int, Any] = {}
    digest = number = position = payload = duration = 0
    with _complaints(video) as complaints:
        for packet in video.packets(every_stream=True):
            pts, dts, pos = packet.pts, packet.dts, packet.pos
            if pts is not None:
                ends[packet.stream_index] = max(ends.get(packet.stream_index, pts), pts)
            if packet.stream_index != video.stream.index:
                payload += packet.size
                continue
            slack = 0
            if pos is not None and pos > position:
                slack, position, payload = pos - position - payload if number else 0, pos, 0
            payload += packet.size
            damage = packet.is_corrupt or complaints()
            hidden = packet.is_discard or _invisible(video, packet)
            rows.extend(NONE if value is None else value for value in (pts, dts, pos))
            rows.extend((packet.size, packet.is_keyframe, hidden, damage, slack))
            digest, duration = zlib.crc32(packet, digest), packet.duration or 0
            if packet.is_keyframe or (not looker.parts and number < _BLIND_TRIES):
                looker.keyframe(_shown(packet), number)
            number += 1
            limits.check_frames(number)
        complaints()
    if not looker.parts:
        raise Unusable("none of its frames can be decoded" if number else "it holds no frames")
    streams = video.container.streams
    end = max((float(pts * (streams[i].time_base or 0)) for i, pts in ends.items()), default=0)
    packets = np.frombuffer(rows, PACKET)
    return Scan(packets, looker.parts, digest + (number << 32), duration, end, looker.interlaced)


def _invisible(video: Video, packet: Any) -> bool:
    """VP8 sends some reference frames that are never shown."""
    return video.codec.name == "vp8" and not memoryview(packet)[0] & 0x10


def _shown(packet: Any) -> Any:
    """The packet, without the flag by which an edit list would hide its frame."""
    return av.Packet(bytes(packet)) if packet.is_discard else packet


@contextmanager
def _complaints(video: Video) -> Iterator[Any]:
    """Gives a function that says whether the demuxer has met damage since it was last called.

    Some demuxers skip damage, or stop early, and tell only the log.
    """
    if av.logging.get_level() is None:
        logging.getLogger("libav").addHandler(logging.NullHandler())
        av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    name, seen = video.container.format.name, len(video.errors)

    def fresh() -> bool:
        nonlocal seen
        if log:
            video.errors += [text.strip() for level, by, text in log if by == name and level <= 16]
            log.clear()
        before, seen = seen, len(video.errors)
        return seen > before

    with av.logging.Capture() as log:
        yield fresh


def shown_order(url: str) -> tuple[NDArray[np.int64], bool]:
    """Decode a file to learn the order in which its packets are shown, and if any is damaged."""
    order, damaged = [], False
    with Video(url) as video:
        video.prepare(strict=False)
        video.codec.options |= {"skip_loop_filter": "all", "skip_idct": "all"}
        for packet in _numbered(video):
            try:
                pictures = video.decode(packet)
            except av.FFmpegError:
                pictures, damaged = [], True
            order += [picture.pts for picture in pictures if picture.pts is not None]
            damaged |= any(picture.is_corrupt for picture in pictures)
    return np.array(list(dict.fromkeys(order)), np.int64), damaged


def _numbered(video: Video) -> Iterator[Any]:
    for number, packet in enumerate(video.packets()):
        packet.pts = packet.dts = number
        yield packet
    yield None
