import numpy as np

from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.frames import Frame
from bgdask.io.footage.window import WINDOW, RollingWindow, packed
from bgdask.tasks import serial


def test_the_window_is_a_zarr_array_of_the_latest_frames():
    pictures = np.random.default_rng(0).integers(256, size=(4 * WINDOW, 9, 21, 3), dtype=np.uint8)
    frames, rows = list(map(Frame.from_rgb, pictures)), range(len(pictures))
    window = RollingWindow(ArrayFootage(pictures, np.array(rows)), rows, None)
    for number in range(4):
        part = slice(number * WINDOW, (number + 1) * WINDOW)
        serial(window.decoding(part.start)[::-1])
        expected = list(map(packed, frames[part]))
        assert np.array_equal(window[part], expected)
        assert np.array_equal(window.array.blocks[number % 3], expected)
