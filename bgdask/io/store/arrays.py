"""Zarr v3 arrays as files of rows, which can be cut and joined without decoding a picture.

zarr-python reads all that is written here. It does not write it because it cannot move a compressed
chunk from one shard to another, and copies and scans each chunk before compressing it.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, zstd
from numpy.typing import NDArray

from bgdask.io.store.chunks import (
    RESIDUE,
    Corrupt,
    checked,
    decode_chunk,
    encode_chunk,
    is_sound,
    mended,
    with_checksum,
)

Block = NDArray[Any]
"""The rows of one file. Slices of it can be assigned to another block of the same array."""

_ABSENT = 2**64 - 1
_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
_CRC = {"name": "crc32c"}


@dataclass(frozen=True)
class StoredArray:
    """One value a row, with each file one chunk."""

    name: str
    dims: tuple[str, ...]
    dtype: str
    attributes: dict[str, str]
    rows_per_file: int = 16384
    fill: Any = 0
    row_shape: tuple[int, ...] = ()
    level: int = 1

    def key(self, file: int) -> str:
        return f"{self.name}/c/{file}" + "/0" * len(self.row_shape)

    def files(self, rows: range) -> Iterator[tuple[int, slice]]:
        """The files that hold `rows`, and where in each they lie."""
        size = self.rows_per_file
        for file in range(rows.start // size, math.ceil(rows.stop / size) if rows else 0):
            yield file, slice(max(rows.start - file * size, 0), min(rows.stop - file * size, size))

    def empty(self) -> Block:
        return np.full(self.rows_per_file, self.fill, self._numpy_dtype)

    def encode(self, values: NDArray[Any]) -> Block:
        return np.asarray(values, self._numpy_dtype)

    def without_damage(self, block: Block) -> Block:
        """Mend or else empty the rows that fail their checksums. `unpack` has seen to these."""
        return block

    def is_intact(self, content: bytes, block: Block) -> bool:
        """Whether a file, which unpacks to `block`, needs no mending."""
        return is_sound(content)

    @property
    def weight(self) -> int:
        """Roughly how its size compares with that of other arrays."""
        return math.prod(self.row_shape) if self.dims[0] == "time" else 0

    def pack(self, block: Block) -> bytes:
        return encode_chunk(
            VLenUTF8().encode(block) if self.dtype == "string" else block.view(np.uint8)
        )

    def unpack(self, content: bytes) -> Block:
        raw = decode_chunk(content)
        if self.dtype == "string":
            return VLenUTF8().decode(raw)
        return np.frombuffer(raw, self.dtype).copy()

    def checksum(self, block: Block, so_far: int) -> int:
        """Extend a checksum by some rows. It does not depend on which files they lie in."""
        content = "".join(block).encode() if self.dtype == "string" else block.tobytes()
        return google_crc32c.extend(so_far, content)

    def metadata(self, length: int) -> dict[str, Any]:
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [length, *self.row_shape],
            "dimension_names": list(self.dims),
            "data_type": self.dtype,
            "fill_value": self.fill,
            "chunk_grid": {
                "name": "regular",
                "configuration": {"chunk_shape": [self.rows_per_file, *self.padded_shape]},
            },
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "codecs": self._codecs(),
            "attributes": self.attributes,
        }

    @property
    def _numpy_dtype(self) -> Any:
        return object if self.dtype == "string" else self.dtype

    @property
    def padded_shape(self) -> tuple[int, ...]:
        return ()

    def _codecs(self) -> list[dict[str, Any]]:
        return [
            {"name": "vlen-utf8", "configuration": {}} if self.dtype == "string" else _BYTES,
            {"name": "zstd", "configuration": {"level": self.level, "checksum": False}},
            _CRC,
        ]


@dataclass(frozen=True)
class ShardedArray(StoredArray):
    """One picture a row, with each file a shard and each tile of each picture a chunk in it.

    A block holds the compressed tiles, as (row, tile), with b"" for those that are absent.
    """

    split: tuple[int, ...] = ()
    """The shape of a tile, if it is less than the picture."""

    @cached_property
    def tile(self) -> tuple[int, ...]:
        return self.split or self.row_shape

    @cached_property
    def tiles(self) -> list[tuple[slice, ...]]:
        starts = [range(0, *sizes) for sizes in zip(self.row_shape, self.tile, strict=True)]
        return [
            tuple(slice(at, at + side) for at, side in zip(corner, self.tile, strict=True))
            for corner in itertools.product(*starts)
        ]

    @property
    def index_bytes(self) -> int:
        return 16 * self.rows_per_file * len(self.tiles) + 4

    def empty(self) -> Block:
        return np.full((self.rows_per_file, len(self.tiles)), b"", object)

    def encode(self, values: NDArray[Any]) -> Block:
        if values.shape[1:] != self.padded_shape:
            whole = np.zeros((len(values), *self.padded_shape), self.dtype)
            whole[tuple(map(slice, values.shape))] = values
            values = whole
        # Each axis becomes two, of the tiles and within one, and those of the tiles come first.
        sides = zip(self.padded_shape, self.tile, strict=True)
        grid = values.reshape(-1, *(n for whole, side in sides for n in (whole // side, side)))
        grid = grid.transpose(0, *range(1, grid.ndim, 2), *range(2, grid.ndim, 2))
        tiles = np.ascontiguousarray(grid).reshape(-1, math.prod(self.tile))
        chunks = np.fromiter((encode_chunk(tile, self.level) for tile in tiles), object, len(tiles))
        return chunks.reshape(len(values), len(self.tiles))

    def decode(self, chunks: Block, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """The picture in one row of a block, of an array that is not split into tiles."""
        (chunk,) = chunks
        out = np.empty(self.row_shape, self.dtype) if out is None else out
        if chunk:
            decode_chunk(chunk, out)
        else:
            out.fill(self.fill)
        return out

    def decode_tiles(self, chunks: list[bytes]) -> NDArray[Any]:
        """Some tiles, stacked. One call does them all, as each call has a cost of its own."""
        tiles = np.empty((len(chunks), *self.tile), self.dtype)
        if set(map(google_crc32c.value, chunks)) != {RESIDUE}:
            raise Corrupt.at("a file in the store")
        zstd.decompress(b"".join([chunk[:-4] for chunk in chunks]), tiles)
        return tiles

    def pack(self, block: Block) -> bytes:
        chunks = block.ravel().tolist()
        sizes = np.fromiter(map(len, chunks), "<u8", len(chunks))
        index = np.stack([self.index_bytes + sizes.cumsum() - sizes, sizes], axis=1)
        index[sizes == 0] = _ABSENT
        return b"".join([with_checksum(index.tobytes()), *chunks])

    def index(self, content: bytes) -> NDArray[np.int64]:
        """The start and end of each chunk, as (row, tile, 2), from the first bytes of a file."""
        index = np.frombuffer(checked(content[: self.index_bytes]), "<i8").clip(0)
        return index.reshape(self.rows_per_file, -1, 2).cumsum(axis=2)

    def unpack(self, content: bytes) -> Block:
        block = self.empty()
        block.ravel()[:] = [content[a:b] for a, b in self.index(content).reshape(-1, 2).tolist()]
        return block

    def checksum(self, block: Block, so_far: int) -> int:
        return google_crc32c.extend(so_far, b"".join(c[-4:] for c in block.ravel().tolist()))

    def without_damage(self, block: Block) -> Block:
        block.ravel()[:] = list(map(mended, block.ravel().tolist()))
        block[~self.are_there(block)] = b""
        return block

    def is_intact(self, content: bytes, block: Block) -> bool:
        chunks = filter(None, block.ravel().tolist())
        return is_sound(content[: self.index_bytes]) and all(map(is_sound, chunks))

    def are_there(self, block: Block) -> NDArray[np.bool_]:
        """For each row, whether it has every tile."""
        return np.asarray(block.astype(bool).all(axis=1))

    @cached_property
    def padded_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(at.stop for at in self.tiles[-1])

    def _codecs(self) -> list[dict[str, Any]]:
        sharding = {
            "chunk_shape": [1, *self.tile],
            "codecs": super()._codecs(),
            "index_codecs": [_BYTES, _CRC],
            "index_location": "start",
        }
        return [{"name": "sharding_indexed", "configuration": sharding}]
