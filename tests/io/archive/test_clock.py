import os
from datetime import datetime

import numpy as np
import pytest

from bgdask.errors import UsageError
from bgdask.io.archive.clock import from_name
from bgdask.io.archive.times import parse_time
from bgdask.settings import Settings
from tests.io.archives import cameras, index, street


def utc(ns):
    return np.datetime_as_string(np.datetime64(ns, "ns"), "ms").removesuffix(".000")


@pytest.mark.parametrize(
    "path",
    [
        "20240131_235959",
        "cam2-20240131235959-0007",
        "2024-01-31T23.59.59",
        "2024-01-31 23:59:59",
        "2024_01_31_23_59_59",
        "2024-01-31/23/59.59",
        "2024/01/31/23/59/59",
        "2024-01/31/235959",
        "20240131/cam3/235959",
        "20240131/ch01_23-59-59",
        "2024-01-31/001/dav/23/23.59.59-00.14.59[M][0@0][0]",
        "2024-01-31/23/23.59.59",
        "2024-01-31/23/5959",
        "2024Y01M31D23H/59M59S",
        "2024_0131_235959_001",
        "gate_1706745599",
        "1706745599000",
        "2024-01-31_23h59m59s",
        "2024-01-31 at 11.59.59 PM",
        "2024-02-01T00:59:59+01:00",
        "20240131T185959-0500",
        "31-01-2024_23-59-59",
        "01.31.2024 23.59.59",
        "31012024_235959",
        "NVR_ch1_main_20240131235959_20240201001459",
        "export 2025-05-05 10.10.10/20240131_235959",
        "2025-05-05/20240131_235959",
        "gate_2024-01-31_11-59-59_PM",
        "Gate 1-31-2024, 11.59.59 PM",
        "recordings/2024-01-31/23/front/59.59",
        "2024-01-31/001/jpg/23/59/59[M][0@0][0]",
        "20240131/record/A240131_235959_000014",
    ],
)
def test_clocks_in_names(path):
    assert utc(from_name(f"/footage/{path}", Settings.of()).clock) == "2024-01-31T23:59:59"


@pytest.mark.parametrize(
    "path",
    [
        "clip_000123",
        "00000000001",
        "1000000001",
        "20240131",
        "20240131_0001",
        "2024-01-31/0012",
        "20241331_235959",
        "20240131_235959/part_001",
        "a1706745599f00",
        "1920x1080_2000",
        "2024-01-31/img_000001",
        "2024-01-31/GH010123",
    ],
)
def test_a_counter_is_not_a_clock(path):
    assert from_name(f"/footage/{path}", Settings.of()) is None


@pytest.mark.parametrize("name", ["2024-01-31/clip_{:06}", "20240131_{:06}", "2024-01-31/23/{:04}"])
def test_a_counter_that_looks_like_a_time_is_found_out_by_its_series(tmp_path, name):
    for n in range(4):
        street(8, fps=5).save(tmp_path / f"{name.format(58 + n)}.mp4", 10 * n, 10 * n + 10)
    [timeline] = cameras(tmp_path).values()
    rows = timeline.rows(range(len(timeline)))
    assert np.allclose(rows.time / 1e9, np.arange(40) / 5)
    assert timeline.sources(range(40)) == sorted(map(str, tmp_path.rglob("*.mp4")))
    assert not rows.clocked.any()


def test_fractions_and_minutes_keep_their_precision():
    fine, coarse = (
        from_name(name, Settings.of()) for name in ("20240131_235959.25", "20240131T2359")
    )
    assert (utc(fine.clock), fine.precision) == ("2024-01-31T23:59:59.250", 0.01)
    assert (utc(coarse.clock), coarse.precision) == ("2024-01-31T23:59:00", 60)


def test_an_ambiguous_date_gets_a_message(tmp_path):
    path = street(0.2).save(tmp_path / "01-02-2024_10-00-00.mp4")
    [recording] = index(path)
    assert recording.state == "failed"
    assert "01-02-2024 in its name is ambiguous; give --date-order" in recording.reason
    assert utc(index(path, date_order="dmy")[0].segments[0].clock) == "2024-02-01T10:00:00"
    assert utc(index(path, date_order="mdy")[0].segments[0].clock) == "2024-01-02T10:00:00"


