"""The tables that a store keeps as Parquet, with a file for each camera and hour.

In memory a table is a NumPy array with fields. Its first, `span`, is the cell of each row's span.
"""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from bgdask.io.store import paths
from bgdask.io.store.chunks import Corrupt

Rows = NDArray[np.void]
_CORNERS = "x0", "y0", "x1", "y1"
_TIMES = {"time", "start", "end"}


class Table(NamedTuple):
    """A field `box` is stored as four columns, and `time`, `start` and `end` as timestamps."""

    name: str
    dtype: np.dtype[np.void]

    def key(self, camera: str, cell: int, span_seconds: float) -> str:
        start = datetime.fromtimestamp(cell * span_seconds, UTC)
        return f"{paths.table(camera, self.name)}/{start:%Y-%m-%dT%H}.parquet"

    def pack(self, rows: Rows) -> bytes:
        import pyarrow as pa
        import pyarrow.parquet as pq

        def column(name: str, values: NDArray[Any]) -> Any:
            """`pa.array` would import pandas."""
            kind = pa.timestamp("ns") if name in _TIMES else pa.from_numpy_dtype(values.dtype)
            return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values.copy())])

        flat = rows.view(self._flat)
        columns = {name: column(name, flat[name]) for name in self._flat.names or ()}
        fields = [pa.field(name, values.type, nullable=False) for name, values in columns.items()]
        table = pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))
        whole = {name: "DELTA_BINARY_PACKED" for name in columns if flat[name].dtype.kind == "i"}
        options = {"compression": "zstd", "use_dictionary": False, "column_encoding": whole}
        pq.write_table(table, content := pa.BufferOutputStream(), **options, store_schema=False)
        return _with_checksum(content.getvalue().to_pybytes())

    def unpack(self, content: bytes) -> Rows:
        """A column that an older method lacked reads 0."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        if not is_sound(content):
            raise Corrupt.at(f"a file of {self.name}.parquet")
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).combine_chunks()
        flat = np.zeros(len(table), self._flat)
        for name in set(table.column_names) & set(self._flat.names or ()) if len(flat) else ():
            flat[name] = np.frombuffer(
                table[name].chunk(0).buffers()[1], flat[name].dtype, len(flat)
            )
        return flat.view(self.dtype)

    @property
    def _flat(self) -> np.dtype[np.void]:
        fields = []
        for name in self.dtype.names or ():
            kind = self.dtype[name]
            fields += (
                [(corner, kind.base) for corner in _CORNERS] if name == "box" else [(name, kind)]
            )
        return np.dtype(fields)


def of_span(rows: Rows, cell: int) -> Rows:
    return rows[slice(*rows["span"].searchsorted([cell, cell + 1]))]


def checksum(rows: Rows) -> int:
    return int(google_crc32c.value(rows.tobytes()))


def concatenate(tables: list[Rows]) -> Rows:
    """NumPy's own is slow for many tables with fields."""
    return np.frombuffer(bytearray().join(table.tobytes() for table in tables), tables[0].dtype)


def _with_checksum(parquet: bytes) -> bytes:
    """Parquet has none for a whole file. Readers skip any bytes just before the footer."""
    at = _footer(parquet)
    return parquet[:at] + google_crc32c.value(parquet).to_bytes(4, "little") + parquet[at:]


def is_sound(content: bytes) -> bool:
    at = _footer(content)
    return at > 4 and _with_checksum(content[: at - 4] + content[at:]) == content


def _footer(parquet: bytes) -> int:
    return len(parquet) - 8 - int.from_bytes(parquet[-8:-4], "little")
