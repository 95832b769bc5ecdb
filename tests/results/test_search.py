from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgdask import UsageError
from bgdask.results.listing import all_records
from bgdask.results.search import Search
from tests.results.scenes import cross, empty, film, found, named, process, store_of

EVENTS = [(10, 40), (80, 120), (180, 220), (245, 270), (350, 390)]


def test_events_run_across_files_and_spans(gate):
    assert found(gate) == EVENTS
    assert found(gate, merge=0) == [*EVENTS[:3], (245, 255), (260, 270), EVENTS[4]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"merge": 3}, [(10, 40), (80, 120), (180, 270), (350, 390)]),
        ({"pad": 1.5, "min_size": 500}, [(65, 135)]),
        ({"pad": 100, "min_size": 500}, [(0, 399)]),
        ({"min_duration": 3.5}, [(80, 120), (180, 220), (350, 390)]),
        ({"region": "0,60,160,120"}, [(80, 120), (245, 270)]),
        ({"region": [(0, 0), (160, 0), (160, 10)]}, []),
        ({"start": "2024-01-31 12:00", "end": "2024-01-31 12:00:05"}, [(200, 220), (245, 249)]),
        ({"start": datetime(2024, 1, 31, 12, 0, 10, tzinfo=UTC)}, [(350, 390)]),
        ({"start": "2024-01-31T13:00:10+01:00", "end": "2024-01-31"}, [(350, 390)]),
        ({"end": 5}, [(10, 40)]),
        ({"start": "2030-01-01"}, []),
        ({"hours": "22-12:00"}, [(10, 40), (80, 120), (180, 199)]),
        ({"hours": "12:00:10 - 18"}, [(350, 390)]),
    ],
)
def test_filters(gate, options, expected):
    assert found(gate, **options) == expected


@given(st.integers(0, 159), st.integers(0, 119), st.integers(1, 160), st.integers(1, 120))
def test_a_region_gets_all_of_its_movement_and_little_else(gate, gate_masks, x, y, width, height):
    moving = gate_masks[:, y : y + height, x : x + width].any(axis=(1, 2))
    covered = np.zeros(len(moving), bool)
    for first, last in found(gate, region=(x, y, x + width, y + height), merge=0):
        covered[first : last + 1] = True
    assert covered[moving].all()
    if width >= 8:  # A narrower one can lie between two frames' blocks.
        assert np.convolve(moving, np.ones(5), "same")[covered].all()


def test_the_empty_corner_of_a_box_is_not_touched(tmp_path):
    masks = empty(10)
    masks[1:, 10:110, 10:110] = np.tri(100)
    store = store_of(masks, tmp_path)
    assert found(store, region="80,10,110,40") == []
    assert found(store, region="10,80,40,110") == [(1, 9)]


def test_hours_follow_the_local_clock_through_daylight_saving(tmp_path):
    for day in "20240330", "20240401":
        film(tmp_path / "footage" / f"gate_{day}_080000.mp4", cross(empty(20), 5, 15))
    store = process(tmp_path / "footage", tmp_path / "store", timezone="Europe/Paris")
    assert found(store, hours="07:30-08:30") == [(5, 15), (25, 35)]
    assert found(store, hours="08:30-07:30") == []
    assert [event["start"] for event in all_records(Search(store))] == [
        "2024-03-30T08:00:00.500+01:00",
        "2024-04-01T08:00:00.500+02:00",
    ]


def test_no_event_bridges_a_gap(troubled):
    assert found(troubled, merge=100, pad=3) == [(50, 99), (100, 299)]


def test_what_could_not_be_searched_is_mentioned_when_it_is_in_range(troubled):
    notes = "\n".join(Search(troubled).notes())
    assert "no footage from 2024-01-31 12:00:10 to 2024-01-31 12:01:10" in notes
    assert "damaged footage" in notes
    assert "gate_20240131_120110.mp4" in notes
    (note,) = Search(troubled, end="2024-01-31 12:00:09").notes()
    assert "empty.mp4 could not be read" in note


def test_time_beyond_the_footage_is_mentioned_only_if_asked_about(gate):
    assert Search(gate).notes() == []
    assert Search(gate, hours="1-2").notes() == ["gate: no footage at the times asked about"]
    assert Search(gate, start="2024-01-31 11:00").notes() == [
        "gate: no footage from 2024-01-31 11:00:00 to 2024-01-31 11:59:40"
    ]


def test_a_camera_without_a_clock_is_named_when_a_date_is_asked_for(tmp_path):
    film(named(tmp_path / "footage", 0), cross(empty(20), 5, 15))
    film(tmp_path / "footage" / "yard.mp4", cross(empty(20, (60, 80)), 2, 12))
    store = process(tmp_path / "footage", tmp_path / "store")
    assert found(store) == [(5, 15), (2, 12)]
    assert found(store, start="2024-01-31 12:00") == [(5, 15)]
    assert "yard was not searched" in Search(store, hours="11-13").notes()[0]
    with pytest.raises(UsageError, match="no clock"):
        Search(store, camera="yard", start="2024-01-31")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"camera": "yard"}, "there are: gate"),
        ({"region": "500,500,600,600"}, "outside the picture"),
        ({"region": ""}, "region"),
        ({"start": "01/02/2024"}, "ambiguous"),
        ({"start": "20", "end": "10"}, "not after"),
        ({"hours": "night"}, "22:00-06:00"),
        ({"merge": -1}, "merge"),
        ({"min_sise": 1}, "did you mean 'min_size'"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(gate, options, cause):
    with pytest.raises(UsageError, match=cause):
        Search(gate, **options)
