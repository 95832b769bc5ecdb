import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

from bgdask.errors import UsageError
from bgdask.io.archive.discover import discover, is_present
from bgdask.io.archive.reader import open_footage
from tests.io.archives import read, remux, same, street


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root, *arguments):
    sources = discover([root / argument for argument in arguments or [""]]).sources
    return [str(Path(source.url).relative_to(root)) for source in sources]


def test_clutter_is_passed_over_and_counted(tmp_path):
    touch(tmp_path, "10.MP4", "2.mp4", "2.jpg", "10.MP4.jpg", "._2.mp4", "Thumbs.db", "run.log")
    touch(tmp_path, "thumbnails/1.jpg", "thumbnails/2.jpg", "logo.png", "note.wav", ".Trash/1.mp4")
    touch(tmp_path, "out/zarr.json", "out/cam/zarr.json", "out/cam/1.png", "out/cam/2.png")
    assert found(tmp_path) == ["2.mp4", "10.MP4"]
    assert discover([tmp_path]).passed_over == {
        "still pictures": 5,
        "hidden files": 2,
        "other files": 3,
        "stores": 1,
    }
    assert found(tmp_path, *(each.name for each in tmp_path.glob("[!.t]*"))) == ["2.mp4", "10.MP4"]


def test_globs_and_repeated_arguments(tmp_path):
    touch(tmp_path, "a/1.mp4", "a/deep/2.mp4", "a/3.avi", "b[1]/4.mp4", "b1/5.mp4", "odd.xyz1")
    assert found(tmp_path, "a/*.mp4") == ["a/1.mp4"]
    assert found(tmp_path, "**/[12].mp4") == ["a/1.mp4", "a/deep/2.mp4"]
    assert found(tmp_path, "a/**.mp4") == found(tmp_path, "[!b]/[0-1].*") == ["a/1.mp4"]
    assert found(tmp_path, "a/**") == found(tmp_path, "a")
    assert found(tmp_path, "b?") == ["b1/5.mp4"]
    assert found(tmp_path, "b[1]") == found(tmp_path, "b[1]/*.mp4") == ["b[1]/4.mp4"]
    assert found(tmp_path, "a", "a/1.mp4", "a/../a/deep") == ["a/1.mp4", "a/3.avi", "a/deep/2.mp4"]
    assert found(tmp_path, "odd.xyz1") == ["odd.xyz1"]
    for missing in "nothing.mp4", "a/*.mkv", "c/*":
        with pytest.raises(UsageError, match="no such file or folder"):
            found(tmp_path, missing)


def test_footage_on_s3_reads_like_local_footage(tmp_path, s3):
    path = street(6).save(tmp_path / "a.mp4", g=10)
    for name in "day 1/a.mp4", "day 1/b.txt", "day 2/é.mp4":
        (s3 / name).write_bytes(path.read_bytes())
    assert len(discover([s3.url]).sources) == 2
    [source] = discover([f"{s3}/*1/*"]).sources
    assert is_present(source.url, source.fingerprint)
    assert same(read(open_footage(source.url), [3, 140]), read(open_footage(path), [3, 140]))


def test_linked_folders_are_entered_once(tmp_path):
    touch(tmp_path, "disk/1.mp4", "archive/2.mp4")
    (tmp_path / "archive/old").symlink_to(tmp_path / "disk")
    (tmp_path / "archive/loop").symlink_to(tmp_path / "archive")
    assert found(tmp_path, "archive") == ["archive/2.mp4", "archive/old/1.mp4"]


def test_a_folder_that_cannot_be_listed_is_a_source_that_fails(tmp_path, monkeypatch):
    touch(tmp_path, "locked/1.mp4", "2.mp4")
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert found(tmp_path) == ["2.mp4", "locked"]


def test_a_change_shows_in_the_fingerprint(tmp_path):
    touch(tmp_path, "a.mp4", "frames/1.png", "frames/2.png")
    before = discover([tmp_path]).sources
    assert all(is_present(each.url, each.fingerprint) for each in before)
    (tmp_path / "a.mp4").write_text("more")
    (tmp_path / "frames/1.png").rename(tmp_path / "frames/3.png")
    assert not {each.fingerprint for each in before} & {
        s.fingerprint for s in discover([tmp_path]).sources
    }
    assert not any(is_present(each.url, each.fingerprint) for each in before)


@pytest.mark.parametrize(
    "name", ["a b", "é入口", "[x]{y}", 'it\'s "so"', "a:b%03d", "-i", "a\nb", "*?#", "caf\udce9"]
)
def test_odd_names_are_read_like_plain_ones(tmp_path, name):
    (tmp_path / name).mkdir()
    street(0.2).save(tmp_path / "a.mp4").rename(tmp_path / name / f"{name}.mp4")
    assert sum(frame is not None for frame in read(open_footage(tmp_path / name))) == 5


