"""Remove a camera's oldest rows, and all that was made from them."""

import time
from collections import Counter
from dataclasses import replace

from bgdask.io.archive.spans import Margins
from bgdask.io.footage.recording import NS
from bgdask.io.store import variables
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.edit import IndexEdit
from bgdask.io.store.layout import Layout
from bgdask.io.store.pruned import Horizon, Pruned, sample_of
from bgdask.io.store.records import MASKS, Mark, Progress, Record, Span
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.transaction import Transaction
from bgdask.kernels.forms import PARAMETERS


def without_first(camera: StoredCamera, rows: int, pruned: Pruned, margins: Margins) -> Layout:
    """The camera less its first `rows`, which are noted in `pruned`."""
    timeline, edit = camera.timeline, IndexEdit(camera.index)
    last = timeline.placed_at(rows - 1)
    edit.reach(0, camera.index.day_by(last.start))
    for placed in timeline.parts(range(rows)):
        is_whole = placed.skip + placed.rows == placed.segment.rows
        for segment in (
            (placed.segment, *placed.copies) if is_whole or placed.segment.images else ()
        ):
            pruned.bury(segment, placed.clocked, slice(placed.skip, placed.skip + placed.rows))
    edit.placements = [
        placed.part(max(rows - placed.row, 0), placed.rows)
        for placed in edit.placements
        if placed.row + placed.rows > rows
    ]
    before = timeline.time_of(rows - 1) + round(last.segment.period * NS / 2)
    before = min(before, edit.placements[0].start) if edit.placements else before
    for repeat in [*edit.repeats]:
        if not edit.placements or repeat.time + repeat.segment.duration * NS <= before:
            pruned.bury(repeat.segment, last.clocked)
            edit.repeats.remove(repeat)
    # A clock that was set to the future must not keep out the footage that is still to come.
    since, before = timeline.time_of(0), min(before, time.time_ns())
    if (earlier := pruned.cameras.get(camera.name)) and earlier.before:
        since, before = min(since, earlier.since), max(before, earlier.before)
    period = (since, before) if last.clocked and since < before else (0, 0)
    pruned.cameras[camera.name] = Horizon(*period, False, sample_of(last.segment))
    return Layout(edit.finish(camera.state.span_seconds), camera, margins)


def clear_traces(
    transaction: Transaction, camera: StoredCamera, rows: int, margins: Margins
) -> None:
    """In the spans that stay, delete what shows the first `rows`, or was fitted to them."""
    timeline, model = camera.timeline, [f"model_{name}" for name in PARAMETERS]
    for span in camera.index.spans_reaching(range(rows - 1, rows), margins):
        if span.rows.stop <= rows:
            continue
        is_cut, stored = span.rows.start < rows, camera.stored(span)
        # By a span's end, the heaviest modes have learnt from all that its margin had in view.
        shown = is_cut or timeline.around(span.rows[-1:], *margins).start < rows
        names = [variables.plate(camera.shape).name] * shown + model * stored.is_last
        for array in (camera.group.arrays[name] for name in names):
            transaction.delete(
                *(f"{camera.name}/{array.key(n)}" for n, _ in array.files(stored.part(array)))
            )
        if is_cut:
            later = (camera.stored(span, stage) for stage in camera.state.stages if stage != MASKS)
            transaction.delete(*(each.key for each in later if each.progress))
        if stored.progress and (is_cut or names):
            _rewrite(transaction, camera, stored, rows, names)


def _rewrite(
    transaction: Transaction,
    camera: StoredCamera,
    stored: StoredSpan,
    rows: int,
    deleted: list[str],
) -> None:
    transaction.delete(stored.key)
    if (record := stored.record()) is None:
        return
    altered = stored.altered(record) if stored.done and stored.span.rows.start < rows else []
    if stored.span.rows.start < rows:
        record = _trimmed(camera, stored, record, range(rows, stored.span.rows.stop))
    record.checksums |= dict.fromkeys(set(deleted) & record.checksums.keys(), 0)
    record.damaged = sorted({*record.damaged, *altered} - {*deleted})
    is_done = stored.done and not set(altered) - {*deleted}
    progress = record.progress if is_done else Progress(record.version, Mark.REDO)
    transaction.write(stored._replace(progress=progress).key, pack_record(record))


def _trimmed(camera: StoredCamera, stored: StoredSpan, record: Record, kept: range) -> Record:
    """The grid of activity is a sum over all of a span, so it goes whole."""
    rest, cut = (
        stored._replace(span=Span(stored.span.number, stored.span.cell, kept)),
        kept.start - stored.span.rows.start,
    )
    arrays = [camera.group.arrays[name] for name in record.checksums]
    lost = [(max(start - cut, 0), stop - cut) for start, stop in record.lost if stop > cut]
    counts = Counter[str]()
    for placed in (p for start, stop in lost for p in camera.timeline.parts(kept[start:stop])):
        counts[placed.segment.source] += placed.rows
    faults = {
        s: f._replace(lost=counts[s])
        for s, f in record.faults.items()
        if s in camera.timeline.sources(kept)
    }
    since = camera.timeline.time_of(kept.start)
    return replace(
        record,
        checksums=record.checksums
        | {a.name: rest.reader(a).checksum(kept) for a in arrays if a.dims[0] == "time"},
        lost=lost,
        faults={source: fault for source, fault in faults.items() if fault.lost or fault.concealed},
        frozen=min(record.frozen, len(kept)),
        tables={
            name: t[t["time"] >= since]
            for name, t in record.tables.items()
            if "time" in (t.dtype.names or ())
        },
    )
