"""A camera's tables of objects, whichever method made each span's."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from bgdask.io.store import Span, StoredCamera, tables
from bgdask.io.store.records import OBJECTS
from bgdask.io.store.schema.objects import PARTS
from bgdask.stages.pipeline import STAGES
from bgdask.stages.plan import job_for

_FIRST_IN_PARQUET = 2


class ObjectTables:
    def __init__(self, camera: StoredCamera, *, boxes: bool = False) -> None:
        """The first method kept no `boxes`.

        If they are wanted, its spans are tracked again in memory.
        """
        self._camera, self._boxes = camera, boxes
        self._tracked = lru_cache(8)(self._track)

    def read(
        self, table: tables.Table, spans: Iterable[Span]
    ) -> Iterator[tuple[Span, tables.Rows]]:
        """The rows of each of some consecutive spans, if it is done."""
        camera, progress = self._camera, self._camera.progress(OBJECTS)

        def version(span: Span) -> int:
            return progress[span.cell].version if camera.is_done(span, OBJECTS) else 0

        for made_by, own in groupby(spans, version):
            if made_by >= _FIRST_IN_PARQUET:
                yield from camera.table(table, own)
            elif made_by and self._boxes:
                yield from (
                    (span, self._tracked(span)[table]) for span in own if camera.is_done(span)
                )
            elif made_by:
                from bgdask.stages.objects import version1  # Only old spans wait for Numba.

                yield from (version1.parts if table is PARTS else version1.steps)(camera, list(own))

    def _track(self, span: Span) -> dict[tables.Table, tables.Rows]:
        from bgdask.stages.objects.span import find_objects, read_blobs

        self._camera.check_at_rest()
        job = job_for(self._camera, STAGES[OBJECTS], span)
        rows = job.timeline.rows(range(len(job.timeline)))
        return find_objects(job, rows, read_blobs(job, rows.time))
