"""Decode chosen rows of a video, with the same pixels however they are reached.

Each group of pictures is decoded on its own, from a flushed decoder. What a decoder paints over
damage can depend on all that it has seen, so a damaged group is decoded again by a new one.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from bgdask.io.demux import Video
from bgdask.io.footage import Frame
from bgdask.io.pictures import shown, shown_shape
from bgdask.io.recording import LOST, Clip

Decoded = tuple[Frame | None, bool]
"""A frame unless it is lost, and whether damage may show in it."""
_DELAY = 34
"""More packets than any decoder holds a frame back for."""
_SEEK_BEYOND = 100
"""Packets. Over a shorter way, reading on is quicker than seeking."""


class _Damage(Exception):
    pass


class Tape:
    """A file's packets by their number."""

    def __init__(self, clip: Clip, *, strict: bool) -> None:
        self._url, self._strict = clip.source, strict
        self._marks = clip.frames.marks
        self._numbers = {(pos, size): number for number, pos, size, _ in self._marks.tolist()}
        self._open()

    def _open(self) -> None:
        self.video = Video(self._url)
        self.video.prepare(strict=self._strict)
        self._packets = self.video.packets()
        self._next = 0
        # An open group of pictures ends with some packets of the next, which needs them again.
        self._recent: deque[tuple[int, Any]] = deque(maxlen=_DELAY)

    def read(self, first: int, last: int) -> Iterator[tuple[int, Any]]:
        behind = first < (self._recent[0][0] if self._recent else self._next)
        if (behind or first > self._next + _SEEK_BEYOND) and not self._seek(first, behind):
            self.video.close()
            self._open()
        yield from [each for each in self._recent if first <= each[0] <= last]
        while self._next <= last and (packet := next(self._packets, None)) is not None:
            number = (
                self._numbers.get((packet.pos, packet.size), self._next)
                if packet.is_keyframe
                else self._next
            )
            self._take(max(number, self._next), packet)
            if first < self._next <= last + 1:
                yield self._recent[-1]

    def _take(self, number: int, packet: Any) -> None:
        packet.pts = packet.dts = number  # Its frame comes out with this number on it.
        self._recent.append((number, packet))
        self._next = number + 1

    def _seek(self, first: int, behind: bool) -> bool:
        """Stand at a known keyframe no later than `first`. False if the way is lost."""
        index = int(np.searchsorted(self._marks[:, 0], first, "right")) - 1
        if index < 0 or (not behind and self._marks[index, 0] <= self._next):
            return not behind
        number, position, size, _ = self._marks[index].tolist()
        # Some demuxers land late, or spoil the first packet, so the second try starts earlier.
        for mark in self._marks[max(index - 1, 0) : index + 1][::-1].tolist():
            with suppress(av.FFmpegError):
                self.video.seek(mark[1], mark[3])
                self._packets = self.video.packets()
                for packet in self._packets:
                    if (packet.pos, packet.size) == (position, size):
                        self._recent.clear()
                        self._take(number, packet)
                        return True
                    if (packet.pos or 0) > position:
                        break
        return False


def decode_rows(clip: Clip, rows: NDArray[np.int64]) -> Iterator[Decoded]:
    """One result for each of a clip's ascending `rows`."""
    table = clip.frames
    holed = set(table.entry[table.packet == LOST].tolist()) if clip.lost else set()
    tape = None
    try:
        for group in np.split(rows, np.flatnonzero(np.diff(table.entry[rows])) + 1):
            entry, wanted, done = int(table.entry[group[0]]), table.packet[group].tolist(), 0
            try:
                if entry in holed:
                    raise _Damage
                tape = tape or Tape(clip, strict=True)
                for frame in _sound_group(clip, tape, entry, wanted):
                    done += 1
                    yield frame, False
            except _Damage:
                if tape:
                    tape.video.close()
                tape = None
                yield from _damaged_group(clip, entry, wanted[done:])
    finally:
        if tape:
            tape.video.close()


def _sound_group(clip: Clip, tape: Tape, entry: int, wanted: list[int]) -> Iterator[Frame | None]:
    """The frames of the `wanted` packets, up to the first sign of damage."""
    pictures = _pictures(tape, entry, max(wanted))
    early: dict[int, av.VideoFrame] = {}
    needed = set(wanted)
    for number in wanted:
        while number not in early:
            picture = next(pictures, None)
            if picture is None or picture.is_corrupt or len(early) > _DELAY:
                raise _Damage
            if picture.pts == entry and picture.pict_type == PictureType.P:
                raise _Damage  # A keyframe that only starts a gradual refresh needs more too.
            if picture.pts in needed:
                early[picture.pts] = picture
        if not _fits(clip, early[number]):
            raise _Damage
        yield shown(early.pop(number), clip.orientation)


def _pictures(tape: Tape, first: int, last: int) -> Iterator[av.VideoFrame | None]:
    """All that comes out of some packets, with None for each error."""
    tape.video.codec.flush_buffers()
    for _, packet in tape.read(first, last):
        yield from _decoded(tape.video, packet)
    yield from _decoded(tape.video, None)


def _decoded(video: Video, packet: Any) -> list[Any]:
    try:
        return video.decode(packet)
    except av.FFmpegError:
        return [None]


def _damaged_group(clip: Clip, entry: int, wanted: list[int]) -> Iterator[Decoded]:
    """Decode what can be, from two groups before, in case this one's keyframe is not enough."""
    table = clip.frames
    own = table.packet[table.entry == entry]
    start = int(np.unique(table.entry[table.entry <= entry])[-3:][0])
    tape = Tape(clip, strict=False)
    try:
        pictures = _pictures(tape, start, int(own.max()))
        yield from _salvage(clip, pictures, entry, own.tolist(), wanted)
    finally:
        tape.video.close()


def _salvage(
    clip: Clip,
    pictures: Iterator[av.VideoFrame | None],
    entry: int,
    own: list[int],
    wanted: list[int],
) -> Iterator[Decoded]:
    early: dict[int, Decoded] = {}
    needed, members = set(wanted), set(own)
    newest, spoilt = entry, False
    for number in wanted:
        while number != LOST and number not in early and newest <= number + _DELAY:
            picture: Any = next(pictures, False)
            if picture is False:
                break
            if picture is None:
                spoilt |= newest > entry
            elif picture.pts in members:
                newest = max(newest, picture.pts)
                spoilt |= picture.is_corrupt
                if picture.pts in needed and _fits(clip, picture):
                    # A copy: which buffers the decoder reuses must not depend on the reader.
                    planes = shown(picture, clip.orientation)
                    early[picture.pts] = Frame(*map(np.array, planes)), spoilt
                    del planes
            del picture
        frame, concealed = early.pop(number, (None, False))
        spoilt |= frame is None
        yield frame, concealed


def _fits(clip: Clip, picture: av.VideoFrame) -> bool:
    return shown_shape(picture.height, picture.width, clip.orientation) == clip.shape
