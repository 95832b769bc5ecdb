"""How far each recording has got, and what is wrong with it."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bgdask.io.footage.recording import Recording
from bgdask.io.store.camera import StoredCamera, overlap
from bgdask.io.store.records import Mark

Progress = Literal["done", "partial", "failed", "pending"]


class RecordingState(NamedTuple):
    source: str
    state: Progress
    reason: str
    cameras: list[str]
    frames: int
    """Its rows, in all of its cameras."""
    pending: int
    lost: int

    @property
    def is_damaged(self) -> bool:
        return self.state in ("partial", "failed")


@dataclass
class _Tally:
    damaged: bool
    reasons: list[str]
    cameras: list[str] = field(default_factory=list)
    frames: int = 0
    pending: int = 0
    lost: int = 0

    def state(self, source: str) -> RecordingState:
        state: Progress = "partial" if self.damaged else "done"
        counts = [f"{self.lost:,} of {self.frames:,} frames lost"] if self.lost else []
        if self.pending:
            state, counts = "pending", [f"{self.pending:,} of {self.frames:,} frames to do"]
        elif self.damaged and self.lost == self.frames:
            state = "failed"
        reason = "; ".join(dict.fromkeys(filter(None, [*self.reasons, *counts])))
        return RecordingState(
            source, state, reason, self.cameras, self.frames, self.pending, self.lost
        )


def recording_states(
    cameras: Iterable[StoredCamera], unusable: list[Recording]
) -> list[RecordingState]:
    tallies = {r.source: _Tally(True, [r.reason]) for r in unusable if r.state == "failed"}
    for camera in cameras:
        for source, recording in camera.ledger.recordings.items():
            tally = _Tally(recording.state == "partial", [recording.reason])
            tallies.setdefault(source, tally).cameras.append(camera.name)
        for (source, *_), note in camera.timeline.repeats.items():
            tallies[source].reasons.append(note)
        _count_rows(camera, tallies)
        _count_faults(camera, tallies)
    return [tallies[source].state(source) for source in sorted(tallies)]


def _count_rows(camera: StoredCamera, tallies: dict[str, _Tally]) -> None:
    pending = [span.rows for span in camera.spans if not span.done]
    starts, stops = [rows.start for rows in pending], [rows.stop for rows in pending]
    for placed in camera.timeline.placements:
        tally, rows = tallies[placed.segment.source], range(placed.row, placed.row + placed.rows)
        touching = pending[bisect_right(stops, rows.start) : bisect_right(starts, rows.stop)]
        tally.frames += len(rows)
        tally.pending += sum(len(overlap(rows, span)) for span in touching)


def _count_faults(camera: StoredCamera, tallies: dict[str, _Tally]) -> None:
    for span in camera.spans:
        if span.mark is Mark.DONE_WITH_FAULTS:
            for source, fault in camera.record(span).faults.items():
                tally = tallies[source]
                tally.damaged = True
                tally.lost += fault.lost
                tally.reasons.append(fault.reason)
