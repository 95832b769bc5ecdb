"""How far each recording has got, and what is wrong with it."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from bgdask.io.footage.recording import Recording
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.moving import overlap
from bgdask.words import count

Standing = Literal["done", "partial", "failed", "pending"]


class RecordingState(NamedTuple):
    source: str
    state: Standing
    reason: str
    cameras: list[str]
    frames: int
    """Its rows, in all of its cameras."""
    pending: int
    lost: int

    @property
    def is_damaged(self) -> bool:
        return self.state in ("partial", "failed")


@dataclass(slots=True)
class _Tally:
    reasons: list[str]
    cameras: list[str]
    damaged: bool = False
    frames: int = 0
    pending: int = 0
    lost: int = 0

    def state(self, source: str) -> RecordingState:
        if not (self.reasons or self.pending):
            return RecordingState(source, "done", "", self.cameras, self.frames, 0, 0)
        state: Standing = "partial" if self.damaged else "done"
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
    """One for each path. If a file has been overwritten, its rows old and new count together."""
    tallies: dict[str, _Tally] = {}
    for camera in cameras:
        _count_rows(camera, tallies)
        _count_faults(camera, tallies)
    states = {source: tally.state(source) for source, tally in tallies.items()}
    for source, reason in ((r.source, r.reason) for r in unusable if r.state == "failed"):
        known = states.get(source) or RecordingState(source, "failed", "", [], 0, 0, 0)
        earlier = f"; its {count(known.frames, 'earlier frame')} stay" if known.frames else ""
        states[source] = known._replace(state="failed", reason=reason + earlier)
    return [states[source] for source in sorted(states)]


def _count_rows(camera: StoredCamera, tallies: dict[str, _Tally]) -> None:
    pending = [span.rows for span in camera.pending()]
    starts, stops = [rows.start for rows in pending], [rows.stop for rows in pending]
    for first, catalog in zip(camera.index.first_rows, camera.index.catalogs, strict=False):
        for source, _, row, frames, _, _, note, damage in catalog.files:
            tally = tallies.get(source) or tallies.setdefault(source, _Tally([], []))
            tally.frames += frames
            if camera.title not in tally.cameras:
                tally.cameras.append(camera.title)
            if damage or note:
                tally.damaged |= bool(damage)
                tally.reasons += [damage, note]
            if pending:
                rows = range(first + row, first + row + frames)
                touching = pending[
                    bisect_right(stops, rows.start) : bisect_right(starts, rows.stop)
                ]
                tally.pending += sum(len(overlap(rows, span)) for span in touching)


def _count_faults(camera: StoredCamera, tallies: dict[str, _Tally]) -> None:
    for _, record in camera.with_faults():
        for source, fault in record.faults.items():
            tally = tallies[source]
            tally.damaged = True
            tally.lost += fault.lost
            tally.reasons.append(fault.reason)
