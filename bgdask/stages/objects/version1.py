"""The first method's objects, which store format 1 kept in the spans' records, as today's tables.

It followed objects within one span only, and left them to be joined and judged when they were read.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.recfunctions import rename_fields
from numpy.typing import NDArray

from bgdask.io.footage.recording import NS
from bgdask.io.store import Span, StoredCamera, tables
from bgdask.io.store.records import OBJECTS
from bgdask.io.store.schema.objects import PARTS, STEPS
from bgdask.kernels import objects as k
from bgdask.stages.masks.blobs import BLOB
from bgdask.stages.objects import tracking
from bgdask.stages.objects.judging import Traits, frame_seconds, judge

VERSION = 1
_JOIN_SECONDS = 1.0


def steps(camera: StoredCamera, spans: list[Span]) -> Iterator[tuple[Span, tables.Rows]]:
    for span, record in camera.records(spans, OBJECTS):
        old, start = record.tables["steps"], camera.timeline.time_of(span.rows.start)
        rows = _converted(STEPS, old, span, start)
        rows["part"] = _converted(PARTS, record.tables["objects"], span, start)["part"][
            old["object"]
        ]
        yield span, rows


def parts(camera: StoredCamera, spans: list[Span]) -> Iterator[tuple[Span, tables.Rows]]:
    """`spans` are consecutive."""
    near = camera.spans[max(spans[0].number - 1, 0) : spans[-1].number + 2]
    near = [
        span
        for span in near
        if getattr(camera.stored(span, OBJECTS).progress, "version", 0) == VERSION
    ]
    old = {span: record.tables["objects"] for span, record in camera.records(near, OBJECTS)}
    firsts = np.array([span.rows.start for span in old])
    starts = dict(zip(old, camera.timeline.times(firsts).tolist(), strict=True))
    new = {span: _converted(PARTS, old[span], span, starts[span]) for span in old}
    counts = list(map(len, old.values()))
    offsets, owners = dict(zip(old, np.cumsum([0, *counts]), strict=False)), np.arange(sum(counts))
    for before, after in pairwise(old):
        if before.rows.stop == after.rows.start and len(old[before]) and len(old[after]):
            lead = (starts[after] - starts[before]) / NS
            tails, heads = _continuations(old[before], old[after], len(before.rows), lead)
            owners[offsets[after] + heads] = owners[offsets[before] + tails]
            new[after]["follows"][heads] = new[before]["part"][tails]
    measures = rename_fields(tables.concatenate(list(old.values())), {"lively": "moving_seconds"})
    periods = np.repeat(frame_seconds(camera.timeline, firsts), counts)
    verdicts = (
        judge(Traits.of(measures, owners, periods), camera.shape)[owners] if len(owners) else owners
    )
    for span in spans:
        new[span]["longest_rest"] = verdicts[offsets[span] :][: len(new[span])]
        yield span, new[span]


def _converted(table: tables.Table, old: NDArray[np.void], span: Span, start: int) -> tables.Rows:
    rows = np.zeros(len(old), table.dtype)
    for name in {"first", "last", "box", "outline", "rest", "area"}.intersection(
        old.dtype.names or ()
    ):
        rows[name] = old[name]
    for name in "start", "end":
        rows[name] = start + np.rint(old[name] * np.float64(1e4)).astype(np.int64) * 10**5
    rows["span"] = span.cell
    if table is PARTS:
        rows["part"], rows["follows"], rows["frames"] = tracking.names(rows["end"]), -1, old["seen"]
    return rows


def _continuations(
    before: NDArray[np.void], after: NDArray[np.void], rows: int, lead: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of an object that ends one span, and one that starts the next, `lead` later."""
    tails = np.flatnonzero((before["end"] > lead - _JOIN_SECONDS) | (before["last"] == rows - 1))
    heads = np.flatnonzero(after["start"] < _JOIN_SECONDS)
    if not (len(tails) and len(heads)):
        return tails[:0], heads[:0]
    blobs = np.ones(len(tails) + len(heads), BLOB)
    blobs["box"] = np.concatenate([before["exit"][tails], after["entry"][heads]])
    wait = lead + after["start"][heads].min() - before["end"][tails].max()
    frames = np.repeat([0, 1], [len(tails), len(heads)])
    found = tracking.track(blobs, frames, np.array([0, wait], float), np.zeros(2, bool))[
        len(tails) :, k.OBJECT
    ]
    return tails[found[found < len(tails)]], heads[found < len(tails)]
