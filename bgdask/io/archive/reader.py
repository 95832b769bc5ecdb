"""Footage over consecutive rows of a timeline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive.decoding import frames_of, scale_for
from bgdask.io.archive.discover import discover
from bgdask.io.archive.index import index_recording
from bgdask.io.archive.placing import place
from bgdask.io.archive.timeline import Rows, Timeline
from bgdask.io.footage.deep import Scale
from bgdask.io.footage.frames import Box, Frame
from bgdask.io.footage.recording import NS, Segment, Unusable
from bgdask.io.footage.video.decode import Decoded
from bgdask.settings import AnyPath, Settings

DAMAGED = "the file is damaged"


@dataclass
class Loss:
    """The rows of one recording that a FrameReader could not read whole."""

    lost: set[int] = field(default_factory=set)
    concealed: set[int] = field(default_factory=set)
    """The decoder painted over damage in these, or in a frame that they build on."""
    reason: str = DAMAGED


class FrameReader:
    """The `Footage` of a timeline. It opens files only while it is read, and can be pickled."""

    def __init__(self, timeline: Timeline, barred: Mapping[str, str] | None = None) -> None:
        self.timeline = timeline
        self._barred = dict(barred or {})
        self._losses: dict[str, Loss] = {}

    def __reduce__(self) -> tuple[type, tuple[Timeline, dict[str, str]]]:
        return FrameReader, (self.timeline, self._barred)

    def __len__(self) -> int:
        return len(self.timeline)

    @cached_property
    def _rows(self) -> Rows:
        return self.timeline.rows(range(len(self)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.timeline.shape

    @cached_property
    def seconds(self) -> NDArray[np.float64]:
        return (self._rows.time - self._rows.time[0]) / NS

    @property
    def keyframes(self) -> NDArray[np.bool_]:
        return self._rows.keyframe

    @property
    def is_separable(self) -> bool:
        return all(placed.segment.images for placed in self.timeline.placements)

    def losses(self) -> dict[str, Loss]:
        """For each recording, what the reads so far have lost."""
        return dict(self._losses)

    def read(self, rows: NDArray[np.int64], box: Box | None = None) -> Iterator[Frame | None]:
        rows = np.asarray(rows, np.int64)
        distinct, repeats = np.unique(rows, return_counts=True)
        for frame, times in zip(self._read(distinct), repeats.tolist(), strict=True):
            yield from [frame] * times

    def _read(self, rows: NDArray[np.int64]) -> Iterator[Frame | None]:
        for number, own in self.timeline.by_segment(rows):
            placed = self.timeline.placements[number]
            source, done = placed.segment.source, 0
            try:
                for frame, concealed in self._decode(
                    placed.at_hand(), own - placed.row + placed.skip
                ):
                    if frame is None or concealed:
                        loss = self._losses.setdefault(source, Loss())
                        (loss.lost if frame is None else loss.concealed).add(int(own[done]))
                    done += 1
                    yield frame
            except (Unusable, OSError, av.FFmpegError) as error:
                loss = self._losses.setdefault(source, Loss())
                loss.lost.update(own[done:].tolist())
                loss.reason = _reason(error)
                yield from [None] * (len(own) - done)

    def _decode(self, segment: Segment, rows: NDArray[np.int64]) -> Iterator[Decoded[Frame]]:
        if segment.source in self._barred:
            raise Unusable(self._barred[segment.source])
        return frames_of(segment, rows, self._scale if segment.deep else None)

    @cached_property
    def _scale(self) -> Scale:
        """One for all its rows, so that the files in which they lie make no difference."""
        placements = self.timeline.placements
        deep = [p for p in placements if p.segment.deep and p.segment.source not in self._barred]
        return scale_for([(p.at_hand(), range(p.skip, p.skip + p.rows)) for p in deep])


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "the file has been deleted"
    return f"it cannot be read ({error.strerror})" if hasattr(error, "strerror") else str(error)


def open_footage(path: AnyPath, fps: float | None = None) -> FrameReader:
    """All of one video, or of one folder of images, just as a job reads it."""
    sources = discover([path]).sources
    if len(sources) != 1:
        raise UsageError(f"{path} holds {len(sources)} recordings, not one")
    recording = index_recording(sources[0], Settings.of(fps=fps, date_order="dmy"))
    if len({segment.shape for segment in recording.segments}) != 1:
        raise UsageError(f"{path}: {recording.reason or 'its frames differ in size'}")
    return FrameReader(Timeline(place(recording.segments, lambda _: None).placements))
