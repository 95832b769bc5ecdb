import pytest

from tests.released import fixtures


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """What the released stores know as /archive. No test changes it."""
    return fixtures.unpack("footage", tmp_path_factory.mktemp("released"))
