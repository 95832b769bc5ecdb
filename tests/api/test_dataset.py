import shutil
from unittest.mock import patch

import numpy as np
import pytest
import xarray as xr

import bgdask
from bgdask.errors import BgdaskError, UsageError
from bgdask.io.archive import reader
from bgdask.io.archive.reader import open_footage
from tests import stores
from tests.stores import FPS

pytestmark = pytest.mark.usefixtures("pool")


def test_a_period_is_that_part_of_the_store(made, expected):
    period = bgdask.open(made, "gate", "2024-01-31 11:59", "2024-01-31 12:10")
    assert (period["mask"].chunks[0], period["frames"].chunks[0]) == ((1320,), (256,) * 5 + (40,))
    wanted = expected["mask"][40 * FPS : 700 * FPS]
    xr.testing.assert_equal(
        period["mask"].drop_vars("row"),
        wanted.assign_coords(recording=wanted["recording"].astype(object)),
    )
    assert period["row"].values.tolist() == list(range(40 * FPS, 700 * FPS))
    assert np.array_equal(period["mask"][[700, 3, 3], 5:, ::2], wanted[[700, 3, 3], 5:, ::2])
    assert np.array_equal(period["mask"][::-50], wanted[::-50])
    assert bgdask.open(made, "gate").sizes["time"] == expected.sizes["time"]
    assert bgdask.open(made, "gate", start="2025-01-01")["frames"].values.shape == (0, 48, 64, 3)


def test_frames_are_in_line_with_the_masks_and_decoded_only_when_asked_for(made, archive):
    with patch.object(reader, "frames_of", wraps=reader.frames_of) as decode:
        period = bgdask.open(made, "gate", start=50)
        assert not decode.called
        one = period["frames"].sel(time="2024-01-31T11:59:25.000").values
        assert sum(len(call.args[1]) for call in decode.call_args_list) == 256
    (frame,) = open_footage(archive[1]).read(np.array([10]))
    assert np.array_equal(one.squeeze(), frame.to_rgb())
    assert np.array_equal(period["frames"][:40].values[30], frame.to_rgb())


@pytest.mark.parametrize("keep_frames", [False, True])
def test_with_the_footage_gone(tmp_path, keep_frames):
    bgdask.run(
        stores.record(tmp_path / "footage", 0, 10), tmp_path / "store", keep_frames=keep_frames
    )
    period = bgdask.open(tmp_path / "store", "gate")
    before = period.compute()
    shutil.rmtree(tmp_path / "footage")
    assert np.array_equal(period["mask"], before["mask"])
    if keep_frames:
        xr.testing.assert_identical(period.compute(), before)
    else:
        with pytest.raises(BgdaskError, match="is gone or changed"):
            period["frames"].compute()


def test_rows_that_move_are_never_read_for_others(store):
    period = bgdask.open(store, "gate", start="2024-01-31 12:10")
    bgdask.prune(store, before="2024-01-31 12:00")
    with pytest.raises(BgdaskError, match="open it again"):
        period["mask"].compute()


def test_its_chunks_run_on_a_cluster(made, expected, pool):
    total = pool.cluster.client.compute(bgdask.open(made, "gate")["mask"].data.sum()).result()
    assert total == expected["mask"].sum()


def test_wrong_calls(made):
    with pytest.raises(UsageError, match="no camera is named"):
        bgdask.open(made, "gat")
    with pytest.raises(UsageError, match="before the start"):
        bgdask.open(made, "gate", 20, 10)
