"""Whole jobs on what cameras and recorders write."""

import json
import shutil
from datetime import datetime, timedelta

import av
import dask.array
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

import bgdask
from bgdask.api.intake.holdings import Holdings
from bgdask.cli.main import cli
from bgdask.demo.street import encode
from bgdask.io.archive.discover import discover
from bgdask.io.archive.labelled import find_sequences
from bgdask.io.store import Store
from bgdask.runtime.pool import using
from tests import stores
from tests.io.archives import encode_deep, remux, street, with_tracks
from tests.labelled import f_measure, film

pytestmark = [
    pytest.mark.usefixtures("pool"),
    pytest.mark.filterwarnings("ignore:not all footage could be searched"),
]

FPS = 10
EMPTY = street().plate


def crossing(seconds=12, at=5):
    """A figure crosses an empty street in three seconds."""
    noise = np.random.default_rng(0)
    for second in np.arange(seconds * FPS) / FPS:
        frame = EMPTY.astype(int)
        if at <= second < at + 3:
            frame[60:95, 10 + round(40 * (second - at)) :][:, :14] = (250, 40, 200)
        yield (frame + noise.integers(-2, 3, (*frame.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def starts(store, **filters):
    """The camera of each event, and the second in which it starts."""
    found = bgdask.events(store, **filters)
    times = (time.round("s").strftime("%H:%M:%S") for time in found["start"])
    return list(zip(found["camera"], times, strict=True))


def test_thermal_frames_give_the_masks_of_their_scene_in_8_bits(tmp_path):
    scene = street(8)
    grey, truth = film(scene).mean(axis=3).round(), scene.masks()
    kelvins = (29315 + 3 * grey).astype(np.uint16)
    kelvins[:, 0, 0], kelvins[:, :6, -20:] = 0, 60000
    tifffile.imwrite(tmp_path / "stack.tif", kelvins)
    encode_deep(tmp_path / "video.mkv", kelvins)
    expected = bgdask.subtract(kelvins)
    assert f_measure(expected, truth) > f_measure(bgdask.subtract(grey.astype("u1")), truth) - 0.01
    for name in "stack.tif", "video.mkv":
        bgdask.run(tmp_path / name, tmp_path / f"{name}.zarr", tile=64)
        assert np.array_equal(stores.masks(tmp_path / f"{name}.zarr"), expected)


def test_deep_masks_do_not_depend_on_files_runs_or_chunks_as_the_scene_warms(tmp_path):
    scene = street(700, width=64, height=48, fps=1)
    grey, truth = film(scene).mean(axis=3), scene.masks()
    frames = (7000 + grey * 4 + np.arange(700)[:, None, None] / 2).astype("u2")
    expected = bgdask.subtract(frames, fps=1)
    assert (
        f_measure(expected, truth)
        > f_measure(bgdask.subtract(grey.astype("u1"), fps=1), truth) - 0.01
    )
    lazy = bgdask.subtract(dask.array.from_array(frames, (37, 20, 64)), fps=1)
    assert np.array_equal(lazy.compute(scheduler="synchronous"), expected)
    for n, part in enumerate(np.split(frames, [130, 450])):
        encode_deep(tmp_path / "gate" / f"{n}.mkv", part, fps=1)
        bgdask.run(tmp_path / "gate", tmp_path / "store")
    assert np.array_equal(stores.masks(tmp_path / "store"), expected)


def test_a_labelled_sequence_scores_alike_at_any_depth(tmp_path, data):
    [sequence] = find_sequences([data / "labelled/baseline/highway"])
    frames = np.stack([np.asarray(Image.open(each)) for each in sorted(sequence.frames.iterdir())])
    labels = np.stack([sequence.label(row, frames.shape[1:3]) for row in sequence.labels])

    def score(masks):
        counted = (labels == 255) | (labels <= 50)
        return f_measure(masks[list(sequence.labels)][counted], labels[counted] == 255)

    scores = [score(bgdask.subtract(frames.astype(np.float32) / 255))]
    for name, gain, base in ("twelve", 16, 0), ("band", 4, 29000):
        (tmp_path / name).mkdir()
        for n, frame in enumerate(frames):
            tifffile.imwrite(tmp_path / name / f"{n}.tif", frame.astype(np.uint16) * gain + base)
        bgdask.run(tmp_path / name, tmp_path / f"{name}.zarr")
        scores.append(score(stores.masks(tmp_path / f"{name}.zarr")))
    assert scores == pytest.approx([score(bgdask.subtract(frames))] * 3, abs=0.01)


def test_an_event_in_a_files_second_track_is_found_and_exported(tmp_path):
    quiet = street(12, seed=5, fps=FPS).plate
    parts = [
        encode(tmp_path / "a.mp4", [quiet] * 120, FPS),
        encode(tmp_path / "b.mp4", crossing(), FPS),
    ]
    path = with_tracks(tmp_path / "two_20240315_143000.mp4", parts)
    store = tmp_path / "store"
    assert bgdask.run(path, store).cameras == {"two": 120, "two-track2": 120}
    assert bgdask.run(path, store).frames == 0
    assert starts(store) == [("two-track2", "14:30:05")]
    bgdask.export(store, "clips", tmp_path / "clips")
    bgdask.run(next((tmp_path / "clips").rglob("*.mp4")), tmp_path / "again")
    assert len(bgdask.events(tmp_path / "again")) == 1


@pytest.mark.parametrize("apart", [1, 0])
def test_bursts_of_a_trail_camera_are_events_at_their_times(tmp_path, apart):
    frames = list(crossing())
    (folder := tmp_path / "card").mkdir()
    for n in range(60):
        burst, shot = divmod(n, 3)
        taken = datetime(2024, 3, 15, 14, 30) + timedelta(minutes=17 * burst, seconds=shot * apart)
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{taken:%Y:%m:%d %H:%M:%S}"
        frame = frames[55 + 5 * shot if burst in (4, 11, 17) else n % 50]
        Image.fromarray(frame).save(folder / f"IMG_{n:04}.JPG", exif=exif.tobytes(), quality=90)
        if n in (30, 59):
            bgdask.run(folder, tmp_path / "store")
    assert [time for _, time in starts(tmp_path / "store")] == ["15:38:00", "17:37:00", "19:19:00"]
    camera = stores.camera(tmp_path / "store")
    moved = camera["time"].values[camera["mask"].any(["y", "x"])].astype("M8[s]")
    assert [str(time)[11:] for time in moved[:3]] == [f"15:38:0{n * apart}" for n in range(3)]


def test_fragments_are_one_camera(tmp_path):
    whole, folder = (
        encode(tmp_path / "a.mp4", crossing(), FPS, g=20, sc_threshold=0),
        tmp_path / "yard",
    )
    remux(whole, folder / "a.m3u8", hls_time="2", hls_list_size="0", hls_segment_type="fmp4")
    for n in range(6):
        (folder / f"a{n}.m4s").rename(folder / f"{1710513000 + 2 * n}.m4s")
    outcome = bgdask.run(folder, store := tmp_path / "store")
    assert (outcome.cameras, outcome.exit_status) == ({"yard": 120}, 0)
    assert outcome.passed_over == {"stream headers": 1, "other files": 1}
    assert starts(store) == [("yard", "14:30:05")]
    bgdask.export(store, "clips", tmp_path / "clips")
    assert len(list((tmp_path / "clips").rglob("*.mp4"))) == 1


@pytest.mark.parametrize(("ending", "fps"), [("_20240315143012", None), ("", FPS)])
def test_a_wrong_rate_in_a_raw_stream_is_overruled(tmp_path, ending, fps):
    path = encode(tmp_path / f"NVR_ch3_main_20240315143000{ending}.h264", crossing(), 100)
    bgdask.run(path, tmp_path / "store", fps=fps)
    assert starts(tmp_path / "store") == [("ch3", "14:30:05")]


def command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout, result.stderr


def test_a_sub_stream_is_left_out_where_its_main_stream_is_new_or_stored(tmp_path):
    folder, store = tmp_path / "gate", tmp_path / "store"

    def save(stream, minute):
        step = {"M": 1, "S": 2}[stream]
        frames = (frame[::step, ::step].copy() for frame in crossing(at=minute - 27))
        name = f"Rec{stream}02_20240315_14{minute}00_14{minute}12_6D28808_{step}A468F9.mp4"
        return str(encode(folder / name, frames, FPS))

    save("M", 30), save("M", 31), save("S", 30)
    options = {"clock_offset": "gate=+1h"}
    assert bgdask.run(folder, store, **options).cameras == {"gate": 240}
    late = save("S", 31)
    assert bgdask.run(folder, store).repeats == 2
    assert starts(store) == [("gate", "15:30:03"), ("gate", "15:31:04")]
    assert "a sub-stream of" in {each.source: each.reason for each in bgdask.status(store)}[late]
    assert Holdings(Store.open(store)).unseen(discover([folder]).sources) == []
    save("S", 32)
    assert bgdask.run(folder, store).cameras == {"gate": 240, "gate-80x60": 120}


def test_a_clock_in_doubt_is_named_with_the_option_that_settles_it(tmp_path):
    path = encode(
        tmp_path / "card/DSCF0001.MP4",
        crossing(),
        FPS,
        metadata={"creation_time": "2024-07-01T10:00:00Z"},
    )
    options = {"timezone": "America/Denver"}
    forecast = str(bgdask.dry_run(path, tmp_path / "a", **options))
    outcome = str(bgdask.run(path, tmp_path / "a", **options))
    status, _ = command("status", tmp_path / "a")
    for text in forecast, outcome, status:
        assert f"{path}: the time in the metadata is taken for UTC" in text
        assert "--metadata-clock local" in text
    assert "  clock from metadata in UTC\n" in forecast
    assert "  clock from metadata in UTC\n" in status
    _, notes = command("run", path, "--out", tmp_path / "a", "--metadata-clock", "local")
    assert "--metadata-clock holds only for recordings that are added" in notes
    assert starts(tmp_path / "a") == [("DSCF", "04:00:05")]
    assert not bgdask.run(path, tmp_path / "b", metadata_clock="local", **options).doubts
    assert starts(tmp_path / "b") == [("DSCF", "10:00:05")]


def test_a_cameras_clock_is_corrected_as_its_recordings_are_added(tmp_path):
    folder, store = tmp_path / "footage", tmp_path / "store"

    def save(name, hour, turn):
        frames = (frame[::turn].copy() for frame in crossing(at=hour - 7))
        encode(folder / f"{name} 150324-{hour}0000.mp4", frames, FPS)

    save("Cour d'été", 10, 1), save("yard", 10, -1)
    options = {"name_format": "%d%m%y-%H%M%S", "clock_offset": ["+10s", "Cour d'été=-1h"]}
    with pytest.raises(bgdask.UsageError, match="--clock-offset: no camera is named 'hall'"):
        bgdask.run(folder, store, **options | {"clock_offset": "hall=1h"})
    bgdask.run(folder, store, **options)
    save("Cour d'été", 11, 1)
    bgdask.run(folder, store)
    save("Cour d'été", 12, 1)
    shutil.copytree(folder, tmp_path / "copy")
    assert bgdask.run(tmp_path / "copy", store, clock_offset="Cour d'été=0").cameras == {
        "Cour d'été": 360,
        "yard": 120,
    }
    assert [time for _, time in starts(store)] == ["09:00:03", "10:00:04", "12:00:05", "10:00:13"]
    assert [camera.clock for camera in bgdask.status(store).cameras] == [
        "clock from --name-format in UTC, corrected by -3600 s (2 recordings);"
        " clock from --name-format in UTC (1 recording)",
        "clock from --name-format in UTC, corrected by +10 s",
    ]


NAMES = ["Gate <in", "Gate in>", "मुख्य द्वार"]


@pytest.fixture(scope="module")
def site(tmp_path_factory, shared_pool):
    """Three cameras that record from 22:59:55. The second ignores all of its picture."""
    root = tmp_path_factory.mktemp("site")
    for n, name in enumerate(NAMES):
        encode(root / name / "20240315_225955.mp4", crossing(at=1 + 3 * n), FPS)
    options = {"camera_pattern": "([^/]+)/[^/]+$", "ignore": "Gate in>=0,0,160,120"}
    with using(shared_pool):
        for _ in range(2):
            assert list(bgdask.run(root, root / "store", **options).cameras) == NAMES
    return root / "store"


def test_cameras_are_shown_and_chosen_as_they_were_typed(site, tmp_path):
    assert starts(site) == [(NAMES[0], "22:59:56"), (NAMES[2], "23:00:02")]
    assert starts(site, camera="Gate in>") == []
    assert starts(site, camera="म-ख-य-द-व-र") == starts(site, camera=NAMES[2]) == starts(site)[1:]
    assert [camera.camera for camera in bgdask.status(site).cameras] == NAMES
    titles = {name: group.attrs["title"] for name, group in stores.tree(site).children.items()}
    assert titles == dict(zip(["Gate-in", "Gate-in-2", "मुख्य-द्वार"], NAMES, strict=True))
    assert not bgdask.open(site, "Gate in>")["mask"].any()
    store = shutil.copytree(site, tmp_path / "store")
    bgdask.rebuild(store, camera=NAMES[0], ignore=f"{NAMES[0]}=0,0,160,120")
    assert starts(store) == starts(site)[1:]
    bgdask.prune(store, camera="Gate in>", retire=True)
    assert [camera.camera for camera in bgdask.status(store).cameras] == NAMES[::2]


def test_filters_mean_what_people_mean_or_say_why_not(site):
    def cameras(*filters):
        printed, notes = command("events", site, "--format", "json", *filters)
        return [event["camera"] for event in json.loads(printed)], notes

    assert cameras("--from", "23:00")[0] == cameras("--from", "0:05")[0] == NAMES[2:]
    assert cameras("--to", "11pm")[0] == NAMES[:1]
    assert cameras("--from", "yesterday")[0] == []
    assert (
        cameras("--camera", NAMES[0], "--camera", NAMES[2], "--camera", "Gate-in")[0] == NAMES[::2]
    )
    assert "same pixels of 3 cameras" in cameras("--region", "0,0,160,120")[1]
    assert cameras("--region", "0,0,160,120", "--camera", NAMES[0]) == (NAMES[:1], "")
    with pytest.raises(bgdask.UsageError, match="--hours is given 2 times"):
        cameras("--hours", "01:00-02:00", "--hours", "22:00-23:00")


def test_the_end_that_a_cameras_last_file_has_lost_is_named_in_answers(tmp_path):
    whole = encode(tmp_path / "whole.mp4", crossing(18), FPS, g=10, bf=0)
    path = remux(whole, tmp_path / "gate_20240315_143000.mp4", movflags="faststart")
    complete = path.read_bytes()
    with av.open(str(path)) as video:
        path.write_bytes(complete[: [packet.pos for packet in video.demux()][60]])
    assert bgdask.run(path, tmp_path / "store").exit_status == 3
    missing = bgdask.events(tmp_path / "store").attrs["missing"]
    assert any("from 2024-03-15 14:30:06 to 2024-03-15 14:30:17" in note for note in missing)
    path.write_bytes(complete)
    outcome = bgdask.run(path, tmp_path / "store")
    assert (outcome.exit_status, outcome.cameras) == (0, {"gate": 180})
    assert stores.masks(tmp_path / "store").max() == 1


def test_the_summary_counts_what_is_passed_over_and_names_the_video_in_it(tmp_path):
    media = tmp_path / "frigate"
    preview = encode(media / "clips/previews/101/1710513000.0-1710516600.0.mp4", [EMPTY] * 2)
    with pytest.raises(bgdask.UsageError, match=r"(?s)no footage in .*\.0\.mp4 \(previews\)"):
        bgdask.run(media, tmp_path / "store")
    encode(media / "recordings/2024-03-15/14/101/30.00.mp4", crossing(), FPS)
    for n in range(3):
        Image.fromarray(EMPTY).save(media / f"clips/101-171051300{n}.123456-abc{n}de.jpg")
    (media / "frigate.db").write_text("SQLite")
    for job in bgdask.dry_run, bgdask.run:
        summary = str(job(media, tmp_path / "store", timezone="Europe/Paris"))
        assert "(other files: 1, previews: 1, recorders' clips and snapshots: 3)" in summary
        assert f"  {preview} (previews)" in summary
    assert starts(tmp_path / "store") == [("101", "15:30:05")]


def test_a_stack_that_grows_or_moves_is_stored_once(tmp_path):
    frames = film(street(2)).mean(axis=3).astype(np.uint16) * 4 + 7000
    (folder := tmp_path / "lab").mkdir()
    for stop in 20, 50:
        tifffile.imwrite(folder / "cells.tif", frames[:stop])
        assert bgdask.run(folder, tmp_path / "store").cameras == {"cells": stop}
    assert np.array_equal(stores.masks(tmp_path / "store"), bgdask.subtract(frames))
    outcome = bgdask.run(folder.rename(tmp_path / "moved"), tmp_path / "store")
    assert (outcome.cameras, outcome.frames) == ({"cells": 50}, 0)
    assert bgdask.rebuild(tmp_path / "store").frames == 50
