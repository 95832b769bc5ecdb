import numpy as np
import pytest
import zarr
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.chunks import packed, whole_picture
from bgdask.io.footage.frames import Box, Frame
from bgdask.io.footage.window import WINDOW, RollingWindow
from bgdask.tasks import serial

PICTURES = np.random.default_rng(0).integers(256, size=(5 * WINDOW, 9, 21, 3), dtype=np.uint8)
PACKED = np.stack([packed(Frame.from_rgb(picture)) for picture in PICTURES])
FOOTAGE = ArrayFootage(PICTURES, np.arange(len(PICTURES)))
WHOLE = whole_picture(FOOTAGE.shape)
ROWS = range(7, 4 * WINDOW + 12)


def test_tiles_get_the_very_chunks_that_zarr_reads():
    window = RollingWindow(FOOTAGE, ROWS, WHOLE)
    for number, at in enumerate(range(0, len(ROWS), WINDOW)):
        rows = ROWS[at : at + WINDOW]
        serial(window.read_ahead(rows.start + 1)[::-1])
        frames, lost = window.chunk(rows, Box(2, 2, 8, 8))
        assert np.array_equal(frames, PACKED[rows])
        assert not lost.any()
        assert np.shares_memory(frames, window.store[f"c/{number}/0/0"])
        store = MemoryStore({key: Buffer(value.ravel()) for key, value in window.store.items()})
        assert np.array_equal(zarr.open_array(store, mode="r").blocks[number], frames)
    assert sorted(window.store) == ["c/2/0/0", "c/3/0/0", "c/4/0/0", "zarr.json"]


@pytest.mark.parametrize(
    ("rows", "box"),
    [
        pytest.param(ROWS[:3], Box(0, 0, 8, 4), id="rolled out"),
        pytest.param(ROWS[-3:], Box(0, 0, 8, 4), id="not read yet"),
        pytest.param(ROWS[60:70], Box(0, 0, 8, 4), id="in two chunks"),
        pytest.param(ROWS[40:50], WHOLE, id="a larger box"),
        pytest.param(range(3), WHOLE, id="before the span"),
    ],
)
def test_what_the_window_lacks_comes_from_the_footage(rows, box):
    window = RollingWindow(FOOTAGE, ROWS, Box(0, 0, 8, 4))
    serial(window.read_ahead(ROWS[3 * WINDOW] + 1))
    frames, lost = window.chunk(rows, box)
    assert np.array_equal(frames[:, : box.y1, : box.x1 + 32], PACKED[rows, : box.y1, : box.x1 + 32])
    assert not lost.any()
