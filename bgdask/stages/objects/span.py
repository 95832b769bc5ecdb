"""The objects stage for one span: from the blobs of its masks to its rows of the tables.

Objects are followed and judged with the margins in view, and only the span's own part is kept.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.timeline import Rows
from bgdask.io.footage.recording import NS
from bgdask.io.store import tables, variables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.moving import overlap
from bgdask.io.store.records import Record
from bgdask.io.store.schema.objects import BOXES, PARTS, STEPS
from bgdask.io.store.span import StoredSpan
from bgdask.kernels import objects as k
from bgdask.stages.masks.blobs import BlobFinder
from bgdask.stages.objects import tracking
from bgdask.stages.objects.judging import Traits, frame_seconds, judge
from bgdask.stages.stage import Broadcast, Processed, SpanJob

STEP_SECONDS = 0.25


def process(job: SpanJob, broadcast: Broadcast) -> Processed:
    rows = job.timeline.rows(range(len(job.timeline)))
    blobs, staged, earlier = read_blobs(job, rows.time), job.staging(), job.stored.record()
    given = blobs.tobytes(), rows.time.tobytes(), rows.gap.tobytes(), repr(job.own).encode()
    record = Record(job.stage.version, zlib.crc32(b"".join(given)), job=broadcast.rebuild)
    same = earlier and (earlier.version, earlier.input) == (record.version, record.input)
    if earlier and same and not earlier.damaged and not job.rebuild:
        record = earlier
    else:
        staged.tables = find_objects(job, rows, blobs)
    staged.finish(record)
    return Processed(staged)


def read_blobs(job: SpanJob, times: NDArray[np.int64]) -> NDArray[np.void]:
    """Those of the span and its margins, whose rows have `times`."""
    blobs = tables.concatenate([_blobs_of(stored, job, times) for stored in job.inputs])
    return blobs[np.isin(blobs["time"], times)]


def _blobs_of(stored: StoredSpan, job: SpanJob, times: NDArray[np.int64]) -> NDArray[np.void]:
    """From its record or, if that has none, from its masks."""
    if (record := stored.record()) and "blobs" in record.tables:
        return record.tables["blobs"]
    rows = overlap(stored.span.rows, range(job.start, job.start + len(times)))
    array, finder = variables.mask(job.timeline.shape), BlobFinder(job.timeline.shape)
    mask = np.zeros(array.row_shape, np.uint8)
    empty = array.encode(mask[None])[0, 0]
    blocks = ArrayReader(stored.root / stored.camera, array).blocks(rows)
    masks = (chunks for block in blocks for chunks in array.without_damage(block))
    for chunks, time in zip(masks, times[rows.start - job.start :], strict=False):
        if chunks[0] != empty:
            finder.add(array.decode(chunks, mask), time)
    return finder.table()


def find_objects(
    job: SpanJob, rows: Rows, blobs: NDArray[np.void]
) -> dict[tables.Table, tables.Rows]:
    own = job.own
    seconds = (rows.time - rows.time[own.start]) / NS
    seen = tracking.track(blobs, rows.time.searchsorted(blobs["time"]), seconds, rows.gap)
    order = tracking.lasting(seen, seconds)
    seen, names = seen[order], tracking.names(blobs["time"])[order]
    seen[:, k.OBJECT] = np.unique(seen[:, k.OBJECT], return_inverse=True)[1]
    inside = np.flatnonzero((own.start <= seen[:, k.ROW]) & (seen[:, k.ROW] < own.stop))
    starts, stops = tracking.groups(seen[inside, k.OBJECT])
    # A part is named after its last sighting, which the next span also sees, in its margin.
    writer = _Tables(
        job, rows.time, seen[inside], np.repeat(names[inside][stops - 1], stops - starts)
    )

    parts, first = writer.summary(PARTS, starts, stops), inside[starts]
    neighbour = next((s for s in job.inputs if s.span.number == job.stored.span.number - 1), None)
    since = neighbour.span.rows.start - job.start if neighbour else own.start
    goes_on = (first > 0) & (seen[first - 1, k.OBJECT] == seen[first, k.OBJECT])
    parts["follows"] = np.where(goes_on & (seen[first - 1, k.ROW] >= since), names[first - 1], -1)
    parts["frames"] = stops - starts
    parts["area"] = np.rint(np.add.reduceat(seen[inside, k.AREA], starts) / parts["frames"])
    measures, period = (
        tracking.measure(seen, seconds),
        frame_seconds(job.timeline, np.array([own.start])),
    )
    traits = Traits.of(measures, np.arange(len(measures)), period.repeat(len(measures)))
    parts["longest_rest"] = judge(traits, job.timeline.shape)[seen[first, k.OBJECT]]

    steps = writer.steps(seconds, tracking.resting_seconds(seen, seconds)[inside])
    return {PARTS: parts, STEPS: steps, BOXES: writer.boxes()}


class _Tables:
    """Makes rows of the stored tables from the span's own sightings, each of one of `parts`."""

    def __init__(
        self, job: SpanJob, times: NDArray[np.int64], seen: k.Table, parts: k.Table
    ) -> None:
        self._cell, self._first_row = job.stored.span.cell, job.own.start
        self._times, self._seen, self._parts = times, seen, parts

    def summary(self, table: tables.Table, starts: k.Table, stops: k.Table) -> Any:
        """A row for each run of sightings."""
        rows = np.zeros(len(starts), table.dtype)
        first, last = self._seen[starts, k.ROW], self._seen[stops - 1, k.ROW]
        rows["span"], rows["part"] = self._cell, self._parts[starts]
        rows["first"], rows["last"] = first - self._first_row, last - self._first_row
        rows["start"], rows["end"] = self._times[first], self._times[last]
        return rows

    def steps(self, seconds: NDArray[np.float64], rests: NDArray[np.float64]) -> tables.Rows:
        seen = self._seen
        ticks = (seconds[seen[:, k.ROW]] // STEP_SECONDS).astype(np.int64)
        starts, stops = tracking.groups(seen[:, k.OBJECT] * (ticks.max(initial=0) + 1) + ticks)
        steps = self.summary(STEPS, starts, stops)
        steps["box"][:, :2] = np.minimum.reduceat(seen[:, [k.X0, k.Y0]], starts)
        steps["box"][:, 2:] = np.maximum.reduceat(seen[:, [k.X1, k.Y1]], starts)
        boxes = np.repeat(steps["box"], stops - starts, axis=0)
        steps["outline"] = np.bitwise_or.reduceat(k.outlines_within(seen, boxes), starts)
        steps["rest"] = np.minimum.reduceat(rests, starts).clip(max=255)
        return steps

    def boxes(self) -> tables.Rows:
        boxes, rows = np.zeros(len(self._seen), BOXES.dtype), self._seen[:, k.ROW]
        boxes["span"], boxes["part"], boxes["box"] = (
            self._cell,
            self._parts,
            self._seen[:, : k.AREA],
        )
        boxes["row"], boxes["time"] = rows - self._first_row, self._times[rows]
        return boxes
