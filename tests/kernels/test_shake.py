import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bgdask.kernels import shake
from bgdask.models.aligner import Aligner
from tests.kernels import scenes
from tests.kernels.scenes import grey, randoms, shapes
from tests.naive import thumbnails as naive
from tests.naive.features import window

SHAPE, STEP = (180, 240), 3
FARTHEST = shake.SEARCH * STEP


def texture(random, deviation=30):
    """Detail at two scales, as in a real scene."""
    fine, coarse = (ndimage.gaussian_filter(random.normal(size=SHAPE), blur) for blur in (1.5, 6))
    return (fine / fine.std() + coarse / coarse.std()) * deviation / np.sqrt(2)


SCENE = 120 + texture(np.random.default_rng(0))
PLACES = np.mgrid[30:150:12, 30:200:14].reshape(2, -1).T[:, None] + [(0, 0), (2, 0), (4, 0)]
PLACES = np.ascontiguousarray(PLACES)
PROBES = np.float32([naive.probe(grey(SCENE), runs)[0] for runs in PLACES])


def shift_of(luma, gain):
    landmarks = (PLACES, PROBES, PROBES.std(axis=(1, 2)))
    plate = np.float32(naive.shrink(grey(SCENE), 0, 0, STEP)[0] - 16)
    poses = scenes.poses(1, gain=gain)
    shake.find_shifts(scenes.stack([grey(luma)]), SHAPE, landmarks, plate, STEP, poses)
    return poses["dy"][0], poses["dx"][0]


@given(randoms, st.integers(-FARTHEST, FARTHEST), st.integers(-FARTHEST, FARTHEST))
def test_a_shift_is_found_in_spite_of_noise_light_and_an_object(random, dy, dx):
    gain = random.uniform(0.8, 1.3)
    luma = (window(SCENE, -dy, -dx, SHAPE) - 16) / gain + random.normal(16, 2, SHAPE)
    luma[60:120, 40:110] = 30
    assert shift_of(luma, gain) == (dy, dx)


@pytest.mark.parametrize("seed", range(4))
def test_waves_a_passing_lorry_and_a_covered_lens_are_not_shake(seed):
    random, lorry = np.random.default_rng(seed), SCENE.copy()
    lorry[:, :130] = 120 + texture(random)[:, :130]
    waves, covered = SCENE + texture(random, 12), np.full(SHAPE, 40 + 40 * seed)
    plate, *frames = map(grey, (SCENE, waves, lorry, covered, window(SCENE, 2, -5, SHAPE)))
    poses = Aligner(scenes.stack([plate])[0], SHAPE).fit(scenes.stack(frames)).poses
    assert poses[["dy", "dx"]].tolist() == [(0, 0)] * 3 + [(-2, 5)]


@given(randoms, shapes, st.integers(-40, 40), st.integers(-20, 20))
def test_probes_are_measured_as_the_twin_does(random, shape, dy, pairs):
    frame, poses = scenes.noise(random, shape), scenes.poses(1, dy=dy, dx=2 * pairs)
    places = random.integers(shape, size=(5, shake.PROBE_ROWS, 2)) // [1, 2] * [1, 2]
    found = np.empty((1, 5, len(places)), np.float32)
    shake.measure_probes(scenes.stack([frame]), shape, places, PROBES[:5], poses, found)
    expected = [
        naive.measure_probe(frame, np.add(runs, (dy, 2 * pairs)), probe)
        for runs, probe in zip(places, PROBES, strict=False)
    ]
    np.testing.assert_allclose(found[0].T, expected, atol=0.02)
