import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from bgdask.demo.street import encode
from bgdask.errors import UsageError
from bgdask.io.archive.cameras import group, title
from bgdask.io.archive.names import resolved
from bgdask.io.archive.substreams import covered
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
    assert grouping(tmp_path) == {"gate": times, "gate--2": ["thief"], "yard": times}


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
        ("x/Gate 12_20240131_235959.mp4", "Gate-12"),
        ("x/Gate 12.mp4", "Gate"),
        ("ridge/DCIM/100RECNX/IMG_0001.MP4", "ridge"),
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


def titles(root, **options):
    return {
        title(name, [placed.segment for placed in each.placements], Settings.of(**options)): name
        for name, each in cameras(root, **options).items()
    }


@pytest.mark.parametrize("path", ["{}/20240131_235959.mp4", "x/{}_20240131_235959.mp4"])
@pytest.mark.parametrize(
    ("typed", "name", "before"),
    [
        ("Cour d'été", "Cour-d-été", "Cour-d-été"),
        ("मुख्य द्वार", "मुख्य-द्वार", "म-ख-य-द-व-र"),
        ("Gate (north)", "Gate-north", "gate-north"),
    ],
)
def test_cameras_keep_the_names_that_people_typed(tmp_path, path, typed, name, before):
    record(tmp_path / path.format(typed))
    assert titles(tmp_path) == {typed: name}
    for given in typed, name, before, unicodedata.normalize("NFD", typed):
        assert resolved(given, {name: typed, "yard": "yard"}) == name
    assert resolved("gate", {name: typed}) is None


def test_names_that_differ_only_in_signs_are_two_cameras_in_every_run(tmp_path):
    for n, folder in enumerate(["Gate <in", "Gate in>"] * 2):
        record(tmp_path / folder / f"{n}.mp4", part=n)
    options = {"camera_pattern": r"/([^/]+)/[^/]+$"}
    assert titles(tmp_path, **options) == {"Gate <in": "Gate-in", "Gate in>": "Gate-in-2"}
    assert resolved("Gate in>", {"Gate-in": "Gate <in", "Gate-in-2": "Gate in>"}) == "Gate-in-2"
    assert resolved("gate in", {"Gate-in": "Gate <in", "Gate-in-2": "Gate in>"}) is None
    segments, settings = [each.segments[0] for each in index(tmp_path)], Settings.of(**options)
    homes = group(segments, settings, {segments[2].key: "old-name"})
    assert [homes[each.key] for each in segments] == ["Gate-in"] * 2 + ["old-name"] * 2


def test_a_pattern_finds_a_stored_camera_whose_files_it_did_not_match(tmp_path):
    record(tmp_path / "a/1.mp4"), record(tmp_path / "b/Gate/2.mp4", seed=1)
    record(tmp_path / "b/Gate/3.mp4", width=200)
    segments = [each.segments[0] for each in index(tmp_path)]
    homes = group(segments, Settings.of(camera_pattern="/b/([^/]+)/"), {segments[0].key: "gate"})
    assert [homes[each.key] for each in segments] == ["gate", "gate", "gate-200x120"]


def test_a_recorders_layout_names_its_cameras_and_keeps_them_apart(tmp_path):
    for n, camera in enumerate(["101", "102"]):
        record(tmp_path / f"recordings/2024-01-31/23/{camera}/5{n}.00.mp4", part=n)
    assert grouping(tmp_path) == {"101": ["50.00"], "102": ["51.00"]}


@pytest.mark.parametrize("name", ["RecM02_{}_000000_6D28{}08_{}", "gate_{}_{}e7f-{}"])
def test_codes_in_names_do_not_part_a_cameras_dark_files_from_it(tmp_path, name):
    parts = ("143000", 8, "1A468F9"), ("233000", "C", "B2E77C"), ("234000", 8, "9F01D")
    for n, (time, *codes) in enumerate(parts):
        path = tmp_path / "gate" / f"{name.format(f'20240315_{time}', *codes)}.mp4"
        record(path, part=n, light=np.zeros_like if n else np.copy)
    assert list(grouping(tmp_path)) == ["gate"]


@pytest.mark.parametrize(
    ("main", "sub"),
    [
        ("RecM02_{}_143040_6D28808_1A468F9", "RecS02_{}_143040_6D28808_2B13A0"),
        ("ch1_main_{}", "ch1_sub_{}"),
        ("gate/mainStream/{}", "gate/subStream/{}"),
        ("gate_{}", "gate_low_{}"),
        ("ch101_{}", "ch102_{}"),
        ("gate_1080p_{}", "gate_360p_{}"),
    ],
)
def test_a_sub_stream_is_covered_only_where_its_main_stream_has_the_same_moments(
    tmp_path, main, sub
):
    def save(name, time, seconds, step, seed=0):
        frames = street(seconds, seed, width=320, height=240, fps=2).frames()
        path = tmp_path / f"{name.format(f'20240315_{time}')}.mp4"
        return str(encode(path, (frame[::step, ::step].copy() for frame in frames), 2))

    first = save(main, "143000", 10, 1)
    save(main, "143010", 10, 1)
    save(main, "144000", 10, 1)
    repeat = save(sub, "143001", 20, 2)
    save(sub, "144000", 20, 2)
    save(sub, "150000", 10, 2)
    save(sub, "143005", 10, 2, seed=3)
    save("yard_{}", "143000", 10, 2)
    segments = [each.segments[0] for each in index(tmp_path)]
    assert [(a.source, b.source) for a, b in covered(segments, segments)] == [(repeat, first)]
