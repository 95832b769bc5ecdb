import json
import os
import shutil
import warnings

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import bgdask
from bgdask.demo.street import Street
from bgdask.errors import UsageError
from bgdask.io.files.location import locate
from bgdask.io.store import Store
from bgdask.io.store.schema.objects import PARTS
from bgdask.models.classifier import Classifier
from tests import stores
from tests.stores import FPS, HEIGHT, START, WIDTH

pytestmark = pytest.mark.usefixtures("pool")
FRAMES = 1150 * FPS


def states(store):
    return [recording.state for recording in bgdask.status(store)]


def test_plain_xarray_opens_the_store(made, archive):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tree = stores.tree(made)
        (camera,) = (node for node in tree.subtree if "mask" in node.data_vars)
        mask = camera["mask"]
        assert (mask.dims, mask.dtype) == (("time", "y", "x"), np.uint8)
        assert mask.shape == (FRAMES, HEIGHT, WIDTH)
        row = mask[70 * FPS].load()
    assert row.recording == str(archive[1])
    assert (row.frame, row.offset) == (10 * FPS, 10)
    assert row.time == np.datetime64(START) + np.timedelta64(70, "s")
    assert camera["span_rows"].values.tolist() == [200, 600, 600, 600, 300]
    assert camera["model_mean"].dims == ("feature", "mode", "y", "x")
    assert tree.attrs["format_version"] == 2
    assert tree.attrs["settings"]["sensitivity"] == 0.5
    assert tree.attrs["classifier"] == Classifier.load().to_json()


def test_masks_and_plates_show_the_street(expected):
    street = Street(WIDTH, HEIGHT, fps=FPS, seconds=1150, noise=1)
    truth, found = street.masks(0, FRAMES) == 1, expected["mask"].values == 1
    assert np.unique(expected["mask"]).tolist() == [0, 1]
    assert 2 * (truth & found).sum() / (truth.sum() + found.sum()) > 0.5
    assert np.abs(expected["plate"].mean("rgb") - street.plate.mean(axis=2)).mean() < 8


def test_the_reader_agrees_with_xarray(made, expected):
    (camera,) = Store.open(made).cameras.values()
    assert np.array_equal(camera.masks(range(1000, 2100)), expected["mask"][1000:2100])
    assert np.array_equal(camera.plate(camera.spans[2]), expected["plate"][2])
    assert [span for span, rows in camera.table(PARTS, camera.spans) if len(rows)] == camera.spans
    assert camera.holes(range(len(camera))) == []


def test_a_second_run_changes_nothing(store, archive):
    before = stores.files(store)
    outcome = bgdask.run(archive[0].parent, store)
    assert (outcome.frames, outcome.exit_status) == (0, 0)
    assert stores.files(store) == before
    assert states(store) == ["done"] * len(archive)
    assert "No frame needed" in max((store / ".bgdask/logs").iterdir()).read_text()


def test_batches_out_of_order_give_the_same_store(tmp_path, archive, expected):
    for batch in [6, 7], [0, 2, 3], [1, 4, 5]:
        bgdask.run([archive[number] for number in batch], tmp_path / "store")
        assert bgdask.verify(tmp_path / "store").exit_status == 0
    xr.testing.assert_identical(stores.camera(tmp_path / "store"), expected)


def test_new_footage_redoes_only_the_spans_that_it_touches(tmp_path, archive, expected):
    bgdask.run(archive[:-1], tmp_path / "late")
    assert bgdask.run(archive, tmp_path / "late").frames == (1150 - 700) * FPS
    bgdask.run(archive[1:], tmp_path / "early")
    assert bgdask.run(archive, tmp_path / "early").frames == 400 * FPS
    for store in "late", "early":
        xr.testing.assert_identical(stores.camera(tmp_path / store), expected)


def test_two_cameras_cut_small_in_one_folder_give_the_masks_of_the_uncut(tmp_path):
    for seed, name in enumerate(["a", "b"]):
        stores.record(tmp_path / "uncut", 80, 130, seed=seed, name=name)
        for first in range(80, 130, 2):
            stores.record(tmp_path / "cut", first, first + 2, seed=seed, name=name)
    for kind in "cut", "uncut":
        bgdask.run(tmp_path / kind, tmp_path / f"{kind}.zarr")
    cut, uncut = (stores.tree(tmp_path / f"{kind}.zarr").children for kind in ("cut", "uncut"))
    assert len(cut) == 2
    for one, other in zip(sorted(cut), sorted(uncut), strict=True):
        assert np.array_equal(cut[one]["mask"], uncut[other]["mask"])


