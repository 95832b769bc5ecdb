"""Decode chosen rows of a video, with the same pixels however they are reached.

Each group of pictures is decoded on its own, from a flushed decoder. What a decoder paints over
damage can depend on all that it has seen, so a damaged group is decoded again by a new one.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import chain, takewhile
from typing import Any, NamedTuple, TypeVar

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from bgdask.io.footage.deep import Picture
from bgdask.io.footage.pictures import shape_of
from bgdask.io.footage.recording import LOST, FrameTable, Segment
from bgdask.io.footage.video.demux import Video

Shown = TypeVar("Shown")
Decoded = tuple[Shown | None, bool]
"""What was made of a picture unless it is lost, and whether damage may show in it."""
Show = Callable[[Picture], Shown]
_DELAY = 34
"""More packets than any decoder holds a frame back for."""
_SEEK_BEYOND = 100
"""Packets. Over a shorter way, reading on is quicker than seeking."""


class Tape:
    """A file's packets by their number."""

    def __init__(self, segment: Segment, *, strict: bool) -> None:
        self._segment, self._strict = segment, strict
        self._marks = segment.frames.marks
        self._numbers = {(pos, size): number for number, pos, size, _ in self._marks.tolist()}
        self._open()

    def _open(self) -> None:
        self.video = Video.of(self._segment)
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
            # A known keyframe puts the count right, should damage have upset it.
            known = self._numbers.get((packet.pos, packet.size), 0)
            self._take(max(known, self._next), packet)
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
        for mark in self._marks[max(index - (not self.video.loose), 0) : index + 1][::-1].tolist():
            with suppress(av.FFmpegError):
                self.video.seek(mark[1], mark[3])
                self._packets = self.video.packets()
                if (packet := self._find(position, size)) is not None:
                    self._recent.clear()
                    self._take(number, packet)
                    return True
        return False

    def _find(self, position: int, size: int) -> Any:
        if self.video.loose:
            packet = next((each for each in self._packets if each.is_keyframe), None)
            return packet if packet is not None and packet.size == size else None
        near = takewhile(lambda each: (each.pos or 0) <= position, self._packets)
        return next((each for each in near if (each.pos, each.size) == (position, size)), None)


class _Group(NamedTuple):
    """The rows from one keyframe to the next, by their packets."""

    entry: int
    earlier: int
    """The entry of the group two before."""
    packets: set[int]
    after_loss: bool


def decode_rows(
    segment: Segment, rows: NDArray[np.int64], show: Show[Shown]
) -> Iterator[Decoded[Shown]]:
    """One result for each of a segment's ascending `rows`."""
    tape = None
    try:
        for group, wanted in _groups(segment.frames, rows):
            done = 0
            if LOST not in group.packets:
                tape = tape or Tape(segment, strict=True)
                for frame in map(show, _while_sound(segment, tape, group, wanted)):
                    done += 1
                    yield frame, False
            if done < len(wanted):
                if tape:
                    tape.video.close()
                tape = Tape(segment, strict=False)
                yield from _salvaged(segment, tape, group, wanted[done:], show)
                tape.video.close()
                tape = None
    finally:
        if tape:
            tape.video.close()


def _groups(table: FrameTable, rows: NDArray[np.int64]) -> Iterator[tuple[_Group, list[int]]]:
    """Each group that holds any of the rows, and their packets."""
    bounds = np.flatnonzero(np.diff(table.entry, prepend=-1, append=-1))
    cuts = np.searchsorted(rows, bounds)
    for number in np.flatnonzero(np.diff(cuts)).tolist():
        entry, earlier = table.entry[bounds[[number, max(number - 2, 0)]]].tolist()
        packets = set(table.packet[bounds[number] : bounds[number + 1]].tolist())
        wanted = table.packet[rows[cuts[number] : cuts[number + 1]]].tolist()
        after_loss = LOST in table.packet[bounds[max(number - 1, 0)] : bounds[number]]
        yield _Group(entry, min(earlier, entry), packets, after_loss), wanted


def _pictures(tape: Tape, group: _Group, first: int, last: int) -> Iterator[av.VideoFrame | None]:
    """The group's pictures from some packets, with None for each sign of damage to them."""
    tape.video.codec.flush_buffers()
    reached = False
    for number, packet in chain(tape.read(first, last), [(last, None)]):
        pictures, damaged = tape.video.decode(packet)
        # The packets just after a keyframe may be the group's before, and lack their references.
        reached = reached or (number > group.entry and number in group.packets)
        if damaged and (reached or number == group.entry):
            yield None
        while pictures:
            if pictures[0].pts in group.packets:
                yield pictures.pop(0)
            else:
                del pictures[0]


def _while_sound(
    segment: Segment, tape: Tape, group: _Group, wanted: list[int]
) -> Iterator[av.VideoFrame]:
    """The pictures of the `wanted` packets, up to the first sign of damage."""
    pictures = _pictures(tape, group, group.entry, max(wanted))
    early: dict[int, av.VideoFrame] = {}
    needed = set(wanted)
    for number in wanted:
        while number not in early:
            picture = next(pictures, None)
            if picture is None or picture.is_corrupt or len(early) > _DELAY:
                return
            if _is_false_key(picture, group):
                return
            if picture.pts is not None and picture.pts in needed and _fits(segment, picture):
                early[picture.pts] = picture
        yield early.pop(number)


def _salvaged(
    segment: Segment, tape: Tape, group: _Group, wanted: list[int], show: Show[Shown]
) -> Iterator[Decoded[Shown]]:
    """Decode what can be, from two groups before, in case this one's keyframe is not enough."""
    pictures = _pictures(tape, group, group.earlier, max(group.packets))
    early: dict[int, Decoded[Shown]] = {}
    needed, newest, spoilt = set(wanted), group.entry, False
    for number in wanted:
        while number != LOST and number not in early and newest <= number + _DELAY:
            picture: Any = next(pictures, False)
            if picture is False:
                break
            spoilt |= picture is None or picture.is_corrupt
            spoilt = spoilt or (group.after_loss and _is_false_key(picture, group))
            newest = max(newest, picture.pts) if picture else newest
            if picture and picture.pts in needed and _fits(segment, picture):
                # A copy: which buffers the decoder reuses must not depend on the reader.
                early[picture.pts] = deepcopy(show(picture)), spoilt
            del picture
        frame, concealed = early.pop(number, (None, False))
        spoilt |= frame is None
        yield frame, concealed


def _is_false_key(picture: av.VideoFrame, group: _Group) -> bool:
    """A keyframe that only starts a gradual refresh needs the frames before it too."""
    return picture.pts == group.entry and picture.pict_type == PictureType.P


def _fits(segment: Segment, picture: av.VideoFrame) -> bool:
    return shape_of(picture, segment.orientation) == segment.shape
