"""Compressed, checksummed bytes: the form of every Zarr chunk and every record in a store."""

from typing import Any

import google_crc32c
from numcodecs import zstd
from numpy.typing import NDArray

from bgdask.errors import BgdaskError

RESIDUE = 0x48674BC7
"""The CRC-32C of any bytes that end in their own CRC-32C."""
_ONES = 0xFFFFFFFF
_STRIDE = 1024


class Corrupt(BgdaskError):
    """Stored bytes that do not match their checksum."""

    @classmethod
    def at(cls, what: object) -> "Corrupt":
        return cls(f"{what} is damaged; `bgdask verify` and then `bgdask run` repair it")


def encode_chunk(content: Any, level: int = 1) -> bytes:
    """Zarr's `zstd` and `crc32c` codecs."""
    return with_checksum(zstd.compress(content, level))


def decode_chunk(chunk: bytes, out: NDArray[Any] | None = None) -> Any:
    try:
        return zstd.decompress(checked(chunk), out)
    except (RuntimeError, ValueError):
        raise Corrupt.at("a file in the store") from None


def with_checksum(content: bytes) -> bytes:
    return content + google_crc32c.value(content).to_bytes(4, "little")


def is_sound(chunk: bytes) -> bool:
    return google_crc32c.value(chunk) == RESIDUE and len(chunk) > 4


def checked(chunk: bytes) -> memoryview:
    """The bytes before the checksum."""
    if not (sound := mended(chunk)):
        raise Corrupt.at("a file in the store")
    return memoryview(sound)[:-4]


def mended(chunk: bytes) -> bytes:
    """The chunk with any one flipped bit put right. Empty if more is wrong with it.

    Each bit changes a CRC in a way of its own. Following the change through `place` zeros gives
    the change that the same bit of the first byte makes, so we search for `place` from both ends.
    """
    if len(chunk) <= 4:
        return b""
    if not (change := google_crc32c.value(chunk) ^ RESIDUE):
        return chunk
    within = {}
    for step in range(_STRIDE):
        within[change], change = step, _followed_by(change, b"\0")
    strides, rest = divmod(len(chunk) - 1, _STRIDE)
    for bit in range(8):
        change = _followed_by(0, bytes([1 << bit]) + bytes(rest))
        for stride in range(strides, -1, -1):
            place = stride * _STRIDE + within.get(change, len(chunk))
            if place < len(chunk):
                return chunk[:place] + bytes([chunk[place] ^ 1 << bit]) + chunk[place + 1 :]
            change = _followed_by(change, bytes(_STRIDE))
    return b""


def _followed_by(register: int, content: bytes) -> int:
    return google_crc32c.extend(register ^ _ONES, content) ^ _ONES
