import av
import numpy as np

from bgdask.demo.street import Mover, Street


def test_a_seed_fixes_the_pixels_and_another_seed_is_another_view():
    assert np.array_equal(Street().frame(7), Street(seconds=99).frame(7))
    assert abs(Street(seed=1).plate.astype(int) - Street(seed=2).plate).mean() > 10


def test_the_mask_is_where_the_picture_differs_from_the_plate():
    street = Street(noise=0, shadows=False, movers=[Mover("car", 0, 2, y=0.8)])
    changed = (street.frame(25) != street.plate).any(axis=2)
    mask = street.mask(25).astype(bool)
    assert mask.sum() > 1000
    assert (mask != changed).sum() < 0.1 * mask.sum()
    assert not street.mask(50).any()


def test_the_light_dims_when_asked():
    street = Street(movers=[], light_change=1)
    assert street.frame(25).mean() < 0.7 * street.frame(24).mean()


def test_every_saved_frame_decodes(tmp_path):
    with av.open(Street(64, 48).save(tmp_path / "a.mp4", 5, 25)) as video:
        assert [frame.time for frame in video.decode()] == [n / 25 for n in range(20)]
