from functools import partial

from bgdask.runtime.tiles import on_threads


def test_tasks_start_in_the_order_given():
    started = []
    on_threads(1)([partial(started.append, number) for number in range(12)])
    assert started == list(range(12))


def test_results_come_in_the_order_given():
    assert on_threads(3)([partial(pow, 2, power) for power in range(12)]) == [
        2**n for n in range(12)
    ]
