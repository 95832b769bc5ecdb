"""Index a video file."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io.files.location import locate
from bgdask.io.footage import limits, view
from bgdask.io.footage.recording import GAP_SECONDS, LOST, NoVideo, Segment, Source, Unusable
from bgdask.io.footage.video import mp4, timestamps
from bgdask.io.footage.video.demux import Video
from bgdask.io.footage.video.faults import faults, mark_broken_packs, with_lost_end
from bgdask.io.footage.video.scan import NONE, Scan, scan, shown_order
from bgdask.io.footage.video.timestamps import Timing
from bgdask.settings import ASSUMED_FPS

_DECODE_TIMES = frozenset({"avi", "asf", "dhav", "hxvs", "ivf"})
"""These formats, like raw streams, do not say in which order frames are shown."""
_COUNTED = frozenset({"avi", "ser", "yuv4mpegpipe"})
"""These have a rate in their header, and no timestamps."""
_MARK_EVERY = 48


class Stated(NamedTuple):
    """What is known of a video's pace from outside it."""

    fps: float | None
    """The user's rate."""
    seconds: float | None
    """How long its name says that it lasts."""


class Indexed(NamedTuple):
    segments: list[Segment]
    faults: list[str]
    created: str
    """The start time in its metadata."""


def index_video(source: Source, stated: Stated) -> Indexed:
    """All of a file's tracks. It is unusable only if they all are."""
    header = _header(source)
    found, track, tracks = Indexed([], [], ""), 0, 1
    errors: list[Exception] = []
    while track < tracks:
        try:
            with Video(source.url, track, header) as video:
                tracks = len(video.tracks)
                segments, wrong, created = _index_track(video, source, stated)
            found.segments.extend(segments)
            found = found._replace(created=found.created or created)
        except (Unusable, av.FFmpegError) as error:
            errors, wrong = [*errors, error], [str(error)]
        found.faults.extend(f"track {track + 1}: {each}" if tracks > 1 else each for each in wrong)
        track += 1
    if found.segments:
        return found
    with suppress(OSError), locate(source.url).open() as file:
        if mp4.is_header(file.read(limits.MAX_HEADER_BYTES)) and source.header:
            raise NoVideo("stream headers")
    raise errors[0]


def _header(source: Source) -> bytes:
    """What must be read before the file, if it is a fragment."""
    where = locate(source.url)
    if not source.header:
        return b""
    with where.open() as file:
        if not mp4.is_fragment(file.read(8)):
            return b""
    with (where.parent / source.header).open() as file:
        header = file.read(limits.MAX_HEADER_BYTES + 1)
    if len(header) > limits.MAX_HEADER_BYTES or not mp4.is_header(header):
        raise Unusable(f"it is a fragment of a stream, and {source.header} is no stream's header")
    return header


def _index_track(video: Video, source: Source, stated: Stated) -> Indexed:
    own, reordered = _own_rate(video), video.codec.has_b_frames
    found = scan(video)
    mark_broken_packs(video, found.packets)
    timing = with_lost_end(video, found, _timing(video, found, own, reordered))
    wrong = list(faults(video, found, timing))
    rate, doubt = _true_rate(video, timing, own, stated, sound=not wrong)
    if rate:
        stretch = float(own or ASSUMED_FPS) / rate
        timing = Timing(timing.packet, timing.seconds * stretch, timing.last * stretch)
    if timing.seconds[-1] > limits.MAX_SECONDS:
        raise Unusable("its timestamps span over ten years")
    timing = timing._replace(seconds=timing.seconds + _delay(video))
    timed = bool(own) or not video.is_raw or (rate is not None and not stated.fps)
    more = {"timed": timed, "doubt": doubt, "track": video.track, "header": video.header}
    segments = _segments(source, found, timing, _marks(found.packets, video.loose), more)
    return Indexed(list(segments), wrong, _start_text(video, found))


