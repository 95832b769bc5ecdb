"""Which spans need work, and in what order. A span's job is made only when it is to be sent."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from bgdask.io.store import Span, Store, StoredCamera
from bgdask.io.store.records import Pass
from bgdask.io.store.span import StoredSpan
from bgdask.stages.pipeline import STAGES
from bgdask.stages.stage import SpanJob, Stage

Choice = Callable[[StoredCamera, Stage], Iterable[tuple[Span, Pass | None]]]
"""Gives the spans of a camera that a stage is to do, each with what a rebuild asks of it."""


class Plan:
    """A span's turn comes when the stage before has done all that it reads."""

    def __init__(self, store: Store, choose: Choice) -> None:
        self._store = store
        self._to_do = {
            (name, stage.name): dict(choose(camera, stage))
            for name, camera in store.cameras.items()
            for stage in STAGES.values()
        }
        self.finished = 0
        self._sent: set[tuple[str, str, Span]] = set()
        self._next: deque[tuple[str, Stage, Span]] = deque()

    def frames(self, stage: str) -> int:
        spans = (span for (_, name), own in self._to_do.items() if name == stage for span in own)
        return sum(len(span.rows) for span in spans)

    def jobs(self) -> Iterator[SpanJob]:
        """Those whose turn has come.

        Call it again after the last is finished, until it gives none.
        """
        for (camera, stage), spans in self._to_do.items():
            for span in list(spans):
                self._next.append((camera, STAGES[stage], span))
                while self._next:
                    yield from self._job(*self._next.popleft())

    def outdated_by(self, job: SpanJob) -> list[StoredSpan]:
        """The results of later stages that are made from a job's."""
        camera, rows = self._store.camera(job.stored.camera), job.stored.span.rows
        return [
            camera.stored(span, stage.name)
            for stage in STAGES.values()
            if stage.reads == job.stage.name
            for span in camera.index.spans_reaching(rows, stage.margins(self._store.state))
        ]

    def finish(self, job: SpanJob, outdated: list[StoredSpan]) -> None:
        key = job.stored.camera, job.stage.name
        del self._to_do[key][job.stored.span]
        self._sent.remove((*key, job.stored.span))
        self.finished += 1
        for stored in outdated:
            self._to_do[stored.camera, stored.stage].setdefault(stored.span, None)
            self._next.append((stored.camera, STAGES[stored.stage], stored.span))

    def _job(self, name: str, stage: Stage, span: Span) -> Iterator[SpanJob]:
        camera, to_do = self._store.camera(name), self._to_do[name, stage.name]
        if span not in to_do or (name, stage.name, span) in self._sent:
            return
        if stage.reads and (
            span in self._to_do[name, stage.reads] or not camera.is_done(span, stage.reads)
        ):
            return
        job = job_for(camera, stage, span)._replace(rebuild=to_do[span])
        near = camera.spans_in(range(job.start, job.start + len(job.timeline)))
        if not stage.reads or self._to_do[name, stage.reads].keys().isdisjoint(near):
            self._sent.add((name, stage.name, span))
            yield job


def job_for(camera: StoredCamera, stage: Stage, span: Span) -> SpanJob:
    rows = camera.timeline.around(span.rows, *stage.margins(camera.state))
    inputs = (camera.stored(near, stage.reads) for near in camera.spans_in(rows) if stage.reads)
    done = tuple(stored for stored in inputs if stored.done)
    return SpanJob(
        stage, camera.stored(span, stage.name), camera.timeline.cut(rows), rows.start, done
    )


def pending(camera: StoredCamera, stage: Stage) -> Iterator[tuple[Span, None]]:
    return ((span, None) for span in camera.pending(stage.name))


def unfinished(camera: StoredCamera, stage: Stage) -> Iterator[tuple[Span, None]]:
    """Spans that are not done, and those done without a recording that has since come back."""
    yield from pending(camera, stage)
    for span, record in camera.with_faults() if stage.reads is None else ():
        if record.absent:
            rows = camera.timeline.around(span.rows, *stage.margins(camera.state))
            absent = {p.segment.source for p in camera.timeline.parts(rows) if not p.present()}
            if len(absent) < len(record.absent):
                yield span, None