@pytest.mark.parametrize(
    ("name", "created", "clock", "origin"),
    [
        ("a.mp4", "2024-07-01T10:00:00Z", "2024-07-01T10:00:00", "metadata"),
        ("a.mkv", "2024-07-01T10:00:00.5Z", "2024-07-01T10:00:00.500", "metadata"),
        ("20240701_120000.mp4", "2025-01-01T00:00:00Z", "2024-07-01T10:00:00", "name"),
        ("20240101_120000.mp4", "", "2024-01-01T11:00:00", "name"),
        ("1719828000.mp4", "", "2024-07-01T10:00:00", "name"),
        ("01-07-2024_12-00-00.mp4", "2024-07-01T10:00:03Z", "2024-07-01T10:00:00", "name"),
        ("20241027_023000.mp4", "2024-10-27T01:30:00Z", "2024-10-27T01:30:00", "name"),
    ],
)
def test_zones_and_origins(tmp_path, name, created, clock, origin):
    path = street(0.2).save(tmp_path / name, metadata={"creation_time": created})
    [segment] = index(path, timezone="Europe/Paris")[0].segments
    assert (utc(segment.clock), segment.origin) == (clock, origin)


@pytest.mark.parametrize("evidence", ["modified", "overlap"])
def test_the_hour_that_comes_twice_keeps_both_passes(tmp_path, evidence):
    scene = street(20, fps=5)
    scene.save(tmp_path / "20241027_023000.mp4", 0, 50)
    second = scene.save(tmp_path / "20241027_023003.mp4", 50, 100)
    if evidence == "modified":
        os.utime(second, (0, datetime.fromisoformat("2024-10-27T01:30:13Z").timestamp()))
    [timeline] = cameras(tmp_path, timezone="Europe/Paris").values()
    assert len(timeline) == 100
    assert [utc(timeline.time_of(row)) for row in (0, 50)] == [
        "2024-10-27T00:30:00",
        "2024-10-27T01:30:03",
    ]


def test_time_zones_as_people_type_them():
    assert Settings.of(timezone="america/new york").timezone == "America/New_York"
    for typed, advice in ("Europe/Berlim", "Europe/Berlin"), ("CEST", "Europe/Paris"):
        with pytest.raises(UsageError, match=advice):
            Settings.of(timezone=typed)


@pytest.mark.parametrize(
    ("text", "end", "expected"),
    [
        ("2024-01-31", False, "2024-01-30T23:00:00"),
        ("2024-01-31", True, "2024-01-31T23:00:00"),
        (" 2024/1/31 9:05 ", True, "2024-01-31T08:05:00"),
        ("2024-01-31 9pm", False, "2024-01-31T20:00:00"),
        ("20240131_235959", False, "2024-01-31T22:59:59"),
        ("2024-01-31T23:59:58.040+01:00", False, "2024-01-31T22:59:58.040"),
        ("2024-01-31T23:59-05:00", False, "2024-02-01T04:59:00"),
        ("2024-01-31T23-05:00", False, "2024-02-01T04:00:00"),
        ("2024-01-31 24:00Z", False, "2024-02-01T00:00:00"),
        ("2024-10-27 02:30", False, "2024-10-27T00:30:00"),
        ("2024-10-27 02:30", True, "2024-10-27T01:30:00"),
    ],
)
def test_typed_dates(text, end, expected):
    moment = parse_time(text, "Europe/Paris", end=end)
    assert (utc(moment.on(5)), moment.clocked) == (expected, True)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("12.340", 12.34),
        ("90s", 90),
        ("1:30", 90),
        ("1:02:03.5", 3723.5),
        ("1h2m", 3720),
    ],
)
def test_typed_offsets(text, seconds):
    assert parse_time(text).on(5) == round(seconds * 1e9) + 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [("01/02/2024", "ambiguous"), ("2024-02-30", "not valid"), ("noon", "cannot"), ("", "cannot")],
)
def test_typed_times_that_are_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_time(text)
