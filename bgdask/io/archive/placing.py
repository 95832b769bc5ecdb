"""Lay a camera's segments end to end in time, so that each moment is there once."""

import heapq
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, starmap
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from bgdask.io.archive import names
from bgdask.io.footage.recording import GAP_SECONDS, NS, Segment, SegmentKey
from bgdask.words import count

_FIRST_CLOCK = 19 * 365 * 86400 * NS
"""No clock reads earlier than 1990, and footage without one counts from 1970."""
_DRIFT = 0.001
"""How far a recorder's frame clock may stray from its wall clock."""
_EASED_SHARE, _EASED_SECONDS = 0.25, 60
"""A clock that is set back by no more than both of these is caught up with in the next file."""


class PlacedSegment(NamedTuple):
    """The frames of a segment from `skip` on, as the rows of a timeline from `row` on."""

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

    @property
    def end(self) -> int:
        """When the segment ends."""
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


class Overlap(NamedTuple):
    """By their clocks, `other` starts `lag` seconds into `one`."""

    one: Segment
    other: Segment
    lag: float

    @property
    def key(self) -> str:
        one, other, lag = self
        return f"{other.digest} {other.first} {one.digest} {one.first} {lag:.3f}"

    @staticmethod
    def among(lags: Mapping[str, float | None], segments: list[Segment]) -> dict[str, float | None]:
        """The entries whose later segment is one of these."""
        digests = {str(segment.digest) for segment in segments}
        return {key: lag for key, lag in sorted(lags.items()) if key.split()[0] in digests}


Judge = Callable[[Overlap], float | None]
"""Gives the true lag if the two segments are known to hold the same moments."""


def place(
    segments: Iterable[Segment], judge: Judge
) -> tuple[list[PlacedSegment], dict[SegmentKey, str]]:
    """The placements in order, and why any segment is wholly or partly left out."""
    layer = _laid(list(segments), _Layer(judge, refuses=False))
    return layer.placements, layer.repeats


def conflicts(segments: list[Segment], judge: Judge) -> list[Segment]:
    """The segments that find their time taken by other footage, and need another timeline."""
    refused = _laid(segments, _Layer(judge, refuses=True)).refused
    return [segment for segment in segments if segment.key in refused]


def _laid(segments: list[Segment], layer: "_Layer") -> "_Layer":
    segments = _without_copies(_without_counters(segments), layer.repeats)
    clockless = [segment for segment in segments if segment.clock is None]
    for segment in sorted(
        clockless, key=lambda segment: (names.natural(segment.source), segment.first)
    ):
        layer.follow(segment)
    for stated, segment in _by_clock(
        [segment for segment in segments if segment.clock is not None]
    ):
        layer.put(segment, stated)
    return layer


def _without_counters(segments: list[Segment]) -> list[Segment]:
    """Take the clocks from a series whose files last far longer than their clocks lie apart.

    In 20240131_000012 the last digits may be a counter, and metadata may tell when a tool wrote
    the file. Only the other files can show that.
    """
    starts = [
        segment
        for segment in segments
        if segment.clock is not None and segment.timed and not segment.first
    ]
    distinct = {segment.clock: segment for segment in sorted(starts, key=attrgetter("source"))}
    named = sorted(distinct.values(), key=attrgetter("clock"))
    if not any(starmap(_counts_on, pairwise(named))):
        return segments
    family = {segment.source: names.family(segment.source) for segment in segments}
    series = defaultdict(list)
    for segment in named:
        series[family[segment.source]].append(segment)
    counted = {
        key
        for key, own in series.items()
        if len(own) > 1 and 3 * sum(starmap(_counts_on, pairwise(own))) > 2 * (len(own) - 1)
    }
    unset: dict[str, Any] = {"clock": None, "origin": ""}
    return [
        replace(segment, **unset) if family[segment.source] in counted else segment
        for segment in segments
    ]


