"""Index recordings on the cluster."""

from collections.abc import Iterator
from dataclasses import replace

from bgdask.io.archive.index import failed, index_recording
from bgdask.io.footage.recording import Recording, Segment, Source
from bgdask.runtime.pool import Crashed, Pool
from bgdask.runtime.progress import progress
from bgdask.settings import Settings

LARGEST_BATCH = 64


def index_all(pool: Pool, sources: list[Source], settings: Settings) -> Iterator[Recording]:
    """In batches. A batch that crashes is split, to find the file that did it."""
    if not sources:
        return
    size = min(LARGEST_BATCH, max(1, len(sources) // (8 * pool.cores)))
    batches = [sources[at : at + size] for at in range(0, len(sources), size)]
    with progress("indexing", len(sources), "files") as bar:
        while batches:
            suspects = []
            for batch, result in pool.map(_index_batch, batches, settings, bar=bar, size=len):
                if not isinstance(result, Crashed):
                    yield from result
                elif len(batch) == 1:
                    yield failed(batch[0], f"the decoder cannot read it: {result.reason}")
                else:
                    suspects += batch
                    bar.advance(-len(batch))
            batches = [[source] for source in suspects]


def _index_batch(sources: list[Source], settings: Settings) -> list[Recording]:
    return [index_recording(source, settings) for source in sources]


def segments_of(recording: Recording) -> list[Segment]:
    return [replace(segment, damage=recording.reason) for segment in recording.segments]
