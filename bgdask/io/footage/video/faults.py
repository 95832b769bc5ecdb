"""The damage that shows in a video file without decoding it."""

import struct
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage import limits
from bgdask.io.footage.recording import LOST
from bgdask.io.footage.video.demux import Video
from bgdask.io.footage.video.scan import NONE, Scan
from bgdask.io.footage.video.timestamps import Timing
from bgdask.words import count

_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_SIZE_FOLLOWS = {
    "asf": _ASF_PROPERTIES, "avi": b"RIFF", "flv": b"filesize\0", "matroska": b"\x18\x53\x80\x67",
}  # fmt: skip
_LONGEST_END = 86400
"""Seconds. A header that promises more than the file holds by over this is not believed."""
_TS_PACKETS = (188, 192, 204)


def faults(video: Video, found: Scan, timing: Timing) -> Iterator[str]:
    if lost := int(np.sum(timing.packet == LOST)):
        yield f"{count(lost, 'frame')} lost to damage"
    if shortfall := _shortfall(video, found, timing):
        yield f"it is cut short or damaged: {shortfall}"
    elif not lost and (video.errors or found.packets["damage"].any()):
        yield f"it is damaged ({[*video.errors, 'a frame is corrupt or missing'][0]})"


def with_lost_end(video: Video, found: Scan, timing: Timing) -> Timing:
    """Add rows for what has been cut from a file's end, if its header tells how long it was."""
    end, most = timing.seconds[-1] + timing.last, limits.MAX_FRAMES - len(timing.packet)
    if video.format == "mov":
        missing = (video.stream.duration or 0) * float(video.stream.time_base) - end
        most = min(most, len(video.stream.index_entries) - len(found.packets))
    elif _stated_size(video) > (video.container.size or 0) and len(timing.packet) > 1:
        stamps = found.packets["pts"][found.packets["pts"] != NONE]
        begin = stamps.min() * float(video.stream.time_base) if len(stamps) else 0
        missing = _stated_seconds(video) - end - (0 if video.format in ("avi", "asf") else begin)
    else:
        return timing
    period = end / len(timing.packet)
    rows = min(round(missing / period), most)
    if rows <= 0 or missing > _LONGEST_END:
        return timing
    period = missing / rows if abs(missing / rows / period - 1) > 0.01 else period
    seconds = np.append(timing.seconds, end + period * np.arange(rows))
    return Timing(np.append(timing.packet, [LOST] * rows), seconds, period)


def _shortfall(video: Video, found: Scan, timing: Timing) -> str:
    """How the file falls short of what its format or its header promises, if it does."""
    held, size = len(found.packets), video.container.size or 0
    if video.format in ("mov", "avi") and (listed := len(video.stream.index_entries)) > held:
        return f"it holds {held:,} of the {listed:,} frames in its index"
    if video.format == "mpegts" and all(size % unit for unit in _TS_PACKETS):
        return "it ends in the middle of a packet"
    if video.format == "asf" and (stated := _stated_size(video)) > size:
        return f"it holds {size:,} of the {stated:,} bytes in its header"
    # Sound may outlast the pictures, and a variable rate leaves the last one's length open.
    alone = len(video.container.streams) == 1 and np.allclose(np.diff(timing.seconds), timing.last)
    margin = 3 * timing.last + (0 if video.format == "asf" and alone else 0.5)
    margin = 1.5 * timing.last if video.format == "avi" else margin
    if found.end + margin < (promised := _stated_seconds(video)):
        return f"it ends at {found.end:.1f} s, and its header says {promised:.1f} s"
    return ""


def _stated_seconds(video: Video) -> float:
    if video.format == "avi":
        return video.stream.frames * float(video.stream.time_base)
    if video.format == "asf" and len(header := video.head.partition(_ASF_PROPERTIES)[2]) >= 76:
        played, _, preroll, flags = struct.unpack_from("<QQQI", header, 48)
        return 0 if flags & 1 else played / 1e7 - preroll / 1e3  # A broadcast has no length.
    return (video.container.duration or 0) / 1e6 if video.format in ("flv", "matroska") else 0


def _stated_size(video: Video) -> int:
    """The bytes that the header promises, or 0."""
    before, mark, rest = video.head.partition(_SIZE_FOLLOWS.get(video.format, b"?"))
    if video.format not in _SIZE_FOLLOWS or len(rest) < 32:
        return 0
    if video.format == "matroska":
        known = rest[0] == 1 and rest[1] != 0xFF
        return len(before + mark) + 8 + int.from_bytes(rest[1:8]) if known else 0
    (size,) = struct.unpack_from({"avi": "<I", "asf": "<24xQ", "flv": ">d"}[video.format], rest)
    return int(size) if 0 < size < 2**50 else 0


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
