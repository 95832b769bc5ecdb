import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bgdask.demo.street import Street
from bgdask.io.footage.frames import Frame
from bgdask.kernels.gate import WIDTHS, flag_blocks
from bgdask.kernels.layout import BLOCK, blocks_in
from bgdask.models.background import whole
from tests.kernels import scenes
from tests.kernels.scenes import randoms, shapes
from tests.naive import features as naive_features
from tests.naive import gate as naive


def flag(frames, poses, mixtures, box=None):
    shape = frames[0].y.shape
    flagged = np.zeros((len(frames), *blocks_in(shape)), bool)
    flag_blocks(scenes.stack(frames), shape, poses, box or whole(shape), mixtures, flagged)
    return flagged


@given(randoms, shapes | st.just((20, 2100)), st.floats(1, 2))
def test_the_gate_agrees_with_the_twin(random, shape, slack):
    frame, size = scenes.noise(random, shape, 90, 160), scenes.covered(shape)
    poses = scenes.poses(1, dy=random.integers(-3, 4), dx=2, gain=1.1, slack=slack)
    features = naive_features.features(frame, poses[0], size)
    astray = random.random(features.shape) < 0.04
    errors = astray * random.normal(0, 12 * WIDTHS * slack, features.shape)
    mixtures = scenes.mixtures_around(random, features + errors, 1)
    mean, width, _ = scenes.parameters(mixtures)[:, :3, 0]
    sure, possible = (naive.flagged(features[:3], mean, width, slack * by) for by in (1.01, 0.99))
    (found,) = flag([frame], poses, mixtures)
    assert (sure <= found).all()
    assert (found <= possible).all()
    assert shape[1] < 1000 or 0.1 < found.mean() < 0.9


def test_lost_frames_and_blocks_outside_the_box_are_not_flagged():
    wall, other = (scenes.grey(np.full((40, 70), luma)) for luma in (100, 200))
    flagged = flag(
        [other] * 2, scenes.poses(2, lost=[False, True]), scenes.fit([wall]), (1, 1, 4, 2)
    )
    assert np.argwhere(flagged).tolist() == [[0, 1, 1], [0, 1, 2], [0, 1, 3]]


def test_the_gate_passes_over_most_of_a_street_and_loses_almost_nothing():
    street = Street(seconds=8, fps=2)
    empty = [Frame.from_rgb(rgb) for rgb in Street(seconds=8, fps=2, movers=[]).frames()]
    frames = [Frame.from_rgb(rgb) for rgb in street.frames()]
    flagged = flag(frames, scenes.poses(len(frames)), scenes.fit(empty))
    assert flagged.mean() < 0.15
    assert flagged.repeat(BLOCK, 1).repeat(BLOCK, 2)[street.masks() == 1].mean() > 0.99
