import shutil

import numpy as np
import pytest
import xarray as xr

import bgdask
from bgdask.errors import UsageError
from bgdask.io.footage.frames import Box
from bgdask.io.store import Store
from bgdask.io.store.records import Pass
from bgdask.io.store.writer import Writer
from bgdask.runtime.pool import using
from tests import stores
from tests.io.archives import footage_of
from tests.stores import FPS

pytestmark = pytest.mark.usefixtures("pool")
BOX = Box(9, 21, 41, 45)
KEEN = {"sensitivity": 0.95, "absorb": 20}


@pytest.fixture(scope="module")
def keen(archive, tmp_path_factory, shared_pool):
    """A store made with other settings from the start."""
    store = tmp_path_factory.mktemp("keen") / "store"
    with using(shared_pool):
        bgdask.run(archive, store, **KEEN)
    return store


def only_camera(store):
    (camera,) = Store.open(store).cameras.values()
    return camera


@pytest.mark.parametrize("choice", [{}, {"region": BOX, "start": "2024-01-31 12:06"}])
def test_unchanged_settings_change_nothing(store, made, expected, choice):
    assert bgdask.rebuild(store, **choice).frames > 0
    xr.testing.assert_identical(stores.camera(store), expected)
    assert stores.objects(store) == stores.objects(made)
    assert bgdask.verify(store).exit_status == 0


def test_rebuilding_everything_equals_a_fresh_run(store, keen, made):
    bgdask.rebuild(store, **KEEN)
    xr.testing.assert_identical(stores.camera(store), stores.camera(keen))
    assert stores.objects(store) == stores.objects(keen) != stores.objects(made)
    assert stores.tree(store).attrs["settings"] == stores.tree(keen).attrs["settings"]


def test_only_the_choice_changes_and_a_repair_restores_it(store, keen, archive, expected):
    bgdask.rebuild(store, region=BOX, start="2024-01-31 12:01", end="2024-01-31 12:10", **KEEN)
    choice = slice(160 * FPS, 700 * FPS), *BOX.slices
    wanted = expected["mask"].values.copy()
    wanted[choice] = stores.masks(keen)[choice]
    assert not np.array_equal(wanted, expected["mask"])
    assert np.array_equal(stores.masks(store), wanted)

    attributes, camera = stores.tree(store).attrs, only_camera(store)
    first, second = attributes["recipes"]
    assert attributes["settings"]["sensitivity"] == 0.5
    assert attributes["recipes"][second]["settings"]["sensitivity"] == 0.95
    assert camera.record(camera.spans[0]).made == [Pass(first)]
    assert camera.record(camera.spans[2]).made == [Pass(first), Pass(second, BOX)]

    next(store.glob("*/mask/c/0/0/0")).unlink()
    assert bgdask.verify(store).exit_status == 1
    bgdask.run(archive, store)
    assert np.array_equal(stores.masks(store), wanted)


def test_a_rebuild_does_not_hide_damage_outside_its_region(store, expected):
    next(store.glob("*/mask/c/2/0/0")).unlink()
    bgdask.rebuild(store, region=BOX, start="2024-01-31 12:15")
    assert np.array_equal(stores.masks(store), expected["mask"])


def test_other_cameras_are_left_alone(tmp_path):
    store = tmp_path / "store"
    bgdask.run([stores.record(tmp_path, 0, 30, seed=n, name="ab"[n]) for n in (0, 1)], store)
    before = {name: group["mask"].values for name, group in stores.tree(store).children.items()}
    chosen, other = before
    bgdask.rebuild(store, camera=chosen, ignore=["0,0,64,48"])
    assert before[chosen].any()
    assert not stores.tree(store)[chosen]["mask"].any()
    assert np.array_equal(stores.tree(store)[other]["mask"], before[other])

    bgdask.run([stores.record(tmp_path, 400, 430, seed=n, name="ab"[n]) for n in (0, 1)], store)
    assert not stores.tree(store)[chosen]["mask"].any()
    assert stores.tree(store)[other]["mask"][30 * FPS :].any()


