import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgdask.io.footage.chunks import packed
from bgdask.kernels import skda
from bgdask.kernels.forms import LEVEL_STEPS, MEAN, MODES, WEIGHT, WEIGHT_STEPS, WIDTH
from bgdask.kernels.jit import inline
from bgdask.kernels.lanes import LANES, load
from bgdask.kernels.layout import BLOCK
from bgdask.kernels.skda import ABSORBING_RATE, IDLE_TURNS, RATE, TOUCHED_TURNS
from bgdask.models.background import whole
from tests.kernels import scenes
from tests.kernels.scenes import modes, randoms, stored
from tests.naive import kda as naive_kda
from tests.naive import skda as naive

LEAST = 3.0


@inline
def _blend(mixture, samples, rate):
    for i in range(len(samples)):
        skda.blend(mixture, load(samples, i), LEAST, rate)


def blend(mixture, samples, rate=RATE):
    """Blend in (sample, lane), or the same samples in every lane."""
    samples = np.float32(samples).reshape(len(samples), -1)
    _blend(mixture, np.broadcast_to(samples, (len(samples), LANES)).copy(), rate)
    return mixture


def everywhere(*rows):
    return stored([rows] * LANES)


@given(randoms, st.integers(1, MODES), st.sampled_from([RATE, ABSORBING_RATE]))
def test_a_step_agrees_with_the_twin(random, count, rate):
    each = [
        naive_kda.heaviest_first(
            np.c_[
                random.permutation(count) * 150,
                random.uniform(5, 7, count),
                random.dirichlet([5] * count),
            ]
        )
        for _ in range(LANES)
    ]
    # Between these distances, whether the two join rests on how long the mean shift goes on.
    widths = random.choice([-8, -0.8, -0.3, 0, 0.5, 8], LANES)
    mixture, chosen = stored(each), np.array([random.choice(rows) for rows in each])
    samples = chosen[:, MEAN] + widths * chosen[:, WIDTH]
    blend(mixture, [samples], rate)
    for lane, rows in enumerate(each):
        bandwidth = chosen[lane, WIDTH] / np.sqrt(2)
        expected = naive.blend(rows, samples[lane], bandwidth, rate, MODES)
        found = modes(mixture, lane)
        found, expected = (rows[rows[:, MEAN].argsort()] for rows in (found, expected))
        stray = (abs(widths[lane]) > 1) & (expected[:, MEAN] == samples[lane])
        np.testing.assert_allclose(found[:, MEAN], expected[:, MEAN], atol=0.15)
        np.testing.assert_allclose(found[~stray, WIDTH], expected[~stray, WIDTH], atol=0.15)
        assert (found[stray, WIDTH] < 2 * chosen[lane, WIDTH]).all()
        np.testing.assert_allclose(found[:, WEIGHT], expected[:, WEIGHT], atol=1e-3)


def test_a_mode_follows_a_slow_drift():
    noise = np.random.default_rng(0).normal(0, 2, (600, LANES))
    mixture = blend(everywhere((60, 4, 1)), np.linspace(60, 120, 600)[:, None] + noise)
    np.testing.assert_allclose(mixture[0, MEAN] / LEVEL_STEPS, 120, atol=2.5)
    assert (mixture[0, WEIGHT] > 0.7 * WEIGHT_STEPS).all()


def test_modes_that_no_sample_touches_stay_where_they_are():
    mixture = everywhere((200, 4, 0.5), (100, 4, 0.3), (107, 4, 0.2))
    before = mixture.copy()
    blend(mixture, np.random.default_rng(0).normal(200, 1, (20, LANES)))
    np.testing.assert_array_equal(mixture[1:, :WEIGHT], before[1:, :WEIGHT])
    np.testing.assert_allclose(mixture[1:, WEIGHT], before[1:, WEIGHT] * (1 - RATE) ** 20, atol=5)


def test_a_mode_that_is_never_seen_again_is_forgotten():
    mixture = blend(everywhere((0, 4, 0.5), (100, 4, 0.5)), np.zeros(100))
    assert not mixture[1:, WEIGHT].any()


