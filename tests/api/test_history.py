"""An archive's ordinary life, after a first run, loses and shifts nothing."""

import os
import shutil
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pytest
import xarray as xr

import bgdask
from bgdask.demo.street import Mover, Street, encode
from bgdask.errors import BgdaskError
from bgdask.runtime.pool import using
from tests import stores
from tests.io.archives import remux

pytestmark = pytest.mark.usefixtures("pool")
FPS, SECONDS = 5, 60


def street(seed=0):
    random = np.random.default_rng(seed)
    starts = np.arange(0, 4 * SECONDS, 20) + random.uniform(1, 10, 12)
    walkers = [
        Mover("walker", at, at + 6, *random.permutation([0.05, 0.95]), height=0.3) for at in starts
    ]
    return Street(128, 96, fps=FPS, seconds=4 * SECONDS, movers=walkers, noise=1)


def name(number, suffix="mp4", late=0):
    return f"gate_{stores.START + timedelta(0, number * SECONDS + late):%Y%m%d_%H%M%S}.{suffix}"


def save(path, number, seed=0, **options):
    return street(seed).save(
        path, number * SECONDS * FPS, (number + 1) * SECONDS * FPS, g=25, **options
    )


def encoded_again(path, target, step=1, **options):
    with av.open(str(path)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    return encode(target, frames[::step], FPS / step, **options)


def events(store):
    return bgdask.events(store).drop(columns="source").to_csv().splitlines()[1:]


def results(store, camera="gate"):
    return stores.tree(store)[camera].to_dataset().drop_vars("recording").load()


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    return [save(folder / name(number), number) for number in range(3)]


@pytest.fixture
def files(originals, tmp_path):
    return sorted(shutil.copytree(originals[0].parent, tmp_path / "footage").iterdir())


@pytest.fixture
def store(files, tmp_path, shared_pool):
    with using(shared_pool):
        bgdask.run(files, tmp_path / "store")
    assert len(events(tmp_path / "store")) == 9
    return tmp_path / "store"


CONVERSIONS = {
    "to Matroska": lambda path: remux(path, path.with_suffix(".mkv")),
    "to MPEG-TS elsewhere": lambda path: remux(
        path, path.parent / "old" / f"{path.stat().st_size}.ts"
    ),
    "smaller": lambda path: encoded_again(path, path.with_suffix(".mkv"), crf=33),
    "under a longer name": lambda path: encoded_again(
        path, path.with_stem(f"{path.stem}_small"), crf=30
    ),
    "at half the rate": lambda path: encoded_again(path, path.with_suffix(".mkv"), step=2),
}


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_converted_files_add_nothing(store, files, conversion, keep):
    before, found = results(store), events(store)
    for path in files[:2]:
        CONVERSIONS[conversion](path)
        if not keep:
            path.unlink()
    outcome = bgdask.run(files[0].parent, store)
    assert (outcome.frames, outcome.exit_status, list(outcome.cameras)) == (0, 0, ["gate"])
    xr.testing.assert_identical(results(store), before)
    assert events(store) == found
    assert bgdask.verify(store).exit_status == 0
    if "half" not in conversion:
        assert not bgdask.rebuild(store, sensitivity=0.6).frozen


def test_a_quiet_file_encoded_again_in_place_adds_nothing(tmp_path):
    path = Street(128, 96, fps=FPS, seconds=20, movers=[]).save(tmp_path / name(0))
    bgdask.run(path, tmp_path / "store")
    encoded_again(path, path, crf=30)
    assert bgdask.run(path, tmp_path / "store").cameras == {"gate": 20 * FPS}


def test_files_joined_into_one_add_only_what_is_new(store, files):
    before = results(store)
    shutil.rmtree(files[0].parent)
    whole = street().save(files[0].with_suffix(".mkv"))
    assert bgdask.run(whole, store).cameras == {"gate": 4 * SECONDS * FPS}
    assert np.array_equal(results(store)["time"][: len(before["time"])], before["time"])
    assert len(events(store)) == 12


@pytest.mark.parametrize("names", [lambda n: name(n, "ts"), lambda n: f"part{n}.ts"])
def test_a_file_seen_while_being_written_is_finished_and_moved(tmp_path, names):
    first, growing = (save(tmp_path / "live" / names(number), number) for number in (0, 1))
    whole = growing.read_bytes()
    growing.write_bytes(whole[: len(whole) // 2 + 77])
    bgdask.run([first, growing], tmp_path / "store")
    growing.write_bytes(whole)
    shutil.move(tmp_path / "live", tmp_path / "done")
    save(tmp_path / "done" / names(2), 2)
    for store in "store", "fresh":
        assert bgdask.run(tmp_path / "done", tmp_path / store).exit_status == 0
    xr.testing.assert_identical(
        stores.camera(tmp_path / "store"), stores.camera(tmp_path / "fresh")
    )
    assert events(tmp_path / "store") == events(tmp_path / "fresh")
    assert len(bgdask.status(tmp_path / "store")) == 3


def test_a_sound_copy_mends_what_a_damaged_file_lost(tmp_path, files):
    bgdask.run(files, tmp_path / "fresh")
    sound = files[1].read_bytes()
    files[1].write_bytes(sound[:9000] + bytes(2000) + sound[11000:])
    assert bgdask.run(files, tmp_path / "mended").exit_status == 3
    files[1].write_bytes(sound)
    assert bgdask.run(files, tmp_path / "mended").exit_status == 0
    xr.testing.assert_identical(results(tmp_path / "mended"), results(tmp_path / "fresh"))


@pytest.mark.parametrize("late", [0, -30, 25])
def test_a_wrong_clock_over_deleted_footage_moves_nothing(store, files, late):
    before = results(store)
    for path in files:
        path.unlink()
    wrong = save(files[0].with_name(name(1, late=late)), 1, seed=1)
    assert bgdask.run(wrong, store).cameras == {"gate": 900, "gate--2": 300}
    xr.testing.assert_identical(results(store), before)


def test_a_ring_buffer_keeps_its_old_rows(tmp_path):
    def record(slot, number):
        def tag(container, _):
            container.metadata["creation_time"] = (
                f"{stores.START + timedelta(0, number * SECONDS):%FT%TZ}"
            )

        remux(
            save(tmp_path / "new.mp4", number),
            tmp_path / "ring" / f"hiv0000{slot}.mp4",
            prepare=tag,
        )

    for number in range(4):
        record(number % 2, number)
        assert bgdask.run(tmp_path / "ring", tmp_path / "store").exit_status == 0
    camera = stores.camera(tmp_path / "store")
    assert (np.diff(camera["time"]) == np.timedelta64(200, "ms")).all()
    assert (camera["mask"].shape[0], camera["mask"].max()) == (4 * SECONDS * FPS, 1)
    assert len(events(tmp_path / "store")) == 12


def test_a_ring_buffer_without_clocks_adds_at_the_end(tmp_path):
    for number in range(3):
        save(tmp_path / "ring" / f"hiv0000{number % 2}.mp4", number)
        bgdask.run(tmp_path / "ring", tmp_path / "store")
    assert [
        Path(each).name[-5] for each in stores.camera(tmp_path / "store")["recording"].values[::300]
    ] == [*"010"]
    assert len(events(tmp_path / "store")) == 9


def test_touching_moving_and_renaming_need_no_work(store, files, tmp_path):
    before = results(store)
    for path in files:
        os.utime(path)
    assert bgdask.run(files, store).frames == 0
    moved = [
        path.rename(tmp_path / new)
        for path, new in zip(files, ["a.mp4", name(7), name(2)], strict=True)
    ]
    assert bgdask.run(moved, store).frames == 0
    xr.testing.assert_identical(results(store), before)
    assert {recording.source for recording in bgdask.status(store)} == set(map(str, moved))
    assert set(stores.camera(store)["recording"].values) == set(map(str, moved))
    assert bgdask.verify(store).exit_status == 0


def test_an_unchanged_archive_is_checked_without_reading_it(store, files, here):
    shutil.copy(files[0], files[0].with_stem("a copy"))
    encoded_again(files[1], files[1].with_suffix(".mkv"), step=2)
    assert bgdask.run(files[0].parent, store).repeats == 2
    with patch("bgdask.api.intake.reading.index_recording", None):
        assert bgdask.run(files[0].parent, store).frames == 0


def test_exports_and_rebuilds_use_any_copy(store, files, tmp_path):
    copy = shutil.copytree(files[0].parent, tmp_path / "backup")
    assert bgdask.run(copy, store).frames == 0
    shutil.rmtree(files[0].parent)
    exported = bgdask.export(store, "clips", tmp_path / "clips")
    assert (len(exported.files), exported.failures) == (9, [])
    assert all(source.startswith(str(copy)) for source in bgdask.events(store)["source"])
    outcome = bgdask.rebuild(store, sensitivity=0.6)
    assert (outcome.frames, outcome.frozen) == (900, {})


def test_equal_files_side_by_side_under_different_clocks_are_both_kept(store, files):
    for number in 3, 4:
        shutil.copy(files[0], files[0].with_name(name(number)))
        assert bgdask.run(files[0].parent, store).cameras == {"gate": 300 * (number + 1)}
    files[0].unlink()
    shutil.copy(files[0].with_name(name(3)), files[0].with_name(name(5)))
    assert bgdask.run(files[0].parent, store).cameras == {"gate": 1800}


def test_a_late_file_does_not_shift_the_stored_ones_by_its_odd_length(tmp_path):
    edges = [0, 52, 103, 150]
    paths = [
        street().save(tmp_path / name(0, late=start // FPS), start, stop)
        for start, stop in pairwise(edges)
    ]
    bgdask.run(paths[::2], tmp_path / "store")
    before = results(tmp_path / "store")["time"].values
    bgdask.run(paths, tmp_path / "store")
    after = results(tmp_path / "store")["time"].values
    assert np.array_equal(np.delete(after, range(52, 103)), before)
    assert (np.diff(after) > np.timedelta64(0)).all()
    assert bgdask.status(tmp_path / "store").cameras[0].gaps == []


def test_new_settings_are_refused_while_the_disk_is_away(store, files, tmp_path):
    files[0].parent.rename(tmp_path / "unmounted")
    before = stores.files(store)
    with pytest.raises(BgdaskError, match="is its disk mounted"):
        bgdask.rebuild(store, ignore=["0,0,64,96"])
    assert stores.files(store) == before
    assert bgdask.rebuild(store).stages == {"objects": 900}


def test_a_file_with_a_1970_clock_leaves_the_others_selectable_by_time(store, files):
    save(files[0].with_name("gate_19700101_000012.mp4"), 3)
    assert bgdask.run(files[0].parent, store).cameras == {"gate": 900, "gate--2": 300}
    minute = stores.tree(store)["gate"]["mask"].sel(
        time=slice("2024-01-31 11:59", "2024-01-31 11:59")
    )
    assert len(minute) == 60 * FPS


def test_a_store_copied_without_its_hidden_folder_says_so(store, files):
    shutil.rmtree(store / ".bgdask")
    for job in bgdask.status, bgdask.verify, bgdask.events, lambda store: bgdask.run(files, store):
        with pytest.raises(BgdaskError, match=r"lacks its hidden folder \.bgdask/.*rsync -a"):
            job(store)


@pytest.mark.parametrize("lost", ["index*", "days/*.catalog*"])
def test_a_camera_whose_index_is_lost_stops_no_other(store, files, tmp_path, lost):
    bgdask.run(stores.record(tmp_path / "footage", 0, 20, name="yard"), store)
    for path in (store / ".bgdask/cameras/gate").glob(lost):
        path.unlink()
    stores.record(tmp_path / "footage", 20, 40, name="yard")
    outcome = bgdask.run(tmp_path / "footage", store)
    assert (outcome.cameras, outcome.exit_status) == ({"yard": 80}, 3)
    assert "prune --camera gate --retire" in str(outcome)
    assert "camera gate cannot be used" in bgdask.verify(store).destroyed[0]
    with pytest.warns(UserWarning, match="camera gate cannot be used"):
        assert set(bgdask.events(store)["camera"]) == {"yard"}

    bgdask.prune(store, camera="gate", retire=True)
    assert bgdask.run(tmp_path / "footage", store).cameras == {"gate": 900, "yard": 80}
    assert bgdask.verify(store).exit_status == 0


def test_a_file_that_has_grown_and_been_copied_gives_all_its_frames_once(tmp_path):
    path = save(tmp_path / "footage" / "the live folder" / name(0, "ts"), 0)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    bgdask.run(path, tmp_path / "store")
    for each in path, tmp_path / "footage" / path.name:
        each.write_bytes(whole)
    assert bgdask.run(tmp_path / "footage", tmp_path / "store").cameras == {"gate": SECONDS * FPS}
    assert [recording.state for recording in bgdask.status(tmp_path / "store")] == ["done"] * 2