def test_rows_of_deleted_recordings_are_frozen(tmp_path, own_archive):
    store = tmp_path / "store"
    bgdask.run(own_archive[:4], store)
    before = stores.masks(store)
    for path in own_archive[:2]:
        path.unlink()
    bgdask.rebuild(store)
    assert np.array_equal(stores.masks(store), before)

    bgdask.rebuild(store, region=BOX, sensitivity=0.55)
    assert np.array_equal(stores.masks(store)[: 250 * FPS], before[: 250 * FPS])
    assert (stores.masks(store) != before).mean() < 0.01

    outcome = bgdask.rebuild(store, **KEEN)
    assert outcome.frozen == {str(own_archive[0]): 60 * FPS, str(own_archive[1]): 190 * FPS}
    assert "500 rows are frozen" in str(outcome)
    after = stores.masks(store)
    assert np.array_equal(after[: 250 * FPS], before[: 250 * FPS])
    assert not np.array_equal(after[250 * FPS : 400 * FPS], before[250 * FPS : 400 * FPS])
    assert bgdask.verify(store).exit_status == 0


def test_kept_frames_stand_in_for_the_recordings(tmp_path):
    footage, box = tmp_path / "footage", Box(150, 100, 201, 139)
    stores.record(footage, 60, 140, size=(258, 142))
    bgdask.run(footage, tmp_path / "keen", **KEEN)
    bgdask.run(footage, tmp_path / "store", keep_frames=True)
    rows = np.array([0, 79, 80, 159])
    camera = only_camera(tmp_path / "store")
    frames = list(footage_of(camera.timeline, range(160)).read(rows))
    wanted, keen = stores.masks(tmp_path / "store"), stores.masks(tmp_path / "keen")
    shutil.rmtree(footage)

    kept = stores.tree(tmp_path / "store")[camera.name]
    assert np.array_equal(kept["luma"][rows], [frame.y for frame in frames])
    assert np.array_equal(kept["chroma"][rows], [frame[1:] for frame in frames])
    assert not bgdask.rebuild(tmp_path / "store", region=box, **KEEN).frozen
    wanted[:, *box.slices] = keen[:, *box.slices]
    assert np.array_equal(stores.masks(tmp_path / "store"), wanted)
    bgdask.rebuild(tmp_path / "store", **KEEN)
    assert np.array_equal(stores.masks(tmp_path / "store"), keen)
    assert bgdask.verify(tmp_path / "store").exit_status == 0


def test_an_interrupted_rebuild_loses_nothing_and_goes_on(store, keen, expected, monkeypatch):
    commit, done = Writer.commit, []

    def commit_two(writer, staged, outdated):
        if len(done) == 2:
            raise KeyboardInterrupt
        commit(writer, staged, outdated)
        if staged.stage == "masks":
            done.append(staged.span.rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Writer, "commit", commit_two)
        bgdask.rebuild(store, **KEEN)
    wanted, new = expected["mask"].values.copy(), stores.masks(keen)
    for rows in done:
        wanted[rows] = new[rows]
    assert np.array_equal(stores.masks(store), wanted)
    assert not bgdask.verify(store).damage

    assert bgdask.rebuild(store, **KEEN).frames == len(new) - sum(map(len, done))
    assert np.array_equal(stores.masks(store), new)
    assert stores.objects(store) == stores.objects(keen)
    assert bgdask.verify(store).exit_status == 0


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"camera": "gat"}, "no camera is named 'gat'"),
        ({"start": "2025-01-01"}, "no footage in the chosen time"),
        ({"region": "100,100,200,200"}, "outside"),
        ({"region": "0,0,30,0,0,30"}, "rectangle"),
        ({"fps": 5}, "cannot change fps"),
    ],
)
def test_a_wrong_choice_is_refused(made, choice, message):
    with pytest.raises(UsageError, match=message):
        bgdask.rebuild(made, **choice)


def test_damaged_kept_frames_are_read_from_the_recording_and_then_repaired(tmp_path):
    store, path = tmp_path / "store", stores.record(tmp_path, 0, 20, size=(130, 70))
    bgdask.run(path, store, keep_frames=True)
    before = stores.camera(store)
    stores.spoil(store / "gate/luma/c/0/0/0")
    assert not bgdask.rebuild(store).frozen
    assert np.array_equal(stores.masks(store), before["mask"])
    assert bgdask.verify(store).to_redo == ["gate, rows 0 to 39: luma"]
    bgdask.run(path, store)
    xr.testing.assert_identical(stores.camera(store), before)