def test_two_states_stay_apart_and_share_the_weight():
    random = np.random.default_rng(0)
    samples = random.normal(np.tile([100, 120], 1500)[:, None], 2, (3000, LANES))
    mixture = blend(everywhere((100, 4, 1)), samples)
    mean, _, weight = np.moveaxis(mixture / scenes.STEPS[:, None], 1, 0)
    for state in 100, 120:
        np.testing.assert_allclose((weight * (abs(mean - state) < 6)).sum(axis=0), 0.5, atol=0.05)


@pytest.mark.parametrize("deviation", [0, 2, 5, 15])
def test_widths_neither_swell_nor_collapse_over_thousands_of_steps(deviation):
    random, right = np.random.default_rng(0), max(np.sqrt(2) * deviation, LEAST)
    mixture, widths = everywhere((100, right, 1)), []
    for _ in range(80):
        blend(mixture, random.normal(100, deviation, (60, LANES)))
        widths.append(mixture[0, WIDTH] / LEVEL_STEPS)
    assert np.median(widths[0]) == pytest.approx(right, rel=0.2)
    assert np.median(widths[-10:]) == pytest.approx(right, rel=0.3)
    assert np.max(widths) < 2.5 * right


def test_a_width_that_is_too_large_shrinks():
    mixture = blend(everywhere((100, 40, 1)), np.random.default_rng(0).normal(100, 1, (60, LANES)))
    assert (mixture[0, WIDTH] < 1.5 * LEAST * LEVEL_STEPS).all()


@given(randoms, st.sampled_from([RATE, ABSORBING_RATE]), st.sampled_from([10, 300, 3000]))
def test_wild_samples_leave_a_valid_mixture(random, rate, scatter):
    mixture = everywhere((0, LEAST, 1))
    for _ in range(20):
        blend(mixture, random.normal(0, scatter, (10, LANES)), rate)
        assert (mixture[:, WIDTH] > 0).all()
        assert (mixture[:, WEIGHT] >= 0).all()
        assert (np.diff(mixture[:, WEIGHT], axis=0) <= 0).all()
        np.testing.assert_allclose(mixture[:, WEIGHT].sum(axis=0), WEIGHT_STEPS, atol=2)


class Wall:
    """A model of two grey blocks, side by side."""

    shape = (BLOCK, 2 * BLOCK)

    def __init__(self):
        self.mixtures = scenes.fit([scenes.grey(np.full(self.shape, 100))] * 4)
        self.ages, self.turn = np.zeros((1, 2), np.float32), 0

    def learn(self, lumas, flags, lapse=1 / 8):
        """Give the blocks a turn, and say which of them changed."""
        before, (pose,) = self.mixtures.copy(), scenes.poses(1)
        frame = packed(scenes.grey(np.tile(np.repeat(lumas, BLOCK), (BLOCK, 1))))
        flagged, box = np.array([flags], bool), whole(self.shape)
        skda.learn_blocks(
            frame, self.shape, pose, flagged, self.turn, lapse, box, self.ages, self.mixtures
        )
        self.turn += 1
        return (self.mixtures != before).reshape(2, -1).any(axis=1)


def test_flagged_blocks_learn_more_often_than_idle_ones():
    wall = Wall()
    changes = sum(wall.learn([102, 102], [1, 0]) for _ in range(IDLE_TURNS))
    assert changes.tolist() == [IDLE_TURNS // TOUCHED_TURNS, 1]


def test_an_object_is_not_learned_until_the_absorption_time_and_then_at_once():
    wall = Wall()
    assert not any(wall.learn([200, 100], [1, 0])[0] for _ in range(8))
    assert wall.learn([200, 100], [1, 0])[0]
    green = scenes.parameters(wall.mixtures)[MEAN, 1, 0, 0, ::BLOCK]
    np.testing.assert_allclose(green, (np.array([200, 100]) - 16) * 255 / 219, atol=0.2)


def test_objects_that_come_and_go_are_never_absorbed():
    wall = Wall()
    for turn in range(100):
        wall.learn([200 if turn % 7 else 100, 100], [turn % 7, 0])
    assert not scenes.parameters(wall.mixtures)[WEIGHT, :3, 1:].any()