def _counts_on(one: Segment, other: Segment) -> bool:
    step = ((other.clock or 0) - (one.clock or 0)) / NS
    may_skip = one.origin == "metadata" or re.search(r"(?<!\d)00\d\d", _name(one))
    reach = max(1, one.duration / 5) if may_skip else 1
    return one.duration >= 1.5 and 0 < step <= reach and not one.repeat


def _without_copies(segments: list[Segment], repeats: dict[SegmentKey, str]) -> list[Segment]:
    """Drop clockless copies. Equal files of one series are a still scene, and all stay."""
    same = defaultdict(list)
    for segment in segments:
        same[segment.digest, segment.first].append(segment)
    doubles = [group for group in same.values() if len(group) > 1]
    if not doubles or all(segment.clock is not None for group in doubles for segment in group):
        return segments
    family = {segment.source: _series(segment.source) for segment in segments}
    sizes = Counter(family.values())
    for group in doubles:
        kept = min(
            group,
            key=lambda c: (c.clock is None, -sizes[family[c.source]], len(c.source), c.source),
        )
        for segment in group:
            if segment.clock is None and family[segment.source] != family[kept.source]:
                repeats[segment.key] = f"a copy of {kept.source}"
    return [segment for segment in segments if segment.key not in repeats]


def _series(source: str) -> tuple[str, str, str]:
    folder, _, name = source.rpartition("/")
    return folder, names.series(name), names.suffix(name)


def _by_clock(segments: list[Segment]) -> Iterator[tuple[int, Segment]]:
    """By stated start. Of two files that claim one repeated local time, one goes to its return."""
    queue = [
        (
            (segment.clock or 0) + round(segment.start * NS),
            names.natural(segment.source),
            segment.first,
            0,
            segment,
        )
        for segment in segments
    ]
    heapq.heapify(queue)
    end, digest = 0, None
    while queue:
        stated = queue[0][0]
        tied = []
        while queue and queue[0][0] == stated:
            tied.append(heapq.heappop(queue))
        if len(tied) > 1 and not all(_in_turn(tied[0][4], each[4]) for each in tied[1:]):
            tied.sort(key=lambda each: (each[4].lost - each[4].rows, len(each[4].source)))
        for _, name, first, moved, segment in tied:
            if segment.repeat and not moved and end - stated > 2 * NS and segment.digest != digest:
                heapq.heappush(queue, (stated + segment.repeat * NS, name, first, 1, segment))
            else:
                end, digest = max(end, stated + round(segment.duration * NS)), segment.digest
                yield stated, segment


def _in_turn(one: Segment, other: Segment) -> bool:
    """Whether two segments with one clock are numbered parts of a recording that began then."""
    numbered_alike = len({re.sub(r"\d+", "", _name(segment)) for segment in (one, other)}) == 1
    return one.digest != other.digest and _name(one) != _name(other) and numbered_alike


def _is_slight(last: Segment, segment: Segment, overlap: float) -> bool:
    return overlap <= min(_EASED_SECONDS, _EASED_SHARE * min(last.duration, segment.duration))


def _name(segment: Segment) -> str:
    return segment.source.rpartition("/")[2]


