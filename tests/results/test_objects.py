from datetime import timedelta

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import bgdask
from bgdask.demo.street import Mover, Street, encode
from tests.results.scenes import NOON, empty, film, found, named, process, store_of

SHAPE = 240, 320
DISTANT = Mover("walker", 2, 10, 0.3, 0.45, y=0.45, height=0.06)


def specks(rng, frames):
    masks = empty(frames, SHAPE)
    for mask in masks:
        for y, x, side in rng.integers([0, 0, 1], [*SHAPE, 6], (10, 3)):
            mask[y : y + side, x : x + side] = 1
    return masks


def rain(rng, frames):
    """Streaks that fall through the picture, each in view for several frames."""
    masks = empty(frames, SHAPE)
    for start, x in rng.integers([-8, 0], [frames, SHAPE[1]], (3 * frames, 2)):
        for row in range(max(start, 0), min(start + 8, frames)):
            masks[row, 30 * (row - start) : 30 * (row - start) + 26, x : x + 2] = 1
    return masks


def downpour(rng, frames):
    """Thick streaks, each seen once."""
    masks = empty(frames, SHAPE)
    for mask in masks:
        for y, x in rng.integers([120, 0], SHAPE, (12, 2)):
            mask[y : y + 18, x : x + 4] = 1
    return masks


def clock_face(second, size=16):
    face = Image.new("L", SHAPE[::-1])
    text = f"{NOON + timedelta(seconds=int(second) - 8):%Y-%m-%d %H:%M:%S}"
    ImageDraw.Draw(face).text((6, 4), text, 255, font_size=size, stroke_width=0.5)
    return np.asarray(face)


def clock(rng, frames, size=16):
    """The strokes that differ from those that the model has learnt, closed up."""
    faces = [clock_face(second, size) > 127 for second in range(frames // 25)]
    changed = [ndimage.binary_closing(face != faces[3], np.ones((5, 5))) for face in faces]
    return np.repeat(changed, 25, axis=0).astype(np.uint8)


@pytest.mark.parametrize("nuisance", [specks, rain, downpour, clock])
def test_a_nuisance_is_no_event_but_a_distant_walker_in_it_is(tmp_path, nuisance):
    masks = nuisance(np.random.default_rng(0), 750)
    masks |= Street(seconds=30, movers=[DISTANT]).masks()
    store = store_of(masks, tmp_path, fps=25)
    ((first, last),) = found(store)
    assert (first, last) == pytest.approx((50, 249), abs=25)
    assert found(store, everything=True)[-1][1] > 700


@pytest.mark.parametrize("size", [10, 13, 20, 24])
def test_a_clock_of_any_usual_size_is_no_event(tmp_path, size):
    assert found(store_of(clock(None, 25 * 130, size)[::5], tmp_path, fps=5)) == []


def test_a_walker_cut_by_a_span_is_judged_whole(tmp_path):
    """Neither half of this walk is long enough to count."""
    masks = empty(40)
    for row in range(10, 30):
        masks[row, 20:31, row : row + 6] = 1
    store = process(film(named(tmp_path, -2), masks), tmp_path / "store")
    assert found(store) == [(10, 29)]
    assert found(store, start="2024-01-31 12:00") == [(20, 29)]
    assert found(store_of(masks[:20], tmp_path / "half")) == []


def test_someone_who_waits_is_one_event(tmp_path):
    movers = [Mover("walker", 1, 4, 0, 0.5), Mover("walker", 4, 64, 0.5, 0.5)]
    masks = Street(160, 120, fps=10, seconds=70, movers=movers).masks()
    assert found(process(film(named(tmp_path, -30), masks), tmp_path / "store")) == [(10, 639)]


def test_a_patch_that_never_moves_counts_only_when_it_appears_or_stirs(tmp_path):
    masks = empty(300)
    masks[10:, 40:70, 40:70] = masks[250:, 20:70, 40:70] = 1
    store = process(film(named(tmp_path, -15), masks), tmp_path / "store")
    assert found(store) == [(10, 39), (250, 279)]


def test_a_flash_is_no_event_but_a_lorry_that_fills_the_picture_is(tmp_path):
    masks = empty(80)
    masks[10:18] = 1
    for step in range(1, 16):
        masks[49 + step, :, max(20 * step - 160, 0) : 20 * step] = 1
    assert found(store_of(masks, tmp_path)) == [(50, 64)]


def test_at_one_frame_a_second_a_car_seen_once_and_a_distant_walker_count(tmp_path):
    movers = [DISTANT, Mover("car", 14.5, 15.5, y=0.8, height=0.15)]
    masks = Street(fps=1, seconds=20, movers=movers).masks()
    assert found(store_of(masks, tmp_path, fps=1)) == [(2, 9), (15, 15)]


def test_the_real_job_gives_one_event_across_tiles_a_file_and_a_span(tmp_path, pool):
    street = Street(fps=10, seconds=30, movers=[Mover("walker", 8, 22, 0.05, 0.95)])
    street.save(named(tmp_path / "footage", -18), 0, 120)
    street.save(named(tmp_path / "footage", -6), 120)
    bgdask.run(tmp_path / "footage", tmp_path / "store", tile=64)
    (event,) = found(tmp_path / "store", merge=0)
    assert event == pytest.approx((80, 219), abs=3)


def test_the_real_job_finds_only_the_walker_under_a_clock_rain_and_a_light_change(tmp_path, pool):
    street = Street(seconds=24, movers=[DISTANT._replace(colour=(30, 90, 190))], light_change=16)
    streaks = rain(np.random.default_rng(1), len(street))

    def frame(row):
        white = np.maximum(clock_face(row / 25), 90 * streaks[row])[..., None] / np.float32(255)
        return (street.frame(row) * (1 - white) + 255 * white).astype(np.uint8)

    encode(tmp_path / "street.mp4", map(frame, range(len(street))))
    bgdask.run(tmp_path / "street.mp4", tmp_path / "store")
    (event,) = found(tmp_path / "store")
    assert event == pytest.approx((50, 249), abs=25)


@pytest.mark.parametrize("minutes", [1, 10])
def test_the_real_job_finds_those_seen_once_in_a_time_lapse(tmp_path, pool, minutes):
    seen = {3: 0.2, 4: 0.7, 11: 0.5, 19: 0.35}
    movers = [Mover("walker", row, row + 1, x, x, height=0.09) for row, x in seen.items()]
    for row, frame in enumerate(Street(fps=1, seconds=20, movers=movers).frames()):
        path = named(tmp_path, 60 * minutes * row).with_suffix(".png")
        Image.fromarray(np.maximum(frame, clock_face(67 * row)[..., None])).save(path)
    bgdask.run(tmp_path, store := tmp_path / "store")
    assert found(store) == [(3, 4), (11, 11), (19, 19)]
