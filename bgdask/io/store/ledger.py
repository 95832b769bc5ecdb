"""The recordings that a camera's rows stand for."""

from dataclasses import dataclass
from typing import Any

from bgdask.io.recording import Clip, Recording


@dataclass(frozen=True)
class Ledger:
    recordings: dict[str, Recording]
    clips: list[Clip]
    """Those of their clips that this camera shows."""

    def to_json(self) -> dict[str, Any]:
        return {
            "recordings": [recording.to_json() for recording in self.recordings.values()],
            "clips": [clip.key for clip in self.clips],
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Ledger":
        recordings = [Recording.from_json(recording) for recording in document["recordings"]]
        clips = {clip.key: clip for recording in recordings for clip in recording.clips}
        return cls(
            {recording.source: recording for recording in recordings},
            [clips[source, first] for source, first in document["clips"]],
        )
