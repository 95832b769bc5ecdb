"""The objects that a query counts, with their steps and boxes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bgdask.io.store import Span, StoredCamera
from bgdask.io.store.schema.objects import BOXES, PARTS, STEPS
from bgdask.io.store.tables import Rows, concatenate
from bgdask.results.outlines import Area, Steps
from bgdask.settings import Query
from bgdask.stages.objects.judging import ALWAYS, NEVER
from bgdask.stages.objects.reading import ObjectTables

_STEPS_AT_ONCE = 50_000

STEP = np.dtype(
    [
        *[(name, "i8") for name in ("part", "first", "last", "start", "end")],
        ("box", "i2", 4),
        ("outline", "u8"),
        ("size", "f8"),
    ]
)
"""A stored step, in the camera's rows, with the mean area of its whole object."""
BOX = np.dtype([("row", "i8"), ("id", "i8"), ("box", "i2", 4)])


class Objects:
    """The objects that are seen in some rows of a camera.

    An object's id is that of its first part.
    """

    def __init__(
        self,
        camera: StoredCamera,
        rows: range,
        query: Query,
        area: Area | None,
        boxes: bool = False,
    ) -> None:
        self._camera, self._area, self._tables = camera, area, ObjectTables(camera, boxes=boxes)
        spans = camera.spans_in(rows)
        parts = concatenate(
            [self._parts(spans), *self._beyond(spans[0], -1), *self._beyond(spans[-1], 1)]
        )
        parts = parts[np.argsort(parts["part"])]
        self._names, owners = parts["part"].copy(), _first_parts(parts)
        self._ids = self._names[owners]
        frames = np.bincount(owners, parts["frames"])[owners]
        self._sizes = (
            np.bincount(owners, parts["area"] * parts["frames"].astype(float))[owners] / frames
        )
        verdicts = np.full(len(parts), ALWAYS if query.everything else NEVER)
        np.maximum.at(verdicts, owners, parts["longest_rest"])
        self._longest_rest = np.where(self._sizes >= query.min_size, verdicts[owners], NEVER)

    def _parts(self, spans: list[Span]) -> Rows:
        return concatenate(
            [np.zeros(0, PARTS.dtype), *(rows for _, rows in self._tables.read(PARTS, spans))]
        )

    def _beyond(self, edge: Span, step: int) -> Iterator[Rows]:
        """The other parts of a span's objects: in the spans before it, or in those after."""
        parts, spans = self._parts([edge]), self._camera.spans
        for number in range(edge.number + step, len(spans) if step > 0 else -1, step):
            if not (_leading(parts) if step > 0 else parts["follows"] >= 0).any():
                return
            near = self._parts([spans[number]])
            if step > 0:
                parts = near[np.isin(near["follows"], parts["part"][_leading(parts)])]
            else:
                parts = near[np.isin(near["part"], parts["follows"]) & _leading(near)]
            yield parts

    def steps(self, rows: range) -> Iterator[Steps]:
        """Their steps in `rows` and in the region, some spans at a time."""
        batch: dict[Span, Rows] = {}
        count, spans = 0, self._camera.spans_in(rows) if len(self._names) else []
        for span, found in self._tables.read(STEPS, spans):
            batch[span], count = found, count + len(found)
            if count >= _STEPS_AT_ONCE:
                yield self._wanted(batch, rows)
                batch, count = {}, 0
        if count:
            yield self._wanted(batch, rows)

    def boxes(self, span: Span) -> NDArray[np.void]:
        """The box of each in each frame of those steps in a span, in order of row and id."""
        found = [np.zeros(0, BOX)]
        for steps in self.steps(span.rows):
            ((_, stored),) = self._tables.read(BOXES, [span])
            parts, rows = self._names.searchsorted(stored["part"]), stored["row"] + span.rows.start
            # With the part and the row in one number, a step is a range.
            keys = parts * len(self._camera) + rows
            base = self._names.searchsorted(steps["part"]) * len(self._camera)
            firsts, lasts = np.sort(base + steps["first"]), np.sort(base + steps["last"])
            wanted = firsts.searchsorted(keys, "right") > lasts.searchsorted(keys)
            found.append(boxes := np.empty(np.count_nonzero(wanted), BOX))
            boxes["row"], boxes["id"], boxes["box"] = (
                rows[wanted],
                self._ids[parts[wanted]],
                stored["box"][wanted],
            )
        boxes = concatenate(found)
        return boxes[np.lexsort((boxes["id"], boxes["row"]))]

    def _wanted(self, batch: dict[Span, Rows], rows: range) -> Steps:
        stored = concatenate(list(batch.values()))
        origins = np.repeat([span.rows.start for span in batch], list(map(len, batch.values())))
        parts = self._names.searchsorted(stored["part"]).clip(max=len(self._names) - 1)
        wanted = (
            self._names[parts] == stored["part"]
        )  # A run may have written the span again since.
        wanted &= stored["rest"] <= self._longest_rest[parts]
        wanted &= (stored["last"] + origins >= rows.start) & (stored["first"] + origins < rows.stop)
        if self._area:
            wanted &= self._area.touched_by(stored)
        stored, origins = stored.compress(wanted), origins[wanted]
        steps = np.empty(len(stored), STEP)
        steps["size"] = self._sizes[parts[wanted]]
        for name in "part", "start", "end", "box", "outline":
            steps[name] = stored[name]
        for name in "first", "last":
            steps[name] = (stored[name] + origins).clip(rows.start, rows.stop - 1)
        return steps


def _leading(parts: Rows) -> NDArray[np.bool_]:
    """What is passed over has no later part, or a burned-in clock would never end."""
    return parts["longest_rest"] > NEVER


def _first_parts(parts: Rows) -> NDArray[np.intp]:
    """For each of `parts`, which are in order, the place of its object's first."""
    earlier = parts["part"].searchsorted(parts["follows"]).clip(max=len(parts) - 1)
    linked = (parts["part"][earlier] == parts["follows"]) & _leading(parts)[earlier]
    owners = np.where(linked, earlier, np.arange(len(parts)))
    while not np.array_equal(further := owners[owners], owners):
        owners = further
    return owners
