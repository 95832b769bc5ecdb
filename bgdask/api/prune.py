"""Remove the oldest part of a store's history. Footage is never touched."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from bgdask.api.spans import commit
from bgdask.errors import UsageError
from bgdask.io.archive.discover import folder_of
from bgdask.io.archive.names import camera_named
from bgdask.io.archive.times import parse_time
from bgdask.io.files.location import locate
from bgdask.io.store import Span, Store, StoredCamera, paths
from bgdask.io.store.pruned import PRUNED, Pruned
from bgdask.io.store.pruning import clear_traces, without_first
from bgdask.io.store.transaction import Transaction
from bgdask.io.store.writer import Writer, writing
from bgdask.results.periods import Calendar
from bgdask.settings import AnyPath, takes
from bgdask.stages.pipeline import arrays_of, sample_margins
from bgdask.stages.plan import Plan
from bgdask.stages.stage import Broadcast, Stage
from bgdask.upkeep import Retention
from bgdask.words import count

LOGS_KEPT = 20


class Cut(NamedTuple):
    """What goes of one camera."""

    camera: str
    frames: int
    kept: int
    start: str
    end: str


@dataclass(frozen=True)
class Pruning:
    store: str
    cuts: list[Cut]
    undated: list[str]
    """The cameras that are left alone because they have no clock."""
    broken: list[str]
    """Why any camera cannot be pruned."""
    removed: list[str]
    """The cameras that go unread, as their index is lost."""
    dry_run: bool

    @property
    def frames(self) -> int:
        return sum(cut.frames for cut in self.cuts)

    @property
    def exit_status(self) -> int:
        return 1 if self.broken else 0

    def __str__(self) -> str:
        verb = "would remove" if self.dry_run else "removed"
        lines = [
            f"{cut.camera}: {verb} {count(cut.frames, 'frame')}, from {cut.start} to {cut.end};"
            + (f" {cut.kept:,} stay." if cut.kept else " none stay.")
            for cut in self.cuts
        ]
        lines += [f"{name}: {verb} the camera." for name in self.removed]
        lines = lines or ["Nothing is old enough to prune."]
        lines += [f"{name} has no clock, so only --retire prunes it." for name in self.undated]
        last = (
            "Nothing was written. Leave out --dry-run to prune."
            if self.dry_run
            else "No footage was touched."
        )
        return "\n".join([*lines, *self.broken, last])


@takes(Retention)
def prune(
    store: AnyPath,
    *,
    before: str | date | None = None,
    older_than: timedelta | str | None = None,
    retire: bool | None = None,
    camera: str | Sequence[str] | None = None,
    dry_run: bool = False,
) -> Pruning:
    """Remove the masks, frames, plates, objects and models of a time, from all cameras or some.

    Footage of that time that still exists is left out of later runs.

    >>> print(bgdask.prune("gate.zarr", older_than="30d", dry_run=True))
    """
    retention, found = Retention.among(locals()), Store.open(store)
    names = [camera] if isinstance(camera, str) else list(camera or ())
    titles = {name: name for name in found.pruned().cameras} | found.titles
    names = [camera_named(typed, titles) for typed in names]
    cutoff = _cutoff(retention, found.settings.timezone, names)
    planned = _planned(found, names, cutoff, dry_run)
    if dry_run:
        return planned
    with writing(found.root, "prune") as writer:
        planned = _planned(writer, names, cutoff, dry_run)  # A run may have ended since.
        _prune(writer, planned, retired=names if retention.retire else [])
        writer.log(str(planned))
    return planned


def _cutoff(retention: Retention, timezone: str, cameras: list[str]) -> int | None:
    """In nanoseconds. None for all there is."""
    if [retention.before is not None, retention.older_than is not None, retention.retire].count(
        True
    ) != 1:
        raise UsageError("give one of --before, --older-than and --retire")
    if retention.retire and not cameras:
        raise UsageError("--retire removes all of a camera; name it with --camera")
    if retention.older_than is not None:
        return time.time_ns() - retention.older_than // timedelta(microseconds=1) * 1000
    if retention.before is None:
        return None
    if (before := parse_time(retention.before, timezone).utc) is None:
        raise UsageError(
            f"--before {retention.before} is no date; give one like 2024-01-31, or use --older-than"
        )
    return before


def _planned(store: Store, names: list[str], cutoff: int | None, dry_run: bool) -> Pruning:
    emptied = store.pruned().cameras.keys() - store.state.groups.keys()
    chosen = [name for name in names or sorted(store.state.groups) if name not in emptied]
    lost = [name for name in chosen if name in store.broken]
    cuts, undated = [], []
    for camera in (store.camera(name) for name in dict.fromkeys(chosen) if name not in lost):
        calendar, timeline = Calendar(camera, store.settings.timezone), camera.timeline
        rows = len(camera) if cutoff is None else timeline.row_at(cutoff)
        if cutoff is not None and calendar.clock_start is None:
            undated.append(camera.name)
        elif rows and (cutoff is None or cutoff > (calendar.clock_start or 0)):
            times = (calendar.text(timeline.time_of(row)) for row in (0, rows - 1))
            cuts.append(Cut(camera.name, rows, len(camera) - rows, *times))
    broken, removed = ([], lost) if cutoff is None else ([store.broken[name] for name in lost], [])
    return Pruning(str(store.root), cuts, undated, broken, removed, dry_run)


def _prune(store: Writer, planned: Pruning, retired: list[str]) -> None:
    for name in planned.removed:
        store.remove(name)
    pruned, margins, traces = store.pruned(), sample_margins(store.state), Transaction(store.root)
    cameras = [(store.camera(cut.camera), cut.frames) for cut in planned.cuts]
    layouts = [without_first(camera, rows, pruned, margins) for camera, rows in cameras]
    for camera, rows in cameras:
        clear_traces(traces, camera, rows, margins)
    for name in pruned.cameras.keys() & retired:
        pruned.cameras[name] = pruned.cameras[name]._replace(retired=True)
    _forget_deleted(pruned)
    traces.delete(
        *(f"{paths.LOGS}/{name}" for name in (store.root / paths.LOGS).names()[:-LOGS_KEPT])
    )
    store.lay_out(
        layouts, partial(arrays_of, store.settings), {paths.PRUNED: PRUNED.dump(pruned)}, traces
    )
    _finish_cut_spans(store)


def _forget_deleted(pruned: Pruned) -> None:
    """So that what is remembered stays in proportion to the footage that exists."""
    listings: dict[str, set[str]] = {}
    for source, tombstone in [*pruned.files.items()]:
        folder = folder_of(source) if tombstone.images else locate(source).parent
        if folder.url not in listings:
            listings[folder.url] = set(folder.names())
        there = listings[folder.url]
        images = {name: mark for name, mark in tombstone.images.items() if name in there}
        if (
            images
            or (not tombstone.images and locate(source).name in there)
            or tombstone.digest is not None
        ):
            pruned.files[source] = tombstone._replace(images=images)
        else:
            del pruned.files[source]


def _finish_cut_spans(store: Writer) -> None:
    """A camera's first span may have lost rows.

    Its later stages take no time, so they are run here.
    """

    def first_span(camera: StoredCamera, stage: Stage) -> Iterator[tuple[Span, None]]:
        if (
            stage.reads
            and stage.name in store.state.stages
            and not camera.is_done(camera.spans[0], stage.name)
        ):
            yield camera.spans[0], None

    plan, broadcast = Plan(store, first_span), Broadcast(store.state.recipes, store.state.current)
    for job in plan.jobs():
        commit(store, plan, job, job.stage.process(job, broadcast))
