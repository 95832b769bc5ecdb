import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bgdask.io.footage.chunks import packed
from bgdask.kernels import thumbnails
from bgdask.kernels.lanes import LANES
from tests.kernels.scenes import noise, randoms, shapes
from tests.naive import thumbnails as naive
from tests.naive.features import window

steps = st.integers(1, 22)


@given(randoms, shapes, st.integers(-40, 40), st.integers(-40, 40), steps)
def test_a_thumbnail_holds_the_means_of_squares(random, shape, dy, dx, step):
    frame = noise(random, shape)
    expected = naive.shrink(frame, dy, dx, step)
    found = np.empty(expected.shape, np.float32)
    thumbnails.shrink(packed(frame), shape, dy, dx, step, found)
    # After an odd shift, chroma lies half a sample to one side.
    exact = slice(1 if dx % 2 else 3)
    np.testing.assert_allclose(found[exact], expected[exact], atol=1e-3)


@given(randoms, shapes, steps)
def test_the_quick_thumbnail_takes_every_other_row(random, shape, step):
    frame, (rows, columns) = noise(random, shape), (-(-side // step) for side in shape)
    found, sums = np.empty((rows, columns), "f4"), np.empty(columns * step + LANES, "f4")
    thumbnails.shrink_luma(packed(frame), shape, step, sums, found)
    squares = window(frame.y, 0, 0, (rows * step, columns * step)).reshape(rows, step, -1, step)
    np.testing.assert_allclose(found, squares[:, ::2].mean(axis=(1, 3)), atol=1e-3)


@given(randoms, st.integers(1, 12), st.integers(1, 70))
def test_support_counts_the_other_samples_that_look_alike(random, count, places):
    thumbs = np.float32(random.normal(0, 5, (count, 3, places)))
    tolerance = np.float32(random.uniform(8, 30, places))
    found = thumbnails.support(thumbs, tolerance)
    np.testing.assert_allclose(found, naive.support(thumbs, tolerance), atol=1e-4)
