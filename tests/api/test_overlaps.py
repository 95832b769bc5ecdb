"""Recordings whose clocks overlap, and which may or may not hold the same moments."""

import shutil

import pytest
import xarray as xr

import bgdask
from tests import stores
from tests.io.archives import remux, street

pytestmark = pytest.mark.usefixtures("pool")
SCENE = street(24)


def save(folder, second, start, stop, scene=SCENE, **options):
    return scene.save(folder / f"20241027_0230{second:02}.mp4", start, stop, **options)


def frames(footage):
    forecast = bgdask.dry_run(footage, footage / "store")
    return {camera.name: camera.frames for camera in forecast.cameras}


def test_a_repeated_hour_loses_no_frame_in_whatever_order_it_arrives(tmp_path):
    starts = [0, 4, 2, 6]
    files = [save(tmp_path / "gate", s, 100 * n, 100 * n + 100) for n, s in enumerate(starts)]
    outcome = bgdask.run(files, tmp_path / "once")
    assert (outcome.cameras, outcome.repeats) == ({"gate": 200, "gate--2": 200}, 0)
    assert "gate--2 looks like gate" in str(outcome)
    for batch in files[2:], files[:2]:
        bgdask.run(batch, tmp_path / "late")
    for name, other in zip(outcome.cameras, reversed(outcome.cameras), strict=True):
        once, late = stores.tree(tmp_path / "once")[name], stores.tree(tmp_path / "late")[other]
        xr.testing.assert_identical(once["mask"], late["mask"])


def test_a_deleted_recording_keeps_its_masks_and_times_when_other_footage_claims_them(tmp_path):
    gone = save(tmp_path / "gate", 2, 200, 300)
    bgdask.run(gone, tmp_path / "store")
    before = stores.camera(tmp_path / "store")
    gone.unlink()
    outcome = bgdask.run(save(tmp_path / "gate", 0, 0, 100), tmp_path / "store")
    assert outcome.cameras == {"gate": 100, "gate--2": 100}
    xr.testing.assert_identical(stores.tree(tmp_path / "store")["gate"].to_dataset(), before)


@pytest.mark.parametrize("seed", range(3))
def test_a_true_overlap_is_found_to_the_frame_though_encoded_again(tmp_path, seed):
    save(tmp_path / "gate", 0, 200, 300, street(24, seed))
    save(tmp_path / "gate", 2, 260, 360, street(24, seed), crf=28)
    assert frames(tmp_path / "gate") == {"gate": 160}


def test_the_summary_counts_repeats(tmp_path):
    first = save(tmp_path / "gate", 0, 200, 300)
    shutil.copy(first, first.with_stem(f"{first.stem} copy"))
    save(tmp_path / "gate", 2, 250, 350)
    outcome = bgdask.run(tmp_path / "gate", tmp_path / "store")
    assert outcome.cameras == {"gate": 150}
    assert "Left out as repeats, wholly or partly: 2 recordings." in str(outcome)


def test_a_clock_set_back_a_little_stays_one_camera(tmp_path):
    save(tmp_path / "gate", 0, 0, 250)
    save(tmp_path / "gate", 8, 250, 500)
    assert frames(tmp_path / "gate") == {"gate": 500}


def test_cameras_that_look_alike_stay_apart(tmp_path):
    for n, folder in enumerate(["a", "b"]):
        for part in range(2):
            start = 200 * n + 50 * part
            save(tmp_path / folder, 2 * part, start, start + 50)
    found = bgdask.dry_run(tmp_path, tmp_path / "store").cameras
    assert [[path.split("/")[-2] for path in each.recordings] for each in found] == [
        ["a", "a"],
        ["b", "b"],
    ]


def test_one_creation_time_in_every_file_loses_no_frame(tmp_path):
    def tag(container, _):
        container.metadata["creation_time"] = "2024-01-31T12:00:00Z"

    for n, name in enumerate(["dawn", "noon", "dusk"]):
        part = SCENE.save(tmp_path / "part.mp4", 50 * n, 50 * n + 50)
        remux(part, tmp_path / "gate" / f"{name}.mp4", prepare=tag)
    shutil.copy(tmp_path / "gate" / "dawn.mp4", tmp_path / "gate" / "saved again.mp4")
    assert list(frames(tmp_path / "gate").values()) == [150]


def test_short_footage_is_forecast_in_seconds(tmp_path):
    footage = save(tmp_path / "gate", 0, 0, 100)
    assert "1 camera, 4 s of footage" in str(bgdask.dry_run(footage, tmp_path / "store"))
