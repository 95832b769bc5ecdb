"""The objects stage, on masks that are known."""

import shutil

import numpy as np
import pandas as pd
import pytest

import bgdask
from bgdask.demo.street import Mover, Street
from bgdask.io.store import Store
from bgdask.io.store.schema.objects import TABLES
from bgdask.runtime.pool import using
from tests import stores
from tests.results.scenes import InThisProcess, cross, empty, film, named, process, store_of


def tables_of(store):
    (camera,) = Store.open(store).cameras.values()
    return {
        n: np.concatenate([r for _, r in camera.table(t, camera.spans)]) for n, t in TABLES.items()
    }


def mot(store, folder, **filters):
    (path,) = bgdask.export(store, "mot", folder, **filters).files
    return np.loadtxt(path, np.int64, delimiter=",", ndmin=2)


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_a_walker_is_one_object_that_counts(tmp_path, fps):
    masks = Street(fps=fps, movers=[Mover("walker", 1, 9, 0.1, 0.9)]).masks()
    (walker,) = tables_of(store_of(masks, tmp_path, fps))["objects"]
    assert (walker["first"], walker["last"], walker["frames"]) == (fps, 9 * fps - 1, 8 * fps)
    assert walker["longest_rest"] == 255
    assert walker["area"] == round(masks.sum() / walker["frames"])


def test_two_who_pass_each_other_stay_themselves(tmp_path):
    movers = [Mover("walker", 0, 10, 0.1, 0.9), Mover("walker", 0, 10, 0.9, 0.1)]
    steps = tables_of(store_of(Street(movers=movers).masks(), tmp_path, 25))["steps"]
    ends = [
        steps["box"][steps["part"] == part][[0, -1], 0] for part in dict.fromkeys(steps["part"])
    ]
    assert [(first < 160, last < 160) for first, last in ends[:2]] == [(True, False), (False, True)]


def test_the_tables_account_for_every_pixel(tmp_path):
    masks = Street(seconds=4, cars=1).masks()
    store = store_of(masks, tmp_path, 25)
    (camera,) = Store.open(store).cameras.values()
    assert camera.record(camera.spans[0]).tables["activity"].sum() == masks.sum()
    for name, rows in ("steps", ("first", "last")), ("boxes", ("row", "row")):
        boxed = np.zeros(masks.shape, bool)
        for each in tables_of(store)[name]:
            x0, y0, x1, y1 = each["box"]
            boxed[each[rows[0]] : each[rows[1]] + 1, y0:y1, x0:x1] = True
        assert masks[boxed].sum() > 0.999 * masks.sum()


def test_specks_and_blinks_leave_no_object(tmp_path):
    masks = np.zeros((20, 30, 40), np.uint8)
    masks[10:, 5:7, 5:7], masks[12, 15:25, 15:25] = 1, 1
    assert [len(rows) for rows in tables_of(store_of(masks, tmp_path, 25)).values()] == [0, 0, 0]


@pytest.fixture(scope="module")
def long_walk(tmp_path_factory):
    """At two frames a second, one who is in view through four spans, and two who are not."""
    masks, folder = empty(1500), tmp_path_factory.mktemp("walk")
    for row in range(20, 1400):
        left = abs(2 * row % 280 - 140)
        masks[row, 20:50, left : left + 16] = 1
    cross(cross(masks, 30, 50, top=80), 700, 720, top=80)
    return process(film(named(folder / "footage", -20), masks, 2), folder / "store")


def test_an_object_has_one_id_whatever_is_asked(long_walk, tmp_path):
    everything = mot(long_walk, tmp_path)
    assert sorted(np.unique(everything[:, 1], return_counts=True)[1]) == [21, 21, 1380]
    for start, end in ("12:00:01", "12:00:03"), ("12:05:20", "12:05:40"), ("12:11:00", "12:12:00"):
        some = mot(long_walk, tmp_path, start=f"2024-01-31 {start}", end=f"2024-01-31 {end}")
        assert np.array_equal(some, everything[np.isin(everything[:, 0], some[:, 0])])


def test_the_tables_open_without_bgdask_as_the_manual_shows(long_walk, tmp_path):
    parts = pd.read_parquet(long_walk / "objects.parquet")
    ids = {}
    for part in parts.itertuples():
        ids[part.part] = ids.get(part.follows, part.part)
    boxes = pd.read_parquet(long_walk / "boxes.parquet")
    assert set(boxes["camera"]) == {"gate"}
    assert sorted(boxes["part"].map(ids)) == sorted(mot(long_walk, tmp_path)[:, 1])
    masks = stores.tree(long_walk)["gate"]["mask"]
    for box in boxes[::200].itertuples():
        assert masks.sel(time=box.time)[box.y0 : box.y1, box.x0 : box.x1].all()


def test_no_object_crosses_a_gap(tmp_path):
    for seconds in 0, 30:
        masks = empty(20)
        masks[:, 20:50, 40:60] = 1
        masks[0, 0, seconds] = 1
        film(named(tmp_path / "footage", seconds), masks)
    assert len(tables_of(process(tmp_path / "footage", tmp_path / "store"))["objects"]) == 2


def test_objects_are_made_again_without_footage(long_walk, tmp_path):
    store = shutil.copytree(long_walk, tmp_path / "store")
    for folder in *store.glob("*.parquet"), store / ".bgdask/cameras/gate/objects":
        shutil.rmtree(folder)
    with using(InThisProcess()), pytest.MonkeyPatch.context() as patch:
        patch.setattr("bgdask.io.archive.reader.frames_of", None)
        outcome = bgdask.rebuild(store, stage="objects")
    assert outcome.stages == {"objects": 1500}
    assert stores.objects(store) == stores.objects(long_walk)


def test_a_patch_that_turns_up_elsewhere_after_a_pause_has_not_travelled(tmp_path):
    """As when one digit of a clock has jerked, and a moment later another changes."""
    masks = empty(100)
    masks[:50, 10:20, 100:110] = masks[50, 10:20, 97:107] = masks[51, 10:20, 94:104] = 1
    for row in range(66, 90):
        masks[row, 10:20, 78:88] = 1
    assert (tables_of(store_of(masks, tmp_path, 25))["objects"]["longest_rest"] == -1).all()
