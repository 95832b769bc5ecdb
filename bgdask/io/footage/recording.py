"""What indexing learns about a recording."""

import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

NS = 1_000_000_000
LOST = -1
BT709, BT601, BT2020 = 1, 6, 9
"""FFmpeg's codes for the matrices between YUV and RGB."""
GAP_SECONDS = 1.0
"""Less time than this missing between two frames is no gap."""

Condition = Literal["ok", "partial", "failed", "skipped"]
SegmentKey = tuple[str, str, int, int]


class Source(NamedTuple):
    """A recording that has been found but not yet opened."""

    url: str
    fingerprint: str
    """Changes whenever the file does."""
    images: tuple[str, ...] = ()
    """For a folder of frames, their names in order."""
    image_fingerprints: tuple[int, ...] = ()
    """For each of those, 32 bits that change when the file does."""
    header: str = ""
    """The name of the file beside it that describes the stream, should it be a fragment of one."""
    counted: bool = False
    """Whether the names in its folder put a counter after the time, where a zone could be."""


class FrameTable(NamedTuple):
    """When each row of a segment is shown, and how to get at it. Packets count in file order."""

    offset: NDArray[np.int64]
    """Nanoseconds since the segment's first row."""
    packet: NDArray[np.int64]
    """The packet that holds the row, or LOST."""
    entry: NDArray[np.int64]
    """The packet at which decoding must start to reach the row."""
    marks: NDArray[np.int64]
    """Keyframes that can be sought, as (packet, byte position, size, timestamp)."""

    def pack(self) -> bytes:
        # Differences of a steady recording repeat, and compress to almost nothing.
        steps = [np.diff(column, axis=0, prepend=0).T.ravel() for column in self]
        return zlib.compress(np.concatenate([[len(self.offset)], *steps]).astype("<i8").tobytes())


@lru_cache(maxsize=16)
def _unpack(packed: bytes) -> FrameTable:
    steps = np.frombuffer(zlib.decompress(packed), "<i8")
    end = 1 + 3 * steps[0]
    offset, packet, entry = steps[1:end].reshape(3, -1).cumsum(axis=1)
    return FrameTable(offset, packet, entry, steps[end:].reshape(4, -1).cumsum(axis=1).T)


class Content(NamedTuple):
    """Checksums of a video's coded pictures, which are the same in any container."""

    packets: int
    first: int
    all_but_last: int
    """The last packet of a file that is being written may be cut short."""
    whole: int


@dataclass(frozen=True, slots=True)
class Segment:
    """Consecutive frames of one size in a recording: nearly always the whole of it."""

    source: str
    fingerprint: str
    first: int
    """The number of its first frame in the recording."""
    rows: int
    lost: int
    """How many of the rows only the timestamps tell of."""
    shape: tuple[int, int]
    """Height and width, as a player shows them."""
    start: float
    """Seconds from the start of the recording."""
    duration: float
    steady: bool
    """Whether its rows are evenly spaced, so that their times need no table."""
    gaps: tuple[int, ...]
    """The rows just before which footage is missing."""
    digest: int
    """Equal for equal packets, or for equal images."""
    view: bytes
    """What it shows, for telling cameras apart."""
    table: bytes
    orientation: int = 1
    """How a player turns it, as an Exif code."""
    matrix: int = BT601
    """What turns its frames into true colours. The model needs none, and assumes BT.601."""
    timed: bool = True
    """False if its frame rate is only assumed."""
    images: bytes = b""
    """For a folder of frames, the names of all the files that were indexed with it, compressed."""
    image_fingerprints: bytes = b""
    """Those of its own rows' files."""
    image_digests: bytes = b""
    """A CRC-32 of each of those files."""
    pages: bytes = b""
    """If any of those files is a stack, each row's page. A stack is named once for each row."""
    track: int = 0
    """Which of its file's video streams it is of: 0 for the widest, then in the file's order."""
    header: bytes = b""
    """For a fragment of a stream, the header that must be read before it."""
    deep: bool = False
    """Whether its pixels have over 8 bits, and need a scale."""
    content: Content | None = None
    clock: int | None = None
    """When the recording starts, in UTC nanoseconds."""
    precision: float = 0
    """The unit in which the clock was given, in seconds."""
    repeat: int = 0
    """If clocks went back over that local time, the seconds until it came again."""
    origin: str = ""
    """Where the clock was read: `name`, `format` (the user's, of a name), `metadata` or `exif`."""
    zone: str = ""
    """The time zone in which it was read."""
    correction: int = 0
    """The nanoseconds that --clock-offset has added to it."""
    doubt: str = ""
    """A line for each reason why its times may be wrong, with the option that settles it."""
    damage: str = ""
    """What indexing found wrong with its recording."""

    @classmethod
    def of(
        cls,
        source: Source,
        first: int,
        seconds: NDArray[np.float64],
        packet: NDArray[np.int64],
        entry: NDArray[np.int64],
        marks: NDArray[np.int64],
        **more: Any,
    ) -> "Segment":
        """`seconds` holds the time of each row in the recording, and then the end of the last."""
        steps = np.diff(seconds)
        steady = bool(np.ptp(steps) < 1e-9)
        usual = np.sort(steps)[(len(steps) - 1) // 2]
        gaps = np.flatnonzero(steps[:-1] >= usual + max(GAP_SECONDS, 2 * usual)) + 1
        offset = np.rint((seconds[:-1] - seconds[0]) * NS).astype(np.int64)
        return cls(
            source.url,
            source.fingerprint,
            first=first,
            rows=len(packet),
            lost=int(np.sum(packet == LOST)),
            start=float(seconds[0]),
            duration=float(seconds[-1] - seconds[0]),
            steady=steady,
            gaps=tuple(gaps.tolist()),
            table=FrameTable(offset, packet, entry, marks).pack(),
            **more,
        )

    def offsets(self, rows: Any) -> Any:
        """Nanoseconds from its first row to one row, or to each of an array of them."""
        return (
            np.int64(rows * (self.period * NS) + 0.5) if self.steady else self.frames.offset[rows]
        )

    @property
    def key(self) -> SegmentKey:
        return self.source, self.fingerprint, self.first, self.track

    @property
    def period(self) -> float:
        return self.duration / self.rows

    @property
    def frames(self) -> FrameTable:
        return _unpack(self.table)


@dataclass(frozen=True, slots=True)
class Recording:
    """One video file, or one folder of numbered images."""

    source: str
    fingerprint: str
    state: Condition
    reason: str = ""
    segments: tuple[Segment, ...] = ()


class Unusable(Exception):
    """A recording gives no frames, for the reason in the message."""


class NoVideo(Unusable):
    """Nothing is wrong with the file. The message names its kind, such as `sound files`."""
