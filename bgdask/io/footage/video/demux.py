"""Open a video file safely, and read its packets past any damage."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from typing import Any, Self

import av

from bgdask.io.files.location import locate
from bgdask.io.footage import limits
from bgdask.io.footage.recording import NoVideo, Segment, Unusable
from bgdask.io.footage.video.mp4 import after, check_claims, is_fragment
from bgdask.io.footage.watchdog import watched

# Playlists and concat scripts are not here, and with no protocol allowed nothing else opens.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,live_flv,dhav,hxvs,h264,hevc,mjpeg,mpjpeg,jpeg_pipe,m4v,"
    "mpegvideo,ser,ivf,mxf,nut,ogg,yuv4mpegpipe,dv,mp3,aac,wav,flac,ac3,amr"
)
_OPTIONS = {"format_whitelist": _FORMATS, "max_pixels": str(limits.MAX_PIXELS)}
_NO_PROBING = {"skip_frame": "all", "probesize": "32"}
"""For MP4 and Matroska, whose headers say all that FFmpeg would decode some frames to learn."""
_RAW = frozenset({"h264", "hevc", "mjpeg", "mpjpeg", "jpeg_pipe", "m4v", "mpegvideo"})
_SEEK_BYTES = _RAW - {"mpjpeg"} | {"mpegts", "mpeg"}
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"<?xml", b"<MPD", b"v=0", b"file ")
_MAX_ERRORS = 1000
# Decoders also log errors about harmless oddities, such as a camera's private data.
_DAMAGE = re.compile(
    r"co located POCs|issing reference|reference picture missing|not find ref with|^overread|"
    r"overflow|error (count|dc|y=|while decoding MB)|outside the valid range|damaged"
)


class Video:
    """An open file and one of its video streams. `Segment` explains `track` and `header`."""

    def __init__(self, url: str, track: int = 0, header: bytes = b"") -> None:
        _hear_errors()
        self.url, self.track, self.header, where = url, track, header, locate(url)
        self._log: list[tuple[int, str, str]] = []
        self.errors: list[str] = []
        """What the demuxer has found wrong. Some skip damage, or stop early, and only log it."""
        # An object store has time limits of its own, and longer ones.
        self._watched = watched if where.path else nullcontext()
        with ExitStack() as stack:
            self.file = stack.enter_context(where.open())
            self.file = after(header, self.file) if header else self.file
            self.head = self.file.read(1024)
            if self.head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
                check_claims(self.file)
            self.file.seek(0)
            by_name = where.path and not header
            options = _OPTIONS | {"protocol_whitelist": "file" if by_name else "none"}
            if self.head[4:8] == b"ftyp" or self.head.startswith(b"\x1a\x45\xdf\xa3"):
                options |= _NO_PROBING
            file = url if by_name else self.file
            try:
                opened = self._reading(_open, file, options)
            except av.FFmpegError as error:
                raise Unusable(_why_not(self.head, error)) from None
            self.container = stack.enter_context(opened)
            self.format = self.container.format.name.partition(",")[0]
            self.is_raw = self.format in _RAW
            """Whether it is a bare stream, without timestamps."""
            self.loose = self.format == "mpeg"
            """Whether its packets' positions are often missing, and change with a seek."""
            self.tracks = _tracks(self.container)
            self.stream: Any = _checked(self.tracks, track)
            self.codec: Any = self.stream.codec_context
            self.codec.thread_count = 1
            self.close = stack.pop_all().close
        self._note_errors()

    @classmethod
    def of(cls, segment: Segment) -> Self:
        return cls(segment.source, segment.track, segment.header)

    def again(self) -> Self:
        """The same stream, opened anew."""
        return type(self)(self.url, self.track, self.header)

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


def _tracks(container: Any) -> list[Any]:
    """The video streams, widest first. Covers and thumbnails are not among them."""
    stills = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & stills]
    if not streams and container.streams.audio:
        raise NoVideo("it holds sound but no video")
    if not streams:
        raise Unusable("it holds no video stream")
    known = [stream for stream in streams if stream.codec_context is not None]
    if not known:
        raise Unusable("FFmpeg has no decoder for its video")
    main = max(known, key=lambda each: (each.frames != 1, each.codec_context.width))
    others = (each for each in streams if each.index != main.index)
    return [main, *(each for each in others if each.frames != 1 or main.frames == 1)]


def _checked(tracks: list[Any], track: int) -> Any:
    limits.check_tracks(len(tracks))
    if track >= len(tracks) or (stream := tracks[track]).codec_context is None:
        raise Unusable("FFmpeg has no decoder for its video")
    limits.check_size(stream.codec_context.width, stream.codec_context.height)
    limits.check_frames(stream.frames)
    return stream


def _why_not(head: bytes, error: av.FFmpegError) -> str:
    if not head:
        return "the file is empty"
    if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(_PLAYLISTS):
        return "it is a playlist or a concat script, which is refused"
    if is_fragment(head):
        return "it is a fragment of a stream, and the stream's init.mp4 is not beside it"
    if head[4:8] == b"ftyp":
        return "its MP4 index (moov atom) is missing or damaged; was the recording cut short?"
    return f"it is not a video in a supported format ({error.strerror})"