def _own_rate(video: Video) -> Fraction | None:
    rate = video.codec.framerate if video.is_raw else video.stream.guessed_rate
    return Fraction(rate.numerator, rate.denominator) if rate and 0.001 <= rate <= 1000 else None


def _true_rate(
    video: Video, timing: Timing, own: Fraction | None, stated: Stated, *, sound: bool
) -> tuple[float | None, str]:
    """The rate that wins over the header's, if any does, and what the user should know of it."""
    rate = len(timing.packet) / (timing.seconds[-1] + timing.last)
    if not (video.is_raw or video.format in _COUNTED):
        unused = stated.fps and abs(rate / stated.fps - 1) > 0.02
        return None, "--fps is not used, as the frames have timestamps" if unused else ""
    if stated.fps or not (stated.seconds and video.is_raw):
        return stated.fps, ""
    frames, seconds = len(timing.packet), stated.seconds
    if abs(frames / rate - seconds) <= max(2, 0.02 * seconds):  # A name is rounded at both ends.
        return None, ""
    if not (sound and 0.5 <= frames / seconds <= 120):
        return (
            None,
            "the frames do not fill the times in the name; if the rate is wrong, give --fps",
        )
    doubt = "the rate is from the start and end in the name, not from the header; or give --fps"
    return frames / seconds, doubt if own else ""


def _delay(video: Video) -> float:
    """Seconds by which the track starts after the first of its file's."""
    if len(video.tracks) == 1 or None in (each.start_time for each in video.tracks):
        return 0
    starts = [float(each.start_time * each.time_base) for each in video.tracks]
    delay = starts[video.track] - min(starts)
    return delay if GAP_SECONDS <= delay < 86400 else 0


def _timing(video: Video, found: Scan, stated: Fraction | None, reordered: bool) -> Timing:
    packets = found.packets
    tick, period = float(video.stream.time_base), 1 / float(stated or ASSUMED_FPS)
    times = np.full(len(packets), np.nan)
    if not video.is_raw:
        times = timestamps.repaired(
            packets, tick, period, joinable=video.format in ("mpegts", "mpeg")
        )
    if video.format == "dhav":
        times = timestamps.without_clock_changes(times, packets["pts"] * tick, period)
    order = np.flatnonzero(packets["hidden"] == 0)
    if not len(order):
        raise Unusable("it holds no frames")
    in_decoding_order = video.is_raw or video.format in _DECODE_TIMES
    unordered = in_decoding_order or bool(np.isnan(times).any())
    fields = found.interlaced and video.codec.name == "h264" and video.format != "mov"
    if (reordered and unordered) or fields:
        decoded = _decoded_order(video, order, packets)
        if in_decoding_order:
            times[decoded] = times[np.sort(decoded)]
        order = decoded
    elif not unordered:
        order = order[np.argsort(times[order], kind="stable")]
    last = period if video.is_raw else found.last_duration * tick or period
    timing = Timing(order, timestamps.filled(times[order], period), last)
    timing = timestamps.with_lost_rows(timing, packets)
    even = np.arange(len(timing.packet), dtype=np.float64) * period
    if video.loose and abs(timing.seconds - even).max() < 2.5 * period:
        return Timing(timing.packet, even, period)  # Most of its times are FFmpeg's guesses.
    return timestamps.steadied(timing, tick, stated)


def _decoded_order(
    video: Video, all_: NDArray[np.int64], packets: NDArray[np.void]
) -> NDArray[np.int64]:
    """The packets in the order shown, as only the decoder knows it.

    In a sound file, one that gives no frame is a second field or a filler, and gets no row.
    """
    order, damaged = shown_order(video)
    order = order[np.isin(order, all_)]
    silent = np.setdiff1d(all_, order)
    if len(order) and not damaged and not packets["damage"].any():
        silent = silent[silent < order.min()]
    return np.insert(order, np.searchsorted(np.maximum.accumulate(order), silent), silent)


def _segments(
    source: Source, found: Scan, timing: Timing, marks: NDArray[np.int64], more: dict[str, Any]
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
                deep=part.deep,
                **more,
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
