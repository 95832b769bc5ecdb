"""A segment's place on a camera's timeline, and the files that hold its frames."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bgdask.io.archive.discover import is_present
from bgdask.io.footage.recording import NS, Segment

NEW = -1
"""In place of the `row` of frames that have none yet."""
_FIRST_CLOCK = 19 * 365 * 86400 * NS
"""No clock reads earlier than 1990, and footage without one counts from 1970."""
_CLOCK = "clock", "precision", "repeat", "origin", "zone", "correction", "doubt"
_TIMING = "first", "start", "duration", "steady", "gaps", *_CLOCK


class PlacedSegment(NamedTuple):
    """Some frames of a segment from `skip` on, as the rows of a timeline from `row` on."""

    segment: Segment
    skip: int
    rows: int
    row: int
    begin: int
    """The time of the segment's first frame, skipped or not, in nanoseconds."""
    pace: float
    """Under 1 where the segment's own rate would run it into the next."""
    gap: bool
    """Footage is missing just before it."""
    copies: tuple[Segment, ...] = ()
    """Other files that hold the same frames, row for row."""

    @classmethod
    def whole(cls, segment: Segment, begin: int = 0, row: int = NEW) -> "PlacedSegment":
        return cls(segment, 0, segment.rows, row, begin, 1, False)

    @property
    def start(self) -> int:
        """The time of its first row."""
        return int(self.times(self.row))

    @property
    def last(self) -> int:
        """The time of its last row."""
        return int(self.times(self.row + self.rows - 1))

    @property
    def end(self) -> int:
        """When its last row ends."""
        if self.skip + self.rows < self.segment.rows:
            return int(self.times(self.row + self.rows))
        return self.begin + round(self.segment.duration * self.pace * NS)

    @property
    def clocked(self) -> bool:
        """The segment's own clock cannot tell: placing may have found it to be a counter."""
        return self.begin >= _FIRST_CLOCK

    def seconds_in(self, rows: Any) -> Any:
        """How far into their recording some rows of the timeline are."""
        return self.segment.start + self.segment.offsets(rows - self.row + self.skip) / NS

    def times(self, rows: Any) -> Any:
        """When one row of the timeline is shown, or each of an array of them.

        In whole microseconds, so that how a recording was cut leaves no trace in the rounding.
        """
        offset = self.segment.offsets(rows - self.row + self.skip)
        if self.pace != 1:
            offset = np.int64(offset * self.pace)
        return (self.begin + offset + 500) // 1000 * 1000

    def rows_before(self, time: int) -> int:
        return bisect_left(range(self.row, self.row + self.rows), time, key=self.times)

    def part(self, start: int, stop: int) -> "PlacedSegment":
        """Some of its rows, counted from its first."""
        skip, row = self.skip + start, self.row if self.row == NEW else self.row + start
        gap = skip in self.segment.gaps if start else self.gap
        return self._replace(skip=skip, rows=stop - start, row=row, gap=gap)

    def fitted(self, start: int, end: int) -> "PlacedSegment":
        """The same rows, hurried so that they lie between two times."""
        pace = self.pace * (end - start) / (self.end - self.start)
        skipped = round(int(self.segment.offsets(self.skip)) * pace)
        return self._replace(begin=start - skipped, pace=pace)

    def at_hand(self) -> Segment:
        """The copy to read. Only if there is a choice is any file looked at."""
        return (self.copies and self.present()) or self.segment

    def present(self) -> Segment | None:
        """The first copy that is still there, unchanged."""
        return next(filter(is_there, (self.segment, *self.copies)), None)

    def with_copy(self, copy: Segment) -> "PlacedSegment":
        """With one more file that holds its frames, and without those that have gone."""
        known = (self.segment, *self.copies)
        others = [each for each in known if each.source != copy.source and is_there(each)]
        first, *rest = sorted(
            [*others, _timed_as(copy, self.segment)], key=lambda s: bool(s.damage)
        )
        return self._replace(segment=first, copies=tuple(rest))

    def grown_to(self, longer: Segment) -> "PlacedSegment":
        """The same rows, in a file that goes on after them."""
        clock = {name: getattr(self.segment, name) for name in _CLOCK}
        return self._replace(segment=replace(longer, **clock), copies=())

    def may_grow_to(self, longer: Segment) -> bool:
        """Whether a file that shows its moments can take the place of one that is gone."""
        own = self.segment
        in_step = (
            abs(
                int(
                    own.offsets(own.rows // 2) - longer.offsets(min(own.rows // 2, longer.rows - 1))
                )
            )
            < 10**6
        )
        return longer.rows > own.rows and in_step and not own.images and self.present() is None


class Repeat(NamedTuple):
    """A segment that is wholly or partly left out, because others hold the same moments."""

    segment: Segment
    note: str
    time: int
    """Where on the timeline those are."""


def is_there(segment: Segment) -> bool:
    return is_present(segment.source, segment.fingerprint)


def _timed_as(copy: Segment, original: Segment) -> Segment:
    """Another container may round timestamps otherwise, and another name give another clock."""
    table = copy.table
    if table != original.table:
        table = copy.frames._replace(offset=original.frames.offset).pack()
    return replace(copy, table=table, **{name: getattr(original, name) for name in _TIMING})


def numbered(placements: Iterable[PlacedSegment], row: int = 0) -> Iterator[PlacedSegment]:
    """As consecutive rows of a timeline."""
    for placed in placements:
        yield placed._replace(row=row)
        row += placed.rows


def interleaved(
    placements: list[PlacedSegment], keys: Callable[[PlacedSegment], Any]
) -> list[PlacedSegment]:
    """Cut into parts, so that all rows are in the order of the keys that each has."""
    owners = np.repeat(np.arange(len(placements)), [placed.rows for placed in placements])
    owners = owners[np.argsort(np.concatenate(list(map(keys, placements))), kind="stable")]
    taken, parts = [0] * len(placements), []
    for start, stop in pairwise(np.flatnonzero(np.diff(owners, prepend=-1, append=-1)).tolist()):
        owner = owners[start]
        parts.append(placements[owner].part(taken[owner], taken[owner] + stop - start))
        taken[owner] += stop - start
    return parts


def of_one_recording(one: Segment, other: Segment) -> bool:
    """A folder of images is indexed a part at a time, so its parts differ in fingerprint."""
    return one.source == other.source and bool(
        one.images or (one.fingerprint, one.track) == (other.fingerprint, other.track)
    )


def rest_of(segment: Segment, stored: Sequence[PlacedSegment]) -> PlacedSegment:
    """All of a new segment or, of one that has grown, the rows after those that are stored."""
    placed = PlacedSegment.whole(segment)
    for known in stored:
        if known.segment.key == segment.key:
            placed = known._replace(skip=0, row=NEW).part(known.skip + known.rows, segment.rows)
    return placed
