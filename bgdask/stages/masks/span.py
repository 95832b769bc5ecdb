"""The masks stage for one span: from its recordings to its staged results."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.regions import ignored
from bgdask.io.store.frames import KeptFootage, keep_frames
from bgdask.io.store.records import Pass, Record
from bgdask.io.store.staged import StagedSpan
from bgdask.models.classifier import Classifier
from bgdask.stages.masks import history, outputs
from bgdask.stages.masks.blobs import with_earlier
from bgdask.stages.masks.sink import MaskSink
from bgdask.stages.masks.sources import Sources
from bgdask.stages.masks.subtract import Subtraction
from bgdask.stages.stage import Broadcast, Processed, SpanJob


def process(job: SpanJob, broadcast: Broadcast) -> Processed:
    earlier = job.stored.record()
    first = Pass(job.stored.group.recipe or broadcast.current)
    passes = history.extended((earlier and earlier.made) or [first], job.rebuild)
    span = _Passes(job, broadcast, job.staging(), Sources(job), passes, earlier)
    if earlier and job.stored.done:
        altered = job.stored.altered(earlier, frames=False)
        earlier.damaged += altered
        if job.rebuild and not altered:
            return _amend(span, earlier, job.rebuild)
    return _make(span)


def _make(span: "_Passes") -> Processed:
    """For the first time, or again with all that the span had before, rebuilds and all."""
    job, passes = span.job, history.since_whole(span.passes)
    share = 1 / (len(passes) + span.keeps_frames)
    if span.keeps_frames:
        frames = span.sources.reader().read(np.array(job.own))
        for count in keep_frames(span.staged, frames, job.timeline.shape, span.broadcast.parallel):
            span.broadcast.advance(count * share)
    from_store = span.keeps_frames and bool(span.sources.absent)
    made = [span.apply(each, from_store, share) for each in passes]
    return span.finish(made[-1], Record(job.stage.version, absent=span.sources.absent))


def _amend(span: "_Passes", earlier: Record, rebuild: Pass) -> Processed:
    """Lay a rebuild over sound results, unless missing footage would only make them worse."""
    sources, version = span.sources, span.job.stage.version
    is_same = {made.recipe for made in earlier.made} == {
        rebuild.recipe
    } and earlier.version == version
    if sources.absent and not span.keeps_frames and (is_same or sources.gone.all()):
        return Processed(None, sources.count(sources.chosen(rebuild) & sources.gone))
    made = span.apply(rebuild, span.keeps_frames, share=1)
    absent = earlier.absent if span.keeps_frames else sources.absent
    version = version if rebuild.is_whole else earlier.version
    return span.finish(made, Record(version, checksums=earlier.checksums, absent=absent))


class _Made(NamedTuple):
    """What one pass gave."""

    sink: MaskSink
    reader: FrameReader | None
    """None if the frames came from the store."""
    has_model: bool


@dataclass(frozen=True)
class _Passes:
    job: SpanJob
    broadcast: Broadcast
    staged: StagedSpan
    sources: Sources
    passes: list[Pass]
    """The span's history, with any rebuild that is asked for."""
    earlier: Record | None

    @property
    def keeps_frames(self) -> bool:
        return self.broadcast.recipes[self.broadcast.current].settings.keep_frames

    def apply(self, application: Pass, from_store: bool, share: float) -> _Made:
        """Model and classify with one recipe. This is a `share` of the span's work."""
        job, broadcast, staged, shape = (
            self.job,
            self.broadcast,
            self.staged,
            self.job.timeline.shape,
        )
        recipe, reader = broadcast.recipes[application.recipe], self.sources.reader()
        sink = MaskSink(
            staged,
            shape,
            self.sources.rows.time,
            chosen=self.sources.chosen(application),
            region=application.region,
            ignored=ignored(recipe.settings.ignore, staged.camera, shape),
        )
        result = Subtraction(
            KeptFootage(job.stored.root / staged.camera, reader, job.start)
            if from_store
            else reader,
            job.own,
            recipe.settings,
            Classifier.from_json(recipe.classifier),
            parallel=broadcast.parallel,
            tile=broadcast.tile,
            region=application.region,
            poses=outputs.read_poses(staged) if self._can_reuse_poses(application) else None,
        )
        for _, masks in result:
            sink.add(masks)
            broadcast.advance(len(masks) * share)
        self.sources.look_again(reader)
        if application.is_whole:
            outputs.write_poses(staged, result.poses, sink.frozen)
        outputs.write_model(staged, job, result, application.region, broadcast.parallel)
        return _Made(sink, None if from_store else reader, result.plate is not None)

    def _can_reuse_poses(self, application: Pass) -> bool:
        """They were found against the model of the last whole pass, which `absorb` shapes,
        and they name the frames that it was fitted to."""
        passes = application, history.since_whole(self.passes)[0]
        now, then = (self.broadcast.recipes[made.recipe].settings.absorb for made in passes)
        all_there = self.keeps_frames or not self.sources.absent
        return application.region is not None and now == then and all_there

    def finish(self, made: _Made, record: Record) -> Processed:
        sink, sources, earlier = made.sink, self.sources, self.earlier or Record(record.version)
        frozen, blobs = sources.count(sink.frozen), sink.blobs.table()
        if "blobs" in earlier.tables:
            blobs = with_earlier(blobs, earlier.tables["blobs"], sources.rows.time[sink.lost])
        edges = np.flatnonzero(np.diff(sink.lost, prepend=False, append=False)).tolist()
        record = replace(
            record,
            version=min(record.version, earlier.version) if frozen else record.version,
            input=self.job.timeline.checksum(),
            made=list(dict.fromkeys(self.passes)) if frozen else history.since_whole(self.passes),
            job=self.broadcast.rebuild,
            lost=list(zip(edges[::2], edges[1::2], strict=True)),
            faults=sources.faults(made.reader, sink.lost, earlier.faults),
            frozen=frozen.total(),
            damaged=self._destroyed(made),
            tables={"blobs": blobs, "activity": sink.blobs.activity.astype(np.float32)},
        )
        if "mask" in record.damaged:
            why = "its masks were destroyed in the store, and it is gone"
            for source in sources.count(sink.lost & sources.gone):
                record.faults[source] = record.faults[source]._replace(reason=why)
        self.staged.finish(record)
        return Processed(self.staged, frozen)

    def _destroyed(self, made: _Made) -> list[str]:
        """What was damaged in the store, and could not be made again for want of footage."""
        gone, earlier = self.sources.gone, self.earlier
        if earlier is None or not gone.any():
            return []
        names = set(earlier.damaged) & self.job.stored.group.arrays.keys()
        if not (made.sink.lost & gone).any():
            names.discard("mask")
        if made.has_model:
            names = {name for name in names if not name.startswith(("plate", "model_"))}
        return sorted(names)
