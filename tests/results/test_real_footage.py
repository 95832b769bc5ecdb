import pytest

import bgdask
from benchmarks.event_cover import cover, total
from bgdask.io.archive.labelled import find_sequences
from tests.results.scenes import found


def test_events_cover_the_labelled_motion_and_little_else(data, tmp_path, pool):
    sequences = find_sequences([data / "labelled"])
    for sequence in sequences:
        bgdask.run(sequence.frames, tmp_path / sequence.name)
    for side in 1, 2:
        counts = total([cover(each, tmp_path / each.name, side) for each in sequences])
        assert counts.found >= 0.98 * counts.moving
        assert counts.extra <= 0.02 * counts.frames


@pytest.mark.parametrize(
    ("clip", "empty", "person"),
    [
        ("LightSwitch.mp4", [range(790), range(920, 1830), range(2260, 2715)], [805, 1865]),
        ("brightness_change.avi", [range(10_000)], []),
    ],
)
def test_a_light_change_makes_no_event_by_itself(data, tmp_path, pool, clip, empty, person):
    bgdask.run(data / "clips" / clip, tmp_path)
    rows = {row for first, last in found(tmp_path) for row in range(first, last + 1)}
    assert all(rows.isdisjoint(stretch) for stretch in empty)
    assert rows.issuperset(person)
