import shutil
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import bgdask
from bgdask.demo.street import Street
from bgdask.errors import UsageError
from bgdask.io.files.location import locate
from bgdask.io.store import Store
from tests import kills, stores
from tests.io.archives import remux
from tests.results.scenes import cross, empty, film, named, process
from tests.stores import FPS

pytestmark = pytest.mark.usefixtures("here")
CUT, CUT_ROWS = "2024-01-31 12:06:10", 470 * FPS
"""Inside a span and inside a file."""


def contents(root):
    files = ((file.url.removeprefix(root.url), file) for file, _ in root.walk())
    return {
        key: file.read_bytes()
        for key, file in files
        if "/logs/" not in key and "/locks/" not in key
    }


def test_all_of_the_period_goes_and_the_rest_stays(store, archive, expected):
    footage, before = [path.read_bytes() for path in archive], bgdask.events(store, start=CUT)
    pruning = bgdask.prune(store, before=CUT)
    assert (pruning.frames, pruning.exit_status) == (CUT_ROWS, 0)

    kept, wanted = (
        stores.camera(store),
        expected.isel(time=slice(CUT_ROWS, None), span=slice(2, None)),
    )
    xr.testing.assert_identical(kept.drop_dims("span"), wanted.drop_dims("span"))
    assert not kept["plate"][0].any()
    xr.testing.assert_identical(kept["plate"][1:], wanted["plate"][1:])
    assert (kept["span_time"][0], kept["span_rows"][0]) == (np.datetime64(CUT), 230 * FPS)
    for table, column in ("objects", "start"), ("steps", "start"), ("boxes", "time"):
        assert pd.read_parquet(store / f"{table}.parquet")[column].min() >= pd.Timestamp(CUT)
    camera = Store.open(store).camera("gate")
    assert camera.record(camera.spans[0]).tables.keys() == {"blobs"}
    assert camera.record(camera.spans[0]).tables["blobs"]["time"].min() >= pd.Timestamp(CUT).value
    assert bgdask.events(store)["end"].tolist() == before["end"].tolist()
    assert bgdask.verify(store).exit_status == 0
    assert [path.read_bytes() for path in archive] == footage
    assert bgdask.report(store, store.parent / "report.html").events == len(before)


def test_kept_frames_go_and_so_does_a_model_that_was_fitted_to_the_period(tmp_path):
    store, path = tmp_path / "store", stores.record(tmp_path, 60, 140)
    bgdask.run(path, store, keep_frames=True)
    before = stores.camera(store)
    bgdask.prune(store, before="2024-01-31 12:00")
    after = stores.camera(store)
    for name in "mask", "luma", "chroma":
        xr.testing.assert_identical(after[name], before[name][80:])
    assert not any(after[name].any() for name in ("plate", "model_mean", "model_weight"))
    assert bgdask.verify(store).exit_status == 0


def test_pruned_footage_is_not_read_again_or_taken_up_under_another_name(tmp_path, own_archive):
    store, folder = tmp_path / "store", own_archive[0].parent
    bgdask.run(own_archive[:5], store)
    bgdask.prune(store, before=CUT)
    before = stores.masks(store)
    with patch("bgdask.api.intake.reading.index_recording", None):
        assert bgdask.run(own_archive[:5], store).frames == 0
    for path in own_archive[:5]:
        remux(path, tmp_path / "moved" / path.with_suffix(".mkv").name)
    shutil.rmtree(folder)
    outcome = bgdask.run(tmp_path / "moved", store)
    assert (outcome.frames, outcome.too_old) == (0, 3)
    assert "their time has been pruned: 3 recordings" in str(outcome)
    assert np.array_equal(stores.masks(store), before)


@pytest.mark.parametrize("name", ["20240131_1200{:02}.png", "{}.png"])
def test_pruned_images_stay_out_as_their_folder_grows(tmp_path, name):
    folder, store = tmp_path / "gate" / "20240131_120000", tmp_path / "store"
    folder.mkdir(parents=True)
    frames = list(Street(64, 48, fps=1, seconds=30).frames())
    for numbers in range(10), range(10, 20), range(20, 30):
        for n in numbers:
            Image.fromarray(frames[n]).save(folder / name.format(n))
        bgdask.run(folder, store, fps=1)
        bgdask.prune(store, before=f"2024-01-31 12:00:{numbers[3]:02}")
        assert stores.camera(store)["time"].dt.second.values.tolist() == list(numbers[3:])


