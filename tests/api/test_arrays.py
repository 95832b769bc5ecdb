import dask.array
import numpy as np
import pytest
import xarray as xr

import bgdask
from bgdask.demo.street import Street
from tests.labelled import f_measure, film

STREET = Street(128, 96, fps=0.25, seconds=640, seed=2)


@pytest.fixture(scope="module")
def frames():
    return film(STREET)


@pytest.fixture(scope="module")
def masks(frames):
    return bgdask.subtract(frames, fps=STREET.fps)


def test_numpy_gives_numpy(masks):
    assert masks.dtype == np.uint8
    assert f_measure(masks, STREET.masks()) > 0.75


@pytest.mark.parametrize("chunks", [(7, 50, 128, 3), -1])
def test_dask_gives_the_same_masks_lazily(frames, masks, chunks):
    lazy = bgdask.subtract(dask.array.from_array(frames, chunks), fps=STREET.fps)
    assert isinstance(lazy, dask.array.Array)
    assert np.array_equal(lazy.compute(), masks)


def test_an_array_persisted_on_a_cluster(frames, masks, shared_pool):
    client = shared_pool.cluster.client
    held = client.persist(dask.array.from_array(frames, (40, -1, -1, -1)))
    assert np.array_equal(client.compute(bgdask.subtract(held, fps=STREET.fps)).result(), masks)


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_keeps_its_coordinates_and_lends_its_clock(frames, masks, lazy):
    times = np.datetime64("2024-01-31") + np.arange(len(frames)) * np.timedelta64(4, "s")
    coordinates = {"time": times, "band": list("rgb")}
    labelled = xr.DataArray(frames, coordinates, ("time", "y", "x", "band")).transpose("band", ...)
    result = bgdask.subtract(labelled.chunk(time=20) if lazy else labelled)
    assert result.dims == ("time", "y", "x")
    assert (result.chunks is not None) == lazy
    assert np.array_equal(result.time, times)
    assert np.array_equal(result, masks)


def test_grey_and_alpha(frames, masks):
    grey = frames[..., 1]
    assert np.array_equal(bgdask.subtract(grey), bgdask.subtract(np.stack([grey] * 3, axis=3)))
    with_alpha = np.concatenate([frames, frames[..., :1]], axis=3)
    assert np.array_equal(bgdask.subtract(with_alpha, fps=STREET.fps), masks)


@pytest.mark.parametrize(
    ("array", "options", "words"),
    [
        (np.zeros((20, 20), np.uint8), {}, r"must be \(time, y, x\)"),
        (np.zeros((0, 20, 20), np.uint8), {}, r"must be \(time, y, x\)"),
        (np.zeros((5, 3, 20, 20), np.uint8), {}, r"must be \(time, y, x\)"),
        (np.zeros((20, 20, 3), np.uint8), {}, "one colour picture"),
        (np.zeros((5, 20, 20), complex), {}, "whole or real numbers"),
        (np.zeros((1, 5, 9000), np.uint8), {}, "over the limit"),
        (np.zeros((5, 20, 20), np.uint8), {"absorbe": 3}, "did you mean 'absorb'"),
    ],
)
def test_a_wrong_call_is_explained(array, options, words):
    with pytest.raises(bgdask.UsageError, match=words):
        bgdask.subtract(array, **options)
