import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bgdask.io.footage.chunks import packed
from bgdask.io.footage.frames import Frame
from bgdask.kernels.features import ROW_SUMS, block_features
from bgdask.kernels.forms import FEATURES
from bgdask.kernels.layout import BLOCK, blocks_in
from tests.kernels.scenes import covered, grey, noise, picture, poses, randoms, shapes
from tests.naive import features as naive

shifts = st.integers(-5, 5) | st.integers(-100, 100)


def features(frame, pose):
    shape, sums = frame.y.shape, np.empty(ROW_SUMS, np.float32)
    out = np.empty((*blocks_in(shape), BLOCK, FEATURES, BLOCK), np.float32)
    for by, bx in np.ndindex(blocks_in(shape)):
        block_features(packed(frame), shape, pose, by * BLOCK, bx * BLOCK, sums, out[by, bx])
    return picture(out)


@given(randoms, shapes, shifts, shifts, st.floats(0.2, 3))
def test_features_are_plain_correlations_at_any_size_shift_and_gain(random, shape, dy, dx, gain):
    offset, du, dv = random.uniform(-20, 20, 3)
    (pose,) = poses(1, dy=dy, dx=dx, gain=gain, offset=offset, du=du, dv=dv)
    frame = noise(random, shape)
    found, expected = features(frame, pose), naive.features(frame, pose, covered(shape))
    np.testing.assert_allclose(found[3:], expected[3:], atol=0.01, rtol=1e-3)
    # A chroma sample serves a pair of lanes, so after an odd shift it is right for the first only.
    exact = slice(None, None, 1 + dx % 2)
    np.testing.assert_allclose(found[:3, :, exact], expected[:3, :, exact], atol=0.2 * gain)


def test_colours_are_those_that_were_encoded():
    rgb = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    frame = Frame.from_rgb(rgb.repeat(16, 0).repeat(16, 1))
    found = features(frame, poses(1)[0])[:3, 8::16, 8::16]
    np.testing.assert_allclose(np.moveaxis(found, 0, 2), rgb, atol=2)


def test_a_flat_picture_has_no_gradient_even_at_its_edges():
    assert not features(grey(np.full((19, 21), 200)), poses(1)[0])[3:].any()


def test_a_pose_undoes_a_shift_and_a_change_of_light():
    scene = np.random.default_rng(0).integers(10, 100, (64, 64)) * 2
    moved = np.roll(scene, (3, -5), (0, 1)) / 2 + 30
    (pose,) = poses(1, dy=3, dx=-5, gain=2, offset=-44)
    inner = np.s_[:, 10:-10, 10:-10]
    before, after = features(grey(scene), poses(1)[0]), features(grey(moved), pose)
    np.testing.assert_allclose(after[inner], before[inner], atol=1e-3)
