"""Without the run's key or the printed address, no port of a run gives anything."""

import os
import re
import ssl
import tempfile
from contextlib import closing, contextmanager, redirect_stderr
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from distributed import Client, Security
from distributed.core import rpc

from bgdask.runtime.pool import open_pool
from bgdask.runtime.privacy import new_security
from bgdask.settings import Compute
from tests.runtime.jobs import ROOT, square

ROUTES = (
    "/ /dashboard /status /status/ws /eventstream /health /metrics /sitemap.json /json/index.html"
    " /json/identity.json /json/counts.json /info/main/workers.html /info/logs.html"
    " /statics/css/base.css /static/js/bokeh.min.js /proxy/1/127.0.0.1/status"
)
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}


@contextmanager
def started(log, **compute):
    """A cluster that has done a task, with its worker's process as `worker`."""
    with closing(open_pool(Compute(**compute))) as pool:
        with log.open("w") as file, redirect_stderr(file):
            [(_, pid)] = pool.map(lambda _: os.getpid(), [0])
        pool.worker = psutil.Process(pid)
        yield pool


@pytest.fixture(scope="module", params=["local", "slurm"])
def run(request, tmp_path_factory):
    folder, compute = tmp_path_factory.mktemp("private"), {"workers": 1}
    if request.param == "slurm":
        request.getfixturevalue("slurm")
        profile = (ROOT / "cluster/one-machine.toml").read_text()
        prologue = f"jobqueue.job_script_prologue = ['export PYTHONPATH={ROOT}']"
        (folder / "slurm.toml").write_text(profile + prologue)
        compute = {"cluster": folder / "slurm.toml"}
    (folder / "log").touch(0o600)
    before = ports(psutil.Process())
    with started(folder / "log", **compute) as pool:
        pool.folder = folder
        pool.link = urlsplit(re.search(r"Dashboard: (\S+)", (folder / "log").read_text())[1])
        pool.secret = pool.link.path.split("/")[1]
        nanny = ports(pool.worker.parent()) if request.param == "slurm" else set()
        pool.ports = (ports(psutil.Process()) - before) | ports(pool.worker) | nanny
        yield pool


def ports(process):
    return {each.laddr.port for each in process.net_connections() if each.status == "LISTEN"}


def get(port, path, headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers or {})
        answer = connection.getresponse()
        return answer.status, str(answer.headers) + answer.read().decode()


async def identity(address, timeout=0.3, **arguments):
    async with rpc(address, connection_args=arguments, timeout=timeout) as server:
        return await server.identity()


def test_only_the_run_s_key_opens_the_scheduler_and_the_workers(run):
    ours = run.cluster.client.security.get_connection_args("client")
    # Callers that would accept our certificate, but have another key or none.
    trusting = {"tls_ca_file": run.cluster.client.security.tls_ca_file}
    other = new_security()
    keyed = Security(
        **trusting, tls_client_cert=other.tls_client_cert, tls_client_key=other.tls_client_key
    )
    keyless = ssl.create_default_context(cadata=trusting["tls_ca_file"])
    keyless.check_hostname = False
    dask_ports = run.ports - {run.link.port}
    assert len(dask_ports) >= 2
    for port in dask_ports:
        for scheme, arguments in [
            ("tcp", {}),
            ("tls", keyed.get_connection_args("client")),
            ("tls", {"ssl_context": keyless}),
        ]:
            with pytest.raises(OSError):  # noqa: PT011 (its words vary)
                run.cluster.client.sync(identity, f"{scheme}://127.0.0.1:{port}", **arguments)
        assert run.cluster.client.sync(identity, f"tls://127.0.0.1:{port}", **ours, timeout=30)[
            "type"
        ]
    with pytest.raises(OSError, match=r"closed|Timed out"):
        Client(run.cluster.client.scheduler.address.replace("tls", "tcp"), timeout=0.3)
    assert dict(run.map(square, [3])) == {3: 9}


def test_http_is_answered_only_below_the_printed_path(run):
    port = run.link.port
    assert get(port, run.link.path)[0] == 302
    assert "tls://" in get(port, f"/{run.secret}/json/identity.json")[1]
    for prefix in "", f"/{run.secret[:-1]}", f"/{run.secret}0", "/" + "0" * len(run.secret):
        for route in ROUTES.split():
            for headers in None, WEBSOCKET:
                status, text = get(port, prefix + route, headers)
                assert status == 403, route
                assert run.secret not in text
    for other in run.ports - {port}:
        with pytest.raises(ConnectionError):
            get(other, "/health")


def test_the_owner_s_browser_shows_the_workers(run, browser):
    page, failed = browser.new_page(), []
    page.on("response", lambda answer: answer.status >= 400 and failed.append(answer.url))
    page.goto(run.link.geturl())
    page.locator("canvas").first.wait_for(state="attached", timeout=60_000)
    page.get_by_role("link", name="Workers", exact=True).first.click()
    [address] = run.cluster.client.nthreads()
    page.get_by_text(address).first.wait_for(timeout=60_000)
    assert failed == []


def test_no_argument_variable_or_open_file_holds_a_secret(run):
    key = run.cluster.client.security.tls_client_key.splitlines()[1]
    seen = [
        str([process.cmdline(), process.environ()]) for process in (run.worker, run.worker.parent())
    ]
    scratch = Path(run.cluster.client.cluster.scheduler.local_directory).parent
    files = [file for folder in (run.folder, scratch) for file in folder.rglob("*")]
    seen += [file.read_text() for file in files if file.is_file() and file.stat().st_mode & 0o044]
    assert not [text for text in seen if key in text or run.secret in text]


def test_a_log_that_anyone_can_read_does_not_get_the_address():
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        (log := Path(file.name)).chmod(0o644)
        with started(log, workers=1):
            private = Path(re.fullmatch(r"Dashboard: .* is in (\S+)\n", log.read_text())[1])
            link = urlsplit(private.read_text().strip())
            assert get(link.port, link.path)[0] == 302
            assert private.stat().st_mode & 0o077 == 0
    assert not private.exists()
