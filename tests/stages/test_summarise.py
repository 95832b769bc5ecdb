import numpy as np
import pytest

from bgdask.demo.street import Mover, Street
from bgdask.stages.objects.summarise import Summariser


def summarise(masks, fps=25, window=32):
    summariser = Summariser(masks.shape[1:], 1e9 + np.arange(len(masks)) / fps)
    for row in range(0, len(masks), window):
        summariser.add(row, masks[row : row + window])
    return summariser.tables()


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_a_walker_is_one_object_that_travels(fps):
    masks = Street(fps=fps, movers=[Mover("walker", 1, 9, 0.1, 0.9)]).masks()
    (walker,) = summarise(masks, fps)["objects"]
    assert (walker["first"], walker["last"], walker["seen"]) == (fps, 9 * fps - 1, 8 * fps)
    assert 0.4 * 320 < walker["travel"][0] <= 0.8 * 320
    assert walker["area"] == round(masks.sum() / walker["seen"])


def test_two_who_pass_each_other_stay_themselves():
    movers = [Mover("walker", 0, 10, 0.1, 0.9), Mover("walker", 0, 10, 0.9, 0.1)]
    steps = summarise(Street(movers=movers).masks())["steps"]
    ends = [steps["box"][steps["object"] == number][[0, -1], 0] for number in (0, 1)]
    assert [(first < 160, last < 160) for first, last in ends] == [(True, False), (False, True)]


def test_the_tables_account_for_every_pixel_whatever_the_window():
    masks = Street(seconds=4, cars=1).masks()
    tables = summarise(masks)
    for name, table in summarise(masks, window=7).items():
        assert np.array_equal(table, tables[name])
    assert tables["activity"].sum() == masks.sum()
    boxed = np.zeros(masks.shape, bool)
    for step in tables["steps"]:
        x0, y0, x1, y1 = step["box"]
        boxed[step["first"] : step["last"] + 1, y0:y1, x0:x1] = True
    assert masks[boxed].sum() > 0.999 * masks.sum()


def test_lost_frames_specks_and_blinks_leave_no_object():
    masks = np.zeros((20, 30, 40), np.uint8)
    masks[3:9], masks[10:, 5:7, 5:7], masks[12, 15:25, 15:25] = 255, 1, 1
    tables = summarise(masks)
    assert len(tables["objects"]) == len(tables["steps"]) == 0
