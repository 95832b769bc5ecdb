"""Index a video file."""

from collections.abc import Iterator
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage import limits, view
from bgdask.io.footage.recording import LOST, Segment, Source, Unusable
from bgdask.io.footage.video import timestamps
from bgdask.io.footage.video.demux import Video
from bgdask.io.footage.video.faults import faults, mark_broken_packs
from bgdask.io.footage.video.scan import NONE, Scan, scan, shown_order
from bgdask.io.footage.video.timestamps import Timing

_RAW = frozenset({"h264", "hevc", "mjpeg", "mpjpeg", "jpeg_pipe", "m4v", "mpegvideo"})
_DECODE_TIMES = _RAW | {"avi", "asf", "dhav", "ivf"}
"""These formats do not say in which order frames are shown."""
_MARK_EVERY = 48


def index_video(source: Source, fps: float) -> tuple[list[Segment], list[str], str]:
    """A file's segments, what is wrong with it, and the start time in its metadata."""
    with Video(source.url) as video:
        stated = _stated_rate(video)
        reordered = video.codec.has_b_frames
        found = scan(video)
        mark_broken_packs(video, found.packets)
        timing = _timing(video, source.url, found, stated, fps, reordered)
        if timing.seconds[-1] > limits.MAX_SECONDS:
            raise Unusable("its timestamps span over ten years")
        timed = stated is not None or video.format not in _RAW
        marks = _marks(found.packets, video.loose)
        segments = list(_segments(source, found, timing, marks, timed))
        return segments, list(faults(video, found, timing)), _start_text(video, found)


def _stated_rate(video: Video) -> Fraction | None:
    rate = video.codec.framerate if video.format in _RAW else video.stream.guessed_rate
    return Fraction(rate.numerator, rate.denominator) if rate and 0.001 <= rate <= 1000 else None


def _timing(
    video: Video, url: str, found: Scan, stated: Fraction | None, fps: float, reordered: bool
) -> Timing:
    packets = found.packets
    tick, period = float(video.stream.time_base), 1 / float(stated or fps)
    times = np.full(len(packets), np.nan)
    if video.format not in _RAW:
        times = timestamps.repaired(
            packets, tick, period, joinable=video.format in ("mpegts", "mpeg")
        )
    order = np.flatnonzero(packets["hidden"] == 0)
    if not len(order):
        raise Unusable("it holds no frames")
    unordered = video.format in _DECODE_TIMES or bool(np.isnan(times).any())
    fields = found.interlaced and video.codec.name == "h264" and video.format != "mov"
    if (reordered and unordered) or fields:
        decoded = _decoded_order(url, order, packets)
        if video.format in _DECODE_TIMES:
            times[decoded] = times[np.sort(decoded)]
        order = decoded
    elif not unordered:
        order = order[np.argsort(times[order], kind="stable")]
    last = period if video.format in _RAW else found.last_duration * tick or period
    timing = Timing(order, timestamps.filled(times[order], period), last)
    timing = timestamps.with_lost_rows(timing, packets)
    even = np.arange(len(timing.packet), dtype=np.float64) * period
    if video.loose and abs(timing.seconds - even).max() < 2.5 * period:
        return Timing(timing.packet, even, period)  # Most of its times are FFmpeg's guesses.
    return timestamps.steadied(timing, tick, stated)


def _decoded_order(
    url: str, all_: NDArray[np.int64], packets: NDArray[np.void]
) -> NDArray[np.int64]:
    """The packets in the order shown, as only the decoder knows it.

    In a sound file, one that gives no frame is a second field or a filler, and gets no row.
    """
    order, damaged = shown_order(url)
    order = order[np.isin(order, all_)]
    silent = np.setdiff1d(all_, order)
    if len(order) and not damaged and not packets["damage"].any():
        silent = silent[silent < order.min()]
    return np.insert(order, np.searchsorted(np.maximum.accumulate(order), silent), silent)


def _segments(
    source: Source, found: Scan, timing: Timing, marks: NDArray[np.int64], timed: bool
) -> Iterator[Segment]:
    entry = _entries(found.packets, timing.packet)
    # A size holds from a keyframe on, and each row goes with the keyframe that leads to it.
    firsts = np.searchsorted(np.maximum.accumulate(entry), [part.first for part in found.parts])
    ends = np.append(timing.seconds, timing.seconds[-1] + timing.last)
    for part, first, stop in zip(found.parts, firsts, [*firsts[1:], len(entry)], strict=True):
        if first < stop:
            packet = timing.packet[first:stop]
            earlier = max(np.searchsorted(marks[:, 0], entry[first]) - 2, 0)
            yield Segment.of(
                source,
                int(first),
                ends[first : stop + 1],
                packet,
                entry[first:stop],
                marks[earlier : np.searchsorted(marks[:, 0], packet.max(), "right")],
                shape=part.shape,
                digest=found.digest,
                content=found.content,
                view=view.signature(part.glimpses),
                orientation=part.orientation,
                matrix=part.matrix,
                timed=timed,
            )


def _entries(packets: NDArray[np.void], shown: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each row, the last keyframe that comes before it both in the file and on the screen.

    In an open group of pictures, the first frames shown need the group before theirs.
    """
    held = shown != LOST
    keys = np.maximum.accumulate(np.where(packets["key"] != 0, np.arange(len(packets)), 0))
    in_file = keys[shown]
    on_screen = np.maximum.accumulate(np.where(held & (in_file == shown), shown, 0))
    entry = np.minimum(in_file, np.maximum(on_screen, in_file[held].min()))
    return entry[np.maximum.accumulate(np.where(held, np.arange(len(shown)), 0))]


def _marks(packets: NDArray[np.void], loose: bool) -> NDArray[np.int64]:
    """Some keyframes to seek to. If `loose`, each by a position from which it is the next one."""
    keys = np.flatnonzero(packets["key"])
    positions = packets["pos"][keys]
    if loose:
        placed = np.maximum.accumulate(np.where(packets["pos"] != NONE, np.arange(len(packets)), 0))
        before = placed[np.maximum(keys - 1, 0)]
        positions = np.where(before > np.roll(keys, 1), packets["pos"][before], NONE)
    usable = np.flatnonzero((positions != NONE) & (keys >= _MARK_EVERY))
    usable = usable[np.unique(keys[usable] // _MARK_EVERY, return_index=True)[1]]
    chosen = packets[keys[usable]]
    stamp = np.where(chosen["pts"] != NONE, chosen["pts"], np.maximum(chosen["dts"], 0))
    return np.column_stack([keys[usable], positions[usable], chosen["size"], stamp])


def _start_text(video: Video, found: Scan) -> str:
    first = int(found.packets["pts"][0])
    if video.format == "dhav" and first > 0:  # Its timestamps count local time from 1970.
        return f"{datetime.fromtimestamp(first // 1000, UTC):%Y-%m-%d %H:%M:%S}"
    tags = {
        key.lower(): text
        for key, text in (video.stream.metadata | video.container.metadata).items()
    }
    return tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", "")
