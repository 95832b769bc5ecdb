"""A question put to a store, and each camera's answer."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive.names import view_of
from bgdask.io.archive.regions import parse_region
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import NS
from bgdask.io.store import Store
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.tables import concatenate
from bgdask.results.objects import Objects
from bgdask.results.outlines import Area, Steps
from bgdask.results.periods import Absence, Calendar
from bgdask.runtime.progress import say
from bgdask.settings import AnyPath, Query

Events = NDArray[np.void]
EVENT = np.dtype(
    [
        ("first", "i8"),
        ("last", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("box", "i2", 4),
        ("size", "f4"),
    ]
)
"""Its rows, their times, the box around it, and its largest object's area."""


class Answer:
    """What a query finds in one camera."""

    def __init__(self, camera: StoredCamera, query: Query, timezone: str) -> None:
        self.camera, self.query = camera, query
        self.calendar = Calendar(camera, timezone)
        self.periods = self.calendar.periods(query)
        self.asked = [rows for rows in map(self.calendar.rows, self.periods) if rows]
        """The rows that the question covers."""
        self._area = None
        if query.region is not None:
            region = parse_region(query.region)
            region.box(camera.shape)  # Refuses a region that lies outside the picture.
            self._area = Area(region.mask(camera.shape))

    @cached_property
    def objects(self) -> Objects:
        rows = range(self.asked[0].start, self.asked[-1].stop)
        return Objects(self.camera, rows, self.query, self._area)

    @cached_property
    def boxed_objects(self) -> Objects:
        """The same, with their boxes, as far as the padded events reach."""
        padded = self.event_rows()
        rows = range(padded[0].start, padded[-1].stop)
        return Objects(self.camera, rows, self.query, self._area, boxes=True)

    @cached_property
    def events(self) -> Events:
        """In order of time, and not padded."""
        events = concatenate([np.zeros(0, EVENT), *map(self._events_in, self.asked)])
        start, end = (self.camera.timeline.times(events[edge]) for edge in ("first", "last"))
        return events[(end - start) / NS >= self.query.min_duration]

    @cached_property
    def absences(self) -> list[Absence]:
        return [absence for period in self.periods for absence in self.calendar.absences(period)]

    def event_rows(self, default_pad: float = 0) -> list[range]:
        first, last = self.padded(default_pad)
        return list(map(range, first.tolist(), (last + 1).tolist()))

    def padded(self, default_pad: float = 0) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each event's first and last row, padded as far as the footage goes on without a gap."""
        first, stop = self.events["first"], self.events["last"] + 1
        pad = round(NS * (default_pad if self.query.pad is None else self.query.pad))
        if pad:
            timeline, edges = self.camera.timeline, self.calendar.first_rows
            stretch = edges.searchsorted(first, "right")
            early = [timeline.row_at(ns - pad) for ns in timeline.times(first).tolist()]
            late = [timeline.row_at(ns + pad + 1) for ns in timeline.times(stop - 1).tolist()]
            first, stop = np.maximum(early, edges[stretch - 1]), np.minimum(late, edges[stretch])
        return first, stop - 1

    def damaged_recordings(self) -> Iterator[str]:
        """Those in the rows asked about whose damage need not show as lost rows."""
        catalogs = self.camera.index.catalogs
        found = {file.source: file.damage for day in catalogs for file in day.files if file.damage}
        damaged: dict[str, str] = {}
        for rows in self.asked:
            spans = self.camera.spans_in(rows)
            for _, record in self.camera.with_faults(spans):
                found |= {s: fault.reason for s, fault in record.faults.items() if fault.concealed}
            sources = self.camera.timeline.sources(rows) if found else []
            damaged |= {source: found[source] for source in sources if source in found}
        return (f"{source} was read only in part: {reason}" for source, reason in damaged.items())

    def _events_in(self, rows: range) -> Events:
        parts = [self._merge(self._as_events(steps)) for steps in self.objects.steps(rows)]
        return self._merge(concatenate([np.zeros(0, EVENT), *parts]))

    def _as_events(self, steps: Steps) -> Events:
        events = np.empty(len(steps), EVENT)
        for name in ("first", "last", "start", "end", "box", "size"):
            events[name] = steps[name]
        return events

    def _merge(self, parts: Events) -> Events:
        """Join those that overlap or are near, but never across a gap in the footage."""
        if not len(parts):
            return parts
        parts = parts.take(np.argsort(parts["first"], kind="stable"))
        last, end = np.maximum.accumulate(parts["last"]), np.maximum.accumulate(parts["end"])
        apart = parts["first"][1:] > last[:-1] + 1
        apart &= parts["start"][1:] - end[:-1] >= round(min(self.query.merge, 1e9) * NS)
        stretch = self.calendar.first_rows.searchsorted(parts["first"], "right")
        starts = np.flatnonzero(np.concatenate([[True], apart | (np.diff(stretch) > 0)]))
        events = parts.take(starts)
        for name in ("last", "end", "size"):
            events[name] = np.maximum.reduceat(parts[name], starts)
        events["box"][:, :2] = np.minimum.reduceat(parts["box"][:, :2], starts)
        events["box"][:, 2:] = np.maximum.reduceat(parts["box"][:, 2:], starts)
        return events


class Search:
    """Every camera's answer. A camera to which the question cannot apply is named in `notes`."""

    def __init__(self, store: AnyPath, **options: Any) -> None:
        self.query, self.store = Query.of(**options), Store.open(store)
        self.timezone = self.store.settings.timezone
        self.answers: list[Answer] = []
        self._refusals: dict[str, UsageError] = {}
        for camera in dict.fromkeys(
            map(self.store.camera, self.query.camera or self.store.cameras)
        ):
            try:
                self.answers.append(Answer(camera, self.query, self.timezone))
            except UsageError as refusal:
                self._refusals[camera.title] = refusal
        if self._refusals and not self.answers:
            raise next(iter(self._refusals.values()))
        views = {view_of(answer.camera.title) for answer in self.answers}
        if self.query.region is not None and len(views) > 1 and not self.query.camera:
            say(
                f"note: --region takes the same pixels of {len(views)} cameras, which show"
                " different views; choose one with --camera"
            )

    def destination(self, out: AnyPath) -> Path:
        path, root = locate(out).path, self.store.root.path
        if path is None:
            raise UsageError(f"--out must be on this machine, and {out} is not")
        if root and path.resolve().is_relative_to(root.resolve()):
            raise UsageError(f"{out} is inside the store; choose another place for --out")
        return path

    def notes(self) -> list[str]:
        """A line for all footage in which an event could have been missed."""
        absences = [
            f"{answer.camera.title}: {answer.calendar.describe(absence)}"
            for answer in self.answers
            for absence in answer.absences
        ]
        idle = [
            f"{answer.camera.title}: no footage at the times asked about"
            for answer in self.answers
            if not answer.periods
        ]
        return [*self.unread(), *absences, *idle]

    def unread(self) -> list[str]:
        """The notes that have no place on a timeline. A file that failed may be of any time."""
        failed = [recording for recording in self.store.unusable() if recording.state == "failed"]
        return [
            *self.store.broken.values(),
            *(f"{name} was not searched: {why}" for name, why in self._refusals.items()),
            *(f"{recording.source} could not be read: {recording.reason}" for recording in failed),
            *(note for answer in self.answers for note in answer.damaged_recordings()),
        ]
