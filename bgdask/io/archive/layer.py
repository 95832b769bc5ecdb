"""Lay new segments that have a clock before, between and after the stored ones."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from bgdask.io.archive import names
from bgdask.io.archive.doubts import in_turn, stated
from bgdask.io.archive.names import series_of
from bgdask.io.archive.placed import (
    NEW,
    PlacedSegment,
    Repeat,
    of_one_recording,
    rest_of,
)
from bgdask.io.footage.recording import GAP_SECONDS, NS, Segment
from bgdask.words import count

_DRIFT = 0.001
"""How far a recorder's frame clock may stray from its wall clock."""
_FASTEST = 0.25
"""The least share of its own length into which a late segment is squeezed."""
_EASED_SHARE, _EASED_SECONDS = 0.25, 60
"""A clock that is set back by no more than both of these is caught up with in the next file."""


class Overlap(NamedTuple):
    """By their clocks, `other` starts `lag` seconds into `one`."""

    one: Segment
    other: Segment
    lag: float

    @property
    def key(self) -> tuple[Any, ...]:
        return self.one.key, self.other.key, round(self.lag, 3)

    @property
    def slack(self) -> float:
        """The seconds by which `lag` may be wrong."""
        return max(self.one.precision, self.other.precision, 1) + self.one.period

    @property
    def is_namesake(self) -> bool:
        """Whether one is named as a conversion of the other would be."""
        one, other, _ = self
        if one.clock is None or one.clock != other.clock:
            return one.source != other.source and names.stem(one.source) == names.stem(other.source)
        short, long = sorted((names.stem(s.source.rpartition("/")[2]) for s in self[:2]), key=len)
        return long.startswith(short)


Judge = Callable[[Overlap], float | None]
"""Gives the true lag if the two segments are known to hold the same moments."""


def _is_slight(one: Segment, other: Segment, overlap: float) -> bool:
    return overlap <= min(_EASED_SECONDS, _EASED_SHARE * min(one.duration, other.duration))


def _unsure_seconds(one: Segment, other: Segment) -> float:
    """How far apart, or into one another, two segments may seem that follow on exactly."""
    drift = _DRIFT * one.duration if one.duration >= 20 else -1e-6
    return max(one.precision, other.precision, other.period / 2) + drift


