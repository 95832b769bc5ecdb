"""Carry out a plan on the cluster, and commit each span as it arrives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from bgdask.errors import BgdaskError
from bgdask.io.store.writer import Writer
from bgdask.runtime.memory import room_for
from bgdask.runtime.pool import Crashed, Pool, node_threads, reporter
from bgdask.runtime.progress import Bar, progress
from bgdask.runtime.tiles import on_threads
from bgdask.stages.masks.span import Job, Processed, process_span
from bgdask.stages.masks.subtract import warm_up, working_bytes
from bgdask.stages.plan import Plan, SpanTask
from bgdask.words import count


@dataclass
class Tally:
    frames: int = 0
    sources: set[str] = field(default_factory=set)
    frozen: Counter[str] = field(default_factory=Counter)


def process(pool: Pool, store: Writer, plan: Plan, tile: int | None, rebuild: str = "") -> Tally:
    """A span that crashes its worker is tried again, without the files that crash the decoder."""
    job, tally = Job(store.state.recipes, store.state.current, tile, rebuild), Tally()
    if total := plan.frames():
        store.log(f"{count(total, 'frame')} to do")
        with progress("subtracting", total, "frames") as bar:
            crashed = _commit_each(pool, store, plan, job, bar, tally)
            suspects = [task._replace(suspect=True) for task, _ in crashed]
            crashed = _commit_each(pool, store, suspects, job, bar, tally)
        if crashed:
            task, crash = crashed[0]
            raise BgdaskError(
                f"{count(len(crashed), 'span')} could not be done, though no recording is at fault"
                f" ({task.stored}: {crash.reason}); if memory ran out, use fewer --workers"
            )
    return tally


def _commit_each(
    pool: Pool, store: Writer, tasks: Iterable[SpanTask], job: Job, bar: Bar, tally: Tally
) -> list[tuple[SpanTask, Crashed]]:
    crashed = []
    results = pool.map(_on_worker, tasks, job, bar=bar, size=lambda t: len(t.own), warm_up=warm_up)
    for task, result in results:
        if isinstance(result, Crashed):
            crashed.append((task, result))
            store.log(f"{task.stored}: {result.reason}")
            bar.advance(-len(task.own))
            continue
        if result.draft:
            store.commit(result.draft)
            tally.frames += len(task.own)
        tally.sources.update(task.timeline.sources(task.own))
        tally.frozen += result.frozen
    return crashed


def _on_worker(task: SpanTask, job: Job) -> Processed:
    with room_for(working_bytes(task.timeline.shape), node_threads()):
        return process_span(task, job, on_threads(node_threads()), reporter())
