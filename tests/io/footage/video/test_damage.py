import json
import struct
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from bgdask.io.archive.reader import open_footage
from tests.io.archives import (
    FORMATS,
    cameras,
    footage_of,
    index,
    plainly_decoded,
    read,
    remux,
    same,
    street,
)

ROOT = Path(__file__).parents[3]


def test_hundreds_of_spoilt_files_neither_crash_nor_hang_and_report_their_losses(tmp_path):
    command = [sys.executable, "-m", "tests.io.damage", str(tmp_path), "12"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240)
    assert (done.returncode, done.stderr) == (0, "")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(found) > 250
    assert all(each["reason"] for each in found if each["state"] != "ok")
    assert all(each.get("ordered", True) for each in found)
    silent = [each for each in found if each["decoded"] < 100 and not each["reported"]]
    assert silent == []
    assert sum(not each["stable"] for each in found) < 0.01 * len(found)
    assert sum(each["decoded"] < each["plain"] for each in found) < 0.02 * len(found)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_rows_after_damage_keep_their_place(tmp_path, suffix):
    path = street(8).save(tmp_path / f"a.{suffix}", g=25)
    clean, data = plainly_decoded(path), bytearray(path.read_bytes())
    start, size = len(data) * 4 // 10, len(data) // 6
    data[start : start + size] = bytes(size)
    path.write_bytes(data)

    footage = open_footage(path)
    frames = read(footage)
    assert np.array_equal(footage.seconds, np.arange(200) / 25)
    assert same(frames[:60], clean[:60])
    assert same(frames[150:], clean[150:])
    [loss] = footage.losses().values()
    assert loss.lost == {row for row, frame in enumerate(frames) if frame is None}
    assert len(loss.lost) > 10
    changed = {row for row in range(200) if not np.array_equal(frames[row], clean[row])}
    assert changed <= loss.lost | loss.concealed


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_frames_that_the_network_dropped_before_recording_are_lost_rows(tmp_path, suffix):
    whole = street(3).save(tmp_path / "whole.mp4", g=25, bf=0)
    path = remux(whole, tmp_path / f"a.{suffix}", keep=lambda packet: not 30 <= packet < 36)
    assert [(each.state, each.reason) for each in index(path)] == [
        ("partial", "6 frames lost to damage")
    ]
    lost = [row for row, frame in enumerate(read(open_footage(path))) if frame is None]
    assert lost == list(range(30, 36))


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("plain.264", range(30, 42)),
        ("plain.264", range(36, 48)),
        ("raw.h264", range(30, 42)),
        ("raw.h264", range(27, 28)),
        ("open_gop.h264", range(27, 28)),
        ("raw.h265", range(27, 28)),
        ("raw.h265", range(30, 42)),
    ],
)
def test_frames_cut_cleanly_out_of_a_raw_stream_show_in_its_numbering(tmp_path, name, missing):
    path = street(4, width=96, height=64).save(tmp_path / name, g=12, **FORMATS[name])
    assert index(path)[0].state == "ok"
    with av.open(str(path)) as video:
        packets = [bytes(packet) for packet in video.demux()]
    path.write_bytes(b"".join(data for n, data in enumerate(packets) if n not in missing))
    assert index(path)[0].state == "partial"


@pytest.mark.parametrize("name", ["plain.264", "raw.h264", "raw.h265"])
def test_raw_streams_that_are_joined_are_not_damaged(tmp_path, name):
    path = street(2.4, width=96, height=64).save(tmp_path / name, g=12, **FORMATS[name])
    path.write_bytes(path.read_bytes() * 3)
    [recording] = index(path)
    assert (recording.state, recording.segments[0].rows) == ("ok", 180)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv", "asf"])
def test_the_end_that_is_cut_from_a_file_keeps_its_rows(tmp_path, suffix):
    whole = street(18, fps=10).save(tmp_path / f"whole.{suffix}", g=10, bf=0)
    path = remux(whole, tmp_path / "a.mp4", movflags="faststart") if suffix == "mp4" else whole
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    footage = open_footage(path)
    assert np.allclose(footage.seconds, np.arange(180) / 10)
    lost = [row for row, frame in enumerate(read(footage)) if frame is None]
    assert lost == list(range(lost[0], 180))
    assert 45 < lost[0] < 70


