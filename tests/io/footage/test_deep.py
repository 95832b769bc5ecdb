import struct

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.frames import Frame
from tests.io.archives import cameras, encode_deep, footage_of, read, same, street

COLOUR = np.stack(list(street(0.4).frames()))
COLOUR[:, :4, :40], COLOUR[:, :4, 40:80] = 0, 255
GREY = COLOUR[..., 1]


def luma(footage):
    frames = footage.read(np.arange(len(footage.seconds)))
    return np.stack([frame.y for frame in frames]).astype(int)


def of_array(frames):
    return luma(ArrayFootage(frames, np.arange(len(frames)) / 25))


def write(folder, frames, kind):
    name, _, option = kind.partition(" ")
    if name == "stack":
        tifffile.imwrite(folder / "a.tif", frames, compression=option or None)
    elif name == "ser":
        head = struct.pack("<14s7i136x", b"LUCAM-RECORDER", 0, 0, 0, 160, 120, 16, len(frames))
        (folder / "a.ser").write_bytes(head + frames.astype("<u2").tobytes())
    elif name == "mkv":
        encode_deep(folder / "a.mkv", frames)
    for n, frame in enumerate(frames):
        if name == "tif":
            tifffile.imwrite(
                folder / f"{n}.tif",
                frame,
                compression=option or None,
                photometric="rgb" if frame.ndim == 3 else None,
            )
        elif name in ("png", "pgm"):
            Image.fromarray(frame).save(folder / f"{n}.{name}")
    return folder


@pytest.mark.parametrize(
    "kind", ["tif", "tif lzw", "png", "pgm", "stack", "stack zlib", "mkv", "ser"]
)
@pytest.mark.parametrize(("gain", "base"), [(16, 0), (257, 0), (4, 29000)])
def test_any_part_of_16_bits_shows_the_picture(tmp_path, kind, gain, base):
    footage = open_footage(write(tmp_path, GREY.astype(np.uint16) * gain + base, kind))
    assert np.abs(luma(footage) - of_array(GREY)).max() <= (6 if base else 1)


@pytest.mark.parametrize("frames", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.astype(np.uint16) * 4,
        lambda x: x.astype(np.int16) * 8 - 1000,
        lambda x: x.astype(np.int32) + 10**8,
        lambda x: x / 255,
        lambda x: (x / 255).astype(np.float16),
        lambda x: (x / 40 + 293).astype(np.float32),
        lambda x: x * 1e-12,
    ],
)
def test_any_kind_of_number_shows_the_picture(tmp_path, frames, change):
    found = of_array(change(frames))
    assert np.abs(found - of_array(frames)).max() <= 6
    assert np.array_equal(luma(open_footage(write(tmp_path, change(frames), "tif lzw"))), found)


def test_a_narrow_band_of_ten_bit_video_keeps_its_levels(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        stream = output.add_stream("ffv1", 25, width=160, height=120, pix_fmt="yuv420p10le")
        for grey in GREY:
            picture = av.VideoFrame(160, 120, "yuv420p10le")
            for plane, values in zip(
                picture.planes, [grey // 2 + np.uint16(300), 512, 512], strict=True
            ):
                rows = np.frombuffer(plane, "<u2").reshape(plane.height, -1)
                rows[:, : plane.width] = values
            output.mux(stream.encode(picture))
        output.mux(stream.encode())
    footage = open_footage(tmp_path)
    assert np.abs(luma(footage) - of_array(GREY)).max() <= 7
    assert np.array_equal(next(footage.read(np.arange(1))).u, Frame.from_rgb(GREY[0]).u)


@pytest.mark.parametrize("far", [0, 65535, np.inf, np.nan])
@pytest.mark.parametrize("side", [1, 60])
def test_dead_pixels_and_hot_objects_do_not_crush_the_rest(side, far):
    frames = GREY * 4.0 + 7000
    before = of_array(frames)
    frames[:, -side:, -side:] = far
    assert np.abs(of_array(frames) - before)[:, :-side].max() <= 2


def test_the_glow_around_a_fire_leaves_the_rest_a_third_of_the_levels():
    y, x = np.mgrid[:120, :160]
    frames = GREY * 4.0 + 7000 + 50000 * np.exp(-((x - 130) ** 2 + (y - 90) ** 2) / 200)
    assert of_array(frames)[..., :80].std() > of_array(GREY)[..., :80].std() / 3


def test_the_noise_of_a_flat_scene_is_not_blown_up():
    frames = np.random.default_rng(0).normal(29315, 5, GREY.shape)
    frames[4, 50:70, 50:60] += 1000
    found = of_array(frames)
    assert found[0].std() < 6
    assert found[4, 50:70, 50:60].min() > 235


@pytest.mark.parametrize("value", [0, 7000, np.nan])
def test_frames_of_one_value_are_flat(value):
    assert np.ptp(of_array(np.full((3, 1, 1), value, np.float32))) == 0


def test_the_scale_does_not_show_where_files_are_cut(tmp_path):
    warming = (GREY * 4.0 + 7000 + 30 * np.arange(10)[:, None, None]).astype(np.uint16)
    encode_deep(tmp_path / "whole.mkv", warming)
    for n, part in enumerate(np.split(warming, [3, 4])):
        encode_deep(tmp_path / "cut" / f"{n}.mkv", part)
    [timeline] = cameras(tmp_path / "cut").values()
    whole = read(open_footage(tmp_path / "whole.mkv"))
    assert same(read(footage_of(timeline, range(10))), whole)
    assert same(read(footage_of(timeline, range(10)), [7]), whole[7:8])
