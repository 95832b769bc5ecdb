import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("BGDASK_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of public research data."""
    if not (DATA / "labelled").is_dir():
        pytest.skip("the research data is absent; set BGDASK_DATA to its folder")
    return DATA
