"""What a run would do, and roughly what it would cost."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bgdask.api.intake.intake import Intake
from bgdask.api.outcome import in_doubt, left_out, passed_over, pruned_already, same_times
from bgdask.io.archive.discover import Found
from bgdask.io.footage.recording import NS
from bgdask.io.store import Span, Store
from bgdask.io.store.days import clock_of
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.layout import Layout
from bgdask.io.store.records import MASKS
from bgdask.io.store.state import State
from bgdask.stages.pipeline import STAGES, sample_margins
from bgdask.words import count, duration, listed, size

# From the benchmarks. Time is for each pixel of each frame, on quiet footage and on busy footage.
NANOSECONDS = 2, 6
KEEPING_NANOSECONDS = 12
START_SECONDS = 2
MASK_BYTES, FRAME_BYTES = 0.004, 0.5
MODEL_BYTES = 50
"""For each pixel of one frame."""
PROCESS_BYTES = 350e6


class CameraForecast(NamedTuple):
    name: str
    shape: tuple[int, int]
    recordings: list[str]
    seconds: float
    frames: int
    frames_to_do: int
    repeats: int
    clocked: bool
    clock: str
    """Where its times came from."""

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]


@dataclass(frozen=True)
class Forecast:
    cameras: list[CameraForecast]
    failed: dict[str, str]
    passed_over: dict[str, int]
    cores: int
    keep_frames: bool
    too_old: int
    unread: dict[str, str]
    doubts: list[str]
    """`Outcome` explains these two."""

    @property
    def seconds(self) -> tuple[float, float]:
        """If the footage is quiet, and if it is busy."""
        quiet, busy = (
            START_SECONDS
            + self._pixels * (cost + KEEPING_NANOSECONDS * self.keep_frames) / 1e9 / self.cores
            for cost in NANOSECONDS
        )
        return quiet, busy

    @property
    def memory_per_core(self) -> float:
        shapes = (camera.shape for camera in self.cameras if camera.frames_to_do)
        return PROCESS_BYTES + max(map(STAGES[MASKS].working_bytes, shapes), default=0)

    @property
    def disk(self) -> float:
        results = self._pixels * (MASK_BYTES + FRAME_BYTES * self.keep_frames)
        return results + MODEL_BYTES * sum(self._frame_sizes)

    @property
    def _pixels(self) -> int:
        return sum(camera.pixels * camera.frames_to_do for camera in self.cameras)

    @property
    def _frame_sizes(self) -> list[int]:
        return [camera.pixels for camera in self.cameras if camera.frames_to_do]

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for camera in self.cameras:
            yield (
                f"{camera.name}: {camera.shape[1]}x{camera.shape[0]},"
                f" {count(len(camera.recordings), 'recording')},"
                f" {_length(camera.seconds)}{'' if camera.clocked else ' without a clock'},"
                f" {camera.frames_to_do:,} of {count(camera.frames, 'frame')} to do"
            )
            yield from listed([camera.clock] if camera.clocked else [])
            yield from listed(camera.recordings, most=5)
        yield from passed_over(self.passed_over, self.unread)
        yield from in_doubt(self.doubts)
        yield from left_out(sum(camera.repeats for camera in self.cameras))
        yield from pruned_already(self.too_old)
        yield from same_times(camera.name for camera in self.cameras)
        if self.failed:
            yield f"Unreadable: {count(len(self.failed), 'recording')}."
            yield from listed([f"{source}: {reason}" for source, reason in self.failed.items()])
        seconds = sum(camera.seconds for camera in self.cameras)
        yield f"In all: {count(len(self.cameras), 'camera')}, {_length(seconds)} of footage."
        time = " to ".join(dict.fromkeys(map(duration, self.seconds)))
        yield (
            f"Expected on {count(self.cores, 'core')}: time {time},"
            f" memory {size(self.memory_per_core)} a core, disk {size(self.disk)}."
        )
        yield "Nothing was written. Leave out --dry-run to start."


def _length(seconds: float) -> str:
    return f"{seconds / 3600:,.2f} hours" if seconds >= 600 else duration(seconds)


def forecast(
    intake: Intake, store: Store | None, state: State, found: Found, cores: int
) -> Forecast:
    stored = store.cameras if store else {}
    cameras = {
        name: _camera(c.index, c.pending())
        for name, c in stored.items()
        if name not in intake.changed
    }
    for name, edited in intake.changed.items():
        cameras[name] = _camera(
            edited.index, Layout(edited, stored.get(name), sample_margins(state)).to_do()
        )
    failed = {r.source: r.reason for r in intake.unusable if r.state == "failed"}
    skipped = Counter(r.reason for r in intake.unusable if r.state == "skipped")
    return Forecast(
        [cameras[name]._replace(name=intake.titles[name]) for name in sorted(cameras)],
        failed,
        dict(skipped + found.passed_over),
        cores,
        state.recipe.settings.keep_frames,
        intake.too_old,
        found.unread,
        intake.doubts,
    )


def _camera(index: RecordingIndex, to_do: Iterable[Span]) -> CameraForecast:
    files, stretches = (
        [file for day in index.catalogs for file in day.files],
        index.timeline.stretches(),
    )
    return CameraForecast(
        index.camera,
        index.timeline.shape,
        list(dict.fromkeys(file.source for file in files if file.rows)),
        sum(stretch.stop - stretch.start for stretch in stretches) / NS,
        len(index.timeline),
        sum(len(span.rows) for span in to_do),
        len({file.source for file in files if file.note}),
        stretches[-1].clocked,
        clock_of(index.catalogs),
    )