class _Layer:
    """Adds one segment after another."""

    def __init__(self, judge: Judge, *, refuses: bool) -> None:
        self.placements: list[PlacedSegment] = []
        self.repeats: dict[SegmentKey, str] = {}
        self.refused: set[SegmentKey] = set()
        self._judge, self._refuses = judge, refuses
        self._originals: dict[tuple[int, int, int], str] = {}
        # The end is kept as a start and a sum, so that rounding does not build up along a run.
        self._anchor, self._elapsed = 0, 0.0
        self._stated_end = 0

    @property
    def _end(self) -> int:
        return self._anchor + round(self._elapsed * NS)

    def follow(self, segment: Segment) -> None:
        last = self.placements[-1].segment if self.placements else None
        if last and last.source == segment.source:  # In between, the file has another size.
            away = segment.start - last.start - last.duration
            self._add(segment, self._end + round(away * NS), gap=away >= GAP_SECONDS)
        else:
            self._add(segment, self._end)

    def put(self, segment: Segment, stated: int) -> None:
        last = self.placements[-1].segment if self.placements else None
        step = (stated - self._stated_end) / NS
        stated_end = stated + round(segment.duration * NS)
        content = segment.digest, segment.first, stated
        if content in self._originals:
            self.repeats[segment.key] = f"a copy of {self._originals[content]}"
            return
        if last is None or last.clock is None:
            self._add(segment, max(stated, self._end), gap=last is not None)
        elif last.source == segment.source:
            self.follow(segment)
        elif segment.clock == last.clock and _in_turn(last, segment):
            self._add(segment, self._end)
            stated_end = self._stated_end + round(segment.duration * NS)
        elif self._continues(last, segment, step):
            self._keep_to_clock(segment, stated)
        elif step > 0:
            self._add(segment, max(stated, self._end), gap=step >= max(GAP_SECONDS, segment.period))
        elif (
            not last.timed
            and _series(last.source) == _series(segment.source)
            and segment.clock != last.clock
        ):
            self._hurry_last(stated)
            self._add(segment, self._end)
        elif (lag := self._judge(Overlap(last, segment, last.duration + step))) is not None:
            if not self._add_rest(segment, self._end - round((last.duration - lag) * NS)):
                return
        elif segment.clock == last.clock and segment.origin == last.origin == "metadata":
            self._add(segment, self._end)  # Some recorders put one time in every file.
            stated_end = self._stated_end + round(segment.duration * NS)
        elif self._refuses and not _is_slight(last, segment, -step):
            self.refused.add(segment.key)
            return
        else:
            self._keep_to_clock(segment, stated)
        self._stated_end, self._originals[content] = stated_end, segment.source

    @staticmethod
    def _continues(last: Segment, segment: Segment, step: float) -> bool:
        """Whether the clocks, as coarse as they are, allow that no time lies between the two."""
        if segment.clock == last.clock:
            return False
        drift = _DRIFT * last.duration if last.duration >= 20 else -1e-6
        return abs(step) < max(segment.precision, last.precision, segment.period / 2) + drift

    def _keep_to_clock(self, segment: Segment, stated: int) -> None:
        """Follow on, unless a long run of files has drifted from the clock."""
        ahead = (self._end - stated) / NS
        allowed = max(segment.precision, segment.period)
        if ahead <= -allowed:
            self._add(segment, stated)
        else:
            pace = max(0.5, 1 - ahead / segment.duration) if ahead >= allowed else 1
            self._add(segment, self._end, pace=pace)

    def _hurry_last(self, stated: int) -> None:
        """The last segment states no rate, and the one assumed was too slow to end by now."""
        last = self.placements[-1]
        if stated > last.begin and not last.skip:
            self.placements[-1] = last._replace(
                pace=(stated - last.begin) / NS / last.segment.duration
            )
            self._anchor, self._elapsed = stated, 0

    def _add_rest(self, segment: Segment, begin: int) -> bool:
        """Add what comes after the end so far, if anything does."""
        last = self.placements[-1]
        latest = int(last.times(last.row + last.rows - 1)) + 1000
        covered = max(self._end - round(segment.period / 2 * NS), latest) - begin
        skip = bisect_left(range(segment.rows), covered, key=segment.offsets)
        if skip:
            share = (
                "all its frames are" if skip == segment.rows else f"{count(skip, 'frame')} of it"
            )
            self.repeats[segment.key] = (
                f"{share} left out: {last.segment.source} covers the same time"
            )
        if skip < segment.rows:
            self._add(segment, begin, skip=skip)
        return skip < segment.rows

    def _add(
        self, segment: Segment, begin: int, *, skip: int = 0, pace: float = 1, gap: bool = False
    ) -> None:
        row = self.placements[-1].row + self.placements[-1].rows if self.placements else 0
        self.placements.append(
            PlacedSegment(segment, skip, segment.rows - skip, row, begin, pace, gap)
        )
        if begin != self._end:
            self._anchor, self._elapsed = begin, 0
        self._elapsed += segment.duration * pace
