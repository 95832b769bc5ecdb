import json

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from bgdask.io.files.location import locate
from bgdask.io.store import variables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import ShardedArray, StoredArray
from bgdask.io.store.chunks import Corrupt, mended, with_checksum
from bgdask.io.store.commit import join_rows
from bgdask.io.store.records import Span
from bgdask.io.store.staged import StagedSpan

ROWS = 23
PICTURES = np.random.default_rng(0).integers(0, 200, (ROWS, 5, 7), np.uint8)
CASES = [
    (ShardedArray("a", ("time", "y", "x"), "uint8", {}, 4, 255, (5, 7)), PICTURES),
    (ShardedArray("a", ("time", "y", "x"), "uint8", {}, 4, 255, (5, 7), split=(2, 4)), PICTURES),
    (StoredArray("a", ("time",), "int64", {}, 4, -1), np.arange(ROWS) * 10**15),
    (StoredArray("a", ("time",), "bool", {}, 4, False), np.arange(ROWS) % 3 > 0),
    (
        StoredArray("a", ("time",), "string", {}, 4, ""),
        np.array([f"é{n}" for n in range(ROWS)], object),
    ),
]


def write(root, array, values, rows):
    """As one span of a camera that has no other."""
    staged = StagedSpan(root, "camera", Span(0, 0, rows), "masks")
    appender = staged.appender(array)
    for at in rows[::3]:
        appender.append(array.encode(values[at : min(at + 3, rows.stop)]))
    for key, shared in staged.shared.items():
        join_rows(staged, key, shared)
    staged.transaction.write("camera/a/zarr.json", json.dumps(array.metadata(len(values))).encode())
    staged.transaction.commit()
    return appender.checksum


@given(st.sampled_from(CASES), st.sets(st.integers(1, ROWS - 1)), st.randoms())
def test_zarr_reads_spans_written_in_any_order(tmp_path_factory, case, cuts, random):
    (array, values), root = case, locate(tmp_path_factory.mktemp("store"))
    edges = [0, *sorted(cuts), ROWS]
    spans = list(map(range, edges, edges[1:]))
    random.shuffle(spans)
    left_out = spans.pop() if cuts else range(0)
    checksums = [write(root, array, values, rows) for rows in spans]

    expected = values.copy()
    expected[left_out.start : left_out.stop] = array.fill
    assert zarr.open_array(f"{root}/camera/a")[:].tolist() == expected.tolist()
    assert [ArrayReader(root / "camera", array).checksum(rows) for rows in spans] == checksums


@pytest.mark.parametrize(("array", "values"), CASES)
def test_every_flipped_bit_is_mended_and_every_spoilt_byte_noticed(tmp_path, array, values):
    checksum = write(locate(tmp_path), array, values, range(4))
    reader = ArrayReader(locate(tmp_path / "camera"), array)
    file = reader.file(0).path
    sound = file.read_bytes()
    for at in range(len(sound)):
        flipped = sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :]
        assert not array.is_intact(flipped, block := array.unpack(flipped))
        assert array.pack(array.without_damage(block)) == sound
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 0x15]) + sound[at + 1 :])
        assert reader.checksum(range(4)) != checksum


@given(st.integers(1, 70_000), st.randoms())
def test_a_flipped_bit_is_found_in_a_chunk_of_any_length(length, random):
    chunk = with_checksum(np.random.default_rng(length).bytes(length))
    spoilt = bytearray(chunk)
    spoilt[random.randrange(len(chunk))] ^= 1 << random.randrange(8)
    assert mended(bytes(spoilt)) == chunk


def test_a_damaged_picture_is_never_decoded():
    array = variables.mask((5, 7))
    block = array.encode(PICTURES[:1])
    block[0, 0] = block[0, 0][:10] + b"\xff" + block[0, 0][11:]
    with pytest.raises(Corrupt):
        array.decode(block[0])


@pytest.mark.parametrize("shape", [(240, 320), (1080, 1920), (2160, 3840)])
def test_an_hour_of_masks_is_few_files(shape):
    assert len(list(variables.mask(shape).files(range(3600 * 60)))) < 1000
