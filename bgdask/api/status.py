"""How far a store has got."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bgdask.io.footage.recording import NS
from bgdask.io.store import RecordingState, Store, StoredCamera
from bgdask.io.store.days import clock_of, doubts_of
from bgdask.results.periods import Calendar
from bgdask.runtime.progress import say
from bgdask.settings import AnyPath
from bgdask.stages.pipeline import STAGES
from bgdask.words import count, duration, listed

_GAPS_SHOWN = 10


class Coverage(NamedTuple):
    """The time that a camera's footage covers.

    Times are in the store's zone, or since the first frame.
    """

    camera: str
    frames: int
    start: str
    end: str
    seconds: float
    """Of footage."""
    gaps: list[tuple[str, str, float]]
    """When each starts and ends, and its seconds."""
    outdated: dict[str, int]
    """For each stage, how many spans an older method made."""
    clock: str
    """Where its times came from."""
    doubts: list[str]
    """A line for each reason why some of them may be wrong."""

    def lines(self) -> Iterator[str]:
        share = self.seconds / (self.seconds + sum(seconds for *_, seconds in self.gaps))
        share = min(share, 0.999)
        gaps = (
            f", {share:.1%} covered, {count(len(self.gaps), 'gap')}" if self.gaps else ", no gaps"
        )
        period = f"{self.start} to {self.end}"
        yield f"{self.camera}: {period}, {duration(self.seconds)} of footage{gaps}"
        yield from listed([self.clock, *(f"in doubt: {line}" for line in self.doubts)])
        latest = [
            f"none from {start} to {end} ({duration(s)})" for start, end, s in reversed(self.gaps)
        ]
        yield from listed(latest, _GAPS_SHOWN)
        for stage, spans in self.outdated.items():
            made = f"an older method made the {stage} of {count(spans, 'span')}"
            yield f"  {made}; `bgdask rebuild --outdated` makes them again"


class Status(list[RecordingState]):
    """The recordings, in order of their paths."""

    cameras: list[Coverage]
    broken: list[str]
    """For each camera whose index is lost, the cause and the remedy."""


def status(store: AnyPath) -> Status:
    """Each recording: done, partial, failed or pending, and why. `cameras` has their coverage.

    >>> [recording.source for recording in bgdask.status("gate.zarr") if recording.is_damaged]
    >>> [camera.gaps for camera in bgdask.status("gate.zarr").cameras]
    """
    found = Store.open(store)
    if rebuild := found.state.rebuild:
        say(f"A rebuild is unfinished; its command resumes it: {rebuild.what}")
    result = Status(found.recordings())
    result.cameras = [
        _coverage(camera, found.settings.timezone) for camera in found.cameras.values()
    ]
    result.broken = list(found.broken.values())
    return result


def _coverage(camera: StoredCamera, timezone: str) -> Coverage:
    calendar = Calendar(camera, timezone)
    versions = {name: Counter(camera.progress(name).values()) for name in STAGES}
    older = {
        name: sum(n for made, n in own.items() if made.version < STAGES[name].version)
        for name, own in versions.items()
    }
    gaps = [gap.period for gap in calendar.gaps(calendar.whole)]
    return Coverage(
        camera.title,
        len(camera),
        *(calendar.text(calendar.whole.start), calendar.text(calendar.whole.stop)),
        sum(period.stop - period.start for _, period in calendar.stretches) / NS,
        [(calendar.text(start), calendar.text(stop), (stop - start) / NS) for start, stop in gaps],
        {stage: spans for stage, spans in older.items() if spans},
        clock_of(camera.index.catalogs),
        doubts_of(camera.index.catalogs),
    )
