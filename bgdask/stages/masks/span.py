"""The unit of work: one span, from its recordings to a draft of its results."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.discover import is_present
from bgdask.io.archive.probe import killers
from bgdask.io.archive.reader import FrameReader, Loss
from bgdask.io.archive.regions import ignored
from bgdask.io.footage.frames import Box, Footage, Frame
from bgdask.io.footage.recording import BT601
from bgdask.io.store import variables
from bgdask.io.store.frames import KeptFootage, keep_frames
from bgdask.io.store.records import Fault, Pass, Record
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Recipe
from bgdask.kernels.forms import POSE
from bgdask.models.classifier import Classifier
from bgdask.stages.masks.sink import MaskSink
from bgdask.stages.masks.subtract import Subtraction
from bgdask.stages.objects.summarise import Summariser
from bgdask.stages.plan import SpanTask
from bgdask.tasks import Parallel, serial

GONE = "it was deleted or changed before it could be processed"


@dataclass(frozen=True)
class Job:
    """What is broadcast to all the spans of a run."""

    recipes: dict[str, Recipe]
    current: str
    tile: int | None = None
    rebuild: str = ""
    """Names the rebuild, so that one that is interrupted can go on where it stopped."""

    @property
    def keeps_frames(self) -> bool:
        return self.recipes[self.current].settings.keep_frames


class Processed(NamedTuple):
    draft: StagedSpan | None
    """None if the span is best left as it is."""
    frozen: Counter[str]
    """For each recording that can no longer be read, the rows that kept their masks."""


def process_span(
    task: SpanTask,
    job: Job,
    parallel: Parallel = serial,
    advance: Callable[[float], None] = lambda _: None,
) -> Processed:
    work = _Work(task, job, parallel, advance)
    if work.is_frozen():
        return Processed(None, work.rows_of_absent())
    if not work.builds_on_earlier:
        work.write_coordinates()
        if job.keeps_frames:
            work.write_frames()
    for application in work.passes():
        work.apply(application)
    return work.finish()


class _Work:
    """The state of one span while it is processed."""

    def __init__(
        self, task: SpanTask, job: Job, parallel: Parallel, advance: Callable[[float], None]
    ) -> None:
        self.task, self.job, self.parallel, self.advance = task, job, parallel, advance
        self.stored, self.timeline, self.shape = task.stored, task.timeline, task.timeline.shape
        self.draft = StagedSpan(self.stored.root, self.stored.camera, self.stored.span)
        self.rows = self.timeline.rows(task.own)
        names = np.array([placed.segment.source for placed in self.timeline.placements], object)
        self.sources = names[self.rows.placed]
        self.fingerprints = {
            placed.segment.source: placed.segment.fingerprint for placed in self.timeline.placements
        }
        self.absent = self._gone(self.fingerprints.keys() - task.checked)
        self.unreadable = dict.fromkeys(self.absent, GONE)
        if task.suspect:
            self.unreadable |= killers(FrameReader(self.timeline, self.unreadable))
        self.earlier = (self.stored.span.mark and self.stored.record()) or Record()
        self.builds_on_earlier = bool(
            task.rebuild and self.stored.span.done and not self.stored.damage(frames=False)
        )
        self.losses: dict[str, Loss] = {}
        self.sink: MaskSink
        self.summariser: Summariser

    @property
    def reads_kept_frames(self) -> bool:
        return self.job.keeps_frames and (self.builds_on_earlier or bool(self.absent))

    def is_frozen(self) -> bool:
        """Whether a rebuild, for want of footage, could only make the span worse."""
        if not (self.builds_on_earlier and self.absent) or self.job.keeps_frames:
            return False
        assert self.task.rebuild
        same_recipe = {made.recipe for made in self.earlier.made} == {self.task.rebuild.recipe}
        return same_recipe or set(self.sources) <= set(self.absent)

    def rows_of_absent(self) -> Counter[str]:
        chosen = self.sources[self._chosen(self.task.rebuild or Pass(""))]
        return Counter(source for source in chosen if source in self.absent)

    def history(self) -> list[Pass]:
        made = self.earlier.made or [Pass(self.stored.group.recipe or self.job.current)]
        if new := self.task.rebuild:
            return [*(old for old in made if old[1:] != new[1:] or old.is_whole), new]
        return made

    def passes(self) -> list[Pass]:
        """A span that is done again gets what it had before, rebuilds and all."""
        return self.history()[-1:] if self.builds_on_earlier else _since_whole(self.history())

    def write_coordinates(self) -> None:
        clock = np.where(self.rows.clocked, self.rows.time, variables.NO_CLOCK)
        self.draft.put(variables.TIME, clock)
        # A name need not be valid UTF-8, but a Zarr string must.
        text = {name: name.encode(errors="backslashreplace").decode() for name in self.fingerprints}
        self.draft.put(variables.RECORDING, np.array([text[name] for name in self.sources], object))
        self.draft.put(variables.FRAME, self.rows.frame)
        self.draft.put(variables.OFFSET, self.rows.offset)
        self.draft.put(variables.SPAN_TIME, clock[:1])
        self.draft.put(variables.SPAN_ROWS, np.array([len(clock)]))

    def write_frames(self) -> None:
        frames = FrameReader(self.timeline, self.unreadable).read(np.array(self.task.own))
        for count in keep_frames(self.draft, frames, self.shape, self.parallel):
            self.advance(count / self._steps)

    def apply(self, application: Pass) -> None:
        """Model, classify and summarise with one recipe."""
        recipe, rows = self.job.recipes[application.recipe], self.task.own
        recordings = FrameReader(self.timeline, self.unreadable)
        footage: Footage = recordings
        if self.reads_kept_frames:
            folder = self.stored.root / self.stored.camera
            footage = KeptFootage(folder, recordings, self.task.start)
        self.summariser = Summariser(self.shape, footage.seconds[rows.start : rows.stop])
        self.sink = MaskSink(
            self.draft,
            self.summariser,
            self.shape,
            chosen=self._chosen(application),
            region=application.region,
            ignored=ignored(recipe.settings.ignore, self.stored.camera, self.shape),
        )
        result = Subtraction(
            footage,
            rows,
            recipe.settings,
            Classifier.from_json(recipe.classifier),
            parallel=self.parallel,
            tile=self.job.tile,
            region=application.region,
            poses=self._poses() if self._can_reuse_poses(application) else None,
        )
        for first, masks in result:
            self._take(first, masks)
        self.losses = {
            source: replace(loss, concealed={row for row in loss.concealed if row in rows})
            for source, loss in recordings.losses().items()
        }
        if application.is_whole:
            self._write_poses(result.poses)
        self._write_model(result, application.region)

    def finish(self) -> Processed:
        frozen = Counter(self.sources[self.sink.frozen])
        edges = np.flatnonzero(np.diff(self.sink.lost, prepend=False, append=False)).tolist()
        from_store = self.builds_on_earlier and self.job.keeps_frames
        record = Record(
            made=list(dict.fromkeys(self.history())) if frozen else _since_whole(self.history()),
            job=self.job.rebuild,
            checksums=self.earlier.checksums if self.builds_on_earlier else {},
            lost=list(zip(edges[::2], edges[1::2], strict=True)),
            faults=self._faults(),
            absent=self.earlier.absent if from_store else self.absent | self._gone(self.losses),
            frozen=frozen.total(),
        )
        self.draft.finish(record, self.summariser.tables())
        return Processed(self.draft, frozen)

    @property
    def _steps(self) -> int:
        """How many times the span's frames are gone through."""
        return len(self.passes()) + (self.job.keeps_frames and not self.builds_on_earlier)

    def _gone(self, sources: Iterable[str]) -> dict[str, str]:
        fingerprints = ((source, self.fingerprints[source]) for source in sorted(sources))
        return {
            source: fingerprint
            for source, fingerprint in fingerprints
            if not is_present(source, fingerprint)
        }

    def _take(self, _first: int, masks: NDArray[np.uint8]) -> None:
        self.sink.add(masks)
        self.advance(len(masks) / self._steps)

    def _chosen(self, application: Pass) -> NDArray[np.bool_]:
        if application.period is None:
            return np.ones(len(self.task.own), bool)
        start, end = application.period
        return (start <= self.rows.time) & (self.rows.time < end)

    def _can_reuse_poses(self, application: Pass) -> bool:
        """They were found against the model of the last whole pass, which `absorb` shapes,
        and they name the frames that it was fitted to."""
        passes = application, _since_whole(self.history())[0]
        now, then = (self.job.recipes[made.recipe].settings.absorb for made in passes)
        all_there = self.job.keeps_frames or not self.absent
        return application.region is not None and now == then and all_there

    def _poses(self) -> NDArray[np.void]:
        poses = np.empty(len(self.task.own), POSE)
        for field, array in variables.POSES.items():
            poses[field] = self.draft.so_far(array).read(self.stored.span.rows)
        poses["lost"] = poses["slack"] == 0
        return poses

    def _write_poses(self, poses: NDArray[np.void]) -> None:
        if self.sink.frozen.any():
            poses[self.sink.frozen] = self._poses()[self.sink.frozen]
        for field, array in variables.POSES.items():
            self.draft.put(array, poses[field])

    def _write_model(self, result: Subtraction, region: Box | None) -> None:
        """The plate and, for a camera's last span, the mixtures. With no frame, the old stay."""
        plate = variables.plate(self.shape)
        if result.plate is None:
            self.draft.leave(plate)
            return
        picture, matrix = result.plate, self.timeline.placed_at(self.task.own[-1]).segment.matrix
        if matrix != BT601:
            picture = Frame.from_rgb(picture).to_rgb(matrix)
        part: Any = region and region.slices
        self.draft.patch(plate, self.stored.span.part("span"), picture[None], part)
        if self.stored.is_last:
            for name, values in result.model.items():
                array, where = variables.model(name, self.shape), part and (..., *part)
                self.draft.patch(array, range(len(values)), values, where, self.parallel)

    def _faults(self) -> dict[str, Fault]:
        lost, faults = Counter(self.sources[self.sink.lost]), {}
        for source in dict.fromkeys(self.sources):
            loss = self.losses.get(source, Loss(set(), set(), ""))
            fault = Fault(lost[source], len(loss.concealed), loss.reason)
            if self.reads_kept_frames or source in self.absent:
                fault = self.earlier.faults.get(source, fault)._replace(lost=lost[source])
            if fault.lost or fault.concealed:
                faults[source] = fault._replace(reason=fault.reason or "frames are missing")
        return faults


def _since_whole(passes: list[Pass]) -> list[Pass]:
    """Leave out the passes that a later one overwrote entirely."""
    return passes[max(number for number, made in enumerate(passes) if made.is_whole) :]
