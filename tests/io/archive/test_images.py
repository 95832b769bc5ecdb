import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.frames import Frame
from tests.io.archives import cameras, footage_of, index, read, same, street


def save(folder, names, frames, mode="RGB", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in zip(names, frames, strict=False):
        Image.fromarray(frame).convert(mode).save(folder / name, **options)
    return folder


def flat(level):
    return np.full((9, 15, 3), level, np.uint8)


def levels(footage):
    frames = footage.read(np.arange(len(footage)))
    return [frame and round((frame.y.mean() - 16) * 255 / 219 / 10) for frame in frames]


@pytest.mark.parametrize("suffix", ["jpg", "JPEG", "png", "bmp", "tif"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_numbered_images_are_one_recording_in_numeric_order(tmp_path, suffix, mode):
    save(tmp_path, [f"f{n}.{suffix}" for n in range(12)], [flat(10 * n) for n in range(12)], mode)
    footage = open_footage(tmp_path, fps=10)
    assert levels(footage) == list(range(12))
    assert np.allclose(footage.seconds, np.arange(12) / 10)
    assert footage.shape == (9, 15)
    assert footage.keyframes.all()


@pytest.mark.parametrize(
    ("suffix", "mode", "options"),
    [
        ("png", "RGBA", {}),
        ("png", "P", {}),
        ("png", "LA", {}),
        ("jpg", "RGB", {"progressive": True}),
        ("jpg", "CMYK", {}),
        ("tif", "RGB", {"compression": "tiff_lzw"}),
        ("tif", "RGB", {"compression": "jpeg"}),
        ("bmp", "P", {}),
        *[(suffix, "RGB", {"turn": code}) for code in range(2, 9) for suffix in ("jpg", "tif")],
    ],
)
def test_images_are_what_a_viewer_shows(tmp_path, suffix, mode, options):
    if "turn" in options:
        exif = Image.Exif()
        exif[274] = options["turn"]
        options = {"exif": exif}
    save(tmp_path, [f"1.{suffix}", f"2.{suffix}"], street().frames(), mode, **options)
    with (tmp_path / f"2.{suffix}").open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
    footage = open_footage(tmp_path)
    _, frame = footage.read(np.arange(2))
    for ours, true in zip(frame, Frame.from_rgb(shown), strict=True):
        assert np.abs(ours.astype(int) - true).mean() < 2
    assert footage.losses() == {}


def test_bad_images_are_lost_rows(tmp_path):
    save(tmp_path, [f"{n}.png" for n in range(6)], [flat(10 * n) for n in range(6)])
    (tmp_path / "0.png").write_bytes(b"")
    (tmp_path / "3.png").write_bytes((tmp_path / "3.png").read_bytes()[:50])
    [recording] = index(tmp_path)
    assert recording.state == "partial"
    assert "0.png" in recording.reason
    footage = open_footage(tmp_path)
    assert levels(footage) == [None, 1, 2, None, 4, 5]
    assert footage.losses()[str(tmp_path)].lost == {0, 3}


def test_half_a_jpeg_is_lost_rather_than_shown_as_motion(tmp_path):
    save(tmp_path, ["1.jpg", "2.jpg", "3.jpg"], street().frames())
    (tmp_path / "2.jpg").write_bytes((tmp_path / "2.jpg").read_bytes()[:1500])
    footage = open_footage(tmp_path)
    assert [frame is None for frame in read(footage)] == [False, True, False]
    assert footage.losses()[str(tmp_path)].lost == {1}


def test_snapshots_take_their_times_from_their_names(tmp_path):
    names = [f"20240131_2359{second:02}.jpg" for second in (0, 2, 4, 6, 30, 32)]
    [timeline] = cameras(save(tmp_path, names, street().frames())).values()
    rows = timeline.rows(range(6))
    assert str(rows.time.astype("M8[ns]").astype("M8[s]")[4]) == "2024-01-31T23:59:30"
    assert rows.offset.tolist() == [0, 2, 4, 6, 30, 32]
    assert rows.gap.tolist() == [False] * 4 + [True, False]


def test_two_series_in_a_folder_and_two_sizes_in_a_series(tmp_path):
    save(tmp_path, [f"cam1_{n}.png" for n in range(3)], street().frames())
    save(tmp_path, [f"cam2_{n}.png" for n in range(3)], street(seed=1).frames())
    save(tmp_path, ["cam2_3.png", "cam2_4.png"], street(seed=1, width=200).frames())
    found = cameras(tmp_path)
    assert {name: len(each) for name, each in found.items()} == {
        "cam1": 3,
        "cam2": 3,
        "cam2-200x120": 2,
    }
    assert all(frame is not None for frame in read(footage_of(found["cam2-200x120"], range(2))))


def with_exif(path, frame, tags, plain=None):
    exif = Image.Exif()
    exif.update(plain or {})
    if tags:
        exif.get_ifd(0x8769).update(tags)
    Image.fromarray(frame).save(path, exif=exif.tobytes())


def times(folder, **options):
    [timeline] = cameras(folder, **options).values()
    found = timeline.times(range(len(timeline))).astype("M8[ns]")
    return [text[11:] for text in np.datetime_as_string(found, "ms")]


@pytest.mark.parametrize("suffix", ["JPG", "png"])
def test_a_burst_stays_within_its_second(tmp_path, suffix):
    for n, time in enumerate(["14:30:00"] * 2 + ["14:47:00"] * 4 + ["15:04:00"]):
        with_exif(tmp_path / f"IMG_{n:04}.{suffix}", flat(n), {0x9003: f"2024:03:15 {time}"})
    assert times(tmp_path, timezone="Europe/Paris") == [
        *("13:30:00.000", "13:30:00.500"),
        *("13:47:00.000", "13:47:00.250", "13:47:00.500", "13:47:00.750"),
        "14:04:00.000",
    ]


@pytest.mark.parametrize(
    ("tags", "plain", "expected"),
    [
        ({0x9003: "2024:03:15 14:3{}:00", 0x9291: "25", 0x9011: "-07:00"}, {}, "21:31:00.250"),
        ({0x9003: "0000:00:00 00:00:00", 0x9004: "2024:03:15 14:3{}:00"}, {}, "14:31:00.000"),
        ({}, {0x10F: "BUSHNELL", 0x132: "2024:03:15 14:3{}:00"}, "14:31:00.000"),
        ({}, {0x131: "an editor", 0x132: "2024:03:15 14:3{}:00"}, "00:00:00.040"),
    ],
)
def test_the_ways_in_which_exif_holds_a_time(tmp_path, tags, plain, expected):
    for n in range(2):
        own = ({tag: text.format(n) for tag, text in each.items()} for each in (tags, plain))
        with_exif(tmp_path / f"{n}.jpg", flat(n), *own)
    assert times(tmp_path)[1] == expected


def test_a_reconyx_camera_keeps_the_time_in_its_makers_note(tmp_path):
    for n in range(2):
        note = struct.pack("<H20x6H", 0xF101, 31, 8 + n, 9, 5, 7, 2015)
        with_exif(tmp_path / f"IMG_{n}.JPG", flat(n), {0x927C: note})
    assert utc_day(index(tmp_path)[0].segments[0].clock) == "2015-05-07"
    assert times(tmp_path) == ["09:08:31.000", "09:09:31.000"]


def utc_day(ns):
    return str(np.datetime64(ns, "ns").astype("M8[D]"))


def test_stills_go_by_their_times_through_a_new_counter_and_a_repeated_hour(tmp_path):
    taken = {9998: "26 12:00", 9999: "26 13:00", 1: "27 02:40", 2: "27 02:10", 3: "", 4: "27 03:00"}
    for level, (n, time) in enumerate(taken.items()):
        tags = {0x9003: f"2024:10:{time}:00"} if time else {}
        with_exif(tmp_path / f"IMG_{n:04}.JPG", flat(10 * level), tags)
    [timeline] = cameras(tmp_path, timezone="Europe/Paris").values()
    assert levels(footage_of(timeline, range(6))) == list(range(6))
    found = [text[:5] for text in times(tmp_path, timezone="Europe/Paris")]
    assert found == ["10:00", "11:00", "00:40", "01:10", "01:10", "02:00"]
    assert "some images have no time" in timeline.placements[0].segment.doubt


def test_a_time_lapse_named_in_the_users_format_is_one_series(tmp_path):
    names = [f"{day}-01-24 {hour}h.jpg" for day in (30, 31) for hour in (6, 12, 18)]
    save(tmp_path, names, street().frames())
    found = times(tmp_path, name_format="%d-%m-%y %Hh")
    assert [text[:2] for text in found] == ["06", "12", "18"] * 2


def test_a_zoneminder_events_number_is_no_time(tmp_path):
    names = [f"0000{n}-capture.jpg" for n in range(1, 4)]
    save(tmp_path / "5/2024-01-31/123401", names, street().frames())
    save(tmp_path / "6/24/01/31/12/34/01", names, street().frames())
    assert times(tmp_path / "5")[0] == "00:00:00.000"
    assert times(tmp_path / "6")[0] == "12:34:01.000"
    assert list(cameras(tmp_path)) == ["5", "6"]


@pytest.mark.parametrize(
    ("folder", "name"), [("Site 12", "Site-12"), ("ridge/DCIM/100EK113", "ridge")]
)
def test_stills_are_named_after_their_site(tmp_path, folder, name):
    save(tmp_path / folder, ["IMG_0001.JPG", "IMG_0002.JPG"], street().frames())
    assert list(cameras(tmp_path)) == [name]


def pages(count, kind=np.uint8):
    return np.stack([flat(10 * n)[..., 0] for n in range(count)]).astype(kind)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"bigtiff": True, "byteorder": ">"},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True},
    ],
)
def test_a_stack_is_a_recording(tmp_path, options):
    tifffile.imwrite(tmp_path / "cells.tif", pages(12), **options)
    for path in tmp_path, tmp_path / "cells.tif":
        footage = open_footage(path)
        assert levels(footage) == list(range(12))
        assert same(read(footage, [3, 9]), read(footage)[3::6])


