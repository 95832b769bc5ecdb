import os
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from bgdask.errors import UsageError
from bgdask.io.archive.clock import from_name
from bgdask.io.archive.name_forms import GENERAL, RECORDERS
from bgdask.io.archive.times import parse_time
from bgdask.io.footage.recording import Unusable
from bgdask.settings import Settings, offset_seconds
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
        "2024-01-31 - 15.59.59-0800",
        "20240131_155959-08:00",
        "2024-01-31_15-59-59-08_00",
        "2024-02-01T00_59_59+01_00",
        "2024-02-01 05.29.59 +0530",
        "20240201_075959+08",
        "Gate 2024-02-01, 00.59.59 GMT+1",
        "Gate 1-31-2024, 18.59.59 GMT-5",
        "Gate 2024-02-01 05.44.59 UTC+5.45",
        "UTC+8_20240201_075959",
        "gate_20240131_155959_PST",
        "2024-02-01 00.59.59 CET",
        "20240131_185959_America-New_York",
        "20240201T005959-20240201T011459+0100",
        "20240131_235959-081459",
        "20240131_235959_WEST",
        "2024-01-31_23-59-59-123456",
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
        "5/2024-01-31/123401/123401-video",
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


@pytest.mark.parametrize("form", [*RECORDERS, *GENERAL], ids=lambda form: form.name)
def test_every_form_reads_its_example_and_the_manual_shows_it(form):
    found = from_name(f"/footage/{form.example}", Settings.of(timezone="Asia/Tokyo"))
    assert form.pattern.search(form.example)
    assert f"`{form.example}`" in (Path(__file__).parents[3] / "docs/inputs.md").read_text()
    if form.name == "ZoneMinder, by event":
        assert found is None
    else:
        hour = 23 if form.name in ("Frigate", "Pixel", "Unix time") else 14
        assert utc(found.clock) == f"2024-01-31T{hour}:59:59"


def test_a_zone_that_is_not_clear_is_never_passed_in_silence():
    def read(name, **options):
        return from_name(f"/footage/{name}", Settings.of(**options))

    with pytest.raises(Unusable, match="the zone CST in its name is ambiguous; give --timezone"):
        read("20240131_175959_CST")
    assert utc(read("20240131_175959_CST", timezone="America/Chicago").clock).endswith("23:59:59")
    assert utc(read("20240201_075959_CST", timezone="Asia/Shanghai").clock).endswith("23:59:59")
    for name in "20240131_235959_WEST", "20240131_235959-0800", "20240131T235959-08":
        assert name[15:].strip("_") in read(name).doubt
    assert not read("20240131_235959-0800", timezone="America/Los_Angeles").doubt


@pytest.mark.parametrize("endings", ["-0099 -0100 -0101", "UTC-01 UTC-02 UTC-03"])
def test_a_counter_among_its_like_is_no_zone(tmp_path, endings):
    for n, ending in enumerate(endings.split()):
        street(0.2).save(tmp_path / f"cam-20240131_12{n:02}00{ending}.mp4")
    clocks = [utc(each.segments[0].clock)[11:] for each in index(tmp_path)]
    assert clocks == ["12:00:00", "12:01:00", "12:02:00"]


@pytest.mark.parametrize(
    ("form", "path"),
    [
        ("%d%m%y-%H%M%S", "FILE310124-235959-000123F"),
        ("%y-%m-%d/%H-%M-%S_*.mp4", "24-01/24-01-31/23-59-59_Gate_001"),
        ("%Y/%j/*/%I%M%S%p", "2024/031/gate/115959PM"),
        ("%Y%m%d/%Y%m%d %H%M%S %z", "20240201/20240201 005959 +01"),
        ("%B %d %Y (%H.%M.%S)", "January 31 2024 (23.59.59)"),
        ("%Y%m%d_%H%M%S", "20240131_235959-0800"),
        ("_%Y%m%d%H%M%S.mp4", "20250505101010_20240131235959"),
    ],
)
def test_the_users_format_wins(form, path):
    found = from_name(f"/footage/{path}", Settings.of(name_format=form))
    assert (utc(found.clock), found.origin) == ("2024-01-31T23:59:59", "format")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name_format": "%H%M%S"}, "needs a year"),
        ({"name_format": "%Y%m%d%Q"}, "%Q is none of"),
        ({"name_format": "%Y%m%d %I"}, "%I needs %p"),
        ({"clock_offset": "gate=soon"}, "an offset such as"),
        ({"metadata_clock": "Paris"}, "'local' or 'utc'"),
    ],
)
def test_bad_statements_about_clocks_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        Settings.of(**options)


def test_a_name_that_the_format_does_not_fit_is_pointed_out(tmp_path):
    path = street(0.2).save(tmp_path / "20240131_235959.mp4")
    [segment] = index(path, name_format="%d.%m.%Y")[0].segments
    assert (segment.origin, segment.doubt) == ("name", "no --name-format fits the name")


