import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bgdask.errors import UsageError
from bgdask.io.archive.regions import check_cameras, embed_masks, ignored, parse_region

SHAPE = (30, 40)
BOX = np.zeros(SHAPE, bool)
BOX[4:20, 10:30] = True


@pytest.mark.parametrize(
    "text",
    ["10,4,30,20", " 10 4 30 20 ", "(10, 4), (30, 20)", "10,4;30,4;30,20;10,20", "10.0,4,30,20"],
)
def test_a_rectangle_as_people_type_it(text):
    assert np.array_equal(parse_region(text).mask(SHAPE), BOX)
    assert parse_region(text).box(SHAPE) == (10, 4, 30, 20)


@given(st.lists(st.integers(-10, 50), min_size=6, max_size=6))
def test_a_triangle_holds_the_pixels_on_one_side_of_all_its_edges(numbers):
    corners = np.reshape(numbers, (3, 2))
    y, x = np.mgrid[:30, :40] + 0.5
    edges = zip(corners, np.roll(corners, 1, axis=0), strict=True)
    sides = np.array([(b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0]) for a, b in edges])
    mask, clear = parse_region(",".join(map(str, numbers))).mask(SHAPE), (sides != 0).all(axis=0)
    assert np.array_equal(mask[clear], (abs(np.sign(sides).sum(axis=0)) == 3)[clear])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", BOX),
        ("a.png", BOX.astype(np.uint8)),
        ("a.png", BOX.astype(np.uint16) * 60000),
        ("a.jpg", BOX.astype(np.uint8) * 255),
        ("a.bmp", BOX[..., None] * np.uint8([0, 0, 255])),
        ("a.png", BOX[..., None] * np.uint8([0, 0, 0, 255])),
        ("a=b.png", BOX.repeat(3, 0).repeat(3, 1)),
    ],
)
def test_a_mask_as_people_save_it_outlives_its_file(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    items = embed_masks([f"gate={tmp_path / name}"])
    (tmp_path / name).unlink()
    assert embed_masks(items) == items
    assert np.array_equal(ignored(items, "gate", SHAPE), BOX)
    assert ignored(items, "yard", SHAPE) is None
    with pytest.raises(UsageError, match="does not fit a picture of 30x40"):
        ignored(items, "gate", (40, 30))


def test_regions_add_up_and_name_real_cameras():
    items = ["10,4,20,20", "gate=20,4,30,20", "yard=0,0,99,99"]
    assert np.array_equal(ignored(items, "gate", SHAPE), BOX)
    with pytest.raises(UsageError, match="'yard'; there are: gate"):
        check_cameras(items, {"gate": "gate"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3", "3 numbers"),
        ("", "0 numbers"),
        ("30,4,10,20", "X0 < X1"),
        ("0.1,0.1,0.5,0.5", "in pixels"),
        ("50,50,60,60", "outside the picture"),
        ("left half", "neither numbers nor a file"),
        ("1,2," * 1001, "at most 1000 corners"),
        (__file__, "cannot be read as an image"),
    ],
    ids=lambda text: text[-20:],
)
def test_bad_regions_are_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_region(text).box(SHAPE)
