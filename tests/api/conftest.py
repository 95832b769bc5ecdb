import shutil
from itertools import pairwise

import pytest

import bgdask
from bgdask.runtime.pool import using
from tests import stores
from tests.results.scenes import InThisProcess

CUTS = [0, 60, 250, 400, 520, 700, 850, 1000, 1150]
"""Seconds at which the archive's files start. Its spans start at 0, 100, 400, 700 and 1000."""


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """The files of one camera. No test changes them."""
    folder = tmp_path_factory.mktemp("archive")
    return [stores.record(folder, first, last) for first, last in pairwise(CUTS)]


@pytest.fixture(scope="session")
def made(tmp_path_factory, archive, shared_pool):
    """The store that one run makes of the archive. No test changes it."""
    store = tmp_path_factory.mktemp("made") / "store"
    with using(shared_pool):
        assert bgdask.run(archive, store).exit_status == 0
    return store


@pytest.fixture(scope="session")
def expected(made):
    return stores.camera(made)


@pytest.fixture
def store(made, tmp_path):
    """A copy of that store."""
    return shutil.copytree(made, tmp_path / "store")


@pytest.fixture
def own_archive(archive, tmp_path):
    """A copy of the archive."""
    return sorted(shutil.copytree(archive[0].parent, tmp_path / "footage").iterdir())


@pytest.fixture
def here():
    """Jobs run in this process, which is quicker for many small ones."""
    with using(InThisProcess()):
        yield
