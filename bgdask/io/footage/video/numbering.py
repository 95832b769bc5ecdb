"""Notice frames that are missing from an H.264 or H.265 stream, by the numbers in its headers.

FFmpeg makes up for a missing frame in silence. The names are those of the standards' syntax.
"""

import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

_START = re.compile(b"\0\0\1")
_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})
_REGULAR = 0.7
"""A count says something only if this share of its steps are the usual one."""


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


class Numbering:
    """Takes a stream's packets in order. Of other codecs it knows nothing."""

    def __init__(self, extradata: bytes | None, raw: bool) -> None:
        self._prefixed, self._raw = bool(extradata and extradata[0] == 1), raw
        self._packet = -1
        self._orders = array("q")
        """For each frame: its packet, the count of restarts before it, and its place as shown."""
        self._restarts = self._order = 0

    def skips(self, data: bytes) -> bool:
        """Whether a frame that others build on is missing just before this packet."""
        self._packet += 1
        with suppress(ValueError):
            return self._take(data)
        return False

    def holes(self) -> list[int]:
        """The packets that follow a hole in the order in which frames are shown."""
        packet, restarts, order = np.frombuffer(self._orders, np.int64).reshape(-1, 3).T
        shown = np.lexsort((order, restarts))
        within = np.diff(restarts[shown]) == 0
        steps = np.diff(order[shown])[within]
        if len(steps) < 3 or np.mean(steps == steps.min()) < _REGULAR:
            return []
        return packet[shown][1:][within][steps > steps.min()].tolist()

    def _take(self, data: bytes) -> bool:
        return False

    def _units(self, data: bytes) -> Iterator[int]:
        if not self._prefixed:
            yield from (match.end() for match in _START.finditer(data, 0, len(data) - 1))
            return
        at = 4
        while at < len(data):
            yield at
            at += int.from_bytes(data[at - 4 : at]) + 4

    def _shown(self, low_bits: int, width: int, restart: bool) -> None:
        """Note a frame's picture order count, of which the stream holds only the low bits."""
        half = 2 ** (width - 1)
        step = (low_bits - self._order + half) % (2 * half) - half
        self._restarts, self._order = self._restarts + restart, self._order + step
        self._orders.extend((self._packet, self._restarts, self._order))


class _H264(Numbering):
    def __init__(self, extradata: bytes | None, raw: bool) -> None:
        super().__init__(extradata, raw)
        self._width = self._order_width = 0
        """The bits of `frame_num` and `pic_order_cnt_lsb`, or 0 if they need not count evenly."""
        self._fields = False
        self._last: int | None = None
        self._keys: list[tuple[int, int, set[int]]] = []
        """For each IDR picture: its packet, its `idr_pic_id`, and the kinds of unit before it."""
        if extradata and self._prefixed:
            with suppress(ValueError):
                self._sequence(_Bits(extradata[9:60]))

    def holes(self) -> list[int]:
        """Also each keyframe whose number shows that the one before it is missing."""
        steps = [(packet, b - a, kinds) for (_, a, _), (packet, b, kinds) in pairwise(self._keys)]
        if len(steps) < 3 or np.mean([abs(step) == 1 for _, step, _ in steps]) < _REGULAR:
            return super().holes()
        # Where streams have been joined, an encoder's opening header comes again.
        opening = self._keys[0][2] - self._keys[1][2]
        skipped = (p for p, step, kinds in steps if step >= 0 and step != 1 and not opening & kinds)
        return [*super().holes(), *skipped]

    def _take(self, data: bytes) -> bool:
        kinds = set()
        for start in self._units(data):
            kinds.add(kind := data[start] & 31)
            if kind == 7:
                self._sequence(_Bits(data[start + 1 : start + 52]))
            elif kind in (1, 5):
                return self._width > 0 and self._slice(_Bits(data[start + 1 : start + 20]), kinds)
        return False

    def _slice(self, bits: _Bits, kinds: set[int]) -> bool:
        for _ in "first_mb_in_slice", "slice_type", "pic_parameter_set_id":
            bits.golomb()
        last, self._last, is_idr = self._last, bits.read(self._width), 5 in kinds
        if self._raw and not self._fields:
            with suppress(ValueError):
                if is_idr:
                    self._keys.append((self._packet, bits.golomb(), kinds))
                if self._order_width:
                    self._shown(bits.read(self._order_width), self._order_width, is_idr)
        if is_idr or last is None or self._last <= 1:  # Some encoders start the count anew.
            return False
        return (self._last - last) % 2**self._width > 1

    def _sequence(self, bits: _Bits) -> None:
        """The widths stay 0 for the rare headers that this does not follow."""
        self._width = self._order_width = 0
        profile = bits.read(24) >> 16
        bits.golomb()  # seq_parameter_set_id
        if profile in _HIGH_PROFILES:
            separate_colour_planes = bits.golomb() == 3 and bits.read(1)
            bits.golomb(), bits.golomb(), bits.read(1)  # The depths, and a flag for lossless.
            if bits.read(1) or separate_colour_planes:  # seq_scaling_matrix_present_flag
                return
        width, pic_order_cnt_type = bits.golomb() + 4, bits.golomb()
        order_width = bits.golomb() + 4 if pic_order_cnt_type == 0 else 0
        bits.golomb()  # max_num_ref_frames
        gaps_allowed = bits.read(1)
        bits.golomb(), bits.golomb()  # The size.
        self._fields = not bits.read(1)
        if not (gaps_allowed or pic_order_cnt_type == 1 or max(width, order_width) > 16):
            self._width, self._order_width = width, order_width


class _H265(Numbering):
    """Its decoder reports a missing frame that others build on, so only the order is followed."""

    _order_width = _extra_bits = 0

    def _take(self, data: bytes) -> bool:
        for start in self._units(data) if self._raw else ():
            kind, bits = data[start] >> 1 & 63, _Bits(data[start + 2 : start + 120])
            if kind == 33:
                self._sequence(bits)
            elif kind == 34:
                bits.golomb(), bits.golomb(), bits.read(1)  # Its ids, and a flag for slices.
                self._extra_bits = bits.read(1) + bits.read(3)
            elif kind < 22:
                if self._order_width and bits.read(1):  # first_slice_segment_in_pic_flag
                    self._slice(bits, kind)
                break
        return False

    def _slice(self, bits: _Bits, kind: int) -> None:
        bits.read(kind >= 16), bits.golomb()  # no_output_of_prior_pics_flag, and the set's id.
        if not self._extra_bits:
            bits.golomb()  # slice_type
            low_bits = 0 if kind in (19, 20) else bits.read(self._order_width)
            self._shown(low_bits, self._order_width, restart=16 <= kind <= 20)

    def _sequence(self, bits: _Bits) -> None:
        self._order_width, sub_layers = 0, bits.read(8) >> 1 & 7
        bits.read(96)  # profile_tier_level
        if sub_layers and bits.read(16):
            return
        bits.golomb()  # sps_seq_parameter_set_id
        if bits.golomb() == 3 and bits.read(1):  # separate_colour_plane_flag
            return
        bits.golomb(), bits.golomb()  # The size.
        for _ in range(4 * bits.read(1) + 2):  # The conformance window, and the depths.
            bits.golomb()
        self._order_width = min(bits.golomb() + 4, 16)


def numbering(codec: str, extradata: bytes | None, *, raw: bool) -> Numbering:
    """Only in a `raw` stream, which has no timestamps to show holes, is the order followed."""
    return {"h264": _H264, "hevc": _H265}.get(codec, Numbering)(extradata, raw)