def test_the_labels_of_a_sequence_are_no_footage_unless_they_are_named(tmp_path):
    touch(tmp_path, *(f"a/{part}/{n}.png" for part in ("input", "groundtruth") for n in (1, 2)))
    assert found(tmp_path) == ["a/input"]
    assert discover([tmp_path]).passed_over == {"labels": 2}
    assert found(tmp_path, "a/groundtruth") == ["a/groundtruth"]


def test_exports_are_passed_over_among_footage(tmp_path):
    clip = "out/gate_2024-01-31T12.00.00_frame000200.mp4"
    touch(tmp_path, "gate.mp4", clip, "out/gate/bin000001.png", "out/gate/bin000002.png")
    assert found(tmp_path) == ["gate.mp4"]
    assert discover([tmp_path]).passed_over == {"exports": 3}
    assert found(tmp_path, "out") == ["out/gate", clip]


@pytest.mark.parametrize(
    ("pattern", "series"),
    [
        ("{n:04}_cam{side}.jpg", 2),
        ("view{side}_{n}.jpg", 2),
        ("frame{n:04}_160x120.jpg", 1),
        ("{n:02}[M][0@0][0].jpg", 1),
        ("f{n}_{n}40ms.jpg", 1),
    ],
)
def test_a_series_goes_by_the_number_that_counts(tmp_path, pattern, series):
    touch(tmp_path, *(pattern.format(n=n, side=side) for n in range(12) for side in (1, 2)))
    assert [len(source.images) for source in discover([tmp_path]).sources] == [12] * series


def test_a_recorders_own_clips_and_snapshots_are_passed_over_and_named(tmp_path):
    frigate = [f"f/recordings/2024-01-31/23/{camera}/59.50.mp4" for camera in ("101", "gate")]
    extras = ["f/clips/previews/gate/1706742000.0-1706745600.0.mp4", "f/exports/gate_ab12.mp4"]
    snapshots = [f"f/clips/gate-170674559{n}.123456-abc{n}de.jpg" for n in range(4)]
    viseron, zoneminder = "v/segments/yard/1706745599.m4s", "z/5/2024-01-31/7/7-video.mp4"
    extras.append("v/event_clips/yard/2024-01-31/23-59-59.mp4")
    snapshots += [f"z/5/2024-01-31/7/0000{n}-capture.jpg" for n in range(6)]
    touch(tmp_path, *frigate, viseron, zoneminder, *extras, *snapshots, "other/clips/1.mp4")
    for name in extras:
        (tmp_path / name).write_bytes(b"video")
    assert found(tmp_path) == [*frigate, "other/clips/1.mp4", viseron, zoneminder]
    result = discover([tmp_path])
    assert result.passed_over == {"previews": 1, "recorders' clips and snapshots": 12}
    assert list(result.unread) == [str(tmp_path / name) for name in extras]
    assert found(tmp_path, "f/exports") == [extras[1]]


def test_whatever_holds_video_and_is_passed_over_is_named(tmp_path):
    kinds = {
        "a.mp4.part": "mp4",
        "disk/0001": "mpegts",
        "b.bin": "h264",
        ".Trash/c.mkv": "matroska",
    }
    for name, container in kinds.items():
        street(1).save(tmp_path / name, container=container)
    for name in "run.log", "c.bin", "thermal.seq", "._a.mp4":
        (tmp_path / name).write_text("some text")
    result = discover([tmp_path])
    assert (result.sources, result.passed_over.total()) == ([], 8)
    assert set(result.unread) == {str(tmp_path / name) for name in [*kinds, "thermal.seq"]}


def test_stacks_and_fragments_on_s3_read_like_local_ones(tmp_path, s3):
    frames = np.stack(list(street(0.4).frames()))[..., 0].astype(np.uint16) * 4 + 7000
    tifffile.imwrite(tmp_path / "a.tif", frames)
    remux(street(1).save(tmp_path / "a.mp4"), tmp_path / "a.m3u8", hls_segment_type="fmp4")
    for name in "a.tif", "init.mp4", "a0.m4s":
        (s3 / name).write_bytes((tmp_path / name).read_bytes())
    assert same(read(open_footage(f"{s3}/a.tif")), read(open_footage(tmp_path / "a.tif")))
    assert same(read(open_footage(f"{s3}/a0.m4s")), read(open_footage(tmp_path / "a.mp4")))
