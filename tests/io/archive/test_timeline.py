import shutil
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bgdask.io.archive.placed import NEW
from bgdask.io.archive.placing import place
from bgdask.io.archive.reader import open_footage
from bgdask.io.archive.spans import cut_spans
from bgdask.io.archive.timeline import Timeline
from bgdask.io.footage.recording import NS, Segment, Source
from tests.io.archives import cameras, footage_of, laid, read, remux, same, street

NOON = 1_706_702_400


def clip(name, start=None, rows=50, fps=25, **more):
    packets = np.arange(rows)
    clock = (
        {"origin": ""} if start is None else {"clock": round((NOON + start) * NS), "precision": 1}
    )
    facts = {"shape": (2, 2), "digest": hash(name), "view": b"", "origin": "name"} | clock | more
    seconds, marks = np.arange(rows + 1) / fps, np.zeros((0, 4), int)
    return Segment.of(Source(f"/a/{name}.mp4", ""), 0, seconds, packets, packets, marks, **facts)


def as_stated(overlap):
    return overlap.lag


def spans_of(timeline, seconds):
    return list(cut_spans(timeline, range(len(timeline)), seconds))


def seconds(timeline):
    return (timeline.times(range(len(timeline))) - NOON * NS) / NS


@pytest.mark.parametrize(("suffix", "fps"), [("mp4", 25), ("mkv", 30), ("ts", 30000 / 1001)])
@pytest.mark.parametrize("clocked", [False, True])
def test_a_cut_recording_equals_the_uncut_one(tmp_path, suffix, fps, clocked):
    def name(number):
        return f"20240131_1200{int(number * 35 / fps):02}" if clocked else f"part{number}"

    scene = street(420 / fps, fps=fps, width=96, height=64)
    whole = scene.save(tmp_path / "whole" / f"{name(0)}.mp4", g=35, sc_threshold=0)
    for n in range(12):
        remux(whole, tmp_path / "cut" / f"{name(n)}.{suffix}", keep=lambda p, n=n: p // 35 == n)
    [timeline] = cameras(tmp_path / "cut").values()
    cut, uncut = footage_of(timeline, range(len(timeline))), open_footage(whole)
    assert np.array_equal(timeline.times(range(420)), uncut.timeline.times(range(420)))
    assert np.array_equal(cut.keyframes, uncut.keyframes)
    assert spans_of(timeline, 3) == spans_of(uncut.timeline, 3)
    assert len(timeline.stretches()) == 1
    assert same(read(cut), read(uncut))
    assert same(read(footage_of(timeline, range(50, 150))), read(uncut, range(50, 150)))


@pytest.mark.parametrize("copy", ["backup/part1.mp4", "Copy of part1.mp4", "part1 (1).mp4"])
def test_a_copy_counts_once(tmp_path, copy):
    parts = [street(3).save(tmp_path / f"part{n}.mp4", 25 * n, 25 * n + 25) for n in range(3)]
    (tmp_path / "backup").mkdir()
    shutil.copy(parts[1], tmp_path / copy)
    [timeline] = cameras(tmp_path).values()
    assert timeline.sources(range(len(timeline))) == list(map(str, parts))
    assert [each.source for each in timeline.placements[1].copies] == [str(tmp_path / copy)]


@pytest.mark.parametrize("copy", ["{} copy", "{} (1)", "old/{}"])
@pytest.mark.parametrize("digest", [1, 2])
def test_a_copy_with_a_clock_counts_once_even_if_encoded_again(copy, digest):
    name = "20240131_120000"
    segments = [clip(name, 0, digest=1), clip(copy.format(name), 0, digest=digest)]
    assert len(laid(segments, as_stated)) == 50


def test_metadata_that_tells_when_a_tool_wrote_the_files_drops_no_frame():
    assert len(laid(clip(f"{n}", n // 3, 250, origin="metadata") for n in range(9))) == 2250


def test_equal_files_of_a_still_scene_all_count():
    assert len(laid(clip(f"part{n}", digest=1) for n in range(3))) == 150


def test_overlaps_copies_and_missing_hours():
    segments = [clip("a", 0, 100), clip("copy", 0, 100), clip("b", 3, 100), clip("inside", 4)]
    placing = place([*segments, clip("c", 7), clip("late", 7200)], as_stated)
    timeline = Timeline(placing.placements)
    assert np.allclose(seconds(timeline), np.r_[0:225, 180_000:180_050] / 25)
    first, second = timeline.stretches()
    assert (second.row, first.stop, second.start) == (225, (NOON + 9) * NS, (NOON + 7200) * NS)
    assert timeline.rows(np.array([99, 100])).frame.tolist() == [99, 25]
    assert [repeat.segment.source for repeat in placing.repeats] == ["/a/b.mp4", "/a/inside.mp4"]
    assert {
        timeline.placements[0].segment.source,
        *(c.source for c in timeline.placements[0].copies),
    } <= {"/a/a.mp4", "/a/copy.mp4"}


def test_numbered_parts_with_one_clock_follow_on():
    parts = [clip(f"20240131_120000_{n}", 0, 50 - 10 * (n % 2)) for n in range(12)]
    timeline = laid(parts)
    assert [placed.segment for placed in timeline.placements] == parts
    assert np.allclose(seconds(timeline), np.arange(540) / 25)


@pytest.mark.parametrize("true_fps", [24.99, 25.01])
def test_a_drifting_recorder_loses_no_frame_and_keeps_to_its_clock(true_fps):
    starts = np.arange(500) * 1500 / true_fps
    timeline = laid(clip(f"{n}", int(start), 1500) for n, start in enumerate(starts))
    assert len(timeline) == 500 * 1500
    assert len(timeline.stretches()) == 1
    assert abs(seconds(timeline)[::1500] - starts).max() < 2


def test_an_assumed_rate_gives_way_to_the_clock():
    timeline = laid(clip(f"{n}", 10 * n, 300, timed=False) for n in range(3))
    assert np.allclose(seconds(timeline)[:601], np.arange(601) / 30, atol=1e-5)


def test_a_long_file_fills_the_holes_between_stored_ones_that_it_repeats():
    stored = laid([clip("a", 2), clip("b", 8)]).placements
    placing = place([clip("whole", 0, 300)], as_stated, stored)
    assert [(p.segment.source, p.skip, p.rows) for p in placing.placements] == [
        ("/a/whole.mp4", 0, 50),
        ("/a/a.mp4", 0, 50),
        ("/a/whole.mp4", 100, 100),
        ("/a/b.mp4", 0, 50),
        ("/a/whole.mp4", 250, 50),
    ]
    assert len(Timeline(placing.placements).stretches()) == 1


def test_a_late_file_that_would_run_into_a_stored_one_gives_way():
    stored = laid([clip("a", 0), clip("c", 4)]).placements
    timeline = Timeline(place([clip("b", 2, 60)], lambda _: None, stored).placements)
    assert np.allclose(seconds(timeline)[[0, 50, 110]], [0, 2, 4])
    assert place([clip("b", 2, 120)], lambda _: None, stored).refused


STARTS = st.none() | st.integers(0, 12) | st.integers(0, 1200).map(lambda n: n / 100)
CLIPS = st.tuples(STARTS, st.integers(1, 120), st.sampled_from([1, 12.5, 30]), st.booleans())


def assert_all_there(segments, placing):
    """In order of time, and each segment whole, a copy, a repeat or refused."""
    timeline = Timeline(placing.placements)
    assert (np.diff(timeline.times(range(len(timeline)))) > 0).all()
    rows = Counter()
    for placed in placing.placements:
        for each in placed.segment, *placed.copies:
            rows[each.source] += placed.rows
    left_out = {each.source for each in [*placing.refused, *(r.segment for r in placing.repeats)]}
    assert all(rows[each.source] == each.rows or each.source in left_out for each in segments)
    assert not any(rows[each.source] for each in placing.refused)


@settings(max_examples=300)
@given(st.lists(CLIPS, min_size=2, max_size=12), st.randoms())
def test_stored_frames_keep_their_times_whatever_comes_later(facts, random):
    segments = [
        clip(f"{n}", start or 0, *rest[:2], timed=rest[2]) for n, (start, *rest) in enumerate(facts)
    ]
    judge, stored = random.choice([as_stated, lambda _: None]), Timeline([])
    while segments:
        batch, segments = segments[: (size := random.randint(1, 4))], segments[size:]
        with patch("bgdask.io.archive.placed.is_present", return_value=True):
            placing = place(batch, judge, stored.placements)
        assert_all_there(batch, placing)
        kept = [p.times(p.row + np.arange(p.rows)) for p in placing.placements if p.row != NEW]
        assert np.array_equal(np.concatenate([[], *kept]), stored.times(range(len(stored))))
        stored = Timeline(placing.placements)


@given(st.lists(CLIPS, min_size=1, max_size=12), st.randoms())
def test_any_segments_in_any_order_give_one_increasing_timeline(facts, random):
    segments = [
        clip(f"{n}{'x' * (n % 2)}", start, rows, fps, timed=timed)
        for n, (start, rows, fps, timed) in enumerate(facts)
    ]
    judge = random.choice([as_stated, lambda _: None])
    with patch("bgdask.io.archive.placed.is_present", return_value=True):
        placing = place(segments, judge)
        assert place(random.sample(segments, len(segments)), judge).placements == placing.placements
    assert_all_there(segments, placing)
    timeline = Timeline(placing.placements)
    times = timeline.times(range(len(timeline)))
    spans = spans_of(timeline, 3)
    assert [cell for cell, rows in spans for _ in rows] == (times // (3 * NS)).tolist()
    for _, rows in spans:
        near = (times >= times[rows.start] - NS) & (times <= times[rows.stop - 1] + 2 * NS)
        if len(rows) < 16:
            near[max(rows.start - 12, 0) : rows.stop + 12] = True
        assert list(timeline.around(rows, 1, 2)) == np.flatnonzero(near).tolist()
