"""The stretches of a camera's time that a question asks about, and what is missing from them."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import cached_property
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive.times import Moment, parse_time
from bgdask.io.footage.recording import NS
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.records import OBJECTS
from bgdask.settings import Query


class Period(NamedTuple):
    """Nanoseconds on a camera's timeline. `stop` lies just outside it."""

    start: int
    stop: int


class Absence(NamedTuple):
    """A period in which nothing could have been found, and why."""

    period: Period
    kind: Literal["missing", "damaged", "pending"]
    reason: str


class Calendar:
    """A camera's time as people write it."""

    def __init__(self, camera: StoredCamera, timezone: str) -> None:
        self.camera, self.timezone = camera, timezone
        self.zone = ZoneInfo(timezone)
        self._timeline, self._stretches = camera.timeline, camera.timeline.stretches()

    @cached_property
    def stretches(self) -> list[tuple[int, Period]]:
        """The first row and the period of each stretch of footage without a gap."""
        return [(each.row, Period(each.start, each.stop)) for each in self._stretches]

    @cached_property
    def first_rows(self) -> NDArray[np.int64]:
        """The first row of each stretch, and then the count of rows."""
        return np.array([*(row for row, _ in self.stretches), len(self.camera)])

    @cached_property
    def whole(self) -> Period:
        return Period(self.stretches[0][1].start, self.stretches[-1][1].stop)

    @cached_property
    def clock_start(self) -> int | None:
        """When the footage with a clock begins. Any without one comes before it."""
        return next((each.start for each in self._stretches if each.clocked), None)

    def has_clock(self, ns: int) -> bool:
        return self.clock_start is not None and (
            ns >= self.clock_start or self.clock_start == self.whole.start
        )

    def local(self, ns: int) -> datetime:
        return datetime.fromtimestamp((ns + 500_000) // 10**6 / 1000, self.zone)

    def iso(self, times: NDArray[np.int64]) -> list[str | None]:
        """In ISO 8601, to the millisecond. Zones change their offset only on a quarter hour."""
        ms = (times + 500_000) // 10**6
        quarters, index = np.unique(ms // 900_000, return_inverse=True)
        starts = [self.local(quarter * 900 * NS) for quarter in quarters.tolist()]
        shifts = np.array([start.utcoffset() for start in starts], "m8[ms]")
        suffixes = np.array([start.isoformat()[19:] for start in starts], str)
        texts = np.strings.add(
            np.datetime_as_string(ms.view("M8[ms]") + shifts[index]), suffixes[index]
        )
        since = np.inf if self.clock_start is None else self.clock_start
        return [
            text if known else None
            for text, known in zip(texts.tolist(), times >= since, strict=True)
        ]

    def places(self, rows: NDArray[np.int64]) -> Iterator[tuple[str, float]]:
        """For each of the ascending `rows`, its recording and the seconds into it."""
        for number, own in self._timeline.by_segment(rows):
            placed = self._timeline.placements[number]
            source = placed.at_hand().source
            yield from ((source, at) for at in placed.seconds_in(own).round(3).tolist())

    def text(self, ns: int) -> str:
        if self.has_clock(ns):
            return f"{self.local(ns):%Y-%m-%d %H:%M:%S}"
        return elapsed((ns - self.whole.start) / NS)

    def rows(self, period: Period) -> range:
        return range(*map(self._timeline.row_at, period))

    def periods(self, query: Query) -> list[Period]:
        """Raises `NoClock` if the question needs a clock, and the camera has none."""
        start = self._moment(query.start) if query.start is not None else None
        stop = self._moment(query.end, end=True) if query.end is not None else None
        if start is not None and stop is not None and stop <= start:
            raise UsageError(f"--to {query.end} is not after --from {query.start}")
        if start is None:
            start = self.whole.start if stop is None else min(self.whole.start, stop - 1)
        if stop is None:
            stop = max(self.whole.stop, start + 1)
        return list(self._daily(query.hours, start, stop)) if query.hours else [Period(start, stop)]

    def _moment(self, text: str, end: bool = False) -> int:
        return time_on(self.camera, parse_time(text, self.timezone, end=end))

    def _daily(self, hours: str, start: int, stop: int) -> Iterator[Period]:
        opening, closing = _parse_hours(hours)
        if self.clock_start is None:
            raise NoClock(self.camera.title)
        if self.clock_start != self.whole.start:
            start = max(start, self.clock_start)
        day = datetime.combine(self.local(start), time(), self.zone) - timedelta(1)
        while day.timestamp() * NS < stop:
            # Sums of aware datetimes follow the wall clock, through daylight saving.
            low, high = (round((day + at).timestamp()) * NS for at in (opening, closing))
            if max(low, start) < min(high, stop):
                yield Period(max(low, start), min(high, stop))
            day += timedelta(1)

    def absences(self, period: Period) -> list[Absence]:
        found = [*self.gaps(period), *self._holes(self.rows(period))]
        return sorted(found)

    def gaps(self, period: Period) -> Iterator[Absence]:
        footage = [stretch for _, stretch in self.stretches]
        ends = [period.start, *(stretch.stop for stretch in footage)]
        starts = [*(stretch.start for stretch in footage), period.stop]
        for end, start in zip(ends, starts, strict=True):
            gap = Period(max(end, period.start), min(start, period.stop))
            if gap.start < gap.stop and self.has_clock(gap.start) == self.has_clock(gap.stop):
                yield Absence(gap, "missing", "no footage")

    def _holes(self, rows: range) -> Iterator[Absence]:
        for hole in self.camera.holes(rows, OBJECTS):
            first, last = map(self._timeline.time_of, (hole.rows[0], hole.rows[-1]))
            kind: Literal["damaged", "pending"] = "damaged" if hole.kind == "lost" else "pending"
            yield Absence(Period(first, last + 1), kind, hole.reason)

    def describe(self, absence: Absence) -> str:
        start, stop = map(self.text, absence.period)
        when = f"at {start}" if start == stop else f"from {start} to {stop}"
        what = "damaged footage" if absence.kind == "damaged" else absence.reason
        return f"{what} {when}" + (f" ({absence.reason})" if absence.kind == "damaged" else "")


def time_on(camera: StoredCamera, moment: Moment) -> int:
    """The time on a camera's timeline that a typed one means."""
    last = camera.timeline.placements[-1]
    if moment.clocked and not last.clocked:
        raise NoClock(camera.title)
    return moment.on(camera.index.head.days[0].start, last.end, clocked=last.clocked)


class NoClock(UsageError):
    def __init__(self, camera: str) -> None:
        super().__init__(
            f"{camera} has no clock, so it cannot be searched by date or time of day;"
            " give times since its first frame, such as --from 1:30"
        )


def elapsed(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 1000) // 100, 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _parse_hours(text: str) -> tuple[timedelta, timedelta]:
    """Times since midnight. The second is on the next day if need be."""
    clock = r"\s*([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d))?)?\s*"
    if not (found := re.fullmatch(clock + "[-\N{EN DASH},]" + clock, text)):
        raise UsageError(f"--hours {text!r} is not a range of times of day, such as 22:00-06:00")
    parts = [int(part or 0) for part in found.groups()]
    opening, closing = (
        timedelta(hours=h, minutes=m, seconds=s) for h, m, s in (parts[:3], parts[3:])
    )
    return opening, closing + timedelta(closing <= opening)
