import json
import struct
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import numpy as np
import pytest

from bgdask.demo.street import encode
from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.frames import Frame
from bgdask.io.store.schema.recordings import RECORDING
from tests.io.archives import (
    QUIET_X265,
    cameras,
    footage_of,
    index,
    plainly_decoded,
    read,
    remux,
    same,
    street,
    with_tracks,
)


def first_frame(path):
    return next(open_footage(path).read(np.array([0])))


def error(frame, rgb):
    planes = zip(frame, Frame.from_rgb(rgb), strict=True)
    return max(np.abs(ours.astype(int) - true).mean() for ours, true in planes)


def test_a_recording_survives_json_and_is_small(tmp_path):
    [recording] = index(street(20, width=64, height=48).save(tmp_path / "20240131_235959.mp4"))
    text = json.dumps(RECORDING.dump(recording))
    assert RECORDING.load(json.loads(text)) == recording
    assert len(text) < 2500


def write_dav(path, source, start, shown=lambda second: second):
    """Dahua's container: each frame between a header and a trailer."""
    with av.open(str(source)) as container, path.open("wb") as file:
        for number, packet in enumerate(each for each in container.demux() if each.size):
            now = start + timedelta(seconds=shown(number // 25))
            date = (now.year - 2000) << 26 | now.month << 22 | now.day << 17
            clock = date | now.hour << 12 | now.minute << 6 | now.second
            extra = bytes([0x80, 0, 20, 15, 0x81, 0, 8, 25])
            size, kind = 24 + len(extra) + packet.size + 8, 0xFD if packet.is_keyframe else 0xFC
            head = struct.pack("<4sB3xIIIHBx", b"DHAV", kind, number, size, clock, 40 * number, 8)
            file.write(head + extra + bytes(packet) + b"dhav" + struct.pack("<I", size))
    return path


def test_dav_files_give_their_frames_and_their_clock(tmp_path):
    raw = street(12).save(tmp_path / "a.h264", bf=0, g=25)
    path = write_dav(tmp_path / "a.DAV", raw, datetime(2024, 1, 31, 23, 30, 5))
    [recording] = index(path, timezone="Europe/Paris")
    assert (recording.state, recording.reason) == ("ok", "")
    assert recording.segments[0].clock / 1e9 == datetime(2024, 1, 31, 22, 30, 5, 0, UTC).timestamp()
    footage, expected = open_footage(path), plainly_decoded(raw)
    assert np.allclose(footage.seconds, np.arange(300) / 25)
    assert same(read(footage), expected)
    assert same(read(footage, [260, 299]), [expected[260], expected[299]])


@pytest.mark.parametrize(("day", "step"), [((3, 31, 1), 3600), ((10, 27, 2), -3600)])
def test_a_dav_file_goes_on_through_a_change_of_clocks(tmp_path, day, step):
    raw, start = street(10).save(tmp_path / "a.h264", bf=0, g=25), datetime(2024, *day, 59, 55)
    path = write_dav(tmp_path / "a.dav", raw, start, lambda second: second + step * (second >= 5))
    footage = open_footage(path)
    assert np.allclose(footage.seconds, np.arange(250) / 25)
    assert same(read(footage, [240]), plainly_decoded(raw)[240:241])


def test_the_264_files_of_cheap_cameras_are_read(tmp_path):
    raw = street(8).save(tmp_path / "a.h264", bf=0, g=25)
    parts = [struct.pack("<4s3I", b"HXVS", 160, 120, 0)]
    with av.open(str(raw)) as video:
        for n, packet in enumerate(each for each in video.demux() if each.size):
            head = struct.pack(
                "<4s3I", b"HXVF", packet.size, 1000 + 100 * n, 2 - packet.is_keyframe
            )
            parts += [head, bytes(packet)]
    (path := tmp_path / "A240315_143000_143020.264").write_bytes(b"".join(parts))
    footage, expected = open_footage(path), plainly_decoded(raw)
    assert np.allclose(footage.seconds, np.arange(200) / 10)
    assert same(read(footage), expected)
    assert same(read(footage, [160, 199]), [expected[160], expected[199]])


@pytest.mark.parametrize(
    ("name", "fps", "period", "doubt"),
    [
        ("a.h264", 25, 0.04, ""),
        ("a.avi", 15, 1 / 15, ""),
        ("a.mp4", 15, 0.01, "--fps is not used"),
        ("ch3_20240315143000_20240315143010.h264", None, 0.1, "the rate is from the start and end"),
        ("ch3_20240315143000_20240315143010.h264", 20, 0.05, ""),
        ("ch3_20240315143000_20240315143002.h264", None, 0.01, ""),
        ("ch3_20240315143000_20240315153000.h264", None, 0.01, "do not fill the times"),
    ],
)
def test_a_stated_rate_wins_over_a_header_but_not_over_timestamps(
    tmp_path, name, fps, period, doubt
):
    [recording] = index(street(1, fps=100).save(tmp_path / name), fps=fps)
    [segment] = recording.segments
    assert (segment.period, segment.steady) == (pytest.approx(period), True)
    assert doubt in segment.doubt
    assert bool(doubt) == bool(segment.doubt)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_every_track_is_a_camera_even_of_one_view(tmp_path, suffix):
    scenes = [street(6), street(6, width=192), street(6, noise=0)]
    parts = [scene.save(tmp_path / f"{n}.mp4", g=10) for n, scene in enumerate(scenes)]
    path = with_tracks(tmp_path / "all" / f"gate_20240315_143000.{suffix}", parts)
    found = cameras(path)
    assert list(found) == ["gate", "gate-track2", "gate-track3"]
    for timeline, part in zip(found.values(), [parts[1], parts[0], parts[2]], strict=True):
        footage, expected = footage_of(timeline, range(150)), plainly_decoded(part)
        assert same(read(footage), expected)
        assert same(read(footage, [140]), expected[140:141])
        assert timeline.placements[0].segment.content == index(part)[0].segments[0].content
    assert list(cameras(path, camera_pattern="gate")) == list(found)


@pytest.mark.parametrize("kind", ["hls", "dash"])
def test_fragments_are_read_with_their_header_and_without_their_playlist(tmp_path, kind):
    whole, folder = street(6).save(tmp_path / "whole.mp4", g=50), tmp_path / "gate"
    if kind == "hls":
        remux(whole, folder / "a.m3u8", hls_time="2", hls_list_size="0", hls_segment_type="fmp4")
    else:
        remux(whole, folder / "a.mpd", seg_duration="2")
        remux(street(1, width=64).save(tmp_path / "b.mp4"), tmp_path / "other" / "a.mpd")
        (tmp_path / "other/init-stream0.m4s").rename(folder / "init-stream1.m4s")
    assert {(each.state, each.reason) for each in index(folder)} == {
        ("ok", ""),
        ("skipped", "stream headers"),
    }
    [timeline] = cameras(folder).values()
    for header in folder.glob("init*"):
        header.unlink()
    footage = footage_of(timeline, range(len(timeline)))
    assert same(read(footage), plainly_decoded(whole))
    assert np.allclose(footage.seconds, np.arange(150) / 25)
    assert {"init.mp4 is not beside it" in each.reason for each in index(folder)} == {True}


def test_a_program_stream_named_mp4_is_read_as_what_it_is(tmp_path):
    path = street(2).save(tmp_path / "hikvision.mp4", container="vob")
    assert same(read(open_footage(path)), plainly_decoded(path))


def test_metadata_in_another_encoding_does_no_harm(tmp_path):
    path = street(0.2).save(tmp_path / "a.mkv", metadata={"title": "cafe!"})
    path.write_bytes(path.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    assert len(read(open_footage(path))) == 5


def write_with_sound(path, frames=(), cover=False):
    with av.open(str(path), "w") as output:
        sound = output.add_stream("aac", 8000, layout="mono")
        if cover:
            art = output.add_stream("mjpeg", width=320, height=320, pix_fmt="yuvj420p")
            art.disposition = av.stream.Disposition.attached_pic
        if frames:
            video = output.add_stream("libx264", 25, width=160, height=120)
        if cover:
            output.mux(art.encode(av.VideoFrame(320, 320, "yuvj420p")) + art.encode())
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000), "f4"), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        output.mux(sound.encode(silence) + sound.encode())
        for frame in [*frames, None] if frames else ():
            output.mux(video.encode(None if frame is None else av.VideoFrame.from_ndarray(frame)))
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv", "a.avi"])
def test_the_video_is_found_behind_sound_and_cover_art(tmp_path, name):
    scene = street(1)
    path = write_with_sound(tmp_path / name, list(scene.frames()), cover=name == "a.mp4")
    [recording] = index(path)
    assert (recording.state, recording.reason) == ("ok", "")
    assert [(segment.rows, segment.shape) for segment in recording.segments] == [(25, (120, 160))]
    assert error(first_frame(path), scene.frame(0)) < 4


@pytest.mark.parametrize("cover", [False, True])
def test_sound_alone_is_passed_over(tmp_path, cover):
    assert [each.state for each in index(write_with_sound(tmp_path / "a.mp4", cover=cover))] == [
        "skipped"
    ]


def retimed(tmp_path, name, seconds, **options):
    """A file whose header says 25 frames a second, and whose frames are shown at `seconds`."""
    source = street(len(seconds) / 25).save(tmp_path / "plain" / "a.mp4", bf=0, g=20)
    times = iter(seconds)

    def retime(packet):
        packet.time_base, packet.duration = Fraction(1, 1000), 40
        packet.pts = packet.dts = round(1000 * next(times))

    return remux(source, tmp_path / name, retime=retime, **options)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
@pytest.mark.parametrize(
    ("steps", "gaps"),
    [
        (np.random.default_rng(0).integers(20, 300, 49) / 1000, []),
        ([0.1] * 49, []),
        ([0.04] * 19 + [30] + [0.04] * 10 + [0.2] + [0.04] * 18, [20]),
    ],
    ids=["variable", "wrong header", "gap"],
)
def test_times_follow_the_timestamps(tmp_path, name, steps, gaps):
    seconds = np.cumsum([0, *steps])
    path = retimed(tmp_path, name, seconds)
    assert [(each.state, each.reason) for each in index(path)] == [("ok", "")]
    footage = open_footage(path)
    assert np.allclose(footage.seconds, seconds, atol=1e-4)
    assert [each.row for each in footage.timeline.stretches()[1:]] == gaps
    assert np.flatnonzero(footage.timeline.rows(range(50)).gap).tolist() == gaps
    assert all(frame is not None for frame in read(footage))


def test_a_gap_among_reordered_frames_moves_none_of_them(tmp_path):
    def later(packet):
        jump = 60 / packet.time_base
        packet.pts, packet.dts = (
            t + int(jump) * (t >= 22 * packet.duration) for t in (packet.pts, packet.dts)
        )

    path = remux(street(2).save(tmp_path / "a.mp4"), tmp_path / "b.mp4", retime=later)
    assert np.allclose(open_footage(path).seconds, np.r_[0:22, 1522:1550] / 25)


def test_timestamps_that_wrap_or_start_again_go_on(tmp_path):
    wraps = retimed(tmp_path, "wraps.ts", 2**33 / 90_000 - 4 + np.arange(300) / 25)
    part = street(0.6).save(tmp_path / "part.ts")
    (again := tmp_path / "again.ts").write_bytes(part.read_bytes() * 20)
    for path in wraps, again:
        footage, expected = open_footage(path), plainly_decoded(path)
        assert np.allclose(footage.seconds, np.arange(300) / 25, atol=1e-4)
        assert same(read(footage), expected)
        assert same(read(footage, [280]), [expected[280]])


def test_the_rate_is_assumed_only_where_none_is_stated(tmp_path):
    scene = street(1, fps=10)
    stated = scene.save(tmp_path / "a.h264")
    bare = scene.save(tmp_path / "a.mjpeg", codec="mjpeg", pix_fmt="yuvj420p")
    assert open_footage(stated).seconds[1] == 0.1
    assert open_footage(bare).seconds[1] == 0.04
    assert open_footage(bare, fps=5).seconds[1] == 0.2


def test_frames_that_an_edit_list_hides_get_no_rows(tmp_path):
    def earlier(packet):
        packet.pts, packet.dts = (t - 7 * packet.duration for t in (packet.pts, packet.dts))

    path = remux(street(2).save(tmp_path / "a.mp4", g=25), tmp_path / "b.mp4", retime=earlier)
    footage = open_footage(path)
    assert len(footage) == 43
    assert same(read(footage), plainly_decoded(path))
    assert index(path)[0].state == "ok"


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, 0), (180, 0), (-90, 0), (0, 1), (90, 1)])
def test_a_rotation_flag_is_applied(tmp_path, degrees, mirrored):
    scene = street(1)
    path = remux(
        scene.save(tmp_path / "a.mp4"),
        tmp_path / "b.mp4",
        prepare=lambda _, stream: stream.set_display_rotation(degrees, hflip=bool(mirrored)),
    )
    turned = np.rot90(scene.frame(0), degrees // 90)
    assert open_footage(path).shape == turned.shape[:2]
    assert error(first_frame(path), turned[:, ::-1] if mirrored else turned) < 4


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "size"),
    [
        ("a.mp4", "libx264", "yuv420p10le", (160, 120)),
        ("a.mp4", "libx264", "yuvj420p", (160, 120)),
        ("a.mp4", "libx264", "yuv444p", (161, 119)),
        ("a.mkv", "ffv1", "gray", (160, 120)),
        ("a.mkv", "ffv1", "gray16le", (160, 120)),
        ("a.mkv", "ffv1", "yuv420p", (33, 17)),
        ("a.avi", "rawvideo", "bgr24", (160, 120)),
        ("a.mov", "png", "rgb24", (161, 119)),
        ("a.mkv", "ffv1", "yuv420p", (2, 2)),
    ],
)
def test_any_pixel_format_and_size_gives_the_picture(tmp_path, name, codec, pix_fmt, size):
    rgb = street(width=170).frame(0)[: size[1], : size[0]]
    rgb = np.ascontiguousarray(rgb[..., [1, 1, 1]] if "gray" in pix_fmt else rgb)
    path = encode(tmp_path / name, [rgb], codec=codec, pix_fmt=pix_fmt)
    assert len(open_footage(path)) == 1
    assert error(first_frame(path), rgb) < 3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", {}),
        ("a.h264", {}),
        ("a.hevc", {"codec": "libx265", **QUIET_X265}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("a.m4v", {"codec": "mpeg4", "container": "m4v"}),
        ("a.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
def test_a_new_size_inside_a_file_starts_a_new_camera(tmp_path, name, options):
    wide = street(1, width=192).save(tmp_path / "wide" / name, **options)
    usual = street(1).save(tmp_path / "usual" / name, **options)
    (tmp_path / name).write_bytes(usual.read_bytes() + wide.read_bytes() + usual.read_bytes())
    first, second = cameras(tmp_path / name).values()
    assert (first.shape, second.shape) == ((120, 160), (120, 192))
    assert same(read(footage_of(first, range(50))), plainly_decoded(usual) * 2)
    assert same(read(footage_of(second, range(25))), plainly_decoded(wide))
    assert first.rows(range(50)).frame.tolist() == [*range(25), *range(50, 75)]
    assert np.flatnonzero(first.rows(range(50)).gap[1:]).tolist() == [24]


def test_a_new_pixel_format_inside_a_file_changes_nothing(tmp_path):
    parts = [street(1).save(tmp_path / f"{f}.h264", pix_fmt=f) for f in ("yuv420p", "yuv444p10le")]
    (path := tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert same(read(open_footage(path)), plainly_decoded(parts[0]) + plainly_decoded(parts[1]))
