"""Open a video file safely, and read its packets past any damage."""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from typing import Any, Self

import av

from bgdask.io import limits, names
from bgdask.io.location import locate
from bgdask.io.recording import NoVideo, Unusable
from bgdask.io.watchdog import watched

# Playlists and concat scripts are not here, and with no protocol allowed nothing else opens.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,live_flv,dhav,h264,hevc,mjpeg,mpjpeg,jpeg_pipe,m4v,"
    "mpegvideo,ivf,mxf,nut,ogg,yuv4mpegpipe,dv,mp3,aac,wav,flac,ac3,amr"
)
_OPTIONS = {"format_whitelist": _FORMATS, "max_pixels": str(2 * limits.MAX_SIDE**2)}
_DESCRIBED = frozenset({"mp4", "mov", "mkv", "webm"})
"""Their headers describe the video, so FFmpeg need not decode some of it on opening."""
_SEEK_BYTES = frozenset(
    {"mpegts", "mpeg", "h264", "hevc", "mjpeg", "jpeg_pipe", "m4v", "mpegvideo"}
)
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"<?xml", b"<MPD", b"v=0", b"file ")
_MAX_ERRORS = 1000


class Video:
    """An open file and its video stream."""

    def __init__(self, url: str) -> None:
        where = locate(url)
        # An object store has time limits of its own, and longer ones.
        self._watched = watched if where.path else nullcontext()
        self.errors: list[str] = []
        options = _OPTIONS | {"protocol_whitelist": "file" if where.path else "none"}
        if names.suffix(url) in _DESCRIBED:
            options["skip_frame"] = "all"
        with ExitStack() as stack:
            file = url if where.path else stack.enter_context(where.open())
            try:
                with self._watched:
                    opened = av.open(file, "r", options=options, metadata_errors="replace")
            except av.FFmpegError as error:
                raise Unusable(_why_not(url, error)) from None
            self.container = stack.enter_context(opened)
            self.format = self.container.format.name.partition(",")[0]
            self.stream: Any = _video_stream(self.container)
            self.codec: Any = self.stream.codec_context
            self.codec.thread_count = 1
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def prepare(self, *, strict: bool) -> None:
        """Set the decoder up. A strict one raises an error where it could have concealed it."""
        options = {"max_pixels": _OPTIONS["max_pixels"], "flags": "+output_corrupt"}
        if self.codec.name == "h264":
            options["strict"] = "strict"  # Else it may guess too short a delay, and drop frames.
        elif strict:
            options["err_detect"] = "explode"
        self.codec.options = options

    def packets(self, *, every_stream: bool = False) -> Iterator[Any]:
        """The packets from here on. What goes wrong on the way is added to `errors`."""
        streams = () if every_stream else (self.stream,)
        for _ in range(_MAX_ERRORS):
            packets = self.container.demux(*streams)
            try:
                while True:
                    with self._watched:
                        packet = next(packets, None)
                    if packet is None:
                        return
                    if packet.size:
                        yield packet
            except av.FFmpegError as error:
                self.errors.append(str(error.strerror))

    def decode(self, packet: Any) -> list[av.VideoFrame]:
        with watched:
            return self.codec.decode(packet)

    def seek(self, position: int, timestamp: int) -> None:
        with self._watched:
            if self.format in _SEEK_BYTES:
                self.container.seek(position, unsupported_byte_offset=True)
            else:
                self.container.seek(timestamp, stream=self.stream)


def _video_stream(container: Any) -> Any:
    cover = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if not stream.disposition & cover]
    if not streams and container.streams.audio:
        raise NoVideo("it holds sound but no video")
    if not streams:
        raise Unusable("it holds no video stream")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise Unusable("FFmpeg has no decoder for its video")
    stream = max(streams, key=lambda each: (each.frames != 1, each.width * each.height))
    limits.check_size(stream.width, stream.height)
    limits.check_frames(stream.frames)
    return stream


def _why_not(url: str, error: av.FFmpegError) -> str:
    head = locate(url).read_range(0, 64).removeprefix(b"\xef\xbb\xbf")
    if not head:
        return "the file is empty"
    if head.lstrip().startswith(_PLAYLISTS):
        return "it is a playlist or a concat script, which is refused"
    if head[4:8] == b"ftyp":
        return "its MP4 index (moov atom) is missing or damaged; was the recording cut short?"
    return f"it is not a video in a supported format ({error.strerror})"
