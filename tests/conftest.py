import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from bgdask.runtime.pool import open_pool, using
from bgdask.settings import Compute

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("BGDASK_DATA", Path(__file__).parents[2] / "shared" / "data"))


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
