"""Fit the models again and reclassify: all of a store, or some cameras, times and pixels."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from bgdask.api import WORKER_MODULES
from bgdask.api.outcome import Outcome
from bgdask.api.recipes import Request
from bgdask.api.spans import process
from bgdask.errors import BgdaskError, UsageError
from bgdask.io.archive.discover import folder_of
from bgdask.io.archive.regions import check_cameras, parse_region
from bgdask.io.archive.times import Moment, parse_time
from bgdask.io.footage.frames import Box
from bgdask.io.store import Span, Store, StoredCamera
from bgdask.io.store.records import MASKS, Pass
from bgdask.io.store.state import Rebuild, Recipe
from bgdask.io.store.writer import Writer, writing
from bgdask.results.periods import time_on
from bgdask.runtime.pool import connect
from bgdask.settings import AnyPath, Compute, Settings, takes
from bgdask.stages.pipeline import STAGES
from bgdask.stages.plan import pending
from bgdask.stages.stage import Stage


@takes(Settings, Compute, refusal="a rebuild cannot change {}; run the footage into a new store")
def rebuild(
    store: AnyPath,
    *,
    camera: str | Sequence[str] | None = None,
    region: str | Sequence[int] | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    stage: str | None = None,
    outdated: bool = False,
    classifier: AnyPath | None = None,
    sensitivity: float | None = None,
    absorb: float | None = None,
    ignore: Sequence[str] | None = None,
    workers: int | None = None,
    tile: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Make the chosen masks again, with any new `classifier` and settings. No other pixel changes.

    `camera`, the rectangle `region`, `start` and `end` choose the masks; the default is all.
    A setting that is not given stays as the store has it. Objects are made again after the masks;
    `stage="objects"` makes only them, and needs no footage. `outdated` leaves out whatever today's
    methods have made.

    >>> bgdask.rebuild("gate.zarr", start="2024-06-15", end="2024-06-15", sensitivity=0.6)
    """
    request, started, stored = Request.of(locals()), time.monotonic(), Store.open(store)
    check_cameras(request.settings.get("ignore", ()), stored.titles)
    request = request.among(stored.titles)
    choice = _Choice.of(
        stored, camera, region, start, end, _first_stage(stage, request, region), outdated
    )
    if choice.stage == MASKS and (request.settings or request.classifier):
        _check_footage(stored, choice, request.over(stored.state.recipe))
    with (
        connect(request.compute, preload=WORKER_MODULES) as pool,
        writing(stored.root, "rebuild") as writer,
    ):
        recipe = writer.state.add(request.over(writer.state.recipe))
        name, resumed = _begin(writer, f"{choice} with recipe {recipe}")
        choose = partial(choice.spans, recipe=recipe, done_by=name if resumed else None)
        tally = process(pool, writer, [choose], request.compute.tile, name)
        _end(writer, choice, recipe)
        return Outcome.logged(writer, tally, time.monotonic() - started)


def _first_stage(stage: str | None, request: Request, region: object) -> str:
    if stage is not None and stage not in STAGES:
        raise UsageError(f"there is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    if stage not in (None, MASKS) and (
        request.settings or request.classifier or region is not None
    ):
        raise UsageError(
            f"a region, a classifier and settings are for masks, not for --stage {stage}"
        )
    return stage or MASKS


def _check_footage(store: Store, choice: "_Choice", recipe: Recipe) -> None:
    """New settings that could be applied to no frame must not be recorded as if they had been."""
    cameras = [store.camera(name) for name in choice.parts]
    if choice.outdated:
        raise UsageError(
            "--outdated keeps the store's settings; change them in a rebuild of their own"
        )
    recipes = (
        store.state.recipes[camera.group.recipe or store.state.current] for camera in cameras
    )
    if store.settings.keep_frames or all(each == recipe for each in recipes):
        return
    placements = (placed for c in cameras for placed in c.timeline.parts(choice.rows(c)))
    if not any(
        placed.present() or (placed.segment.images and folder_of(placed.segment.source).names())
        for placed in placements
    ):
        example = cameras[0].timeline.placed_at(choice.rows(cameras[0])[-1]).segment.source
        raise BgdaskError(
            f"none of the chosen footage is there, such as {example}; is its disk mounted?"
            " The store and its settings are as they were"
        )


