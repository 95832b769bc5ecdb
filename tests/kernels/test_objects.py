import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bgdask.kernels import objects
from tests.naive import objects as naive

seeds = st.integers(0, 2**32 - 1)


def find(mask, cell=5):
    activity = np.zeros([-(-side // cell) for side in mask.shape], np.int64)
    runs = np.empty((len(mask) * (mask.shape[1] // 2 + 1), 4), np.int32)
    return objects.find_blobs(mask, runs, activity, cell), activity


@given(seeds, st.integers(1, 30), st.integers(1, 150), st.sampled_from([1, 3, 40]), st.floats(0, 1))
def test_blobs_and_activity_agree_with_scipy(seed, height, width, grain, share):
    coarse = np.random.default_rng(seed).choice(
        np.uint8([0, 1, 255]), (height, width), p=[0.9 * (1 - share), share, 0.1 * (1 - share)]
    )
    mask = np.ascontiguousarray(coarse.repeat(grain, axis=1)[:, :width])
    blobs, activity = find(mask)
    assert blobs[:, : objects.ROW].tolist() == naive.find_blobs(mask)
    assert activity.tolist() == naive.activity(mask, 5)


@given(seeds)
def test_an_outline_in_a_larger_box_still_covers_the_blob(seed):
    left, top = np.random.default_rng(seed).integers(0, 20, 2)
    mask = np.zeros((60, 60), np.uint8)
    mask[top : top + 37, left : left + 37] = np.tri(37)
    (bits,) = objects.outlines_within(find(mask)[0], np.int16([[0, 0, 60, 60]])).tolist()
    exact = naive.outline(mask == 1)
    assert bits & exact == exact
    assert (bits & ~exact & (2**64 - 1)).bit_count() <= 8


@given(seeds, st.integers(0, 8), st.integers(0, 8))
def test_the_closest_pairs_are_matched_first(seed, track_count, blob_count):
    rng = np.random.default_rng(seed)
    tracks = np.zeros((track_count, objects.TRACK_COLUMNS))
    blobs = np.zeros((blob_count, objects.COLUMNS), np.int64)
    for table in (tracks, blobs):
        table[:, :2] = rng.uniform(0, 20_000, (len(table), 2))
        table[:, 2:4] = table[:, :2] + rng.uniform(5_000, 12_000, (len(table), 2))
    costs = np.array([[objects._mismatch(t, b, 0.04) for t in tracks] for b in blobs])
    assert objects.match(tracks, blobs, 0.04).tolist() == naive.match(costs)
