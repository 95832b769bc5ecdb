"""Every variable of a camera's group, declared once."""

from typing import Any

import numpy as np

from bgdask.io.footage.frames import UNPROCESSED
from bgdask.io.store.arrays import ShardedArray, StoredArray
from bgdask.kernels.forms import MODES, PARAMETERS, POSE

NO_CLOCK = int(np.iinfo(np.int64).min)
"""NumPy's "not a time"."""
MOST_ROWS_PER_FILE = 1024

_UTC = {"units": "nanoseconds since 1970-01-01", "calendar": "proleptic_gregorian"}


def _column(name: str, dim: str, dtype: str, meaning: str, fill: Any, **more: str) -> StoredArray:
    return StoredArray(name, (dim,), dtype, {"long_name": meaning, **more}, fill=fill)


def _pose(field: str) -> StoredArray:
    meaning, kind = f"{field}, as found for the whole frame", POSE[field]
    return _column(f"pose_{field}", "time", kind.name, meaning, kind.type(0).item())


TIME = _column("time", "time", "int64", "wall-clock time in UTC", NO_CLOCK, **_UTC)
RECORDING = _column("recording", "time", "string", "the recording that holds the frame", "")
FRAME = _column("frame", "time", "int64", "number of the frame in its recording, from 0", -1)
OFFSET = _column("offset", "time", "float64", "seconds from the start of the recording", -1.0)
SPAN_TIME = _column("span_time", "span", "int64", "time of the span's first row", NO_CLOCK, **_UTC)
SPAN_ROWS = _column("span_rows", "span", "int64", "number of rows in the span", 0)
POSES = {field: _pose(field) for field in POSE.names or () if field != "lost"}


def mask(shape: tuple[int, int]) -> ShardedArray:
    attributes = {
        "long_name": "0 background, 1 foreground, 255 not processed",
        "coordinates": f"{RECORDING.name} {FRAME.name} {OFFSET.name}",
    }
    rows = _rows_per_file(shape, pixels=2**31)
    return ShardedArray("mask", ("time", "y", "x"), "uint8", attributes, rows, UNPROCESSED, shape)


def plate(shape: tuple[int, int]) -> ShardedArray:
    attributes = {
        "long_name": "the empty scene",
        "coordinates": f"{SPAN_TIME.name} {SPAN_ROWS.name}",
    }
    return ShardedArray("plate", ("span", "y", "x", "rgb"), "uint8", attributes, 1, 0, (*shape, 3))


def model(name: str, shape: tuple[int, int]) -> ShardedArray:
    """One parameter of the latest model. It is large and noisy, so the codec only skims it."""
    dims = "feature", "mode", "y", "x"
    attributes = {"long_name": f"{name} of each mode of the latest model"}
    return ShardedArray(
        f"model_{name}", dims, "int16", attributes, 1, 0, (MODES, *shape), level=-200
    )


def frames(shape: tuple[int, int]) -> tuple[ShardedArray, ShardedArray]:
    """Kept frames, in up to sixteen tiles by sixteen, so that a region can be read alone."""
    tile = [max(64, -(-side // 256) * 16) for side in shape]
    halved = tuple((side + 1) // 2 for side in shape)
    rows = _rows_per_file(shape, pixels=2**27)
    meaning = "{} of the frame, in limited-range YUV 4:2:0"
    luma = ("luma", ("time", "y", "x"), "uint8", {"long_name": meaning.format("Y")})
    chroma_dims = ("time", "plane", "chroma_y", "chroma_x")
    chroma = ("chroma", chroma_dims, "uint8", {"long_name": meaning.format("U and V")})
    return (
        ShardedArray(*luma, rows, 0, shape, split=tuple(tile)),
        ShardedArray(*chroma, rows, 0, (2, *halved), split=(2, *(side // 2 for side in tile))),
    )


def of_masks(shape: tuple[int, int], keep_frames: bool) -> list[StoredArray]:
    """Those of the first stage, with their coordinates."""
    return [
        *(mask(shape), TIME, RECORDING, FRAME, OFFSET, *POSES.values()),
        *(plate(shape), SPAN_TIME, SPAN_ROWS),
        *(model(name, shape) for name in PARAMETERS),
        *(frames(shape) if keep_frames else ()),
    ]


def _rows_per_file(shape: tuple[int, int], pixels: int) -> int:
    """The power of two that comes nearest to `pixels` from below."""
    return min(1 << (pixels // (shape[0] * shape[1])).bit_length() - 1, MOST_ROWS_PER_FILE)
