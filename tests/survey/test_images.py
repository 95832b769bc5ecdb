import numpy as np
import pytest
from PIL import Image

from bgdask import UsageError
from bgdask.io.files.location import locate
from bgdask.survey import images
from bgdask.survey.images import BadImageError, read_class_map, read_photo

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
GREY = RGB[..., 0]
LABELS = np.array([[0, 1, 2], [255, 0, 0]], np.uint8)


def saved(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return locate(path)


def with_palette(indices, colours):
    image = Image.fromarray(np.array(indices, np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", GREY),
        ("16.png", GREY.astype(np.uint16) * 257),
        ("16.tif", GREY.astype(">u2") * 257),
        ("12.png", np.rint(GREY * (4095 / 255)).astype(np.uint16)),
        ("float.tif", GREY.astype(np.float32) / 255),
        ("alpha.png", np.dstack([GREY, np.full_like(GREY, 128)])),
    ],
)
def test_grey_images(tmp_path, name, pixels):
    assert np.array_equal(read_photo(saved(tmp_path / name, pixels)), np.dstack([GREY] * 3))


def test_clear_pixels_take_the_colour_of_the_rest(tmp_path):
    rgba = np.dstack([RGB, np.full_like(GREY, 255)])
    rgba[0] = 0
    read = read_photo(saved(tmp_path / "a.png", rgba))
    assert np.array_equal(read[1:], RGB[1:])
    assert np.abs(read[0] - RGB[1:].mean(axis=(0, 1))).max() < 1


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    file = saved(tmp_path / name, np.rot90(RGB), exif=exif, lossless=True)
    assert np.array_equal(read_photo(file), RGB)


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
def test_exif_rotation_beside_a_tag_of_the_wrong_type(tmp_path, name):
    exif = Image.Exif()
    exif[274], exif[271] = 6, "Maker"
    text_for_a_number = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")
    assert text_for_a_number != exif.tobytes()
    file = saved(tmp_path / name, np.rot90(RGB), exif=text_for_a_number)
    assert read_photo(file).shape == RGB.shape


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.webp"])
@pytest.mark.filterwarnings("ignore")
def test_damaged_images_are_bad_or_read(tmp_path, name):
    rng, whole = np.random.default_rng(0), saved(tmp_path / name, RGB).read_bytes()
    bad = 0
    for _ in range(100):
        data = np.frombuffer(whole, np.uint8)[: rng.integers(2 * len(whole))].copy()
        data[rng.random(len(data)) < 0.01] = rng.integers(256)
        (tmp_path / name).write_bytes(data)
        try:
            assert read_photo(locate(tmp_path / name)).shape[2] == 3
        except BadImageError:
            bad += 1
    assert bad > 20


def test_too_many_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 50)
    with pytest.raises(BadImageError, match="limit of 50 pixels"):
        read_photo(saved(tmp_path / "a.png", RGB))


@pytest.mark.parametrize(
    "image",
    [
        LABELS,
        LABELS.astype(np.uint16),
        np.dstack([LABELS] * 3),
        with_palette(LABELS, [(0, 0, 0), (255, 255, 255), (255, 0, 0)] + [(9, 9, 9)] * 253),
        with_palette([[3, 1, 0], [2, 3, 3]], [(v, v, v) for v in (2, 1, 255, 0)]),
    ],
    ids=["grey", "16-bit", "rgb", "palette", "optimised"],
)
def test_class_maps(tmp_path, image):
    assert np.array_equal(read_class_map(saved(tmp_path / "a.png", image), (2, 3)), LABELS)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (LABELS[:, :2], "is 2x2, but its image is 3x2$"),
        (LABELS.T, "is 2x3, but its image is 3x2 once turned upright"),
        (LABELS // 2, "holds 127;"),
        (LABELS.astype(np.uint16) + 256, "holds 256, 257, 258, 511;"),
        (RGB[:2, :3], "has colours"),
    ],
)
def test_class_maps_that_are_refused(tmp_path, image, cause):
    with pytest.raises(UsageError, match=f"a.png.*{cause}"):
        read_class_map(saved(tmp_path / "a.png", image), (2, 3, 3))


def test_an_overlay_of_a_strip_too_long_for_jpeg(tmp_path):
    classes = np.full((4, 70_000), 2, np.uint8)
    (tmp_path / "a.jpg").write_bytes(images.as_overlay(np.zeros((4, 70_000, 3), np.uint8), classes))
    overlay = read_photo(locate(tmp_path / "a.jpg"))
    assert overlay.shape == (2, 35_000, 3)
    assert overlay[0, 0].argmax() == 0
