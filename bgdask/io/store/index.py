"""The recordings that a camera's rows stand for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bgdask.io.archive.placing import PlacedSegment
from bgdask.io.archive.timeline import Timeline
from bgdask.io.footage.recording import Recording, Segment
from bgdask.io.store.schema.recordings import RECORDING


@dataclass(frozen=True)
class RecordingIndex:
    recordings: dict[str, Recording]
    segments: list[Segment]
    """Those of their segments that this camera shows."""
    placed: Timeline | None = field(default=None, compare=False)
    """A stored timeline, which must stay as it is even if the rules for placing segments change."""
    lags: dict[str, float | None] = field(default_factory=dict)
    """What comparing segments that overlap has shown, by `Overlap.key`."""

    @cached_property
    def timeline(self) -> Timeline:
        return self.placed or Timeline.of(self.segments, lambda pair: self.lags.get(pair.key))

    def to_json(self) -> dict[str, Any]:
        numbers = {segment.key: number for number, segment in enumerate(self.segments)}
        return {
            "recordings": [RECORDING.dump(recording) for recording in self.recordings.values()],
            "segments": [(s.source, s.first, *[s.track] * bool(s.track)) for s in self.segments],
            "placements": [
                (numbers[placed.segment.key], *placed[1:]) for placed in self.timeline.placements
            ],
            "repeats": [(numbers[key], note) for key, note in self.timeline.repeats.items()],
            "lags": self.lags,
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "RecordingIndex":
        recordings = {r["source"]: RECORDING.load(r) for r in document["recordings"]}
        by_key = {
            (segment.source, segment.first, *[segment.track] * bool(segment.track)): segment
            for recording in recordings.values()
            for segment in recording.segments
        }
        segments = [by_key[tuple(key)] for key in document["segments"]]
        placements = tuple(
            PlacedSegment(segments[number], *rest) for number, *rest in document["placements"]
        )
        repeats = {segments[number].key: note for number, note in document["repeats"]}
        return cls(recordings, segments, Timeline(placements, repeats), document["lags"])