def test_frames_that_zeros_have_replaced_in_raw_mjpeg_are_reported(tmp_path):
    path = street(2).save(tmp_path / "a.mjpeg", codec="mjpeg", pix_fmt="yuvj420p")
    assert index(path)[0].state == "ok"
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) * 6 // 10] = bytes(len(data) * 6 // 10 - len(data) // 2)
    path.write_bytes(data)
    assert index(path)[0].state == "partial"


def test_unusable_files_fail_with_their_cause(tmp_path):
    good = street(1).save(tmp_path / "good.mp4")
    data = good.read_bytes()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "headless.mp4").write_bytes(data[: len(data) // 2])
    (tmp_path / "text.avi").write_text("not a video\n" * 100)
    (tmp_path / "list.mp4").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{good}\n")
    (tmp_path / "script.mkv").write_text("ffconcat version 1.0\nfile good.mp4\n")
    (tmp_path / "dangling.mp4").symlink_to(tmp_path / "nowhere")
    found = {Path(each.source).stem: each for each in index(tmp_path)}
    assert found.pop("good").state == "ok"
    assert {each.state for each in found.values()} == {"failed"}
    causes = {
        "empty": "is empty",
        "headless": "index (moov atom) is missing",
        "text": "not a video",
        "list": "playlist",
        "script": "concat script",
        "dangling": "No such file",
    }
    assert {name: cause in found[name].reason for name, cause in causes.items()} == dict.fromkeys(
        causes, True
    )


def test_absurd_headers_are_refused(tmp_path):
    data = street(1).save(tmp_path / "a.avi", codec="mpeg4").read_bytes()
    header = data.index(b"strh") + 40
    (tmp_path / "a.avi").write_bytes(
        data[:header] + (2**30).to_bytes(4, "little") + data[header + 4 :]
    )
    (tmp_path / "b.y4m").write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1 C420\nFRAME\n" + bytes(999))
    count, size = index(tmp_path)
    assert (count.state, size.state) == ("failed", "failed")
    assert "over the limit of 10,000,000" in count.reason
    assert "12000x9000 are over the limit" in size.reason


def test_an_mp4_that_claims_too_many_frames_is_refused_before_ffmpeg_sees_it(tmp_path, monkeypatch):
    path = street(1).save(tmp_path / "a.mp4")
    data = bytearray(path.read_bytes())
    struct.pack_into(">II", data, data.index(b"stsz") + 8, 10, 80_000_000)
    path.write_bytes(data)
    monkeypatch.delattr(av, "open")
    assert "80,000,000 is over the limit" in index(path)[0].reason


def test_a_file_that_goes_or_changes_after_indexing_is_lost_and_says_so(tmp_path):
    paths = [street(3).save(tmp_path / f"{n}.mp4", 25 * n, 25 * n + 25) for n in range(3)]
    [timeline] = cameras(tmp_path).values()
    paths[0].unlink()
    street(2).save(paths[2])
    footage = footage_of(timeline, range(10, 75))
    assert [frame is None for frame in read(footage)] == [True] * 15 + [False] * 25 + [True] * 25
    gone, changed = footage.losses().values()
    assert (gone.lost, "deleted" in gone.reason) == (set(range(15)), True)
    assert (changed.lost, "changed" in changed.reason) == (set(range(40, 65)), True)


def test_a_stream_that_starts_between_keyframes_loses_only_those_frames(tmp_path):
    path = street(2).save(tmp_path / "a.ts", g=25, bf=0)
    clean = plainly_decoded(path)
    with av.open(str(path)) as container:
        cut = [packet.pos for packet in container.demux()][10]
    path.write_bytes(path.read_bytes()[cut:])
    footage = open_footage(path)
    frames = read(footage)
    assert same(frames[-25:], clean[25:])
    assert all(frame is None for frame in frames[:-25])


def test_a_file_cut_from_a_gradually_refreshed_stream_gives_what_a_player_shows(tmp_path):
    whole = street(4).save(tmp_path / "a.ts", g=25, bf=0, **{"x264-params": "intra-refresh=1"})
    path = remux(whole, tmp_path / "cut" / "b.mp4", keep=lambda packet: packet >= 25)
    shown = plainly_decoded(path)
    assert 50 <= len(shown) < 75
    assert same(read(open_footage(path))[-len(shown) :], shown)
