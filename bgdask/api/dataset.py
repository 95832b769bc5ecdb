"""One camera and period of a store, as a lazy xarray Dataset."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.timeline import Timeline
from bgdask.io.archive.times import parse_time
from bgdask.io.files.location import Location
from bgdask.io.footage.frames import Footage
from bgdask.io.store import Store, StoredCamera, coordinates, variables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.frames import KeptFootage
from bgdask.results.periods import time_on
from bgdask.settings import AnyPath, AnyTime

if TYPE_CHECKING:
    from xarray import Dataset

_MASK_BYTES, _FRAME_BYTES = 2**26, 2**28
"""In a chunk. Each chunk of frames is decoded from the keyframe before it, so they are larger."""
_MOST_MASKS, _MOST_FRAMES = 4096, 256


def open(
    store: AnyPath, camera: str, start: AnyTime | None = None, end: AnyTime | None = None
) -> "Dataset":
    """A camera's rows from `start` up to `end`, which are as for `events`. It is lazy.

    `mask` is (time, y, x), as in the store. `frames` is (time, y, x, rgb), decoded when it is
    computed; a frame that was lost to damage is black. The coordinates are `time`, `recording`,
    `frame`, `offset` and `row`, which counts as `start_frame` does in `events`.

    >>> hour = bgdask.open("gate.zarr", "gate", "2024-01-31 12:00", "2024-01-31 13:00")
    >>> movers = hour["frames"].where(hour["mask"] == 1, 0)
    """
    import xarray as xr

    from bgdask.runtime.lazy import lazy_pictures

    found = Store.open(store)
    stored = found.camera(camera)
    stored.check_at_rest()
    rows = _rows(stored, start, end, found.settings.timezone)
    period = _Period(
        stored.folder,
        stored.timeline.cut(rows),
        rows.start,
        stored.shape,
        found.settings.keep_frames,
        found.state.format_version > 1,
    )
    shape, pixels = (len(rows), *stored.shape), math.prod(stored.shape)
    # Chunks of masks hold whole chunks of frames, so that the two line up.
    frames_a_chunk = _power_of_two(min(_FRAME_BYTES // (3 * pixels), _MOST_FRAMES))
    masks_a_chunk = max(_power_of_two(min(_MASK_BYTES // pixels, _MOST_MASKS)), frames_a_chunk)
    values = coordinates.of_rows(stored.timeline, rows)
    values["time"], values["row"] = values["time"].view("M8[ns]"), np.array(rows, np.int64)
    mask = variables.mask(stored.shape)
    return xr.Dataset(
        {
            "mask": (
                mask.dims,
                lazy_pictures(period.masks, shape, masks_a_chunk),
                {"long_name": mask.attributes["long_name"]},
            ),
            "frames": (
                (*mask.dims, "rgb"),
                lazy_pictures(period.frames, (*shape, 3), frames_a_chunk),
            ),
        },
        {name: ("time", column) for name, column in values.items()},
        {"camera": stored.title, "timezone": found.settings.timezone},
    )


def _power_of_two(most: int) -> int:
    return 1 << max(most, 1).bit_length() - 1


def _rows(camera: StoredCamera, start: AnyTime | None, end: AnyTime | None, timezone: str) -> range:
    edges = [0, len(camera)]
    for side, given in enumerate([start, end]):
        if given is not None:
            moment = parse_time(str(given), timezone, end=bool(side))
            edges[side] = camera.timeline.row_at(time_on(camera, moment))
    if edges[1] < edges[0]:
        raise UsageError(f"the end {end} is before the start {start}")
    return range(*edges)


@dataclass(frozen=True)
class _Period:
    """Reads rows that count from the camera's row `first`. It can be sent to a worker."""

    folder: Location
    timeline: Timeline
    first: int
    shape: tuple[int, int]
    keeps_frames: bool
    all_dated: bool
    """In format 1, a row that is still to do has no coordinates."""

    def masks(self, rows: range) -> NDArray[np.uint8]:
        array, masks = variables.mask(self.shape), np.empty((len(rows), *self.shape), np.uint8)
        block = ArrayReader(self.folder, array).read(
            range(self.first + rows.start, self.first + rows.stop)
        )
        for mask, chunks in zip(masks, block, strict=True):
            array.decode(chunks, mask)
        self._check_unmoved(rows.start)
        return masks

    def frames(self, rows: range) -> NDArray[np.uint8]:
        footage: Footage = FrameReader(self.timeline.cut(rows))
        if self.keeps_frames:
            footage = KeptFootage(self.folder, footage, self.first + rows.start)
        pictures = np.zeros((len(rows), *self.shape, 3), np.uint8)
        for picture, row, frame in zip(
            pictures, rows, footage.read(np.arange(len(rows))), strict=True
        ):
            placed = self.timeline.placed_at(row)
            if frame is not None:
                picture[:] = frame.to_rgb(placed.segment.matrix)
            elif not self.keeps_frames and placed.present() is None:
                source = placed.segment.source
                raise BgdaskError(f"{source} is gone or changed, so only its masks can be read")
        if self.keeps_frames:
            self._check_unmoved(rows.start)
        return pictures

    def _check_unmoved(self, row: int) -> None:
        rows = range(self.first + row, self.first + row + 1)
        wanted = coordinates.of_rows(self.timeline, range(row, row + 1))
        stored = {
            a.name: ArrayReader(self.folder, a).read(rows)[0]
            for a in (variables.TIME, variables.FRAME)
        }
        if any(value != wanted[name][0] for name, value in stored.items()) and (
            stored["frame"] >= 0 or self.all_dated
        ):
            raise BgdaskError(
                f"rows of {self.folder} have moved since it was opened; open it again"
            )
