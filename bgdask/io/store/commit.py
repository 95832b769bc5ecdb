"""Put a span's staged results into the store, beside those of the spans that share its files."""

from collections.abc import Iterable, Sequence

from bgdask.io.store import tables
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.chunks import Corrupt
from bgdask.io.store.records import Mark, Progress, Record, Span
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.staged import SharedFile, StagedSpan
from bgdask.io.store.transaction import Transaction, requesting

_SPANS_AN_HOUR = 60


def complete(camera: StoredCamera, staged: StagedSpan, outdated: Iterable[StoredSpan]) -> None:
    """Add to the span's transaction what only the driver can, and note it in `camera`.

    `outdated` are the results of later stages that were made from what this replaces.
    """
    transaction, damage = staged.transaction, dict[Span, list[str]]()
    joins = requesting(
        camera.root, lambda item: _join_rows(camera, staged, *item), staged.shared.items()
    )
    for name, spans in [*joins, *(_join_table(camera, staged, table) for table in staged.tables)]:
        for span in spans:
            stored = camera.stored(span, staged.stage)
            record = stored.record() if stored.done and span != staged.span else None
            if record and name in record.checksums:
                damage.setdefault(span, []).append(name)
    transaction.then()
    for span, names in damage.items():
        mark_to_redo(camera, transaction, camera.stored(span, staged.stage), names)
    for stored in outdated:
        if stored.done:
            mark_to_redo(camera, transaction, stored)
    transaction.then()
    if (own := camera.stored(staged.span, staged.stage)).progress:
        transaction.delete(own.key)
    transaction.rename(staged.record, _advance(camera, own, staged.progress))


def mark_to_redo(
    camera: StoredCamera, transaction: Transaction, stored: StoredSpan, damaged: Sequence[str] = ()
) -> None:
    """Have a span done again. Its record names what is `damaged` until that has been made anew."""
    assert stored.progress
    key = _advance(camera, stored, stored.progress._replace(mark=Mark.REDO))
    if not damaged:
        transaction.rename(stored.key, key)
        return
    record = stored.record() or Record(stored.progress.version)
    record.damaged = sorted({*record.damaged, *damaged})
    transaction.delete(stored.key)
    transaction.write(key, pack_record(record))


def _advance(camera: StoredCamera, stored: StoredSpan, progress: Progress) -> str:
    """The key of a span's record from now on."""
    camera.progress(stored.stage)[stored.span.cell] = progress
    return stored._replace(progress=progress).key


def join_rows(staged: StagedSpan, key: str, shared: SharedFile) -> bool:
    """Stage a file whole, with the rows of other spans. False if there were none to be read."""
    array, _, ours = shared
    try:
        block = array.unpack((staged.transaction.root / key).read_bytes())
    except (FileNotFoundError, Corrupt):
        return False
    block[ours] = array.unpack(staged.transaction.staged(key).read_bytes())[ours]
    staged.transaction.write(key, array.pack(block))
    return True


def _join_rows(
    camera: StoredCamera, staged: StagedSpan, key: str, shared: SharedFile
) -> tuple[str, list[Span]]:
    """Returns the variable, and the spans that have lost their part of it, if they had any."""
    array, number, _ = shared
    if join_rows(staged, key, shared):
        return array.name, []
    rows = range(number * array.rows_per_file, (number + 1) * array.rows_per_file)
    return array.name, camera.spans_in(rows) if array.dims[0] == "time" else camera.spans[
        rows.start : rows.stop
    ]


def _join_table(
    camera: StoredCamera, staged: StagedSpan, table: tables.Table
) -> tuple[str, list[Span]]:
    span, ours = staged.span, staged.tables[table]
    key, lost = camera.table_key(table, span), []
    try:
        rows = table.unpack((camera.root / key).read_bytes())
    except (FileNotFoundError, Corrupt):
        near = camera.spans[max(span.number - _SPANS_AN_HOUR, 0) : span.number + _SPANS_AN_HOUR]
        rows, lost = ours[:0], [each for each in near if camera.table_key(table, each) == key]
    before, after = rows[rows["span"] < span.cell], rows[rows["span"] > span.cell]
    staged.transaction.write(key, table.pack(tables.concatenate([before, ours, after])))
    return table.name, lost
