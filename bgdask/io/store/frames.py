"""Frames kept in the store, as footage that can be read by region."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.files.location import Location
from bgdask.io.footage.frames import Box, Footage, Frame
from bgdask.io.store import variables
from bgdask.io.store.array_reader import ArrayReader, Cursor
from bgdask.io.store.arrays import Block, ShardedArray
from bgdask.io.store.chunks import Corrupt
from bgdask.io.store.staged import StagedSpan
from bgdask.tasks import Parallel, Task

if TYPE_CHECKING:
    from bgdask.io.footage.chunks import Chunk

PIXELS_AT_ONCE = 2**24
WRITTEN_AT_ONCE = 16


def keep_frames(
    staged: StagedSpan,
    frames: Iterator[Frame | None],
    shape: tuple[int, int],
    parallel: Parallel,
) -> Iterator[int]:
    """Write a span's frames, and yield the size of each batch.

    A frame that can no longer be read stays as it was kept before.
    """
    luma, chroma = arrays = variables.frames(shape)
    earlier = [Cursor(staged.so_far(array)) for array in arrays]
    appenders = [staged.appender(array) for array in arrays]

    def encode(frame: Frame | None) -> tuple[Block, Block] | None:
        return frame and (luma.encode(frame.y[None]), chroma.encode(np.stack(frame[1:])[None]))

    def decode() -> list[Frame | None]:
        return list(islice(frames, WRITTEN_AT_ONCE))

    def write(encoded: list[Any]) -> None:
        for blocks, row in zip(encoded, rows, strict=False):
            blocks = blocks or [cursor.sound(range(row, row + 1)) for cursor in earlier]
            for appender, block in zip(appenders, blocks, strict=True):
                appender.append(block)

    # One batch is decoded, and one written, while a third is compressed.
    rows, batch = iter(staged.span.rows), decode()
    encoded: list[Any] = []
    while batch or encoded:
        encoding = [partial(encode, frame) for frame in batch]
        batch, _, *encoded = parallel([decode, partial(write, encoded), *encoding])
        yield len(encoded)


class KeptFootage:
    """The rows of `recordings`, which start at the camera's row `start`, from the store.

    It is both `Footage` and a `FrameArray`, and reads only the chunks of `luma` and `chroma` that
    touch the box asked for. Rows that the store lacks come from the recordings.
    """

    is_separable = True

    def __init__(self, folder: Location, recordings: Footage, start: int) -> None:
        self._recordings, self._start = recordings, start
        self._luma, self._chroma = (ArrayReader(folder, a) for a in variables.frames(self.shape))

    @property
    def shape(self) -> tuple[int, int]:
        return self._recordings.shape

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self._recordings.seconds

    @property
    def keyframes(self) -> NDArray[np.bool_]:
        return self._recordings.keyframes

    def chunk(self, rows: range, box: Box) -> "Chunk":
        from bgdask.io.footage.chunks import read_chunk  # Numba is slow to import.

        return read_chunk(self, rows, box)

    def read_ahead(self, stop: int) -> list[Task]:
        """None are needed, as any row can be read at any time."""
        return []

    def read(self, rows: NDArray[np.int64], box: Box | None = None) -> Iterator[Frame | None]:
        x0, y0, x1, y1 = box or Box(0, 0, self.shape[1], self.shape[0])
        luma = _BoxReader(self._luma, Box(x0, y0, x1, y1))
        chroma = _BoxReader(self._chroma, Box(x0 // 2, y0 // 2, (x1 + 1) // 2, (y1 + 1) // 2))
        per_file = self._luma.array.rows_per_file
        at_once = max(1, PIXELS_AT_ONCE // (self.shape[0] * self.shape[1]))
        stored = (np.asarray(rows) + self._start).tolist()
        for (file, _), batch in groupby(stored, lambda row: (row // per_file, row // at_once)):
            wanted = np.array(list(batch))
            places = wanted % per_file
            ys, uvs = luma.read(file, places), chroma.read(file, places)
            lacking = [y is None or uv is None for y, uv in zip(ys, uvs, strict=True)]
            others = self._recordings.read(wanted[lacking] - self._start, box)
            for y, uv in zip(ys, uvs, strict=True):
                yield next(others) if y is None or uv is None else Frame(y, *uv)


class _BoxReader:
    """Reads the chunks of an array that touch a box."""

    def __init__(self, reader: ArrayReader[ShardedArray], box: Box) -> None:
        self.reader, self.array = reader, reader.array
        *_, tall, wide = self.array.tile
        down, across = (
            range(box.y0 // tall, -(-box.y1 // tall)),
            range(box.x0 // wide, -(-box.x1 // wide)),
        )
        in_a_row = self.array.padded_shape[-1] // wide
        self.numbers = [y * in_a_row + x for y in down for x in across]
        self._grid = len(down), len(across), -1, tall, wide
        self._covered = Box(
            across.start * wide, down.start * tall, across.stop * wide, down.stop * tall
        )
        self._index = lru_cache(1)(self._read_index)

    def read(self, file: int, places: NDArray[np.int64]) -> list[NDArray[np.uint8] | None]:
        """A picture for each of some rows of a file, or None where it is absent or damaged."""
        pictures: list[NDArray[np.uint8] | None] = [None] * len(places)
        # A file that was replaced after its index was read fails its checksums, so try twice.
        for _ in range(2):
            wanted = [at for at, picture in enumerate(pictures) if picture is None]
            with suppress(Corrupt, FileNotFoundError):
                for at, chunks in zip(wanted, self._chunks(file, places[wanted]), strict=True):
                    pictures[at] = self._decode(chunks) if chunks else None
                if all(picture is not None for picture in pictures):
                    break
            self._index.cache_clear()
        return pictures

    def _read_index(self, file: int) -> NDArray[np.int64]:
        head = self.reader.file(file).read_range(0, self.array.index_bytes)
        return self.array.index(head)[:, self.numbers]

    def _chunks(self, file: int, places: NDArray[np.int64]) -> list[list[bytes]]:
        """Each row's chunks. Those side by side in a picture are so in the file: one read."""
        bounds = self._index(file)[places].reshape(len(places), *self._grid[:2], 2)
        kept = bounds[:, 0, 0, 1] > 0
        strips = bounds[kept].reshape(-1, *bounds.shape[2:])
        ranges = [(strip[0][0], strip[-1][1]) for strip in strips.tolist()]
        contents = self.reader.file(file).read_ranges(ranges) if ranges else []
        within = (strips - strips[:, :1, :1]).tolist()
        chunks = (c[a:b] for c, strip in zip(contents, within, strict=True) for a, b in strip)
        return [list(islice(chunks, len(self.numbers))) if is_kept else [] for is_kept in kept]

    def _decode(self, chunks: list[bytes]) -> NDArray[np.uint8] | None:
        try:
            tiles = self.array.decode_tiles(chunks).reshape(self._grid).transpose(2, 0, 3, 1, 4)
        except Corrupt:
            return None
        picture = np.empty(self.array.padded_shape, np.uint8)
        picture[..., *self._covered.slices].reshape(tiles.shape, copy=False)[:] = tiles
        return picture[tuple(map(slice, self.array.row_shape))]
