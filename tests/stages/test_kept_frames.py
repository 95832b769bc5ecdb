"""Tile tasks on the frames that a store keeps, with the recording gone."""

import shutil
from unittest.mock import patch

import numpy as np
import pytest

from bgdask.demo.street import Street
from bgdask.io.files.location import locate
from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.chunks import read_chunk, whole_picture
from bgdask.io.footage.frames import Box, Frame
from bgdask.io.store import variables
from bgdask.io.store.frames import KeptFootage
from bgdask.models.classifier import Classifier
from bgdask.settings import Method
from bgdask.stages.masks.subtract import Subtraction
from tests.labelled import film
from tests.stores import flip_bit

PICTURES = film(Street(330, 250, 5, 9, walkers=3, cars=1))
ROWS, SHAPE = range(len(PICTURES)), PICTURES.shape[1:3]
RECORDING = ArrayFootage(PICTURES, np.array(ROWS) / 5)
LUMA, CHROMA = variables.frames(SHAPE)


class Gone(ArrayFootage):
    def read(self, rows, box=None):
        return iter([None] * len(rows))


def kept_in(folder):
    return KeptFootage(locate(folder), Gone(PICTURES, RECORDING.seconds), 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("kept"), list(map(Frame.from_rgb, PICTURES))
    for array, planes in (LUMA, [f.y for f in frames]), (CHROMA, [f[1:] for f in frames]):
        block = array.empty()
        block[: len(frames)] = array.encode(np.array(planes))
        (locate(folder) / array.key(0)).write_bytes(array.pack(block))
    return folder


def subtracted(footage, **options):
    subtraction = Subtraction(footage, ROWS, Method.of(), Classifier.load(), **options)
    return np.concatenate([masks.copy() for _, masks in subtraction]), subtraction.poses


@pytest.mark.parametrize("tile", [None, 48, 1000])
def test_kept_frames_give_the_masks_of_the_recording(folder, tile):
    masks, poses = subtracted(RECORDING)
    assert np.array_equal(subtracted(kept_in(folder), tile=tile)[0], masks)
    region = Box(10, 170, 90, 240)
    part, _ = subtracted(kept_in(folder), tile=tile, region=region, poses=poses)
    assert masks[:, *region.slices].any()
    assert np.array_equal(part[:, *region.slices], masks[:, *region.slices])


def test_a_lone_tile_reads_its_own_chunks_from_the_store(folder, tmp_path):
    _, poses = subtracted(RECORDING)
    folder = shutil.copytree(folder, tmp_path / "kept")
    file, region = folder / LUMA.key(0), Box(10, 170, 90, 240)
    starts = LUMA.index(file.read_bytes())[..., 0]
    for far_from_region, in_region in starts[[20, 30], [-1, -6]] + np.arange(4)[:, None]:
        flip_bit(file, far_from_region)
        flip_bit(file, in_region)
    with patch("bgdask.stages.masks.subtract.RollingWindow", None):
        part, again = subtracted(kept_in(folder), tile=1000, region=region, poses=poses)
    assert np.flatnonzero(again["lost"]).tolist() == [30]
    assert np.array_equal(part, subtracted(kept_in(folder), region=region, poses=poses)[0])


@pytest.mark.parametrize("array", [LUMA, CHROMA], ids=["luma", "chroma"])
def test_a_flipped_bit_costs_at_most_its_frame(folder, tmp_path, array):
    folder = shutil.copytree(folder, tmp_path / "kept")
    file, box = folder / array.key(0), whole_picture(SHAPE)
    sound, expected = file.read_bytes(), read_chunk(RECORDING, ROWS, box).frames
    starts = array.index(sound)[:, 3, 0]
    for row in 0, 17, ROWS[-1]:
        file.write_bytes(sound)
        flip_bit(file, starts[row] + 5)
        frames, lost = kept_in(folder).chunk(ROWS, box)
        assert set(np.flatnonzero(lost)) <= {row}
        assert np.array_equal(frames[~lost], expected[~lost])
