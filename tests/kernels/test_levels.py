import numpy as np

from bgdask.kernels.levels import CHROMA, LUMA, limited


def test_every_level_is_the_rounded_formula():
    full = np.arange(256, dtype=np.uint8)
    assert np.array_equal(limited(full, *LUMA), np.rint(full / 255 * 219 + 16))
    assert np.array_equal(limited(full, *CHROMA), np.rint((full - 128.0) / 255 * 224 + 128))
