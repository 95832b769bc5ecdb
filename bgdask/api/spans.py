"""Carry out a plan on the cluster, and commit each span as it arrives."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bgdask.errors import BgdaskError
from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.timeline import Timeline
from bgdask.io.store.records import MASKS
from bgdask.io.store.writer import Writer
from bgdask.runtime.memory import room_for
from bgdask.runtime.pool import Crashed, Pool, node_threads, reporter
from bgdask.runtime.progress import Bar, progress
from bgdask.runtime.tiles import on_threads
from bgdask.stages.pipeline import STAGES, arrays_of, warm_up
from bgdask.stages.plan import Choice, Plan
from bgdask.stages.stage import Broadcast, Processed, SpanJob
from bgdask.words import count


@dataclass
class Tally:
    frames: Counter[str] = field(default_factory=Counter)
    """By stage."""
    sources: set[str] = field(default_factory=set)
    frozen: Counter[str] = field(default_factory=Counter)


def process(
    pool: Pool, store: Writer, choices: Iterable[Choice], tile: int | None, rebuild: str = ""
) -> Tally:
    """Each choice is made once the work of the one before is done."""
    store.declare(list(STAGES), partial(arrays_of, store.settings))
    broadcast, tally = Broadcast(store.state.recipes, store.state.current, tile, rebuild), Tally()
    for choose in choices:
        plan = Plan(store, choose)
        if shown := next((stage for stage in STAGES if plan.frames(stage)), None):
            store.log(f"{shown} of {count(plan.frames(shown), 'frame')} to do")
            with progress("subtracting" if shown == MASKS else shown, plan.frames(shown)) as bar:
                _Driver(pool, store, plan, broadcast, tally, bar, shown).run()
    return tally


@dataclass(frozen=True)
class _Driver:
    pool: Pool
    store: Writer
    plan: Plan
    broadcast: Broadcast
    tally: Tally
    bar: Bar
    shown: str
    """The stage whose frames the bar counts."""

    def run(self) -> None:
        """A span that crashes its worker is tried again, without the files that are to blame."""
        failed: list[tuple[SpanJob, Crashed]] = []
        while True:
            before = self.plan.finished
            crashed = self._commit_each(self.plan.jobs())
            failed += self._commit_each(
                job._replace(barred=self._killers(job)) for job, _ in crashed
            )
            if self.plan.finished == before:
                break
        if failed:
            job, crash = failed[0]
            raise BgdaskError(
                f"{count(len(failed), 'span')} could not be done, though no recording is at fault"
                f" ({job.stored}: {crash.reason}); if memory ran out, use fewer --workers"
            )

    def _size(self, job: SpanJob) -> int:
        return len(job.own) * (job.stage.name == self.shown)

    def _commit_each(self, jobs: Iterable[SpanJob]) -> list[tuple[SpanJob, Crashed]]:
        crashed = []
        results = self.pool.map(
            _on_worker, jobs, self.broadcast, bar=self.bar, size=self._size, warm_up=warm_up
        )
        for job, result in results:
            if isinstance(result, Crashed):
                crashed.append((job, result))
                self.store.log(f"{job.stored}: {result.reason}")
                self.bar.advance(-self._size(job))
                continue
            commit(self.store, self.plan, job, result)
            self.tally.frames[job.stage.name] += len(job.own) if result.staged else 0
            self.tally.frozen.update(result.frozen)
            if job.stage.reads is None:
                self.tally.sources.update(job.timeline.sources(job.own))
        return crashed

    def _killers(self, job: SpanJob) -> dict[str, str]:
        """Read each of its recordings alone."""
        alone = [
            Timeline([placed]) for placed in job.timeline.placements if job.stage.reads is None
        ]
        return {
            timeline.placements[0].segment.source: f"the decoder cannot read it: {result.reason}"
            for timeline, result in self.pool.map(_decode, alone)
            if isinstance(result, Crashed)
        }


def commit(store: Writer, plan: Plan, job: SpanJob, result: Processed) -> None:
    outdated = plan.outdated_by(job) if result.staged else []
    if result.staged:
        store.commit(result.staged, outdated)
    plan.finish(job, outdated)


def _on_worker(job: SpanJob, broadcast: Broadcast) -> Processed:
    with room_for(job.stage.working_bytes(job.timeline.shape), node_threads()):
        here = replace(broadcast, parallel=on_threads(node_threads()), advance=reporter())
        return job.stage.process(job, here)


def _decode(timeline: Timeline) -> None:
    deque(FrameReader(timeline).read(np.arange(len(timeline))), maxlen=0)
