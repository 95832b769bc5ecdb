"""Which pixels a span works on, and how they are cut into tiles."""

from dataclasses import dataclass

from bgdask.io.footage.chunks import whole_picture
from bgdask.io.footage.frames import Box
from bgdask.kernels.context import DILATIONS
from bgdask.kernels.features import REACH
from bgdask.kernels.lanes import Array
from bgdask.kernels.layout import BLOCK, Shape, blocks_in
from bgdask.models.background import Tile, cell_size

_DEFAULT_TILES = 4


@dataclass(frozen=True)
class Tiling:
    tiles: list[Tile]
    modelled: Box
    """The region with its halo."""
    read: Box
    """The pixels that must be decoded."""

    @classmethod
    def of(
        cls, shape: Shape, side: int | None, region: Box | None, poses: Array | None
    ) -> "Tiling":
        """Tiles of `side` pixels, rounded up to blocks. By default, bands across the picture.

        Poses are found from the whole picture, so a region saves work only if they are known.
        """
        modelled = whole_picture(shape)
        if region is not None and poses is not None:
            halo = (int(DILATIONS.sum()) + 1) * cell_size(shape) + BLOCK
            modelled = _grown(region, halo + _shake(poses), shape)
        left, top = modelled.x0 // BLOCK, modelled.y0 // BLOCK
        bottom, right = blocks_in((modelled.y1, modelled.x1))
        read = modelled if poses is None else box_read((left, top, right, bottom), poses, shape)
        tall, wide = (
            blocks_in((side, side)) if side else (-((top - bottom) // _DEFAULT_TILES), right)
        )
        tiles = [
            (x, y, min(x + wide, right), min(y + tall, bottom))
            for y in range(top, bottom, tall)
            for x in range(left, right, wide)
        ]
        return cls(tiles, modelled, read)


def box_read(tile: Tile, poses: Array, shape: Shape) -> Box:
    """The pixels that a tile's features read from frames that have these poses."""
    return _grown(Box(*(BLOCK * at for at in tile)), REACH + _shake(poses), shape)


def _shake(poses: Array) -> int:
    return int(max(abs(poses["dy"]).max(), abs(poses["dx"]).max()))


def _grown(box: Box, by: int, shape: Shape) -> Box:
    return Box(
        max(box.x0 - by, 0),
        max(box.y0 - by, 0),
        min(box.x1 + by, shape[1]),
        min(box.y1 + by, shape[0]),
    )
