"""A folder of images from which the recorder deletes the old ones. Their rows must stay."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bgdask.io.archive import clock, names
from bgdask.io.archive.discover import folder_of
from bgdask.io.archive.images import file_names
from bgdask.io.footage.recording import LOST, NS, Recording, Segment, Source, Unusable
from bgdask.settings import Settings


def what_stays(stored: Recording, source: Source, settings: Settings) -> tuple[Segment, ...]:
    """If images have been deleted, the stored segments up to the first that is changed or late."""
    now = dict(zip(source.images, source.image_fingerprints, strict=True))
    if not now or all(name in now for segment in stored.segments for name in _names(segment)):
        return ()
    new = remainder(source, stored.segments).images
    late = min(filter(None, (_time(source, name, settings) for name in new)), default=None)
    for number, segment in enumerate(stored.segments):
        in_time = _rows_before(segment, late)
        fingerprints = np.frombuffer(segment.image_fingerprints, "<u4").tolist()
        for row, (name, fingerprint) in enumerate(zip(_names(segment), fingerprints, strict=True)):
            if now.get(name, fingerprint) != fingerprint or row >= in_time:
                return stored.segments[:number] + ((_cut(segment, row),) if row else ())
    return stored.segments


def remainder(source: Source, kept: tuple[Segment, ...]) -> Source:
    """The images that the kept segments do not hold."""
    held = {name for segment in kept for name in _names(segment)}
    fingerprints = dict(zip(source.images, source.image_fingerprints, strict=True))
    new = tuple(name for name in source.images if name not in held)
    fingerprint = "/".join([source.fingerprint.partition("/")[0], *new[:1], *new[-1:]])
    return Source(source.url, fingerprint, new, tuple(fingerprints[name] for name in new))


def joined(source: Source, kept: tuple[Segment, ...], added: Recording | None) -> Recording:
    """The whole recording: the kept segments, and then those of the remainder."""
    segments = kept + tuple(
        _after(kept[-1], segment) for segment in (added.segments if added else ())
    )
    earlier = "some earlier images were unreadable" if any(segment.lost for segment in kept) else ""
    reason = "; ".join(filter(None, [earlier, added.reason if added else ""]))
    return Recording(
        source.url, source.fingerprint, "partial" if reason else "ok", reason, segments
    )


def _after(last: Segment, segment: Segment) -> Segment:
    """A segment of the remainder, with frames and seconds counted from the recording's start."""
    start = last.start + last.duration
    if segment.clock is not None and last.clock is not None and segment.clock != last.clock:
        start = (segment.clock - last.clock) / NS
    return replace(
        segment,
        first=last.first + last.rows + segment.first,
        start=start + segment.start,
        clock=last.clock,
    )


def _time(source: Source, name: str, settings: Settings) -> int | None:
    with suppress(Unusable):
        path = names.stem(f"{folder_of(source.url)}/{name}")
        if found := clock.from_name(path, settings):
            return found.clock
    return None


def _rows_before(segment: Segment, time: int | None) -> int:
    if time is None or segment.clock in (None, time):
        return segment.rows
    since = time - (segment.clock or 0) - round(segment.start * NS)
    return bisect_left(range(segment.rows), since, key=segment.offsets)


def _names(segment: Segment) -> list[str]:
    first = int(segment.frames.entry[0])
    return file_names(segment.images)[first : first + segment.rows]


def _cut(segment: Segment, rows: int) -> Segment:
    return replace(
        segment,
        rows=rows,
        lost=int(np.sum(segment.frames.packet[:rows] == LOST)),
        duration=rows * segment.period if segment.steady else int(segment.offsets(rows)) / NS,
        gaps=tuple(gap for gap in segment.gaps if gap < rows),
        image_fingerprints=segment.image_fingerprints[: 4 * rows],
    )
