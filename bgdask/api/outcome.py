"""What a job did, and what to do next."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from bgdask.api.spans import Tally
from bgdask.errors import EXIT_DAMAGED
from bgdask.io.archive import names
from bgdask.io.archive.discover import Found
from bgdask.io.store import RecordingState
from bgdask.io.store.writer import Writer
from bgdask.words import count, listed


@dataclass(frozen=True)
class Outcome:
    store: str
    frames: int
    """Processed by this job."""
    seconds: float
    cameras: dict[str, int]
    """The rows of each camera in the store."""
    damaged: list[RecordingState]
    """Those of the job's recordings that are partial or failed."""
    frozen: dict[str, int]
    """For each recording that can no longer be read, the rows that kept their earlier masks."""
    passed_over: dict[str, int]
    """Files that are not footage, counted by kind."""
    repeats: int
    """How many of the job's recordings are left out, wholly or partly, as others hold the same."""

    @classmethod
    def logged(
        cls, store: Writer, tally: Tally, seconds: float, found: Found | None = None
    ) -> "Outcome":
        sources = (
            tally.sources | {source.url for source in found.sources} if found else tally.sources
        )
        skipped = (
            r.reason for r in store.unusable() if r.state == "skipped" and r.source in sources
        )
        repeats = {source for each in store.each_camera() for source, *_ in each.timeline.repeats}
        outcome = cls(
            str(store.root),
            tally.frames,
            seconds,
            {camera.name: len(camera) for camera in store.each_camera()},
            [r for r in store.recordings() if r.is_damaged and r.source in sources],
            dict(tally.frozen),
            dict(Counter(skipped) + (found.passed_over if found else Counter())),
            len(repeats & sources),
        )
        store.log("\n".join(outcome.lines(most=None)))
        return outcome

    @property
    def exit_status(self) -> int:
        return EXIT_DAMAGED if self.damaged else 0

    def __str__(self) -> str:
        store = shlex.quote(self.store)
        steps = (
            {f"bgdask status {store}": "every recording, and what is wrong with it"}
            if self.damaged or self.repeats
            else {}
        )
        if self.cameras:
            steps[f"bgdask events {store}"] = "when and where something moved"
            steps[f"bgdask report {store} --out report.html"] = "the same, as a page"
        width = max(map(len, steps), default=0)
        advice = [f"  {command:<{width}}  # {gives}" for command, gives in steps.items()]
        return "\n".join([*self.lines(), *(["Next:", *advice] if advice else [])])

    def lines(self, most: int | None = 20) -> Iterable[str]:
        pace = f"{self.seconds:,.1f} s ({self.frames / self.seconds:,.0f} a second)"
        yield (
            f"Processed {count(self.frames, 'frame')} in {pace}."
            if self.frames
            else "No frame needed processing."
        )
        total = count(sum(self.cameras.values()), "frame")
        yield f"{self.store} holds {total} of {count(len(self.cameras), 'camera')}."
        yield from passed_over(self.passed_over)
        yield from left_out(self.repeats)
        yield from same_times(self.cameras)
        if self.frozen:
            rows = count(sum(self.frozen.values()), "row")
            yield f"{rows} are frozen, and keep their masks, as these are deleted or unreadable:"
            yield from listed(sorted(self.frozen), most)
        if self.damaged:
            yield f"Damaged or unreadable: {count(len(self.damaged), 'recording')}."
            yield from listed([f"{r.state}: {r.source}: {r.reason}" for r in self.damaged], most)


def left_out(repeats: int) -> Iterable[str]:
    if repeats:
        yield f"Left out as repeats, wholly or partly: {count(repeats, 'recording')}."


def same_times(cameras: Iterable[str]) -> Iterable[str]:
    for name in cameras:
        if (view := names.view_of(name)) != name:
            yield f"{name} looks like {view} and claims the same times, but holds other footage."


def passed_over(kinds: dict[str, int]) -> Iterable[str]:
    if kinds:
        each = ", ".join(f"{kind}: {number:,}" for kind, number in sorted(kinds.items()))
        yield f"Passed over as not footage: {sum(kinds.values()):,} ({each})."