def test_metadata_may_be_local_time(tmp_path):
    path = street(0.2).save(
        tmp_path / "DSCF0001.MP4", metadata={"creation_time": "2024-07-01T10:00:00Z"}
    )

    def read(**options):
        [segment] = index(path, **options)[0].segments
        return utc(segment.clock)[11:16], "--metadata-clock" in segment.doubt

    assert read() == read(timezone="America/Denver", metadata_clock="utc") == ("10:00", False)
    assert read(timezone="America/Denver") == ("10:00", True)
    assert read(timezone="America/Denver", metadata_clock="local") == ("16:00", False)


def test_a_name_that_is_a_zone_away_from_the_metadata_is_pointed_out(tmp_path):
    created = {"creation_time": "2024-07-01T10:00:01Z"}
    path = street(0.2).save(tmp_path / "20240701_120000.mp4", metadata=created)
    assert "+2 h from the metadata" in index(path)[0].segments[0].doubt
    assert not index(path, timezone="Europe/Paris")[0].segments[0].doubt


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("+1h", 3600),
        ("-90s", -90),
        ("2d3h", 183600),
        ("-0:01:30", -90),
        ("1h 30min", 5400),
        ("7.5", 7.5),
    ],
)
def test_offsets_as_people_type_them(typed, seconds):
    assert offset_seconds(typed) == seconds


@pytest.mark.parametrize("late", [-1, 0, 20])
def test_hour_long_files_through_the_hour_that_comes_twice_are_in_order(tmp_path, late):
    scene, start = street(4 * 3600, fps=1 / 600), datetime.fromisoformat("2024-10-26T23:00Z")
    for n, name in enumerate(["010000", "020000_b", "020000_a", "030000"]):
        path = scene.save(tmp_path / f"20241027_{name}.mp4", 6 * n, 6 * n + 6, bf=0)
        os.utime(path, (0, start.timestamp() + 3600 * (n + 1) + late))
    found = sorted(index(tmp_path, timezone="Europe/Paris"), key=lambda r: r.segments[0].clock)
    assert [each.source[-5] for each in found] == list("0ba0")
    assert [each.segments[0].clock / 1e9 - start.timestamp() for each in found] == [
        0,
        3600,
        7200,
        10800,
    ]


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
    assert (utc(moment.on(5, 9, clocked=True)), moment.clocked) == (expected, True)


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
    assert parse_time(text).on(5, 9, clocked=False) == round(seconds * 1e9) + 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [("01/02/2024", "ambiguous"), ("2024-02-30", "not valid"), ("soon", "cannot"), ("", "cannot")],
)
def test_typed_times_that_are_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_time(text)


@pytest.mark.parametrize(
    ("text", "footage", "expected"),
    [
        ("23:00", ("31 22:30", "32 01:00"), "2024-01-31T23:00:00"),
        ("01:00", ("31 22:30", "32 02:00"), "2024-02-01T01:00:00"),
        ("23:00:30", ("31 23:05", "31 23:50"), "2024-01-31T23:00:30"),
        ("11:30pm", ("31 10:00", "31 11:00"), "2024-01-31T23:30:00"),
        ("noon", ("31 10:00", "31 13:00"), "2024-01-31T12:00:00"),
        ("17:00", ("31 14:30", "31 14:31"), "2024-01-31T17:00:00"),
        ("9:05", ("31 09:00", "31 09:08"), "2024-01-31T09:05:00"),
        ("1:30", ("31 14:30", "31 15:00"), "2024-01-31T14:31:30"),
        ("00:20", ("31 00:00", "31 00:01"), "2024-01-31T00:00:20"),
        ("75:00", ("30 00:00", "32 00:00"), "2024-01-30T01:15:00"),
        ("23:00", ("30 10:00", "32 10:00"), None),
        ("1:30", ("31 01:00", "31 02:00"), None),
        ("10:00", ("31 14:00", "31 15:00"), None),
    ],
)
def test_a_bare_time_is_read_by_the_footage_or_refused(text, footage, expected):
    days = (
        np.datetime64(f"2024-01-01T{each[3:]}", "ns") + np.timedelta64(int(each[:2]) - 1, "D")
        for each in footage
    )
    first, last = (int(each.astype(np.int64)) for each in days)
    if expected:
        assert utc(parse_time(text).on(first, last, clocked=True)) == expected
    else:
        with pytest.raises(UsageError, match=r"give its date too.*--hours.*since the first frame"):
            parse_time(text).on(first, last, clocked=True)


def test_days_and_times_count_back_from_now():
    now = datetime.now(ZoneInfo("Pacific/Auckland"))
    yesterday = now.date() - timedelta(1)

    def read(text, **options):
        return parse_time(text, "Pacific/Auckland", **options).utc

    assert read("Yesterday") == read(yesterday) == read(f"{yesterday:%A}")
    assert read("yesterday", end=True) == read("today") == read(now.date())
    assert read("yesterday at 10pm") == read(f"{yesterday} 22:00")
    assert read(f"last {now:%A} noon") == read(f"{now.date() - timedelta(7)} 12:00")
    for text, seconds in (
        ("now", 0),
        ("2h ago", 7200),
        ("3 days ago", 259200),
        ("90 minutes ago", 5400),
    ):
        assert read(text) / 1e9 == pytest.approx(now.timestamp() - seconds, abs=30)