def test_numbered_stacks_follow_on_and_a_lone_picture_is_passed_over(tmp_path):
    for n in range(2):
        described = {"axes": "TYX", "finterval": 2}
        tifffile.imwrite(
            tmp_path / f"run_{n}.tif", pages(12)[6 * n :][:6], imagej=True, metadata=described
        )
    tifffile.imwrite(tmp_path / "logo.tif", pages(1)[0])
    assert [each.reason for each in index(tmp_path)] == ["", "still pictures"]
    [timeline] = cameras(tmp_path).values()
    footage = footage_of(timeline, range(12))
    assert levels(footage) == list(range(12))
    assert footage.seconds.tolist() == list(range(0, 24, 2))


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}])
def test_stacks_that_cannot_be_read_whole_say_why(tmp_path, options):
    images = list(map(Image.fromarray, pages(12)))
    images[0].save(cut := tmp_path / "cut.tif", save_all=True, append_images=images[1:])
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    tifffile.imwrite(tmp_path / "mixed.tif", pages(12).reshape(6, 2, 9, 15), **options)
    first, second = index(tmp_path)
    assert (first.state, "cut short" in first.reason) == ("partial", True)
    assert levels(open_footage(cut))[:5] == list(range(5))
    assert (second.state, "mix channels" in second.reason) == ("failed", True)
