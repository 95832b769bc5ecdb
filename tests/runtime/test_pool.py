import itertools
import os
import re
import signal
import subprocess
import time
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

import dask
import psutil
import pytest
from distributed import Client

from bgdask.errors import UsageError
from bgdask.runtime import child
from bgdask.runtime.local import LOOPBACK
from bgdask.runtime.pool import Crashed, connect, node_threads, reporter
from bgdask.runtime.progress import Bar
from bgdask.settings import Compute
from tests.runtime.jobs import alive, hold, holders, python, square, until


def test_every_item_comes_back_with_its_result(pool):
    items = [(square, 3), "text", None, {"a": (1, 2)}]
    results = list(pool.map(lambda item, first, second: (item, first + second), items, 1, 2))
    assert sorted(results, key=lambda pair: items.index(pair[0])) == [(i, (i, 3)) for i in items]


def test_items_are_drawn_as_they_are_needed(pool):
    endless = itertools.count()
    with closing(pool.map(square, endless)) as results:
        assert len(list(itertools.islice(results, 10))) == 10
    assert next(endless) <= 10 + 2 * pool.cores
    until(lambda: not pool.cluster.client.cluster.scheduler.tasks)


def test_a_task_s_error_is_raised_as_it_is_and_nothing_is_logged(pool, capfd):
    def refuse(_):
        raise UsageError("one line")

    pool.cluster.client.wait_for_workers(1)
    capfd.readouterr()
    with pytest.raises(UsageError) as raised:
        list(pool.map(refuse, [1]))
    assert str(raised.value) == "one line"
    assert capfd.readouterr().err == ""


def test_only_the_task_that_crashes_is_blamed(pool):
    def work(number):
        time.sleep(0.2)
        return os.kill(os.getpid(), signal.SIGSEGV) if number == 1 else number

    crashed = Crashed("it crashed (Segmentation fault)")
    assert dict(pool.map(work, range(3))) == {0: 0, 1: crashed, 2: 2}


def test_a_task_whose_decoder_hangs_is_ended_and_blamed(pool):
    def work(hangs):
        from bgdask.io.footage import limits, watchdog

        if hangs:
            limits.HANG_SECONDS = 0
            with watchdog.watched:
                time.sleep(1000)
        return "done"

    assert dict(pool.map(work, [True, False])) == {True: Crashed("it hung"), False: "done"}


def test_a_task_that_is_stopped_again_and_again_has_not_crashed(pool, tmp_path):
    def work(_):
        (tmp_path / str(os.getpid())).touch()
        if len(list(tmp_path.iterdir())) <= 5:
            os.kill(os.getpid(), signal.SIGTERM)
        return "done"

    assert list(pool.map(work, [0])) == [(0, "done")]


def test_a_task_that_is_always_killed_has_crashed(pool):
    [(_, result)] = pool.map(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0])
    assert result == Crashed("it was killed, perhaps for want of memory")


def test_the_bar_moves_within_a_task_and_ends_at_its_size(pool, tmp_path):
    class Releasing(Bar):
        def report(self, task, amount):
            super().report(task, amount)
            self.midway = self.done
            (tmp_path / "go").touch()

    def work(number):
        reporter()(3)
        return hold(number, tmp_path)

    bar = Releasing("", 10, "frames")
    list(pool.map(work, [10], bar=bar, size=lambda number: number))
    assert (bar.midway, bar.done) == (3, 10)


@pytest.mark.parametrize(("cores", "shares"), [(1, [1]), (4, [4]), (5, [3, 2]), (13, [4, 3, 3, 3])])
def test_cores_are_shared_among_few_processes(cores, shares):
    assert child.share_threads(cores) == shares


def test_the_local_cluster_listens_on_loopback_and_leaves_nothing(tmp_path, capsys):
    def threads(_):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return node_threads(), {library["num_threads"] for library in threadpool_info()}

    with dask.config.set(temporary_directory=tmp_path), connect(Compute(workers=3)) as pool:
        assert list(pool.map(threads, [0])) == [(0, (3, {1}))]
        [worker] = pool.cluster.client.run(os.getpid).values()
        sockets = psutil.Process().net_connections() + psutil.Process(worker).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        link = re.fullmatch(r"Dashboard: (\S+)\n", capsys.readouterr().err)[1]
        assert "Bokeh" in build_opener(ProxyHandler({})).open(link).read().decode()
    assert not alive(worker)
    assert not [path for path in tmp_path.glob("*/*") if path.is_dir()]


def test_the_caller_s_client_is_used_and_left_open():
    with Client(
        processes=False, protocol="tcp://", **LOOPBACK, scheduler_kwargs={"dashboard": False}
    ) as client:
        with connect(Compute()) as pool:
            assert list(pool.map(lambda _: os.getpid(), [0])) == [(0, os.getpid())]
        assert client.submit(square, 3).result() == 9


SCRIPT = """
import pathlib, sys
from bgdask.runtime.pool import connect
from bgdask.settings import Compute
from tests.runtime.jobs import hold

print("started")
try:
    with connect(Compute(workers=1)) as pool:
        print(list(pool.map(hold, [7], pathlib.Path(__file__).parent)))
except KeyboardInterrupt:
    sys.exit("interrupted")
"""


@pytest.fixture
def driver(tmp_path):
    """A script with no main guard, whose one task has started."""
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with python(tmp_path / "script.py", start_new_session=True, **pipes) as process:
        [process.worker] = until(lambda: holders(tmp_path))
        yield process


def test_a_script_needs_no_main_guard(driver, tmp_path):
    (tmp_path / "go").touch()
    out, err = driver.communicate(timeout=60)
    assert out == "started\n[(7, 7)]\n"
    assert re.fullmatch(r"Dashboard: \S+\n", err)


def test_workers_die_with_a_killed_driver(driver):
    driver.kill()
    assert until(lambda: not alive(driver.worker), 10)


def test_ctrl_c_is_quiet(driver):
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.communicate(timeout=60)[1].splitlines()[1:] == ["interrupted"]
    assert not alive(driver.worker)