def _begin(store: Writer, what: str) -> tuple[str, bool]:
    """The name of this rebuild, and whether the same one began before and did not end."""
    store.log(f"rebuilding {what}")
    if store.state.rebuild and store.state.rebuild.what == what:
        return store.state.rebuild.name, True
    store.state.rebuild = Rebuild(what, name := uuid.uuid4().hex)
    store.save_state()
    return name, False


def _end(store: Writer, choice: "_Choice", recipe: str) -> None:
    """New footage gets the recipe with which all of its camera, or of the store, was rebuilt."""
    state = store.state
    parts = choice.parts if choice.stage == MASKS and not choice.outdated else {}
    whole = [name for name, part in parts.items() if part == (None, None)]
    if len(whole) == len(store.cameras):
        state.current = recipe
    for name in whole:
        state.groups[name].recipe = "" if recipe == state.current else recipe
    state.rebuild = None
    store.save_state(whole)


@dataclass(frozen=True)
class _Choice:
    parts: dict[str, tuple[Box | None, tuple[int, int] | None]]
    """The region and the period of each chosen camera."""
    stage: str
    """The first to be run."""
    outdated: bool

    @classmethod
    def of(
        cls,
        store: Store,
        cameras: str | Sequence[str] | None,
        region: str | Sequence[int] | None,
        start: str | date | None,
        end: str | date | None,
        stage: str,
        outdated: bool,
    ) -> "_Choice":
        names = [cameras] if isinstance(cameras, str) else cameras or store.cameras
        zone = store.settings.timezone
        since = None if start is None else parse_time(str(start), zone)
        until = None if end is None else parse_time(str(end), zone, end=True)
        parts = {}
        for camera in map(store.camera, names):
            period = _period(camera, since, until)
            if period is None or _rows(camera, period):
                parts[camera.name] = _box(region, camera), period
        if not parts:
            raise UsageError(f"{store.root} has no footage in the chosen time")
        return cls(parts, stage, outdated)

    def __str__(self) -> str:
        return ("" if self.stage == MASKS else f"{self.stage} of ") + "; ".join(
            name + (f" in {tuple(box)}" if box else "") + (f" during {period}" if period else "")
            for name, (box, period) in self.parts.items()
        )

    def rows(self, camera: StoredCamera) -> range:
        period = self.parts[camera.name][1]
        return _rows(camera, period) if period else range(len(camera))

    def spans(
        self, camera: StoredCamera, stage: Stage, recipe: str, done_by: str | None
    ) -> Iterator[tuple[Span, Pass | None]]:
        order = list(STAGES)
        if camera.name not in self.parts or order.index(stage.name) < order.index(self.stage):
            return
        (box, period), rows = self.parts[camera.name], self.rows(camera)
        if stage.reads:  # An interrupted rebuild may have left some in the margins.
            yield from pending(camera, stage)
        for span in camera.spans_in(rows):
            stored = camera.stored(span, stage.name)
            if self.outdated:  # It is made again as it was made before.
                if stored.progress and stored.progress.version < stage.version:
                    yield span, None
            elif not (done_by and stored.done and getattr(stored.record(), "job", "") == done_by):
                inside = rows.start <= span.rows.start and span.rows.stop <= rows.stop
                yield span, Pass(recipe, box, None if inside else period)


def _box(region: str | Sequence[int] | None, camera: StoredCamera) -> Box | None:
    if region is None:
        return None
    parsed = parse_region(region if isinstance(region, str) else ",".join(map(str, region)))
    box = parsed.box(camera.shape)
    if not parsed.mask(camera.shape)[box.slices].all():
        raise UsageError("the region of a rebuild is a rectangle: X0,Y0,X1,Y1")
    return None if box == (0, 0, *camera.shape[::-1]) else box


def _period(
    camera: StoredCamera, start: Moment | None, end: Moment | None
) -> tuple[int, int] | None:
    if start is None and end is None:
        return None
    first, last = map(camera.timeline.time_of, (0, len(camera) - 1))
    if (
        any(each and each.clocked for each in (start, end))
        and not camera.timeline.placements[-1].clocked
    ):
        return first, first  # A camera without a clock has no footage of any date.
    return time_on(camera, start) if start else first, time_on(camera, end) if end else last + 1


def _rows(camera: StoredCamera, period: tuple[int, int]) -> range:
    return range(*map(camera.timeline.row_at, period))
