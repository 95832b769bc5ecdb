"""The objects that a query counts, joined across spans, and their steps."""

from collections.abc import Iterator
from itertools import pairwise
from math import dist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.recording import NS
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.records import Span
from bgdask.results.judging import ALWAYS, LEAST_SECONDS, NEVER, Traits, judge
from bgdask.results.outlines import Area, Steps
from bgdask.settings import Query

_JOIN_SECONDS, _JOIN_CANDIDATES = 1.0, 16
_STEPS_AT_ONCE = 50_000

STEP = np.dtype(
    [
        *[(name, "i8") for name in ("object", "first", "last")],
        *[(name, "f8") for name in ("start", "end")],
        ("box", "i2", 4),
        ("outline", "u8"),
    ]
)
"""A stored step, in the camera's rows, with seconds and objects counted across spans."""


class Movers:
    """The objects in some rows of a camera that a query counts."""

    def __init__(self, camera: StoredCamera, rows: range, query: Query, area: Area | None) -> None:
        self._camera, self._area = camera, area
        wider = range(max(0, rows.start - 1), min(len(camera), rows.stop + 1))
        inner = camera.spans_in(wider)
        spans = camera.spans[max(0, inner[0].number - 1) : inner[-1].number + 2]
        tables = {span: found["objects"] for span, found in camera.summaries(spans, ["objects"])}
        times = camera.timeline.times(np.array([span.rows.start for span in spans]))
        self._starts = dict(zip(spans, ((times - times[0]) / NS).tolist(), strict=True))
        counts = np.cumsum([0, *map(len, tables.values())]).tolist()
        self._offsets = dict(zip(tables, counts, strict=False))
        self._identity = self._join(tables, counts[-1])
        self.sizes: NDArray[Any] = np.zeros(0)
        """Each object's mean area, by its number."""
        if counts[-1]:
            periods = np.repeat(self._frame_seconds(list(tables)), np.diff(counts))
            traits = Traits.of(concatenate(list(tables.values())), self._identity, periods)
            verdicts = ALWAYS if query.everything else judge(traits, camera.shape)
            self.sizes = traits.area
            self._longest_rest = np.where(self.sizes >= query.min_size, verdicts, NEVER)

    def steps(self, rows: range) -> Iterator[Steps]:
        """Their steps in `rows` and in the region, some spans at a time."""
        batch: dict[Span, Steps] = {}
        count = 0
        for span, found in self._camera.summaries(self._camera.spans_in(rows), ["steps"]):
            batch[span], count = found["steps"], count + len(found["steps"])
            if count >= _STEPS_AT_ONCE:
                yield self._place(batch, rows)
                batch, count = {}, 0
        if count:
            yield self._place(batch, rows)

    def _place(self, batch: dict[Span, Steps], rows: range) -> Steps:
        stored = concatenate(list(batch.values()))
        span = np.repeat(np.arange(len(batch)), [len(steps) for steps in batch.values()])
        origins = [(self._offsets[s], s.rows.start, self._starts[s]) for s in batch]
        offset, row, second = map(np.array, zip(*origins, strict=True))
        identity = self._identity[stored["object"] + offset[span]]
        wanted = stored["rest"] <= self._longest_rest[identity]
        wanted &= stored["last"] + row[span] >= rows.start
        wanted &= stored["first"] + row[span] < rows.stop
        if self._area:
            wanted &= self._area.touched_by(stored)
        stored, span = stored.compress(wanted), span[wanted]
        steps = np.empty(len(stored), STEP)
        steps["object"] = identity[wanted]
        steps["box"], steps["outline"] = stored["box"], stored["outline"]
        for name in ("first", "last"):
            steps[name] = (stored[name] + row[span]).clip(rows.start, rows.stop - 1)
        for name in ("start", "end"):
            steps[name] = stored[name] + second[span]
        return steps

    def _frame_seconds(self, spans: list[Span]) -> NDArray[np.float64]:
        """The time from each span's first frame to the next, or from the one before if less."""
        rows = np.array([span.rows.start for span in spans])
        before, at, after = (
            self._camera.timeline.times((rows + step).clip(0, len(self._camera) - 1))
            for step in (-1, 0, 1)
        )
        waits = np.array([at - before, after - at]) / NS
        return np.nan_to_num(np.where(waits > 0, waits, np.inf).min(axis=0), posinf=LEAST_SECONDS)

    def _join(self, tables: dict[Span, NDArray[np.void]], count: int) -> NDArray[np.int64]:
        """For each span's each object, the number of its first part."""
        identity = np.arange(count)
        for before, after in pairwise(tables):
            if before.rows.stop == after.rows.start and len(tables[before]) and len(tables[after]):
                lead = self._starts[after] - self._starts[before]
                for tail, head in _continuations(tables[before], tables[after], before, lead):
                    identity[self._offsets[after] + head] = identity[self._offsets[before] + tail]
        return identity


def concatenate(tables: list[NDArray[np.void]]) -> NDArray[np.void]:
    """NumPy's own is slow for many tables with fields."""
    return np.frombuffer(b"".join(table.tobytes() for table in tables), tables[0].dtype)


def _continuations(
    before: NDArray[np.void], after: NDArray[np.void], span: Span, lead: float
) -> Iterator[tuple[int, int]]:
    """Pairs of an object that ends with `span` and one that starts the next, `lead` seconds on."""
    ending = (before["end"] > lead - _JOIN_SECONDS) | (before["last"] == len(span.rows) - 1)
    if not ending.any():
        return
    tails = _largest(before, ending, "end", "exit")
    heads = _largest(after, after["start"] < _JOIN_SECONDS, "start", "entry")
    pairs = sorted(
        (apart, tail, head)
        for tail, end, leaving in tails
        for head, start, coming in heads
        if (apart := _apart(leaving, coming)) < 1 + 4 * min(2, lead + start - end)
    )
    used_tails, used_heads = set(), set()
    for _, tail, head in pairs:
        if tail not in used_tails and head not in used_heads:
            used_tails.add(tail)
            used_heads.add(head)
            yield tail, head


def _largest(objects: NDArray[np.void], among: NDArray[np.bool_], *names: str) -> list[Any]:
    chosen = np.flatnonzero(among)
    chosen = chosen[np.argsort(objects["area"][chosen])[-_JOIN_CANDIDATES:]]
    return list(
        zip(chosen.tolist(), *(objects[name][chosen].tolist() for name in names), strict=True)
    )


def _apart(one: list[int], other: list[int]) -> float:
    """The distance between two boxes' corners, in diagonals of the smaller."""
    return dist(one, other) / min(dist(one[:2], one[2:]), dist(other[:2], other[2:]))
