"""Notice frames that are missing from an H.264 stream, by the numbers in its slice headers.

FFmpeg makes up for a missing frame in silence. The names are those of the standard's syntax.
"""

import re
from collections.abc import Iterator

_START = re.compile(b"\0\0\1")
_SLICE, _IDR, _SPS = 1, 5, 7
_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})


class _Bits:
    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def read(self, count: int) -> int:
        """Raises ValueError past the end."""
        self._left -= count
        found = self._value >> self._left
        self._value -= found << self._left
        return found

    def golomb(self) -> int:
        return self.read(2 * (self._left - self._value.bit_length()) + 1) - 1


class FrameNumbers:
    """Follows `frame_num` from packet to packet."""

    def __init__(self, extradata: bytes | None) -> None:
        self._width = 0
        """The bits of `frame_num`, or 0 if it need not count in ones."""
        self._last: int | None = None
        self._prefixed = bool(extradata and extradata[0] == 1)
        if extradata and self._prefixed:
            self._width = _width(extradata[9:60])

    def skips(self, data: bytes) -> bool:
        """Whether a frame that others build on is missing just before this packet."""
        for start in self._units(data):
            kind = data[start] & 31
            if kind == _SPS:
                self._width = _width(data[start + 1 : start + 52])
            elif kind in (_SLICE, _IDR):
                return self._width > 0 and self._follow(data[start : start + 12], kind)
        return False

    def _units(self, data: bytes) -> Iterator[int]:
        if not self._prefixed:
            yield from (match.end() for match in _START.finditer(data, 0, len(data) - 1))
            return
        at = 4
        while at < len(data):
            yield at
            at += int.from_bytes(data[at - 4 : at]) + 4

    def _follow(self, unit: bytes, kind: int) -> bool:
        bits = _Bits(unit[1:])
        try:
            for _ in "first_mb_in_slice", "slice_type", "pic_parameter_set_id":
                bits.golomb()
            number = bits.read(self._width)
        except ValueError:
            return False
        last, self._last = self._last, number
        if kind == _IDR or last is None or number <= 1:  # Some encoders start the count anew.
            return False
        return (number - last) % 2**self._width > 1


def _width(sps: bytes) -> int:
    """0 also for the rare headers that this does not follow."""
    bits = _Bits(sps)
    try:
        profile = bits.read(24) >> 16
        bits.golomb()  # seq_parameter_set_id
        if profile in _HIGH_PROFILES:
            separate_colour_planes = bits.golomb() == 3 and bits.read(1)
            bits.golomb(), bits.golomb(), bits.read(1)  # The depths, and a flag for lossless.
            if bits.read(1) or separate_colour_planes:  # seq_scaling_matrix_present_flag
                return 0
        width, pic_order_cnt_type = bits.golomb() + 4, bits.golomb()
        if pic_order_cnt_type == 0:
            bits.golomb()
        bits.golomb()  # max_num_ref_frames
        gaps_allowed = bits.read(1)
    except ValueError:
        return 0
    return 0 if gaps_allowed or pic_order_cnt_type == 1 or width > 16 else width
