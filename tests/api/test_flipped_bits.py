"""With the footage gone, damage to a store is mended or else named, for as long as it is there."""

import random
import re
import shutil

import numpy as np
import pytest
import xarray as xr

import bgdask
from bgdask.runtime.pool import using
from tests import stores

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def orphan(tmp_path_factory, shared_pool):
    """A store of two spans with kept frames, and one without. Their footage has been deleted."""
    folder = tmp_path_factory.mktemp("orphan")
    stores.record(folder / "footage", 60, 160)
    with using(shared_pool):
        bgdask.run(folder / "footage", folder / "kept", keep_frames=True)
        bgdask.run(folder / "footage", folder / "plain")
    shutil.rmtree(folder / "footage")
    (folder / "footage").mkdir()
    (folder / "footage" / "notes.mp4").touch()
    return folder


def run(orphan, store):
    return bgdask.run(orphan / "footage", store)


def events(store):
    return bgdask.events(store).to_csv()


@pytest.mark.filterwarnings("ignore:not all footage")
def test_one_flipped_bit_anywhere_loses_nothing_and_is_reported(orphan, tmp_path):
    store, places = shutil.copytree(orphan / "kept", tmp_path / "store"), random.Random(0)
    run(orphan, store)
    sound = stores.files(store)
    kinds = {re.sub(r"\d+|(?<=pose_|odel_)\w+", "*", key): key for key in sound}
    assert len(kinds) > 30
    for key in kinds.values():
        size = len(sound[key])
        for at in 0, size - 1, places.randrange(min(size, 3000)), *places.sample(range(size), 3):
            content = bytearray(sound[key])
            content[at] ^= 1 << places.randrange(8)
            (store / key).write_bytes(content)
            verdict = bgdask.verify(store)
            assert (verdict.exit_status, verdict.destroyed) == (1, []), (key, at)
            if verdict.to_redo:
                assert key.endswith(".parquet")
                assert run(orphan, store).frames == 0
            assert stores.files(store) == sound, (key, at)


def test_a_plain_run_does_not_spread_a_flipped_bit_in_a_shards_index(orphan, tmp_path):
    store = shutil.copytree(orphan / "plain", tmp_path / "store")
    before = stores.masks(store)
    stores.flip_bit(store / "gate/mask/c/0/0/0", at=9)
    assert bgdask.run(stores.record(tmp_path, 160, 170), store).exit_status == 0
    assert np.array_equal(stores.masks(store)[: len(before)], before)
    assert bgdask.verify(store).exit_status == 0


def test_a_flipped_bit_in_the_index_of_kept_frames_costs_a_rebuild_nothing(orphan, tmp_path):
    store = shutil.copytree(orphan / "kept", tmp_path / "store")
    stores.flip_bit(store / "gate/luma/c/0/0/0", at=9)
    assert not bgdask.rebuild(store).frozen
    assert np.array_equal(stores.masks(store), stores.masks(orphan / "kept"))


@pytest.mark.filterwarnings("ignore:not all footage")
@pytest.mark.parametrize(
    ("key", "at", "named", "lost"),
    [
        ("mask/c/0/0/0", -10, "mask", 1),
        ("mask/c/0/0/0", 9, "mask", 200),
        ("plate/c/0/0/0/0", -10, "plate", 0),
        ("model_mean/c/3/0/0/0", -10, "model_mean", 0),
        ("pose_gain/c/0", -10, "pose_gain", 0),
    ],
)
def test_worse_damage_is_named_for_as_long_as_it_is_there(orphan, tmp_path, key, at, named, lost):
    store = shutil.copytree(orphan / "plain", tmp_path / "store")
    before, found = stores.masks(store), events(store)
    stores.spoil(store / "gate" / key, at)
    assert named in bgdask.verify(store).to_redo[-1]
    for is_new in True, False:
        outcome = run(orphan, store)
        assert (outcome.exit_status, named in outcome.destroyed[-1]) == (3, True)
        assert any(named in line for line in outcome.new_damage) == is_new
        verdict = bgdask.verify(store)
        assert (verdict.exit_status, verdict.to_redo, verdict.mended) == (1, [], [])
        assert named in verdict.destroyed[-1]
    masks = stores.camera(store)["mask"].values
    assert (masks != before).any(axis=(1, 2)).sum() == (masks == 255).all(axis=(1, 2)).sum() == lost
    assert events(store) == found
    bgdask.rebuild(store)
    assert events(store) == found
    assert named in bgdask.verify(store).destroyed[-1]


@pytest.mark.parametrize("second", [160, 1000])
def test_a_run_reports_the_destroyed_masks_that_it_comes_upon(orphan, tmp_path, second):
    store = shutil.copytree(orphan / "plain", tmp_path / "store")
    stores.spoil(store / "gate/mask/c/0/0/0", 9)
    outcome = bgdask.run(stores.record(tmp_path, second, second + 10), store)
    assert (outcome.exit_status, len(outcome.destroyed)) == (3, 2)


def test_destroyed_results_come_back_with_their_footage(orphan, tmp_path):
    store = shutil.copytree(orphan / "plain", tmp_path / "store")
    stores.spoil(store / "gate/plate/c/0/0/0/0")
    bgdask.verify(store)
    assert run(orphan, store).destroyed
    assert not bgdask.run(stores.record(tmp_path, 60, 160), store).destroyed
    assert bgdask.verify(store).exit_status == 0
    mended, sound = (
        stores.camera(each).drop_vars("recording") for each in (store, orphan / "plain")
    )
    xr.testing.assert_identical(mended, sound)
