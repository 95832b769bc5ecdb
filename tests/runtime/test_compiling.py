import os
import time
from pathlib import Path

from bgdask.runtime.pool import connect
from bgdask.settings import Compute
from tests.runtime.jobs import holders, until


def warm_up():
    import numba

    numba.njit(lambda: 0)()
    (Path(os.environ["NUMBA_CACHE_DIR"]) / f"{os.getpid()}.compiled").touch()
    time.sleep(1)


def meet(number, folder):
    (folder / f"{os.getpid()}.pid").touch()
    until(lambda: len(holders(folder)) == 2)


def test_one_process_on_a_node_compiles_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with connect(Compute(workers=5), preload=("numba",)) as pool:
        pool.cluster.client.wait_for_workers(2)
        assert len(list(pool.map(meet, range(5), tmp_path, warm_up=warm_up))) == 5
    assert len(list(tmp_path.glob("*.compiled"))) == 1
    assert capsys.readouterr().err.count("Compiling for ") == 1
