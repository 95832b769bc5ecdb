import pytest

from tests.results.scenes import cross, empty, film, named, process


@pytest.fixture(scope="session")
def gate_masks():
    """40 s from 11:59:40. Files end at rows 100, 300 and 400, and a span at row 200."""
    masks = empty(400)
    cross(masks, 10, 40)
    cross(masks, 80, 120, top=80, size=(30, 20))
    cross(masks, 180, 220)
    cross(masks, 245, 255, top=80)
    cross(masks, 260, 270, top=80)
    return cross(masks, 350, 390)


@pytest.fixture(scope="session")
def gate(tmp_path_factory, gate_masks):
    """The store of those masks. No test changes it, or the folder `footage` beside it."""
    folder = tmp_path_factory.mktemp("gate")
    for first, stop in (0, 100), (100, 300), (300, 400):
        film(named(folder / "footage", first / 10 - 20), gate_masks[first:stop])
    return process(folder / "footage", folder / "store")


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A camera with a minute's gap and a damaged file, and a file that is no video."""
    folder = tmp_path_factory.mktemp("troubled")
    masks = cross(cross(empty(300), 80, 120), 260, 290)
    film(named(folder / "footage", 0), masks[:100])
    damaged = film(named(folder / "footage", 70), masks[100:])
    content = bytearray(damaged.read_bytes())
    third = len(content) // 3
    content[third : third + 1500] = bytes(1500)
    damaged.write_bytes(content)
    (folder / "footage" / "empty.mp4").touch()
    return process(folder / "footage", folder / "store")
