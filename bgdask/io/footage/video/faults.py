"""The damage that shows in a video file without decoding it."""

import struct
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.recording import LOST
from bgdask.io.footage.video.demux import Video
from bgdask.io.footage.video.scan import NONE, Scan
from bgdask.io.footage.video.timestamps import Timing
from bgdask.words import count

_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_TS_PACKETS = (188, 192, 204)


def faults(video: Video, found: Scan, timing: Timing) -> Iterator[str]:
    if lost := int(np.sum(timing.packet == LOST)):
        yield f"{count(lost, 'frame')} lost to damage"
    if shortfall := _shortfall(video, found, timing):
        yield f"it is cut short or damaged: {shortfall}"
    elif not lost and (video.errors or found.packets["damage"].any()):
        yield f"it is damaged ({[*video.errors, 'a frame is corrupt or missing'][0]})"


def _shortfall(video: Video, found: Scan, timing: Timing) -> str:
    """How the file falls short of what its format or its header promises, if it does."""
    held, size = len(found.packets), video.container.size or 0
    if video.format in ("mov", "avi") and (listed := len(video.stream.index_entries)) > held:
        return f"it holds {held:,} of the {listed:,} frames in its index"
    if video.format == "mpegts" and all(size % unit for unit in _TS_PACKETS):
        return "it ends in the middle of a packet"
    if video.format == "asf" and len(header := video.head.partition(_ASF_PROPERTIES)[2]) >= 32:
        (stated,) = struct.unpack_from("<Q", header, 24)
        if stated > size:
            return f"it holds {size:,} of the {stated:,} bytes in its header"
    promised, margin = (video.container.duration or 0) / 1e6, 0.5 + 3 * timing.last
    if video.format == "avi":
        promised, margin = video.stream.frames * float(video.stream.time_base), 1.5 * timing.last
    if video.format in ("avi", "flv", "asf", "matroska") and found.end + margin < promised:
        return f"it ends at {found.end:.1f} s, and its header says {promised:.1f} s"
    return ""


def mark_broken_packs(video: Video, packets: NDArray[np.void]) -> None:
    """Flag the packets around any break in a program stream, which FFmpeg passes in silence."""
    if not video.loose:
        return
    placed = np.flatnonzero(packets["pos"] != NONE).tolist()
    positions = [*packets["pos"][placed].tolist(), video.container.size or 0]
    for (first, last), (start, stop) in zip(
        pairwise([*placed, len(packets)]), pairwise(positions), strict=True
    ):
        video.file.seek(start)
        if 0 < stop - start < 2**24 and not _whole_packs(
            video.file.read(stop - start), last == len(packets)
        ):
            packets["damage"][first : last + 1] = 1


def _whole_packs(data: bytes, last: bool) -> bool:
    """Whether each header states a length that leads to the next."""
    at = 0
    while at + 14 <= len(data):
        if data[at : at + 3] != b"\0\0\1":
            if data[at : at + 23] != bytes(22) + b"\1":
                return last and not data[at:].strip(b"\0")  # Some recorders pad their files.
            at += 20  # A Video CD pads its sound so.
        elif data[at + 3] == 0xB9:
            at += 4
        elif data[at + 3] == 0xBA:
            at += 14 + (data[at + 13] & 7) if data[at + 4] & 0x40 else 12
        else:
            at += 6 + int.from_bytes(data[at + 4 : at + 6])
    return at <= len(data)
