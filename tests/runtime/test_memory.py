import threading
import time
from concurrent.futures import ThreadPoolExecutor

from distributed.system import MEMORY_LIMIT

from bgdask.runtime.memory import room_for

ALL_THREADS = 10_000


def test_spans_that_fit_run_together():
    together = threading.Barrier(3)

    def work(_):
        with room_for(MEMORY_LIMIT / 10, ALL_THREADS):
            return together.wait(30)

    assert sorted(ThreadPoolExecutor(3).map(work, range(3))) == [0, 1, 2]


def test_spans_that_do_not_fit_take_turns():
    running = []

    def work(number):
        with room_for(2 * MEMORY_LIMIT, ALL_THREADS):
            running.append(number)
            time.sleep(0.05)
            seen = len(running)
            running.remove(number)
            return seen

    assert list(ThreadPoolExecutor(3).map(work, range(3))) == [1, 1, 1]
