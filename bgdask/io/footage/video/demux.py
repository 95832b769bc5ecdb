"""Open a video file safely, and read its packets past any damage."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from typing import Any, Self

import av

from bgdask.io.files.location import locate
from bgdask.io.footage import limits
from bgdask.io.footage.recording import NoVideo, Unusable
from bgdask.io.footage.video.mp4 import check_claims
from bgdask.io.footage.watchdog import watched

# Playlists and concat scripts are not here, and with no protocol allowed nothing else opens.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,live_flv,dhav,h264,hevc,mjpeg,mpjpeg,jpeg_pipe,m4v,"
    "mpegvideo,ivf,mxf,nut,ogg,yuv4mpegpipe,dv,mp3,aac,wav,flac,ac3,amr"
)
_OPTIONS = {"format_whitelist": _FORMATS, "max_pixels": str(limits.MAX_PIXELS)}
_NO_PROBING = {"skip_frame": "all", "probesize": "32"}
"""For MP4 and Matroska, whose headers say all that FFmpeg would decode some frames to learn."""
_SEEK_BYTES = frozenset(
    {"mpegts", "mpeg", "h264", "hevc", "mjpeg", "jpeg_pipe", "m4v", "mpegvideo"}
)
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"<?xml", b"<MPD", b"v=0", b"file ")
_MAX_ERRORS = 1000
# Decoders also log errors about harmless oddities, such as a camera's private data.
_DAMAGE = re.compile(
    r"co located POCs|issing reference|reference picture missing|not find ref with|^overread|"
    r"overflow|error (count|dc|y=|while decoding MB)|outside the valid range|damaged"
)


class Video:
    """An open file and its video stream."""

    def __init__(self, url: str) -> None:
        _hear_errors()
        self.url, where = url, locate(url)
        self._log: list[tuple[int, str, str]] = []
        self.errors: list[str] = []
        """What the demuxer has found wrong. Some skip damage, or stop early, and only log it."""
        # An object store has time limits of its own, and longer ones.
        self._watched = watched if where.path else nullcontext()
        with ExitStack() as stack:
            self.file = stack.enter_context(where.open())
            self.head = self.file.read(256)
            if self.head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
                check_claims(self.file)
            self.file.seek(0)
            options = _OPTIONS | {"protocol_whitelist": "file" if where.path else "none"}
            if self.head[4:8] == b"ftyp" or self.head.startswith(b"\x1a\x45\xdf\xa3"):
                options |= _NO_PROBING
            file = url if where.path else self.file
            try:
                opened = self._reading(_open, file, options)
            except av.FFmpegError as error:
                raise Unusable(_why_not(self.head, error)) from None
            self.container = stack.enter_context(opened)
            self.format = self.container.format.name.partition(",")[0]
            self.loose = self.format == "mpeg"
            """Whether its packets' positions are often missing, and change with a seek."""
            self.stream: Any = _video_stream(self.container)
            self.codec: Any = self.stream.codec_context
            self.codec.thread_count = 1
            self.close = stack.pop_all().close
        self._note_errors()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def prepare(self, *, strict: bool) -> None:
        """Set the decoder up. A strict one raises an error where it could have concealed it."""
        options = {"max_pixels": _OPTIONS["max_pixels"]}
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
                    packet = self._reading(next, packets, None)
                    if self._log:
                        self._note_errors()
                    if packet is None:
                        return
                    if packet.size:
                        yield packet
            except av.FFmpegError as error:
                self.errors.append(str(error.strerror))

    def decode(self, packet: Any) -> tuple[list[av.VideoFrame], bool]:
        """The pictures that come out, and whether the decoder found the packet damaged."""
        try:
            with watched, av.logging.Capture() as log:
                pictures = self.codec.decode(packet)
        except av.FFmpegError:
            return [], True
        return pictures, bool(log) and any(_DAMAGE.search(text) for _, _, text in log)

    def seek(self, position: int, timestamp: int) -> None:
        if self.format in _SEEK_BYTES:
            self._reading(self.container.seek, position, unsupported_byte_offset=True)
        else:
            self._reading(self.container.seek, timestamp, stream=self.stream)

    def _reading(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with self._watched, av.logging.Capture() as log:
            result = call(*arguments, **options)
        self._log += log
        return result

    def _note_errors(self) -> None:
        own = self.container.format.name
        for level, name, text in self._log:
            if name == own and level <= av.logging.ERROR and len(self.errors) < _MAX_ERRORS:
                self.errors.append(text.strip())
        self._log.clear()


def packet_of(data: Any) -> Any:
    """A copy with the padding that decoders read, which `av.Packet(data)` would lack."""
    packet = av.Packet(memoryview(data).nbytes)
    packet.update(data)
    return packet


def _open(file: Any, options: dict[str, str]) -> Any:
    try:
        return av.open(file, "r", options=options)
    except UnicodeDecodeError:  # Only a PyAV that takes `metadata_errors` raises this.
        if not isinstance(file, str):
            file.seek(0)
        lenient: dict[str, Any] = {"metadata_errors": "replace"}
        return av.open(file, "r", options=options, **lenient)


def _hear_errors() -> None:
    if av.logging.get_level() is None:
        logging.getLogger("libav").addHandler(logging.NullHandler())
        av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)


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
    stream = max(streams, key=lambda each: (each.frames != 1, each.codec_context.width))
    limits.check_size(stream.codec_context.width, stream.codec_context.height)
    limits.check_frames(stream.frames)
    return stream


def _why_not(head: bytes, error: av.FFmpegError) -> str:
    if not head:
        return "the file is empty"
    if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(_PLAYLISTS):
        return "it is a playlist or a concat script, which is refused"
    if head[4:8] == b"ftyp":
        return "its MP4 index (moov atom) is missing or damaged; was the recording cut short?"
    return f"it is not a video in a supported format ({error.strerror})"
