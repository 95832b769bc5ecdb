import time
from threading import Barrier

import pytest

from bgdask.runtime.tiles import on_threads
from bgdask.tasks import between, serial


def test_the_body_overlaps_with_the_tasks():
    meet = Barrier(3, timeout=20).wait
    with between(on_threads(3), [meet], [meet]):
        assert meet() in range(3)


@pytest.mark.parametrize("parallel", [serial, on_threads(1)])
def test_the_body_takes_the_turn_of_a_thread(parallel):
    order = []
    with between(parallel, [lambda: order.append("first")], [lambda: order.append("last")]):
        time.sleep(0.05)
        order.append("body")
    assert order == ["first", "body", "last"]


@pytest.mark.parametrize("tasks", [([lambda: 1 / 0], []), ([], [lambda: 1 / 0])])
def test_the_error_of_a_task_reaches_the_caller(tasks):
    with pytest.raises(ZeroDivisionError), between(on_threads(1), *tasks):
        pass


def test_a_body_that_needs_the_resting_thread_gets_it():
    with between(on_threads(1), [], []):
        assert on_threads(1)([lambda: 3]) == [3]
