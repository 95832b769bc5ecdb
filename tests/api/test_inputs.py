"""Whole jobs on what cameras and recorders write."""

from datetime import datetime, timedelta

import dask.array
import numpy as np
import pytest
import tifffile
from PIL import Image

import bgdask
from bgdask.demo.street import encode
from bgdask.io.archive.labelled import find_sequences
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


def test_bursts_of_a_trail_camera_are_events_at_their_times(tmp_path):
    frames = list(crossing())
    (folder := tmp_path / "card").mkdir()
    for n in range(60):
        burst, shot = divmod(n, 3)
        taken = datetime(2024, 3, 15, 14, 30) + timedelta(minutes=17 * burst, seconds=shot)
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{taken:%Y:%m:%d %H:%M:%S}"
        frame = frames[55 + 5 * shot if burst in (4, 11, 17) else n % 50]
        Image.fromarray(frame).save(folder / f"IMG_{n:04}.JPG", exif=exif.tobytes(), quality=90)
        if n in (30, 59):
            bgdask.run(folder, tmp_path / "store")
    assert [time[:5] for _, time in starts(tmp_path / "store")] == ["15:38", "17:37", "19:19"]
    camera = stores.camera(tmp_path / "store")
    moved = camera["time"].values[camera["mask"].any(["y", "x"])].astype("M8[s]")
    assert [str(time)[11:] for time in moved[:3]] == ["15:38:00", "15:38:01", "15:38:02"]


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
