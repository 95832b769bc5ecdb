"""A scheduler that someone else has started."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Security

from bgdask.errors import BgdaskError
from bgdask.runtime import cluster
from bgdask.runtime.pool import connect
from bgdask.settings import Compute
from tests.runtime.jobs import ROOT, hold, holders, scheduler, square, until, worker


def mapped(function, items, *shared, **compute):
    with connect(Compute(**compute)) as pool:
        return dict(pool.map(function, items, *shared))


def test_a_worker_of_another_version_is_refused(tmp_path):
    shutil.copytree(ROOT / "bgdask", tmp_path / "bgdask")
    with (tmp_path / "bgdask/settings.py").open("a") as source:
        source.write("# changed\n")
    with (
        scheduler(tmp_path) as running,
        worker(running.address, cwd=tmp_path),
        pytest.raises(BgdaskError, match=r"a worker on \S+ has bgdask \S+, but this is bgdask"),
    ):
        mapped(abs, [1], scheduler=running.address)


def test_a_profile_sets_tls_through_dask_s_configuration(tmp_path):
    security, key, cert = Security.temporary(), tmp_path / "key.pem", tmp_path / "cert.pem"
    key.write_text(security.tls_client_key)
    cert.write_text(security.tls_client_cert)
    tls = "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key
    with scheduler(tmp_path, *tls) as running, worker(running.address, *tls):
        assert running.address.startswith("tls://")
        (tmp_path / "tls.toml").write_text(f"""
            kind = "scheduler"
            address = "{running.address}"
            [dask.distributed.comm.tls]
            ca-file = '{cert}'
            client = {{ cert = '{cert}', key = '{key}' }}
        """)
        assert mapped(square, [3], cluster=str(tmp_path / "tls.toml")) == {3: 9}
        with pytest.raises(BgdaskError, match="TLS"):
            mapped(square, [3], scheduler=running.address)


def test_losing_the_scheduler_is_one_line(tmp_path):
    with scheduler(tmp_path) as running, worker(running.address), ThreadPoolExecutor() as thread:
        job = thread.submit(mapped, hold, range(9), tmp_path, scheduler=running.address)
        until(lambda: holders(tmp_path))
        running.kill()
        with pytest.raises(BgdaskError, match="the Dask scheduler is gone"):
            job.result(timeout=60)


def test_an_address_that_does_not_answer_is_one_line(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(BgdaskError, match="no Dask scheduler answers at"):
            mapped(square, [1], scheduler=f"127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("address", ["127.0.0.1:port", "http://127.0.0.1:1"])
def test_a_bad_address_is_one_line(address):
    with pytest.raises(BgdaskError, match=f"scheduler {address}: "):
        mapped(square, [1], scheduler=address)