class Layer:
    """Adds new segments in the order of their clocks, and the stored ones as it comes to them."""

    def __init__(self, judge: Judge, stored: Iterable[PlacedSegment]) -> None:
        self.placements: list[PlacedSegment] = []
        self.waiting = deque(stored)
        self.repeats: list[Repeat] = []
        self.refused: list[Segment] = []
        self._judge = judge
        # The end is kept as a start and a sum, so that rounding does not build up along a run.
        self._anchor, self._elapsed = 0, 0.0
        self._claimed_end = 0

    @property
    def _end(self) -> int:
        return self._anchor + round(self._elapsed * NS)

    def put(self, segment: Segment, claim: int) -> None:
        while self.waiting and self._precedes(self.waiting[0], segment, claim):
            self._append(self.waiting.popleft())
        claimed_end = self._claimed_end
        self._claimed_end = claim + round(segment.duration * NS)
        if not self._put(segment, claim, (claim - claimed_end) / NS):
            self._claimed_end = claimed_end

    @staticmethod
    def _precedes(stored: PlacedSegment, segment: Segment, claim: int) -> bool:
        own = stored.segment
        return (
            stored.start <= claim
            or own.key == segment.key
            or (stated(own) == stated(segment) and stored.begin < claim + own.duration * NS / 2)
        )

    def _put(self, segment: Segment, claim: int, step: float) -> bool:
        """`step` is the seconds from the end of the footage so far, both by their clocks."""
        if not self.placements or not self.placements[-1].clocked:
            return self._add(
                PlacedSegment.whole(segment, claim)._replace(gap=bool(self.placements))
            )
        last = self.placements[-1].segment
        follows = PlacedSegment.whole(segment, self._end)
        if last.key == segment.key:
            return self._add(rest_of(segment, self.placements[-1:]))
        if of_one_recording(last, segment):  # In between, the file has another size.
            away = max(segment.start - last.start - last.duration, 0)
            return self._add(
                follows._replace(begin=self._end + round(away * NS), gap=away >= GAP_SECONDS)
            )
        if segment.clock == last.clock and in_turn(last, segment):
            return self._add_in_turn(follows, step)
        if segment.clock != last.clock and abs(step) < _unsure_seconds(last, segment):
            return self._keep_to_clock(segment, claim)
        if step > 0:
            gap = step >= max(GAP_SECONDS, segment.period)
            return self._add(follows._replace(begin=max(claim, self._end), gap=gap))
        if (
            not last.timed
            and segment.clock != last.clock
            and series_of(last.source) == series_of(segment.source)
        ):
            return self._after_assumed_rate(segment, claim)
        return self._put_overlapping(segment, claim, step)

    def _put_overlapping(self, segment: Segment, claim: int, step: float) -> bool:
        before = self.placements[-1]
        last = before.segment
        if (lag := self._judge(Overlap(last, segment, (claim - stated(last)) / NS))) is not None:
            end = before.begin + round(last.duration * before.pace * NS)
            return self._add_repeat(
                PlacedSegment.whole(segment, end - round((last.duration - lag) * NS))
            )
        if segment.clock == last.clock and segment.origin == last.origin == "metadata":
            # Some recorders put one time in every file.
            return self._add_in_turn(PlacedSegment.whole(segment, self._end), step)
        if _is_slight(last, segment, -step):
            return self._keep_to_clock(segment, claim)
        self.refused.append(segment)
        return False

    def _add_in_turn(self, placed: PlacedSegment, step: float) -> bool:
        while self.waiting and self.waiting[0].segment.clock == placed.segment.clock:
            self._append(self.waiting.popleft())
        self._claimed_end -= round(step * NS)
        return self._add(placed._replace(begin=self._end))

    def _keep_to_clock(self, segment: Segment, claim: int) -> bool:
        """Follow on, unless a long run of files has drifted from the clock."""
        ahead, allowed = (self._end - claim) / NS, max(segment.precision, segment.period)
        if ahead <= -allowed:
            return self._add(PlacedSegment.whole(segment, claim))
        pace = max(0.5, 1 - ahead / segment.duration) if ahead >= allowed else 1
        return self._add(PlacedSegment.whole(segment, self._end)._replace(pace=pace))

    def _after_assumed_rate(self, segment: Segment, claim: int) -> bool:
        """The last segment states no rate, and the one assumed was too slow to end by now."""
        last = self.placements[-1]
        pace = max((claim - last.begin) / NS / last.segment.duration, 0) or 1
        if last.row == NEW and claim > last.begin and not last.skip:
            self.placements[-1] = last._replace(pace=pace)
            self._anchor, self._elapsed = claim, 0
        placed = PlacedSegment.whole(segment, max(self._end, claim))
        return self._add(placed._replace(pace=1 if segment.timed else min(pace, 1)))

    def _add_repeat(self, placed: PlacedSegment) -> bool:
        """Add what a segment that repeats the last one shows after it, if anything."""
        before, segment = self.placements[-1], placed.segment
        aligned = abs(placed.begin - before.begin) < segment.period / 2 * NS
        if aligned and segment.rows == before.segment.rows:
            self.placements[-1] = before.with_copy(segment)
            return False
        if aligned and before.may_grow_to(segment):
            self.placements[-1] = before.grown_to(segment)
            return self._add(rest_of(self.placements[-1].segment, self.placements[-1:]))
        skip = self._covered(before, placed)
        added = skip < segment.rows and self._add(
            placed.part(skip, segment.rows)._replace(gap=False)
        )
        if skip and not (self.refused and self.refused[-1] is segment):
            self._note_repeat(segment, skip, before)
        return added

    @staticmethod
    def _covered(by: PlacedSegment, placed: PlacedSegment) -> int:
        """How many rows of `placed` come before the end of `by`."""
        half = round(placed.segment.period / 2 * NS)
        return placed.rows_before(max(by.end - half, by.last + 1000))

    def _note_repeat(self, segment: Segment, rows: int, by: PlacedSegment) -> None:
        share = "all its frames are" if rows == segment.rows else f"{count(rows, 'frame')} of it"
        note = f"{share} left out: {by.segment.source} covers the same time"
        self.repeats.append(Repeat(segment, note, by.start))

    def _add(self, placed: PlacedSegment) -> bool:
        """Add it around any stored footage that it runs into, or refuse it."""
        notes, parts = len(self.repeats), self._around_stored(placed)
        if parts is None:
            del self.repeats[notes:]
            self.refused.append(placed.segment)
            return False
        for part in parts:
            while self.waiting and self.waiting[0].start < part.start:
                self._append(self.waiting.popleft())
            self._append(part)
        return bool(parts)

    def _around_stored(self, placed: PlacedSegment) -> list[PlacedSegment] | None:
        parts: list[PlacedSegment] = []
        segment, floor = placed.segment, self.placements[-1].last + 1000 if self.placements else 0
        for stored in self.waiting:
            if placed.last < stored.start:
                break
            over = (placed.end - stored.start) / NS
            lag = None
            if over >= _unsure_seconds(segment, stored.segment):
                lag = self._judge(
                    Overlap(segment, stored.segment, (stored.begin - placed.begin) / NS)
                )
                if lag is None and not _is_slight(segment, stored.segment, over):
                    return None
            if lag is None:
                earliest = max(
                    floor, self._end if not parts else 0, placed.start - round(over * NS)
                )
                start = min(placed.start, earliest)
                has_room = stored.start - start >= _FASTEST * (placed.end - placed.start)
                return [*parts, placed.fitted(start, stored.start)] if has_room else None
            placed = placed._replace(begin=stored.begin - round(lag * NS), pace=1)
            early = placed.rows_before(floor)
            ahead = placed.rows_before(stored.start - round(segment.period / 2 * NS))
            parts += [placed.part(early, ahead)] if early < ahead else []
            covered, floor = self._covered(stored, placed), stored.last + 1000
            self._note_repeat(segment, covered - ahead + early, stored)
            if covered == placed.rows:
                return parts
            placed = placed.part(covered, placed.rows)._replace(gap=False)
        return [*parts, placed]

    def _append(self, placed: PlacedSegment) -> None:
        self.placements.append(placed)
        segment = placed.segment
        if placed.row != NEW:
            # Only a file that kept near its clock tells where the next should be by its own.
            by_own_clock = stated(segment) + round(segment.duration * NS)
            near = abs(by_own_clock - placed.end) < 2 * max(segment.precision, 1) * NS
            self._claimed_end = by_own_clock if near or not segment.timed else placed.end
        if placed.row != NEW or placed.rows < segment.rows:
            self._anchor, self._elapsed = placed.end, 0
            return
        if placed.begin != self._end:
            self._anchor, self._elapsed = placed.begin, 0
        self._elapsed += segment.duration * placed.pace
