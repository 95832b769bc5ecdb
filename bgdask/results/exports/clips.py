"""A clip of each event, made of the recordings' own packets."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.video.frame import PictureType
from numpy.typing import NDArray

from bgdask.io.archive.discover import fingerprint
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import GAP_SECONDS, LOST, NS, Segment, Unusable
from bgdask.io.footage.video.decode import Tape
from bgdask.io.store.camera import StoredCamera
from bgdask.results.exports.output import Export, named, whole
from bgdask.results.exports.video import TICK, frames_of, write_video
from bgdask.results.search import Answer

PAD_SECONDS = 2
_IN_BAND = {"h264", "hevc"}
"""Their parameters can travel with the frames, so files that differ in them can be joined."""
_CONTAINERS = {
    **dict.fromkeys([*_IN_BAND, "mpeg4", "av1", "vp9"], ("mp4", ".mp4")),
    **dict.fromkeys(["vp8", "mjpeg", "mpeg1video", "mpeg2video", "ffv1"], ("matroska", ".mkv")),
}
"""ASF takes the old codecs of AVI and WMV files."""


class _Part(NamedTuple):
    """The packets that one recording gives to a clip."""

    segment: Segment
    packets: NDArray[np.int64]
    """In the order in which they are shown."""
    ticks: NDArray[np.int64]
    """When each is shown, and then when the last ends."""
    codec: str
    parameters: bytes

    @property
    def kind(self) -> tuple[Any, ...]:
        """Parts of one kind can share a file."""
        return self.codec, self.segment.orientation, self.codec in _IN_BAND or self.parameters


def plan(answer: Answer, folder: Path) -> Iterator[Export]:
    firsts = answer.events["first"].tolist()
    for rows, first in zip(answer.event_rows(PAD_SECONDS), firsts, strict=True):
        yield Export(
            len(rows), partial(_write, answer.camera, rows, named(answer, folder, first, ".mp4"))
        )


def _write(camera: StoredCamera, rows: range, path: Path) -> list[Path]:
    """Images, kept frames and damaged footage have no sound packets to copy, and are encoded."""
    try:
        if any(hole.kind == "lost" for hole in camera.holes(rows)):
            raise Unusable
        parts = [_part(placed) for placed in camera.timeline.parts(rows)]
        groups = [list(group) for _, group in groupby(parts, lambda part: part.kind)]
        stems = [f"{path.stem}_part{number}" for number, _ in enumerate(groups, 1)]
        paths = [path.with_stem(stem) for stem in stems] if groups[1:] else [path]
        return list(map(_copy, groups, paths))
    except (Unusable, OSError, av.FFmpegError, ValueError):
        return write_video(path, camera, rows, frames_of(camera, rows))


def _part(placed: PlacedSegment) -> _Part:
    """The segment's packets, and all that they need."""
    segment = placed.at_hand()
    table = segment.frames
    if segment.images or fingerprint(locate(segment.source).stat()) != segment.fingerprint:
        raise Unusable
    entry = int(table.entry[placed.skip : placed.skip + placed.rows].min())
    with _tape(segment) as tape:
        codec, parameters = tape.video.codec.codec.canonical_name, tape.video.codec.extradata
        if not _is_whole_picture(tape, entry):
            entry = int(table.entry[table.entry < entry].max(initial=table.entry.min()))
    rows = np.flatnonzero((table.entry >= entry) & (table.packet != LOST))
    rows = rows[: _clean_cut(table.packet[rows], int(rows.searchsorted(placed.skip + placed.rows)))]
    if not len(rows):
        raise Unusable
    end = (
        segment.offsets(rows[-1] + 1)
        if rows[-1] + 1 < segment.rows
        else round(segment.duration * NS)
    )
    waits = np.diff(segment.offsets(rows), append=end) / NS
    waits = waits.clip(max=max(GAP_SECONDS, 2 * np.median(waits)))  # No player waits out a gap.
    ticks = np.rint(np.cumsum([0, *waits]) / float(TICK)).astype(np.int64)
    return _Part(segment, table.packet[rows], ticks, codec, parameters)


@contextmanager
def _tape(segment: Segment) -> Iterator[Tape]:
    tape = Tape(segment, strict=False)
    try:
        yield tape
    finally:
        tape.video.close()


def _is_whole_picture(tape: Tape, entry: int) -> bool:
    """Some encoders flag as a keyframe what only begins to refresh the picture."""
    packets = [packet for _, packet in tape.read(entry, entry)]
    pictures = [picture for packet in [*packets, None] for picture in tape.video.decode(packet)[0]]
    return any(picture.pict_type == PictureType.I for picture in pictures)


def _clean_cut(packets: NDArray[np.int64], least: int) -> int:
    """The fewest frames, from `least` up, that are all sent before any of the rest."""
    before, after = np.maximum.accumulate(packets), np.minimum.accumulate(packets[::-1])[::-1]
    cuts = 1 + np.flatnonzero(before[:-1] < after[1:])
    return int(cuts[cuts >= least].min(initial=len(packets)))


def _copy(parts: list[_Part], path: Path) -> Path:
    """Times come from the index, which has mended whatever the files' own timestamps lack."""
    container, suffix = _CONTAINERS.get(parts[0].codec, ("asf", ".asf"))
    path = path.with_suffix(suffix)
    starts = np.cumsum([0, *(part.ticks[-1] for part in parts)])
    shown = [
        start + part.ticks[:-1][np.argsort(part.packets)]
        for start, part in zip(starts, parts, strict=False)
    ]
    pts = np.concatenate(shown)
    dts = np.sort(pts) - (np.sort(pts) - pts).max()
    times = zip(
        pts.tolist(), dts.tolist(), np.diff(dts, append=dts[0] + starts[-1]).tolist(), strict=True
    )
    in_band = len({part.parameters for part in parts}) > 1
    with whole(path) as draft, av.open(str(draft), "w", format=container) as output:
        for part in parts:
            for packet in _packets(part, output, in_band):
                packet.stream, packet.time_base = output.streams[0], TICK
                packet.pts, packet.dts, packet.duration = next(times)
                output.mux(packet)
    return path


def _packets(part: _Part, output: Any, in_band: bool) -> Iterator[Any]:
    """The part's packets in the file's order. The first part gives `output` its stream."""
    wanted = set(part.packets.tolist())
    with _tape(part.segment) as tape:
        source, made = tape.video.stream, None
        if not output.streams:
            made = output.add_stream_from_template(source, opaque=True)
        name = f"{part.codec}_mp4toannexb" if in_band else "null"
        change = BitStreamFilterContext(name, source, made)
        if made is not None:  # The tag that the source gave the codec may not suit our container.
            made.time_base, made.codec_context.codec_tag = TICK, "\0" * 4
        for number, packet in tape.read(min(wanted), max(wanted)):
            if number in wanted:
                wanted.remove(number)
                yield from change.filter(packet)
    if wanted:
        raise Unusable
