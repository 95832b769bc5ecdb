"""A span's recordings: which are there, and what went wrong in reading them."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.archive.reader import FrameReader, Loss
from bgdask.io.store.records import Fault, Pass
from bgdask.stages.stage import SpanJob

GONE = "it was deleted or changed before it could be processed"


class Sources:
    def __init__(self, job: SpanJob) -> None:
        self._job, placements = job, job.timeline.placements
        self.rows = job.timeline.rows(job.own)
        self.names = np.array([placed.segment.source for placed in placements], object)[
            self.rows.placed
        ]
        """The recording of each of the span's rows."""
        self._missing = np.array([placed.present() is None for placed in placements])

    @property
    def absent(self) -> list[str]:
        """The recordings of which no copy is left."""
        placements = self._job.timeline.placements
        return _names(placements[number] for number in np.flatnonzero(self._missing).tolist())

    @property
    def gone(self) -> NDArray[np.bool_]:
        """The span's rows that are of those."""
        return self._missing[self.rows.placed]

    def reader(self) -> FrameReader:
        return FrameReader(self._job.timeline, self._job.barred)

    def look_again(self, reader: FrameReader) -> None:
        """A file may have gone, or grown, while it was being read."""
        for number, placed in enumerate(self._job.timeline.placements):
            if placed.segment.source in reader.losses():
                self._missing[number] |= placed.present() is None

    def chosen(self, application: Pass) -> NDArray[np.bool_]:
        start, end = application.period or (self.rows.time[0], self.rows.time[-1] + 1)
        return (start <= self.rows.time) & (self.rows.time < end)

    def count(self, rows: NDArray[np.bool_]) -> Counter[str]:
        return Counter(self.names[rows])

    def faults(
        self, reader: FrameReader | None, lost: NDArray[np.bool_], earlier: dict[str, Fault]
    ) -> dict[str, Fault]:
        """Of a recording that no `reader` has decoded this time, the `earlier` fault holds."""
        counts, gone, faults = self.count(lost), self.count(self.gone), {}
        for source in dict.fromkeys(self.names):
            loss = reader.losses().get(source, Loss(reason="")) if reader else Loss(reason="")
            concealed = sum(row in self._job.own for row in loss.concealed)
            fault = Fault(counts[source], concealed, GONE if source in gone else loss.reason)
            if reader is None or source in gone:
                fault = earlier.get(source, fault)._replace(lost=counts[source])
            if fault.lost or fault.concealed:
                faults[source] = fault._replace(reason=fault.reason or "frames are missing")
        return faults


def _names(placements: Iterable[PlacedSegment]) -> list[str]:
    return sorted({placed.segment.source for placed in placements})
