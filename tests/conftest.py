import os
import shutil
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from bgdask.io.files.location import locate
from bgdask.runtime.pool import open_pool, using
from bgdask.settings import Compute

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("BGDASK_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail if one of our tests skips.")


def pytest_sessionfinish(session):
    """Libraries' own checks, such as scikit-learn's, may skip: those skips arise elsewhere."""
    if not session.config.getoption("--no-skips") or hasattr(session.config, "workerinput"):
        return
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    places = [Path(report.longrepr[0]).resolve() for report in terminal.stats.get("skipped", [])]
    if ours := sum(place.is_relative_to(Path(__file__).resolve().parent) for place in places):
        terminal.write_line(f"\n--no-skips: {ours} of our tests did not run", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data():
    """The folder of public research data."""
    if not (DATA / "labelled").is_dir():
        pytest.skip("the research data is absent; set BGDASK_DATA to its folder")
    return DATA


@pytest.fixture(scope="session")
def shared_pool():
    """One local cluster for the whole session. Fixtures of wider scope enter `using(it)`."""
    with closing(open_pool(Compute(workers=2))) as pool:
        yield pool


@pytest.fixture
def pool(shared_pool):
    """Every job in the test runs on the session's cluster, which saves starting one."""
    with using(shared_pool):
        yield shared_pool


@pytest.fixture
def s3():
    """An empty folder on the throwaway S3 server."""
    if "BGDASK_TEST_S3" not in os.environ:
        pytest.skip("there is no S3 server; run the tests through cluster/try-s3.sh")
    return locate(os.environ["BGDASK_TEST_S3"]) / uuid.uuid4().hex


@pytest.fixture(scope="session")
def slurm():
    if "BGDASK_TEST_SLURM" not in os.environ:
        pytest.skip("there is no SLURM; run the tests through cluster/try-slurm.sh")


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright keeps an event loop running, so it ends with the module."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
