"""The main job: footage in, a store of masks out."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from bgdask.api import WORKER_MODULES
from bgdask.api.forecast import Forecast, forecast
from bgdask.api.intake.intake import Intake, take_in
from bgdask.api.outcome import Outcome, passed_over
from bgdask.api.recipes import Request
from bgdask.api.spans import process
from bgdask.errors import UsageError
from bgdask.io.archive.discover import Found, discover
from bgdask.io.archive.regions import by_group_name
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.files.location import Location, locate
from bgdask.io.store import Store, paths
from bgdask.io.store.layout import Layout
from bgdask.io.store.pruned import PRUNED
from bgdask.io.store.schema.recordings import RECORDING
from bgdask.io.store.state import State
from bgdask.io.store.writer import Writer, holds_store, writing
from bgdask.runtime.pool import Pool, connect
from bgdask.runtime.progress import say
from bgdask.settings import (
    CLOCK_SETTINGS,
    AnyPath,
    Compute,
    DateOrder,
    MetadataClock,
    Paths,
    Rate,
    Settings,
    flag,
    takes,
)
from bgdask.stages.pipeline import arrays_of, sample_margins
from bgdask.stages.plan import pending, unfinished
from bgdask.upkeep import Alerts
from bgdask.words import count


@takes(Settings, Alerts, Compute)
def run(
    footage: Paths,
    out: AnyPath,
    *,
    classifier: AnyPath | None = None,
    fps: Rate | None = None,
    sensitivity: float | None = None,
    absorb: float | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    name_format: Sequence[str] | None = None,
    metadata_clock: MetadataClock | None = None,
    clock_offset: Sequence[str] | None = None,
    camera_pattern: str | None = None,
    ignore: Sequence[str] | None = None,
    keep_frames: bool | None = None,
    only_new_damage: bool | None = None,
    max_silence: timedelta | str | None = None,
    workers: int | None = None,
    tile: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Find what moved in `footage`, and put it in the store `out`, which may hold earlier runs.

    `footage` is files, folders, globs or URLs. `classifier` is a file that `train` wrote.
    A setting that is not given is the store's, or its default for a new store.

    >>> outcome = bgdask.run("/recordings", "gate.zarr", timezone="Europe/Paris")
    >>> print(outcome)
    """
    request, alerts = Request.of(locals()), Alerts.among(locals())
    started, root = time.monotonic(), locate(out)
    recipe = request.continuing(_existing(root))
    if_new, found = State.new(recipe, SPAN_SECONDS), _discover(footage, recipe.settings)
    with (
        connect(request.compute, preload=WORKER_MODULES) as pool,
        writing(root, "run", if_new) as store,
    ):
        intake = _index_and_lay_out(pool, found, request, store)
        # Each span is decoded, modelled, classified and tracked by the stages of `stages.pipeline`.
        # A commit may come upon damage to other spans, which the second round makes again.
        tally = process(pool, store, [unfinished, pending], request.compute.tile)
        return Outcome.logged(store, tally, time.monotonic() - started, found, alerts, intake)


@takes(Settings, Compute)
def dry_run(
    footage: Paths,
    out: AnyPath,
    *,
    classifier: AnyPath | None = None,
    fps: Rate | None = None,
    sensitivity: float | None = None,
    absorb: float | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    name_format: Sequence[str] | None = None,
    metadata_clock: MetadataClock | None = None,
    clock_offset: Sequence[str] | None = None,
    camera_pattern: str | None = None,
    ignore: Sequence[str] | None = None,
    keep_frames: bool | None = None,
    workers: int | None = None,
    tile: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> Forecast:
    """What `run` would do with the same arguments. Nothing is written, and no batch job submitted.

    >>> forecast = bgdask.dry_run("/recordings", "gate.zarr", cluster="slurm.toml")
    >>> [camera.frames_to_do for camera in forecast.cameras]
    """
    request, root = Request.of(locals()), locate(out)
    store = _existing(root)
    recipe = request.continuing(store)
    found = _discover(footage, recipe.settings)
    state = store.state if store and store.has_history else State.new(recipe, SPAN_SECONDS)
    with connect(request.compute) as pool, pool.without_batch_jobs() as indexers:
        intake = take_in(indexers, found.sources, recipe.settings, store)
        return forecast(intake, store, state, found, pool.cores)


def _existing(root: Location) -> Store | None:
    return Store.open(root) if holds_store(root) else None


def _index_and_lay_out(pool: Pool, found: Found, request: Request, store: Writer) -> Intake:
    """Give every frame that was found its row in the store."""
    recipe = request.continuing(store)  # Another run may have ended since the first look.
    store.log(f"found {count(len(found.sources), 'recording')}")
    intake = take_in(pool, found.sources, recipe.settings, store)
    if not store.has_history:
        store.state.recipes.clear()
    else:
        _note_changes(store.settings, recipe.settings)
    ignore = by_group_name(recipe.settings.ignore, intake.titles)
    recipe = replace(request, settings={"ignore": ignore}).over(recipe)
    store.state.current = store.state.add(recipe)
    margins = sample_margins(store.state)
    store.lay_out(
        [
            Layout(edited, store.cameras.get(name), margins, intake.titles[name])
            for name, edited in intake.changed.items()
        ],
        partial(arrays_of, recipe.settings),
        {
            paths.UNUSABLE: list(map(RECORDING.dump, intake.unusable)),
            paths.PRUNED: PRUNED.dump(intake.pruned),
        },
    )
    return intake


def _note_changes(before: Settings, now: Settings) -> None:
    for name in (*CLOCK_SETTINGS, "fps"):
        if getattr(before, name) != getattr(now, name):
            say(
                f"note: the new {flag(name)} holds only for recordings that are added from now on;"
                " to correct those that are stored, give another --out"
            )


def _discover(footage: Paths, settings: Settings) -> Found:
    given = [footage] if isinstance(footage, str | os.PathLike) else list(footage)
    found = discover(given, settings.name_format)
    if not found.sources:
        where = ", ".join(map(str, given)) or "an empty list"
        lines = [f"there is no footage in {where}", *passed_over(found.passed_over, found.unread)]
        raise UsageError("\n".join(lines))
    return found
