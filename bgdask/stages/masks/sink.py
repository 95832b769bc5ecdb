"""Where a span's masks go: past the ignored regions, over earlier masks, into blobs and store."""

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.frames import UNPROCESSED, Box
from bgdask.io.store import variables
from bgdask.io.store.array_reader import Cursor
from bgdask.io.store.arrays import Block
from bgdask.io.store.staged import StagedSpan
from bgdask.stages.masks.blobs import BlobFinder

Masks = NDArray[np.uint8]


class MaskSink:
    """Takes the new masks of a span, in order.

    Only the `chosen` rows change, and only inside `region`. A row whose frame can no longer be read
    keeps the mask that it had.
    """

    def __init__(
        self,
        staged: StagedSpan,
        shape: tuple[int, int],
        times: NDArray[np.int64],
        *,
        chosen: NDArray[np.bool_],
        region: Box | None,
        ignored: NDArray[np.bool_] | None,
    ) -> None:
        self._array = variables.mask(shape)
        self._empty = self._array.encode(np.zeros((1, *shape), np.uint8))
        self._earlier = Cursor(staged.so_far(self._array))
        self._appender = staged.appender(self._array)
        self.blobs = BlobFinder(shape)
        self._times, self._chosen, self._region = times, chosen, region
        self._ignored = None if ignored is None or not ignored.any() else _cut_out(ignored)
        self._done = 0
        self.unread = np.zeros(len(chosen), bool)
        """The rows whose frames could not be read this time."""
        self.lost = np.zeros(len(chosen), bool)
        """The rows that are left without a mask."""

    @property
    def frozen(self) -> NDArray[np.bool_]:
        return self._chosen & self.unread & ~self.lost

    def add(self, masks: Masks) -> None:
        rows = slice(self._done, self._done + len(masks))
        x, y = self._region[:2] if self._region else (0, 0)
        self.unread[rows] = masks[:, y, x] == UNPROCESSED
        if self._ignored:
            box, wanted = self._ignored
            for row in np.flatnonzero(~self.unread[rows]):
                masks[row][box.slices] &= wanted
        fresh = self._chosen[rows] & ~self.unread[rows]
        if self._region is None and fresh.all():
            self._emit(masks, np.concatenate(list(map(self._encode, masks))))
        else:
            self._merge(masks, fresh)

    def _encode(self, mask: Masks) -> Block:
        """In most archives most masks are empty."""
        return self._array.encode(mask[None]) if mask.view(bool).any() else self._empty

    def _merge(self, masks: Masks, fresh: NDArray[np.bool_]) -> None:
        first = self._appender.rows.start + self._done
        block = self._earlier.sound(range(first, first + len(masks)))
        merged = np.empty_like(masks)
        part = self._region.slices if self._region else ...
        for row, (mask, new) in enumerate(zip(merged, masks, strict=True)):
            self._array.decode(block[row], mask)
            can_patch = self._region is None or mask[0, 0] != UNPROCESSED
            changes = fresh[row] and can_patch and not np.array_equal(mask[part], new[part])
            if changes:
                mask[part] = new[part]
            if changes or not block[row, 0]:
                block[row] = self._encode(mask)[0]
        self._emit(merged, block)

    def _emit(self, masks: Masks, block: Block) -> None:
        self.lost[self._done : self._done + len(masks)] = masks[:, 0, 0] == UNPROCESSED
        for mask, chunks, time in zip(masks, block, self._times[self._done :], strict=False):
            if chunks[0] != self._empty[0, 0]:
                self.blobs.add(mask, time)
        self._appender.append(block)
        self._done += len(masks)


def _cut_out(ignored: NDArray[np.bool_]) -> tuple[Box, Masks]:
    """The box around what is ignored, and in it 0 for the ignored pixels and 1 for the others."""
    box = Box.around(ignored)
    return box, (~ignored[box.slices]).astype(np.uint8)