def test_some_cameras_and_a_retired_one(tmp_path):
    store, footage = tmp_path / "store", tmp_path / "footage"
    for seed, name in enumerate(["gate", "yard"]):
        stores.record(footage, 0, 20, seed=seed, name=name)
    Street(80, 64, fps=FPS, seconds=5).save(footage / "shed.mp4")
    bgdask.run(footage, store, timezone="Europe/Paris")
    pruning = bgdask.prune(store, before="2024-01-31 11:58:30", camera=["gate", "shed"])
    assert "shed has no clock" in str(pruning)
    assert bgdask.run(footage, store).cameras == {"gate": 20, "shed": 10, "yard": 40}

    bgdask.prune(store, camera=["yard", "shed"], retire=True)
    moved = footage.rename(tmp_path / "moved")
    assert bgdask.run(moved, store).cameras == {"gate": 20}
    assert [
        path.name for path in store.rglob("*") if "yard" in path.name or "shed" in path.name
    ] == []

    bgdask.prune(store, older_than="30d")
    outcome = bgdask.run(moved, store, max_silence="1h")
    assert (outcome.cameras, list(outcome.silent), outcome.exit_status) == ({}, ["gate"], 4)
    assert bgdask.verify(store).exit_status == 0
    assert bgdask.run(stores.record(moved, 20, 30), store).cameras == {"gate": 20}
    assert stores.camera(store)["time"][0] == np.datetime64("2024-01-31T10:58:40")


def test_a_dry_run_writes_nothing(store):
    before = sorted(store.rglob("*")), stores.files(store)
    done = stores.call("prune", store, "--before", CUT, "--dry-run")
    assert done.stdout.startswith("gate: would remove 940 frames, from 2024-01-31 11:58:20 to")
    assert (sorted(store.rglob("*")), stores.files(store)) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one of"),
        ({"before": CUT, "older_than": "1d"}, "give one of"),
        ({"retire": True}, "name it with --camera"),
        ({"before": "30"}, "is no date"),
        ({"older_than": "30"}, "a number and a unit"),
        ({"older_than": "6M"}, "a number and a unit"),
        ({"older_than": "6 months"}, "a number and a unit"),
        ({"older_than": "-1d"}, "a number and a unit"),
        ({"older_than": "1d", "camera": "gat"}, "no camera is named"),
    ],
)
def test_a_doubtful_call_removes_nothing(store, options, message):
    before = stores.files(store)
    with pytest.raises(UsageError, match=message):
        bgdask.prune(store, **options)
    assert stores.files(store) == before


def test_a_store_that_is_pruned_every_night_stays_bounded(tmp_path):
    footage, store, sizes = tmp_path / "footage", tmp_path / "store", []
    today = (datetime.now(UTC) - datetime(2024, 1, 31, 12, tzinfo=UTC)).days
    for night in range(24):
        film(named(footage, night * 86400), cross(empty(60, (48, 64)), night, 50, top=night))
        process(footage, store)
        bgdask.prune(store, older_than=timedelta(today - night + 3))
        for path in sorted(footage.iterdir())[:-5]:
            path.unlink()
        files = [path for path in store.rglob("*") if path.is_file()]
        sizes.append(
            (len(files), sum(path.stat().st_size for path in files), len(stores.masks(store)))
        )
    assert np.allclose(sizes[23], sizes[12], rtol=0.05)
    assert sizes[23][2] == 3 * 60


@pytest.mark.parametrize(("place", "stride"), [("disk", 7), ("s3", 37)])
def test_prune_survives_a_kill(request, tmp_path, place, stride):
    for seconds in -20, 290, 4000:
        film(
            named(tmp_path / "footage", seconds),
            cross(empty(600, (48, 64)), 5, 590, top=seconds % 30),
        )
    start = locate(process(tmp_path / "footage", tmp_path / "start"))
    whole, cut = locate(shutil.copytree(start.path, tmp_path / "whole")), "2024-01-31 12:05:10"
    bgdask.prune(whole.url, before=cut)
    old, new = (stores.camera(each.path)["mask"] for each in (start, whole))
    root = request.getfixturevalue("s3") if place == "s3" else locate(tmp_path / "store")
    for step in count(0, stride):
        store = root / str(step)
        if store.path:
            shutil.copytree(start.path, store.path)
        for key, content in () if store.path else contents(start).items():
            (store / key[1:]).write_bytes(content)
        if kills.survives(step, bgdask.prune, store.url, before=cut):
            break
        if store.path and len(seen := stores.tree(store.path)["gate"]["mask"]):
            assert any(np.array_equal(seen, masks) for masks in (old, new))
        bgdask.prune(store.url, before=cut)
        assert contents(store) == contents(whole)
        store.delete_tree()
    assert step > 100


@pytest.mark.parametrize(("pruned", "coming"), [("20990101", "today"), ("20240131", "20000101")])
def test_footage_outside_the_pruned_time_is_still_taken_up(tmp_path, pruned, coming):
    """A clock may have been set far ahead, or be reset."""

    def record(day, first):
        soon = f"{datetime.now(UTC) + timedelta(minutes=5):%Y%m%d_%H%M%S}"
        name = soon if day == "today" else f"{day}_120000"
        return stores.record(tmp_path, first, first + 10).rename(tmp_path / f"gate_{name}.mp4")

    first = [record("20240101", 0), record(pruned, 10)]
    bgdask.run(first, tmp_path / "store")
    bgdask.prune(tmp_path / "store", camera="gate", retire=True)
    assert bgdask.run([*first, record(coming, 20)], tmp_path / "store").cameras == {
        "gate": 10 * FPS
    }