@pytest.mark.parametrize("keep_frames", [False, True])
def test_deleted_recordings_keep_their_results(tmp_path, own_archive, keep_frames):
    store = tmp_path / "store"
    bgdask.run(own_archive[1:6], store, keep_frames=keep_frames)
    before = stores.masks(store)
    for path in own_archive[1:6]:
        path.unlink()
    assert bgdask.run(own_archive[0].parent, store).exit_status == 0

    after = stores.masks(store)
    assert len(after) == FRAMES
    assert 255 not in after
    if keep_frames:
        assert np.array_equal(after[400 * FPS : 700 * FPS], before[340 * FPS : 640 * FPS])
    else:
        assert np.array_equal(after[60 * FPS : 850 * FPS], before)
    assert states(store) == ["done"] * 8
    assert bgdask.verify(store).exit_status == 0
    assert bgdask.run(own_archive[0].parent, store).frames == 0


def test_a_recording_that_has_grown_is_done_again_and_an_emptied_one_stays(tmp_path, own_archive):
    whole = own_archive[3].read_bytes()
    stores.record(own_archive[0].parent, 400, 430)
    bgdask.run(own_archive, tmp_path / "store")
    assert len(stores.masks(tmp_path / "store")) == FRAMES - 90 * FPS

    own_archive[3].write_bytes(whole)
    for store in "store", "fresh":
        bgdask.run(own_archive, tmp_path / store)
    own_archive[0].write_bytes(b"")
    assert bgdask.run(own_archive, tmp_path / "store").exit_status == 3
    xr.testing.assert_identical(
        stores.camera(tmp_path / "store"), stores.camera(tmp_path / "fresh")
    )
    assert states(tmp_path / "store") == ["failed"] + ["done"] * 7
    assert "its 120 earlier frames stay" in bgdask.status(tmp_path / "store")[0].reason


def test_a_recording_replaced_by_one_of_another_size_leaves_its_camera(tmp_path):
    bgdask.run(stores.record(tmp_path, 0, 20), tmp_path / "store")
    outcome = bgdask.run(stores.record(tmp_path, 0, 10, size=(80, 64)), tmp_path / "store")
    assert outcome.cameras == {"gate": 20 * FPS, "gate-80x64": 10 * FPS}
    assert bgdask.verify(tmp_path / "store").exit_status == 0


def test_footage_that_was_away_is_done_when_it_comes_back(tmp_path, own_archive):
    store, away = tmp_path / "store", tmp_path / "away.mp4"
    bgdask.run(own_archive[:2], store)
    before = stores.masks(store)
    next(store.glob("*/mask/c/0/0/0")).unlink()
    bgdask.verify(store)
    own_archive[1].rename(away)

    outcome = bgdask.run(own_archive[0], store)
    assert [(r.source, r.state) for r in outcome.damaged] == [(str(own_archive[1]), "failed")]
    assert (stores.masks(store)[60 * FPS :] == 255).all()
    (camera,) = Store.open(store).cameras.values()
    (hole,) = camera.holes(range(len(camera)))
    assert (hole.rows, hole.kind) == (range(60 * FPS, 250 * FPS), "lost")

    away.rename(own_archive[1])
    assert bgdask.run(own_archive[:2], store).exit_status == 0
    assert np.array_equal(stores.masks(store), before)


def test_ignored_regions_are_background(tmp_path, archive):
    bgdask.run(archive[0], tmp_path / "all")
    bgdask.run(archive[0], tmp_path / "some", ignore=["0,20,30,48"])
    everything = stores.masks(tmp_path / "all")
    assert everything[:, 20:, :30].any()
    everything[:, 20:, :30] = 0
    assert np.array_equal(stores.masks(tmp_path / "some"), everything)
    assert bgdask.run(archive[0], tmp_path / "some", ignore=["0,20,30,48"]).frames == 0


def test_a_wrong_region_can_be_put_right(tmp_path, archive):
    Image.new("1", (10, 90), 1).save(tmp_path / "tall.png")
    for wrong in "gat=0,0,9,9", str(tmp_path / "tall.png"):
        with pytest.raises(UsageError, match=r"no camera|does not fit"):
            bgdask.run(archive[0], tmp_path / "store", ignore=[wrong])
    assert bgdask.run(archive[0], tmp_path / "store").exit_status == 0


