"""A folder of images that its recorder adds to and deletes from."""

import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bgdask
from tests import stores
from tests.io.archives import street

pytestmark = pytest.mark.usefixtures("pool")
FRAMES = list(street(6).frames())


def record(folder, name, numbers):
    folder.mkdir(exist_ok=True)
    for n in numbers:
        Image.fromarray(FRAMES[3 * n]).save(folder / name.format(n))


@pytest.mark.parametrize("name", ["{}.jpg", "20240131_1200{:02}.jpg"])
def test_deleted_images_keep_their_masks(tmp_path, name):
    folder, store = tmp_path / "gate", tmp_path / "store"
    record(folder, name, range(30))
    (folder / name.format(30)).write_bytes(b"\xff\xd8")  # Still being written.
    bgdask.run(folder, store)
    for deleted, added in (
        (range(20), range(30, 40)),
        (range(20, 25), ()),
        (range(25, 35), range(40, 50)),
    ):
        before = stores.masks(store)[: deleted.stop]
        for n in deleted:
            (folder / name.format(n)).unlink()
        record(folder, name, added)
        assert bgdask.run(folder, store).exit_status == 0
        assert before.max() == 1
        assert np.array_equal(stores.masks(store)[: deleted.stop], before)
    camera = stores.camera(store)
    assert camera["frame"].values.tolist() == list(range(50))
    assert np.ptp(np.diff(camera["offset"])) < 1e-6
    assert camera["mask"].values[40:].max() == 1
    assert bgdask.run(folder, store).frames == 0
    assert bgdask.verify(store).exit_status == 0


def test_an_image_that_comes_late_keeps_its_time_and_loses_nothing(tmp_path):
    folder, store, name = tmp_path / "gate", tmp_path / "store", "20240131_1200{:02}.jpg"
    record(folder, name, [n for n in range(20) if n != 15])
    bgdask.run(folder, store)
    before = stores.masks(store)[0]
    (folder / name.format(0)).unlink()
    record(folder, name, [15, 20, 21])
    bgdask.run(folder, store)
    camera = stores.camera(store)
    assert camera["offset"].values.tolist() == list(range(22))
    assert [Path(camera["recording"].values[0]), len(set(camera["frame"].values))] == [folder, 22]
    assert np.array_equal(camera["mask"][0], before)


def test_a_ring_of_names_that_comes_round_adds_to_the_old_rows(tmp_path):
    folder, store = tmp_path / "gate", tmp_path / "store"
    record(folder, "{}.jpg", range(10))
    bgdask.run(folder, store)
    before = stores.masks(store)
    for n in range(10):
        Image.fromarray(FRAMES[100 + n]).save(folder / f"{n}.jpg")
    assert bgdask.run(folder, store).cameras == {"gate": 20}
    assert np.array_equal(stores.masks(store)[:10], before)


def test_a_numbered_image_that_comes_late_goes_in_its_place(tmp_path):
    folder = tmp_path / "gate"
    record(folder, "{}.jpg", [n for n in range(20) if n != 7])
    bgdask.run(folder, tmp_path / "late")
    record(folder, "{}.jpg", [7, 20])
    for store in "late", "once":
        bgdask.run(folder, tmp_path / store)
    assert np.array_equal(stores.masks(tmp_path / "late"), stores.masks(tmp_path / "once"))


@pytest.mark.parametrize("name", ["{}.jpg", "20240131_1200{:02}.jpg"])
@pytest.mark.parametrize(
    "carry", [shutil.move, partial(shutil.copytree, copy_function=shutil.copy)]
)
def test_a_folder_that_lost_its_oldest_is_known_at_a_new_place(tmp_path, name, carry):
    folder, moved, store = tmp_path / "gate", tmp_path / "old disk" / "gate", tmp_path / "store"
    record(folder, name, range(30))
    bgdask.run(folder, store)
    before = stores.camera(store)
    for n in range(10):
        (folder / name.format(n)).unlink()
    carry(folder, moved)
    assert bgdask.run(moved, store).frames == 0
    record(moved, name, range(30, 35))
    assert bgdask.run(moved, store).cameras == {"gate": 35}
    after = stores.camera(store)
    assert np.array_equal(after["mask"][:10], before["mask"][:10])
    assert after["time"][:30].equals(
        before["time"].assign_coords(recording=after["recording"][:30])
    )
    assert bgdask.run(moved, store).frames == 0
    assert bgdask.verify(store).exit_status == 0


@pytest.mark.parametrize("name", ["{}.jpg", "20240131_1200{:02}.jpg"])
def test_a_rewritten_image_stays_one_row_and_later_deleted_ones_keep_their_masks(tmp_path, name):
    folder, store = tmp_path / "gate", tmp_path / "store"
    record(folder, name, range(30))
    bgdask.run(folder, store)
    before = stores.masks(store)
    Image.fromarray(FRAMES[15]).save(folder / name.format(5), quality=90)
    for n in range(10, 20):
        (folder / name.format(n)).unlink()
    os.utime(folder / name.format(25))
    outcome = bgdask.run(folder, store)
    assert (outcome.cameras, outcome.frames, outcome.exit_status) == ({"gate": 30}, 30, 0)
    assert np.array_equal(stores.masks(store)[10:20], before[10:20])
