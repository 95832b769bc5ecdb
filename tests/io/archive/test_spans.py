import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bgdask.io.archive.spans import ListedTimes, cut_spans, with_margins


@given(st.lists(st.sampled_from([0, 0.25, 1, 7]), min_size=1, max_size=200), st.data())
def test_spans_and_margins_of_rows_that_need_not_start_at_0(steps, data):
    seconds = np.cumsum(steps)
    start = data.draw(st.integers(0, len(steps) - 1))
    times, bounds = ListedTimes(seconds), range(start, data.draw(st.integers(start, len(steps))))
    spans = list(cut_spans(times, bounds, 30))
    assert [(cell, row) for cell, rows in spans for row in rows] == [
        (seconds[row] // 30, row) for row in bounds
    ]
    assert len(dict(spans)) == len(spans)
    for _, rows in spans:
        first, last, reach = rows[0], rows[-1], 12 if len(rows) < 16 else 0
        assert list(with_margins(times, bounds, rows, 2, 8)) == [
            row
            for row in bounds
            if seconds[first] - 2 <= seconds[row] <= seconds[last] + 8
            or first - reach <= row <= last + reach
        ]
