"""What an edit of a camera's index means for its arrays and for the records of its spans."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.spans import Margins
from bgdask.io.footage.recording import Segment
from bgdask.io.store import paths
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.chunks import Corrupt
from bgdask.io.store.commit import mark_to_redo
from bgdask.io.store.edit import Edited, Move, joined_moves
from bgdask.io.store.moving import Relocation, within
from bgdask.io.store.records import MASKS, Record, Span
from bgdask.io.store.schema.index import HEAD
from bgdask.io.store.schema.objects import TABLES
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.tables import Table
from bgdask.io.store.transaction import Transaction


class Layout:
    def __init__(
        self, edited: Edited, old: StoredCamera | None, margins: Margins, title: str = ""
    ) -> None:
        self.edited, self.index, self.old, self._margins = edited, edited.index, old, margins
        self.name, self.title = self.index.camera, title
        self.lengths = {"time": self.index.first_rows[-1], "span": len(self.index.head.cells)}

    @cached_property
    def outdated(self) -> set[Span]:
        """The spans that had masks, and whose footage or margins have changed."""
        if self.old is None:
            return set()
        mended = [
            span.rows for span, record in self._faulty if self._has_other_packets(span, record)
        ]
        changed = _joined([*self.edited.changed, *mended])
        near = (span for rows in changed for span in self.index.spans_reaching(rows, self._margins))
        return {span for span in near if span.cell in self.old.progress(MASKS)}

    @cached_property
    def _faulty(self) -> list[tuple[Span, Record]]:
        """The spans with faults that are now read from other files."""
        renamed = {span for rows in self.edited.renamed for span in self.index.spans_in(rows)}
        return list(self.old.with_faults(sorted(renamed))) if self.old else []

    def _segments(self, span: Span) -> Iterator[tuple[Segment, Segment]]:
        """Each that holds old rows of a span, as it was and as it is."""
        assert self.old
        for rows, shift in within(self.edited.moves, span.rows):
            for placed in self.index.timeline.parts(rows):
                yield self.old.timeline.placed_at(placed.row - shift).segment, placed.segment

    def _has_other_packets(self, span: Span, record: Record) -> bool:
        """A sound copy may have taken the place of a damaged file."""
        return any(
            old.source in record.faults and old.digest != new.digest
            for old, new in self._segments(span)
        )

    @cached_property
    def _common(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The numbers, old and new, of the spans that stay."""
        cells = self.old.index.head.cells if self.old else self.index.head.cells[:0]
        _, old, new = np.intersect1d(cells, self.index.head.cells, True, True)
        return old, new

    @cached_property
    def shortened(self) -> list[Span]:
        """The spans that have lost some of their rows."""
        old, new = self._common
        fewer = (
            new[self.index.head.counts[new] < self.old.index.head.counts[old]] if self.old else new
        )
        return [self.index.spans[number] for number in fewer.tolist()]

    def to_do(self) -> Iterator[Span]:
        old = self.old
        return (s for s in self.index.spans if not (old and old.is_done(s)) or s in self.outdated)

    @property
    def relocation(self) -> Relocation:
        changed = _joined(self.edited.changed)
        spans = [own for rows in changed if (own := self.index.spans_in(rows))]
        spans += [[span] for span in self.shortened]
        dirty = {
            "time": _joined([*changed, *self.edited.renamed]),
            "span": [range(own[0].number, own[-1].number + 1) for own in spans],
        }
        moves = {"time": self.edited.moves, "span": self._span_moves()}
        before = {dim: self.old.group.lengths[dim] if self.old else 0 for dim in moves}
        return Relocation(self.name, moves, before, dirty)

    def _span_moves(self) -> list[Move]:
        """Spans go the way that the rows go. Any that would not is to be done again anyway."""
        old, new = self._common
        later = all(move.shift >= 0 for move in self.edited.moves)
        pairs = zip(new.tolist(), (new - old).tolist(), strict=True)
        return joined_moves(
            [Move(range(at, at + 1), by) for at, by in pairs if by >= 0 or not later]
        )

    def stage_days(self, transaction: Transaction) -> None:
        """Nothing reads these before the head names them."""
        for key, document in self.index.documents():
            transaction.write_document(key, document)

    def stage_records(self, transaction: Transaction) -> None:
        if (old := self.old) is None:
            return
        gone = set(old.index.head.cells.tolist()) - set(self.index.head.cells.tolist())
        cells = {span.cell for span in self.outdated}
        outdated = [span for span in old.spans if span.cell in cells] if cells else []
        for stage in old.state.stages:
            progress = old.progress(stage)
            transaction.delete(
                *(progress[c].key(self.name, stage, c) for c in gone & progress.keys())
            )
            for stored in (old.stored(span, stage) for span in outdated):
                if stored.done:  # Once its rows have changed, its checksums can tell nothing.
                    record = stored.record()
                    altered = stored.altered(record, frames=False) if record else []
                    mark_to_redo(old, transaction, stored, altered)
        self._rename_faults(transaction, old)
        for table in TABLES.values():
            self._drop_rows(transaction, old, table, gone | {span.cell for span in self.shortened})

    def _drop_rows(
        self, transaction: Transaction, old: StoredCamera, table: Table, cells: set[int]
    ) -> None:
        hours = {table.key(self.name, cell, old.state.span_seconds) for cell in cells}
        staying = {old.table_key(table, span) for span in self.index.spans} if hours else set()
        transaction.delete(*hours - staying)
        for key in hours & staying:
            try:
                rows = table.unpack((old.root / key).read_bytes())
            except (FileNotFoundError, Corrupt):
                transaction.delete(key)  # `verify` has the hour's other spans made again.
            else:
                transaction.write(key, table.pack(rows[~np.isin(rows["span"], [*cells])]))

    def _rename_faults(self, transaction: Transaction, old: StoredCamera) -> None:
        """A record names the recordings that were at fault, and they may have been moved."""
        for span, record in (pair for pair in self._faulty if pair[0] not in self.outdated):
            names = {old.source: new.source for old, new in self._segments(span)}
            faults = {names.get(source, source): fault for source, fault in record.faults.items()}
            transaction.write(old.stored(span).key, pack_record(replace(record, faults=faults)))

    def stage_head(self, transaction: Transaction) -> None:
        transaction.write_document(paths.index(self.name), HEAD.dump(self.index.head))

    def stage_deletions(self, transaction: Transaction) -> None:
        for key in set(self.old.index.keys() if self.old else ()) - set(self.index.keys()):
            transaction.delete(*paths.copies(key))


def _joined(parts: list[range]) -> list[range]:
    joined: list[range] = []
    for rows in sorted(parts, key=lambda rows: rows.start):
        if joined and rows.start <= joined[-1].stop:
            rows = range(joined[-1].start, max(joined.pop().stop, rows.stop))
        joined.append(rows)
    return joined
