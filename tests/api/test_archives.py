"""What real archives hold, from the files to the stored masks."""

from datetime import timedelta

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import bgdask
from tests import stores
from tests.io.archives import FORMATS, remux, street

pytestmark = pytest.mark.usefixtures("pool")


def f_measure(masks, truth):
    found = masks == 1
    return 2 * np.sum(found & (truth == 1)) / (found.sum() + truth.sum())


def test_one_camera_in_every_format_among_clutter_and_broken_files(tmp_path):
    scene, footage = street(len(FORMATS)), tmp_path / "gate"
    for n, (name, options) in enumerate(FORMATS.items()):
        path = footage / f"20240131_1200{n:02} [é] {name}"
        scene.save(path, 25 * n, 25 * n + 25, **{"b": "2M"} | options)
    for name in "Thumbs.db", "._a.mp4", "log.txt", "empty.mp4":
        (footage / name).touch()
    outcome = bgdask.run(footage, footage / "store")
    assert outcome.exit_status == 3
    assert [(each.source, each.state) for each in outcome.damaged] == [
        (str(footage / "empty.mp4"), "failed")
    ]
    camera = stores.camera(footage / "store")
    assert (np.diff(camera["time"]) == np.timedelta64(40, "ms")).all()
    assert f_measure(camera["mask"].values, scene.masks(0, len(scene))) > 0.6
    again = bgdask.run(footage, footage / "store")
    assert (again.frames, sum(again.passed_over.values())) == (0, 4)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_lost_frames_never_read_as_nothing_moved(tmp_path, suffix):
    path = street(8).save(tmp_path / f"a.{suffix}", g=25)
    data = bytearray(path.read_bytes())
    data[len(data) * 4 // 10 : len(data) * 6 // 10] = bytes(
        len(data) * 6 // 10 - len(data) * 4 // 10
    )
    path.write_bytes(data)
    outcome = bgdask.run(path, tmp_path / "store")
    assert (outcome.exit_status, outcome.damaged[0].state) == (3, "partial")
    unread = (stores.masks(tmp_path / "store") == 255).mean(axis=(1, 2))
    assert len(unread) == 200
    assert set(unread) == {0, 1}
    assert 20 < unread[60:150].sum() == unread.sum() == outcome.damaged[0].lost


def test_masks_match_what_a_player_shows(tmp_path):
    scene = street(6)
    plain = scene.save(tmp_path / "plain.mp4", pix_fmt="yuv420p10le")
    turned = remux(plain, tmp_path / "turned.mp4", prepare=lambda _, s: s.set_display_rotation(90))
    bgdask.run(turned, tmp_path / "turned")
    truth = scene.masks(0, len(scene))
    assert f_measure(stores.masks(tmp_path / "turned"), np.rot90(truth, axes=(1, 2))) > 0.6

    (tmp_path / "frames").mkdir()
    for n, frame in enumerate(scene.frames()):
        Image.fromarray(frame[:119, :159]).save(tmp_path / "frames" / f"{n}.jpg", quality=95)
    bgdask.run(tmp_path / "frames", tmp_path / "odd")
    assert f_measure(stores.masks(tmp_path / "odd"), truth[:, :119, :159]) > 0.6


@pytest.mark.parametrize(("frames", "width", "height"), [(1, 160, 120), (3, 160, 120), (40, 8, 6)])
def test_very_little_footage_gives_a_result(tmp_path, frames, width, height):
    path = street(width=width, height=height).save(tmp_path / "a.mp4", 0, frames)
    assert bgdask.run(path, tmp_path / "store").exit_status == 0
    masks = stores.masks(tmp_path / "store")
    assert masks.shape == (frames, height, width)
    assert masks.max() <= 1


@pytest.mark.parametrize("name", ["clip{0}", "20240131_{1:%H%M%S}_{0}"])
def test_two_cameras_cut_and_mixed_under_like_names_give_the_uncut_masks(tmp_path, name):
    def called(number, second):
        return (
            name.format(number, stores.START.replace(minute=59, second=50) + timedelta(0, second))
            + ".mp4"
        )

    for seed in range(2):
        whole = street(24, seed).save(tmp_path / "whole" / called(seed, 0), g=50, sc_threshold=0)
        for n in range(12):
            part = tmp_path / "cut" / called(2 * n + seed, 2 * n)
            remux(whole, part, keep=lambda packet, n=n: packet // 50 == n)
    for kind in "whole", "cut":
        bgdask.run(tmp_path / kind, tmp_path / f"{kind}.zarr")
    parts = np.random.default_rng(0).permutation(sorted((tmp_path / "cut").iterdir()))
    for batch in np.split(parts, 3):
        bgdask.run(list(batch), tmp_path / "batches.zarr")

    def cameras(store):
        found = [each.to_dataset() for each in stores.tree(tmp_path / store).children.values()]
        return sorted(found, key=lambda camera: camera["recording"].values[0])

    assert len(cameras("cut.zarr")) == 2
    stored = map(cameras, ["whole.zarr", "cut.zarr", "batches.zarr"])
    for whole, cut, batches in zip(*stored, strict=True):
        assert whole["mask"].values.any()
        assert np.array_equal(cut["mask"], whole["mask"])
        xr.testing.assert_identical(batches["mask"], cut["mask"])
