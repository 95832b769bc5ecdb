"""The main job: footage in, a store of masks out."""

import os
import time
from collections.abc import Iterable
from typing import Any

from bgdask.api.forecast import Forecast, forecast
from bgdask.api.indexing import index_footage
from bgdask.api.outcome import Outcome
from bgdask.api.recipes import Request
from bgdask.api.spans import process
from bgdask.errors import UsageError
from bgdask.io.archive.discover import Found, discover
from bgdask.io.files.location import Location, locate
from bgdask.io.store import Store
from bgdask.io.store.state import State
from bgdask.io.store.writer import Writer, holds_store, writing
from bgdask.runtime.pool import Pool, connect
from bgdask.settings import AnyPath
from bgdask.stages.masks.subtract import SPAN_SECONDS
from bgdask.stages.plan import Plan, unfinished, widest_margins
from bgdask.words import count

Paths = AnyPath | Iterable[AnyPath]


def run(
    footage: Paths, out: AnyPath, *, classifier: AnyPath | None = None, **options: Any
) -> Outcome:
    """Find what moved in `footage`, and put it in the store `out`, which may hold earlier runs.

    `footage` is files, folders, globs or URLs. `options` are those of `bgdask run`.
    """
    started, root, request = time.monotonic(), locate(out), Request.of(classifier, options)
    if_new = State.new(request.continuing(_existing(root)), SPAN_SECONDS)
    found = _discover(footage)
    with (
        connect(request.compute, preload=(process.__module__,)) as pool,
        writing(root, "run", if_new) as store,
    ):
        _index_and_lay_out(pool, found, request, store)
        plan = Plan(store, unfinished, checked=frozenset(source.url for source in found.sources))
        # Each span is decoded, modelled, classified and summarised by `stages.span`.
        tally = process(pool, store, plan, request.compute.tile)
        return Outcome.logged(store, tally, time.monotonic() - started, found)


def dry_run(
    footage: Paths, out: AnyPath, *, classifier: AnyPath | None = None, **options: Any
) -> Forecast:
    """What `run` would do with the same arguments. Nothing is written."""
    root, request = locate(out), Request.of(classifier, options)
    store = _existing(root)
    recipe, found = request.continuing(store), _discover(footage)
    state = store.state if store and store.cameras else State.new(recipe, SPAN_SECONDS)
    with connect(request.compute) as pool:
        cameras = index_footage(pool, found.sources, recipe.settings, store)
        return forecast(cameras, store, state, found, pool.cores)


def _existing(root: Location) -> Store | None:
    return Store.open(root) if holds_store(root) else None


def _index_and_lay_out(pool: Pool, found: Found, request: Request, store: Writer) -> None:
    """Give every frame that was found its row in the store."""
    recipe = request.continuing(store)  # Another run may have ended since the first look.
    store.log(f"found {count(len(found.sources), 'recording')}")
    indexed = index_footage(pool, found.sources, recipe.settings, store)
    store.lay_out(recipe, indexed.changed, indexed.unusable, widest_margins(store.state))


def _discover(footage: Paths) -> Found:
    given = [footage] if isinstance(footage, str | os.PathLike) else list(footage)
    found = discover(given)
    if not found.sources:
        raise UsageError(f"there is no footage in {', '.join(map(str, given)) or 'an empty list'}")
    return found
