import shutil
from pathlib import Path

import numpy as np
import pytest

from bgdask.demo.street import encode
from bgdask.errors import UsageError
from bgdask.io.archive.cameras import group
from bgdask.io.footage import limits
from bgdask.settings import Settings
from tests.io.archives import cameras, index, street


def record(path, seed=0, part=0, light=lambda rgb: rgb, **options):
    frames = street(200, seed, **options).frames(100 * part, 100 * part + 3)
    return encode(path, map(light, frames))


def infrared(rgb):
    """Grey and dim, with other weights for the colours, a lamp's falling light, and noise."""
    y, x = np.ogrid[-1 : 1 : rgb.shape[0] * 1j, -1 : 1 : rgb.shape[1] * 1j]
    grey = 140 * np.clip(rgb @ [0.75, 0.45, -0.2] / 255, 0, 1) ** 1.4 * np.exp(-(x * x + y * y))
    grey += np.random.default_rng(0).normal(15, 3, grey.shape)
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def grouping(root, **options):
    return {
        name: sorted(Path(source).stem for source in each.sources(range(len(each))))
        for name, each in cameras(root, **options).items()
    }


def test_views_mixed_in_one_series_are_told_apart(tmp_path):
    for n in range(24):
        record(tmp_path / "yard" / f"{n:02}.mp4", seed=n % 6, part=n)
    assert list(grouping(tmp_path).values()) == [
        [f"{n:02}" for n in range(seed, 24, 6)] for seed in range(6)
    ]


def test_one_view_across_folders_and_through_the_night_is_one_camera(tmp_path):
    lights = [np.copy, infrared, infrared, np.zeros_like, np.copy]
    for seed, name in enumerate(["gate", "yard"]):
        for n, light in enumerate(lights):
            record(tmp_path / name / f"2024-01-2{n}/0{n}/0{n}.00.mp4", seed, n, light)
    record(tmp_path / "exported" / "thief.mp4", 0, 9)
    times = [f"0{n}.00" for n in range(5)]
    assert grouping(tmp_path) == {"gate": [*times, "thief"], "yard": times}


def test_views_with_nothing_in_them_go_by_colour_and_name(tmp_path):
    def bare(colour, x):
        frame = np.full((120, 160, 3), colour, np.uint8)
        frame[40:80, x : x + 20] = 250
        return [frame] * 2

    for n in range(8):
        encode(tmp_path / f"{n}.mp4", bare([(90, 120, 60), (60, 60, 150)][n % 2], 30 * (n // 2)))
    assert list(grouping(tmp_path).values()) == [list("0246"), list("1357")]


def test_sizes_and_camera_numbers_keep_one_view_apart(tmp_path):
    record(tmp_path / "cam1_a.mp4")
    record(tmp_path / "cam2_a.mp4", part=1)
    record(tmp_path / "cam2_b.mp4", part=2, width=320, height=240)
    assert grouping(tmp_path) == {
        "cam1": ["cam1_a"],
        "cam2": ["cam2_a"],
        "cam2-320x240": ["cam2_b"],
    }


def test_a_pattern_says_so_outright(tmp_path):
    record(tmp_path / "north_1.mp4", seed=0)
    record(tmp_path / "north_2.mp4", seed=1)
    record(tmp_path / "south_1.mp4", seed=0, part=1)
    record(tmp_path / "other.mp4", seed=2)
    assert grouping(tmp_path, camera_pattern=r"(\w+)_\d\.mp4") == {
        "north": ["north_1", "north_2"],
        "other": ["other"],
        "south": ["south_1"],
    }
    with pytest.raises(UsageError, match="not a regular expression"):
        Settings.of(camera_pattern="(")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("gate/20240131_235959.mp4", "gate"),
        ("gate/videos/clip_007.mp4", "gate"),
        ("nvr/ch01_20240131235959.mp4", "ch01"),
        ("cam3/2024/01/31/235959.mp4", "cam3"),
        ("x/front door-20240131T235959-12.mp4", "front-door"),
        ("x/入口_003.mp4", "入口"),
        ("x/<script>=1+1.mp4", "script"),
        ("x/__zarr.json.mp4", "zarr-json"),
    ],
)
def test_names(tmp_path, path, name):
    record(tmp_path / path)
    assert list(grouping(tmp_path)) == [name]


def test_batches_in_any_order_give_the_same_cameras_and_keep_their_names(tmp_path):
    for n in range(18):
        light = infrared if n > 11 else np.copy
        record(tmp_path / f"{['gate', 'yard', 'hall'][n % 3]}_{n}.mp4", n % 3, n, light)
    segments, settings = [each.segments[0] for each in index(tmp_path)], Settings.of()
    at_once = group(segments, settings)
    assert set(at_once.values()) == {"gate", "yard", "hall"}
    for seed in range(10):
        order, known = np.random.default_rng(seed).permutation(18), {}
        for stop in (2, 7, 18):
            known = group([segments[n] for n in order[:stop]], settings, known)
        assert known == at_once
    renamed = {segments[0].key: "porch"}
    assert set(group(segments, settings, renamed).values()) == {"porch", "yard", "hall"}


def test_too_many_views_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CAMERAS", 2)
    for n in range(3):
        record(tmp_path / f"{n}.mp4", seed=n)
    with pytest.raises(UsageError, match="--camera-pattern"):
        cameras(tmp_path)


def test_real_views_are_told_apart_by_day_and_by_infrared(tmp_path, data):
    from PIL import Image

    sequences = sorted(data.glob("labelled/*/*/input"))
    for seed, folder in enumerate(sequences):
        files = sorted(folder.iterdir())
        for part in range(6):
            chosen = files[part * len(files) // 6 :][:50:10]
            frames = [np.asarray(Image.open(f).convert("RGB").resize((240, 180))) for f in chosen]
            path = tmp_path / folder.parent.name / f"{seed}_{part}.mp4"
            encode(path, map(infrared, frames) if part > 3 else frames, g=1)
            if part < 4:
                (tmp_path / "mixed").mkdir(exist_ok=True)
                shutil.copy(path, tmp_path / "mixed")
    mixed = grouping(tmp_path / "mixed")
    shutil.rmtree(tmp_path / "mixed")
    for found, parts in (mixed, 4), (grouping(tmp_path), 6):
        expected = [[f"{seed}_{part}" for part in range(parts)] for seed in range(len(sequences))]
        assert sorted(found.values()) == expected
