"""The main job: footage in, a store of masks out."""

import os
import time
from collections.abc import Iterable
from typing import Any

from bgdask.api.catalogue import catalogue
from bgdask.api.forecast import Forecast, forecast
from bgdask.api.outcome import Outcome
from bgdask.api.recipes import Path, Request
from bgdask.api.spans import process
from bgdask.errors import UsageError
from bgdask.io.discover import Found, discover
from bgdask.io.location import locate
from bgdask.io.store import Store
from bgdask.io.store.state import State
from bgdask.io.store.writer import holds_store, writing
from bgdask.runtime.pool import connect
from bgdask.stages.plan import Plan, unfinished, widest_margins
from bgdask.stages.span import Job
from bgdask.stages.subtract import SPAN_SECONDS
from bgdask.words import count

Footage = Path | Iterable[Path]


def run(footage: Footage, out: Path, *, classifier: Path | None = None, **options: Any) -> Outcome:
    """Find what moved in `footage`, and put it in the store `out`, which may hold earlier runs.

    `footage` is files, folders, globs or URLs. `options` are those of `bgdask run`.
    """
    started, root, request = time.monotonic(), locate(out), Request.of(classifier, options)
    recipe = request.continuing(Store.open(root) if holds_store(root) else None)
    found = _discover(footage)
    with (
        connect(request.compute, preload=(process.__module__,)) as pool,
        writing(root, "run", State.new(recipe, SPAN_SECONDS)) as store,
    ):
        recipe = request.continuing(store)
        store.log(f"found {count(len(found.sources), 'recording')}")
        cameras = catalogue(pool, found.sources, recipe.settings, store)
        store.lay_out(recipe, cameras.changed, cameras.unusable, widest_margins(store.state))
        del cameras
        job = Job(store.state.recipes, store.state.current, request.compute.tile)
        plan = Plan(store, unfinished, frozenset(source.url for source in found.sources))
        tally = process(pool, store, plan, job)
        return Outcome.logged(store, tally, time.monotonic() - started, found)


def dry_run(
    footage: Footage, out: Path, *, classifier: Path | None = None, **options: Any
) -> Forecast:
    """What `run` would do with the same arguments. Nothing is written."""
    root, request = locate(out), Request.of(classifier, options)
    store = Store.open(root) if holds_store(root) else None
    recipe, found = request.continuing(store), _discover(footage)
    state = store.state if store and store.cameras else State.new(recipe, SPAN_SECONDS)
    with connect(request.compute) as pool:
        cameras = catalogue(pool, found.sources, recipe.settings, store)
        return forecast(cameras, store, state, found, pool.cores)


def _discover(footage: Footage) -> Found:
    given = [footage] if isinstance(footage, str | os.PathLike) else list(footage)
    found = discover(given)
    if not found.sources:
        raise UsageError(f"there is no footage in {', '.join(map(str, given)) or 'an empty list'}")
    return found