def test_a_run_goes_on_with_the_settings_of_the_store(tmp_path, archive):
    bgdask.run(archive[0], tmp_path / "twice", sensitivity=0.9)
    bgdask.run(archive[1], tmp_path / "twice")
    bgdask.run(archive[:2], tmp_path / "once", sensitivity=0.9)
    assert np.array_equal(stores.masks(tmp_path / "twice"), stores.masks(tmp_path / "once"))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"sensitivity": 0.9}, "sensitivity = 0.5; leave out --sensitivity, or .* rebuild"),
        ({"keep_frames": True}, "--keep-frames, or give another --out"),
        ({"ignore": ["0,0,9,9"]}, "--ignore"),
        ({"worker": 2}, "did you mean 'workers'"),
    ],
)
def test_an_option_that_conflicts_is_refused(store, archive, option, message):
    before = stores.files(store)
    with pytest.raises(UsageError, match=message):
        bgdask.run(archive, store, **option)
    assert stores.files(store) == before


def test_only_a_store_or_an_empty_folder_is_written_to(tmp_path, store, own_archive):
    with pytest.raises(UsageError, match="holds other things"):
        bgdask.run(own_archive, own_archive[0].parent)
    with pytest.raises(UsageError, match="is a file"):
        bgdask.run(own_archive, own_archive[0])
    assert sorted(own_archive[0].parent.iterdir()) == own_archive

    root = json.loads((store / "zarr.json").read_bytes())
    root["attributes"]["format_version"] += 1
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(UsageError, match="newer format"):
        bgdask.run(own_archive, store)


def test_a_store_can_be_moved(store, archive, tmp_path):
    assert bgdask.run(archive, shutil.move(store, tmp_path / "moved")).frames == 0


def test_a_moved_archive_takes_the_place_of_the_old(tmp_path, own_archive):
    store, moved = tmp_path / "store", tmp_path / "footage kept elsewhere"
    bgdask.run(own_archive[:2], store)
    before, cameras = stores.masks(store), list(stores.tree(store))
    own_archive[0].parent.rename(moved)
    paths = [moved / path.name for path in own_archive[:2]]
    bgdask.run(paths, store)
    assert [recording.source for recording in bgdask.status(store)] == list(map(str, paths))
    assert list(stores.tree(store)) == cameras
    assert np.array_equal(stores.masks(store), before)


def test_files_without_a_clock_or_a_valid_name(tmp_path, archive):
    paths = [tmp_path / os.fsdecode(b"caf\xe9 %d.mp4" % number) for number in (9, 10)]
    for path, source in zip(paths, archive, strict=False):
        shutil.copy(source, path)
    bgdask.run(paths, tmp_path / "once")
    for path in reversed(paths):
        bgdask.run(path, tmp_path / "twice")
    once = stores.camera(tmp_path / "once")
    xr.testing.assert_identical(stores.camera(tmp_path / "twice"), once)
    assert np.isnat(once.time).all()
    assert once.frame.values.tolist() == [*range(60 * FPS), *range(190 * FPS)]


def test_a_span_of_many_files_of_masks(tmp_path):
    """It has whole files of its own, and late footage moves them all by a part of one."""
    street = Street(WIDTH, HEIGHT, fps=50, seconds=50, noise=0)
    late = street.save(tmp_path / "a_20240131_120000.mp4", 0, 50)
    street.save(tmp_path / "a_20240131_120500.mp4", 50)
    bgdask.run(tmp_path / "a_20240131_120500.mp4", tmp_path / "store")
    before = stores.masks(tmp_path / "store")
    assert bgdask.run(late, tmp_path / "store").frames == 50
    assert np.array_equal(stores.masks(tmp_path / "store")[50:], before)
    assert bgdask.verify(tmp_path / "store").exit_status == 0


def test_a_store_on_s3(s3, tmp_path, archive):
    def history(store):
        for path in archive[2], archive[0]:
            bgdask.run(path, store, keep_frames=True)
        (store / "gate/mask/c/0/0/0").delete()
        assert bgdask.verify(store.url).exit_status == 1
        bgdask.run(archive[0], store)
        bgdask.rebuild(store.url, region="0,16,32,48", sensitivity=0.9)
        assert bgdask.verify(store.url).exit_status == 0
        assert not list((store / ".bgdask/scratch").walk())
        return {
            file.url.removeprefix(store.url): file.read_bytes()
            for file, _ in (store / "gate").walk()
        }

    assert history(s3) == history(locate(tmp_path / "store"))


def test_a_dry_run_counts_the_work_and_writes_nothing(tmp_path, archive):
    store = tmp_path / "store"
    (camera,) = bgdask.dry_run(archive, store).cameras
    assert (camera.frames_to_do, camera.seconds) == (FRAMES, pytest.approx(1150))
    assert not store.exists()

    bgdask.run(archive[:-1], store)
    before = stores.files(store)
    forecast = bgdask.dry_run(archive, store)
    assert stores.files(store) == before
    assert forecast.cameras[0].frames_to_do == bgdask.run(archive, store).frames
    assert "0.32 hours" in str(forecast)
