import numpy as np
import pytest
from PIL import Image, ImageOps

from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.frames import Frame
from tests.io.archives import cameras, index, read, street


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
    assert all(frame is not None for frame in read(found["cam2-200x120"].footage(range(2))))
