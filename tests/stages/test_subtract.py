from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bgdask.demo.street import Street
from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.frames import UNPROCESSED, Box, Frame
from bgdask.models.classifier import Classifier
from bgdask.runtime.tiles import on_threads
from bgdask.settings import Method
from bgdask.stages.masks.subtract import Subtraction
from bgdask.tasks import serial
from tests.labelled import f_measure, film

CLASSIFIER = Classifier.load()


@dataclass(frozen=True)
class Harsh(ArrayFootage):
    """Loses some frames, and spoils whatever lies outside the box that is asked for."""

    lost: frozenset = frozenset()

    def read(self, rows, box=None):
        for row, frame in zip(rows, super().read(rows), strict=True):
            if box:
                luma = np.full_like(frame.y, 77)
                luma[box.slices] = frame.y[box.slices]
                frame = Frame(luma, frame.u, frame.v)
            yield None if row in self.lost else frame


def subtracted(frames, fps=5, lost=(), **options):
    footage = Harsh(frames, np.arange(len(frames)) / fps, lost=frozenset(lost))
    result = Subtraction(footage, range(len(frames)), Method.of(absorb=4), CLASSIFIER, **options)
    windows = [(first, masks.copy()) for first, masks in result]
    assert [first for first, _ in windows] == [0, *np.cumsum([len(m) for _, m in windows[:-1]])]
    return np.concatenate([masks for _, masks in windows]), result


def eventful(width, height, seed):
    """A street with shake, and a switch to infrared half way."""
    frames = film(Street(width + 8, height + 8, 5, 14, seed, walkers=3, cars=1))
    frames[35:] = frames[35:].mean(axis=3, keepdims=True) * 0.4
    shifts = np.random.default_rng(seed).integers(9, size=(len(frames), 2))
    return np.stack(
        [f[y : y + height, x : x + width] for f, (y, x) in zip(frames, shifts, strict=True)]
    )


@settings(max_examples=12)
@given(
    st.integers(90, 200),
    st.integers(70, 140),
    st.integers(1, 120),
    st.integers(1, 4),
    st.integers(0, 9),
)
def test_tiles_and_threads_change_nothing(width, height, tile, threads, seed):
    frames = eventful(width, height, seed)
    masks, result = subtracted(frames, tile=10_000)
    tiled, other = subtracted(frames, tile=tile, parallel=on_threads(threads))
    assert masks.any()
    assert np.array_equal(masks, tiled)
    assert np.array_equal(result.plate, other.plate)
    for name, values in result.model.items():
        assert all(np.array_equal(values[n], other.model[name][n]) for n in range(len(values)))


@pytest.fixture(scope="module")
def whole():
    frames = eventful(400, 300, 3)
    return frames, *subtracted(frames, lost={0, 40})


@settings(max_examples=10)
@given(st.integers(0, 360), st.integers(150, 260), st.integers(1, 40), st.integers(1, 40))
def test_a_region_gets_the_masks_of_the_whole(whole, x, y, width, height):
    frames, masks, result = whole
    assert result.poses["cut"].sum() == 2
    assert result.poses["dx"].any()
    region = Box(x, y, x + width, y + height)
    part, _ = subtracted(frames, lost={0, 40}, region=region, poses=result.poses)
    assert np.array_equal(part[:, *region.slices], masks[:, *region.slices])


@pytest.mark.parametrize(
    "since", [{1}, {37}, {1, 37}, {2}, {47}], ids=["anchor", "next", "both", "early", "late"]
)
def test_frames_lost_since_the_poses_were_found_spoil_no_others(whole, since):
    frames, masks, result = whole
    assert np.flatnonzero(result.poses["cut"]).tolist() == [1, 35]
    lost = {0, 40, *since}
    region, sound = Box(0, 150, 400, 300), np.setdiff1d(range(len(frames)), [*lost])
    part, again = subtracted(frames, lost=lost, region=region, poses=result.poses)
    assert set(np.flatnonzero(again.poses["lost"])) == lost
    assert np.array_equal(again.poses["cut"], result.poses["cut"])
    assert f_measure(part[sound][:, *region.slices], masks[sound][:, *region.slices]) > 0.95


@pytest.mark.parametrize("parallel", [serial, on_threads(2)])
def test_the_caller_may_change_each_batch(whole, parallel):
    frames, masks, _ = whole
    footage = Harsh(frames, np.arange(len(frames)) / 5, lost=frozenset({0, 40}))
    method, rows = Method.of(absorb=4), range(len(frames))
    for first, batch in Subtraction(footage, rows, method, CLASSIFIER, parallel=parallel):
        assert np.array_equal(batch, masks[first : first + len(batch)])
        batch[:] = 7


def test_lost_frames_are_marked_and_spoil_no_others():
    street = Street(fps=5, seconds=20)
    lost = [*range(35), 60, 99]
    masks, result = subtracted(film(street), lost=lost)
    kept = np.setdiff1d(range(100), lost)
    assert (masks[lost] == UNPROCESSED).all()
    assert np.flatnonzero(result.poses["lost"]).tolist() == lost
    assert result.poses[lost].tolist() == [(*[0] * 8, False, True)] * len(lost)
    assert masks[kept].max() == 1
    assert f_measure(masks[kept], street.masks()[kept]) > 0.8


def test_a_span_with_no_frame_has_no_plate():
    masks, result = subtracted(np.zeros((3, 20, 20), np.uint8), lost=range(3))
    assert (masks == UNPROCESSED).all()
    assert result.plate is None


@given(st.integers(1, 4), st.integers(1, 40), st.integers(1, 40), st.integers(0, 255))
def test_a_still_picture_of_any_size_is_background(count, height, width, seed):
    picture = np.random.default_rng(seed).integers(0, seed + 1, (height, width, 3), np.uint8)
    masks, _ = subtracted(np.stack([picture] * count))
    assert masks.shape == (count, height, width)
    assert not masks.any()


def test_the_plate_is_the_empty_scene_in_the_light_of_the_footage():
    street = Street(fps=5, seconds=20, walkers=3)
    _, result = subtracted(film(street) // 3)
    assert abs(result.plate - street.plate / 3).mean() < 2
