"""Small recordings for the tests of reading an archive."""

from contextlib import ExitStack
from itertools import count

import av
import numpy as np

from bgdask.demo.street import Street
from bgdask.io.archive.cameras import group
from bgdask.io.archive.discover import discover
from bgdask.io.archive.doubts import without_counters
from bgdask.io.archive.index import index_recording
from bgdask.io.archive.names import overlap_camera
from bgdask.io.archive.placing import place
from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.timeline import Timeline
from bgdask.io.footage.frames import Frame
from bgdask.settings import Settings

QUIET_X265 = {"x265-params": "log-level=none:pools=none:frame-threads=1", "preset": "ultrafast"}
FORMATS = {
    "h264.mp4": {},
    "open_gop.MP4": {"x264-params": "open-gop=1:b-adapt=0"},
    "refresh.mp4": {"x264-params": "intra-refresh=1"},
    "h264.mov": {},
    "h264.MKV": {},
    "h264.avi": {},
    "h264.ts": {},
    "open_gop.ts": {"x264-params": "open-gop=1:b-adapt=0"},
    "h264.mpg": {},
    "h264.asf": {},
    "h264.flv": {},
    "raw.h264": {},
    "open_gop.h264": {"x264-params": "open-gop=1:b-adapt=0"},
    "plain.264": {"container": "h264", "bf": 0},
    "hevc.mp4": {"codec": "libx265", **QUIET_X265},
    "raw.h265": {"codec": "libx265", "container": "hevc", **QUIET_X265},
    "mpeg4.avi": {"codec": "mpeg4", "bf": 2},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": 2},
    "wmv2.wmv": {"codec": "wmv2"},
    "vp8.webm": {"codec": "libvpx", "deadline": "realtime"},
    "vp9.webm": {"codec": "libvpx-vp9", "deadline": "realtime", "cpu-used": 8},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "raw.mjpeg": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
}


def street(seconds=2, seed=0, width=160, height=120, **more):
    return Street(width=width, height=height, seconds=seconds, seed=seed, **more)


def index(*footage, **options):
    settings = Settings.of(**options)
    return [
        index_recording(source, settings)
        for source in discover(footage, settings.name_format).sources
    ]


def laid(segments, judge=lambda _: None):
    """The timeline of the first camera that some segments of one view make."""
    return Timeline(place(without_counters(list(segments)), judge).placements)


def footage_of(timeline, rows):
    return FrameReader(timeline.cut(rows))


def cameras(*footage, **options):
    """Each camera's timeline, by its name."""
    segments = [
        segment for recording in index(*footage, **options) for segment in recording.segments
    ]
    names = group(segments, Settings.of(**options))
    found = {}
    for view in sorted(set(names.values())):
        rest, numbers = without_counters([s for s in segments if names[s.key] == view]), count(1)
        while rest:
            placements, _, rest = place(rest, lambda _: None)
            found[overlap_camera(view, next(numbers))] = Timeline(placements)
    return found


def pixels(frames):
    return [frame and np.concatenate([plane.ravel() for plane in frame]) for frame in frames]


def read(footage, rows=None):
    return pixels(footage.read(np.arange(len(footage)) if rows is None else np.array(rows)))


def same(ours, theirs):
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))


def plainly_decoded(path):
    """Every frame that FFmpeg gives, going on after each error."""
    frames = []
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for packet in container.demux(video=0):
            try:
                frames += pixels(map(Frame.from_av, packet.decode()))
            except av.FFmpegError:
                continue
    return frames


def remux(source, target, *, keep=lambda number: True, retime=None, prepare=None, **options):
    """Copy some packets of a video, without decoding them."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(source)) as old, av.open(str(target), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        if prepare:
            prepare(new, stream)
        packets = [packet for packet in old.demux(video=0) if packet.size]
        packets = [packet for number, packet in enumerate(packets) if keep(number)]
        start = packets[0].pts
        for packet in packets:
            packet.pts, packet.dts = packet.pts - start, packet.dts - start
            if retime:
                retime(packet)
            packet.stream = stream
            new.mux(packet)
    return target


def with_tracks(target, sources):
    """One file with the video of each of several."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        olds = [stack.enter_context(av.open(str(source))) for source in sources]
        new = stack.enter_context(av.open(str(target), "w"))
        streams = [new.add_stream_from_template(old.streams.video[0]) for old in olds]
        for packets in zip(*(old.demux(video=0) for old in olds), strict=False):
            for packet, stream in zip(packets, streams, strict=True):
                if packet.size:
                    packet.stream = stream
                    new.mux(packet)
    return target


def encode_deep(path, frames, fps=25):
    """Grey uint16 frames, losslessly."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        height, width = frames[0].shape
        stream = output.add_stream("ffv1", fps, width=width, height=height, pix_fmt="gray16le")
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray16le")))
        output.mux(stream.encode())
    return path
