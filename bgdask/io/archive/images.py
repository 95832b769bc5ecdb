"""Index and read a series of images, or a stack."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive import clock, names
from bgdask.io.archive.clock import Clock
from bgdask.io.archive.discover import folder_of
from bgdask.io.archive.name_forms import stated_camera
from bgdask.io.files.location import Location
from bgdask.io.footage import limits, stills, view
from bgdask.io.footage.pictures import shape_of
from bgdask.io.footage.recording import LOST, NS, NoVideo, Segment, Source, Unusable
from bgdask.io.footage.stills import Layout, Still, StillDecoder
from bgdask.io.footage.video.decode import Decoded, Show, Shown
from bgdask.settings import ASSUMED_FPS, Settings
from bgdask.words import count

_NO_PAGE = -1


class _Row(NamedTuple):
    name: str
    still: Still
    clock: Clock | None


@lru_cache(maxsize=4)
def file_names(segment_images: bytes) -> list[str]:
    return os.fsdecode(zlib.decompress(segment_images)).split("/")


def decode_images(
    segment: Segment, rows: NDArray[np.int64], show: Show[Shown]
) -> Iterator[Decoded[Shown]]:
    """A file that now holds another picture is no longer the row's frame."""
    folder, files = folder_of(segment.source), file_names(segment.images)
    pages = np.frombuffer(segment.pages, "<i4").tolist() or [_NO_PAGE] * segment.rows
    digests = np.frombuffer(segment.image_digests, "<u4").tolist() or [None] * segment.rows
    with StillDecoder() as decoder:
        for row, number in zip(rows.tolist(), segment.frames.packet[rows].tolist(), strict=True):
            shown, page = None, None if pages[row] == _NO_PAGE else pages[row]
            with suppress(Unusable, OSError, av.FFmpegError):  # The caller notes the loss.
                if number != LOST:
                    picture = decoder.picture(
                        folder / files[number], page, digests[row], deep=segment.deep
                    )
                    if shape_of(picture, segment.orientation) == segment.shape:
                        shown = show(picture)
            yield shown, False


def index_images(
    source: Source, settings: Settings
) -> tuple[list[Segment], list[str], Clock | None]:
    """A series' segments, what is wrong with it, and when its first picture was taken."""
    limits.check_frames(len(source.images))
    folder = folder_of(source.url)
    rows, digest, period, faults = _read(folder, _named(folder, source, settings))
    if unreadable := [f"{row.name}: {row.still.fault}" for row in rows if row.still.fault]:
        if len(unreadable) == len(rows):
            raise Unusable(f"none of its images can be read ({unreadable[0]})")
        faults.insert(0, f"{count(len(unreadable), 'image')} unreadable ({unreadable[0]})")
    if len(rows) == 1 and not faults and source.url == f"{folder}/{rows[0].name}":
        raise NoVideo("still pictures")
    rows, doubt = _in_order(rows, settings)
    period = 1 / settings.fps if settings.fps else period or 1 / ASSUMED_FPS
    seconds = _seconds([row.clock for row in rows], period)
    if settings.fps and len({row.clock for row in rows}) > 1:
        unused = abs(np.median(np.diff(seconds)) / period - 1) > 0.02
        doubt = doubt or "--fps is not used, as the images have times" * bool(unused)
    start = rows[0].clock or _of_folder(folder, source, settings)
    listing = zlib.compress(os.fsencode("/".join(row.name for row in rows)))
    fingerprints = dict(zip(source.images, source.image_fingerprints, strict=True))
    segments, first = [], 0
    for layout, run in groupby(_layouts(rows)):
        places = np.arange(first, first + len(list(run)))
        own = rows[first : first + len(places)]
        pages = [_NO_PAGE if row.still.page is None else row.still.page for row in own]
        segment = Segment.of(
            source,
            first,
            seconds[first : first + len(own) + 1],
            np.where([bool(row.still.fault) for row in own], LOST, places),
            places,
            np.zeros((0, 4), np.int64),
            **layout._asdict(),
            digest=digest + (len(rows) << 32),
            view=_view(folder, [row for row in own if not row.still.fault], layout),
            timed=rows[0].clock is not None,
            doubt=doubt,
            images=listing,
            image_digests=np.array([row.still.digest for row in own], "<u4").tobytes(),
            image_fingerprints=np.array([fingerprints[row.name] for row in own], "<u4").tobytes(),
            pages=np.array(pages, "<i4").tobytes() if max(pages) != _NO_PAGE else b"",
        )
        segments.append(segment)
        first += len(own)
        limits.check_size_changes(len(segments) - 1)
    return segments, faults, start


def _named(folder: Location, source: Source, settings: Settings) -> list[tuple[str, Clock | None]]:
    """The files in order, with the times in their names if every name has one."""
    clocks = []
    for name in source.images:
        found = clock.from_name(names.stem(f"{folder}/{name}"), settings, counted=source.counted)
        if found is None:
            return [(name, None) for name in source.images]
        with suppress(OSError):
            found = found.at_pass((folder / name).stat().modified_ns) if found.repeat else found
        clocks.append((name, found))
    return [*sorted(clocks, key=lambda pair: pair[1].clock)]


def _of_folder(folder: Location, source: Source, settings: Settings) -> Clock | None:
    """A time in the folder's own name, unless a recorder's layout shows that it is none."""
    if stated_camera(f"{folder}/{source.images[0]}"):
        return None
    return clock.from_name(source.url, settings)


def _read(
    folder: Location, files: list[tuple[str, Clock | None]]
) -> tuple[list[_Row], int, float | None, list[str]]:
    """A row for each picture, a digest of all, any period that stacks state, and their faults."""
    rows: list[_Row] = []
    digest, period, faults = 0, None, []
    for name, named in files:
        held = stills.contents(folder / name)
        pages = [still.digest for still in held.stills if still.page is not None]
        digest = zlib.crc32(held.data or np.array(pages, "<u4").tobytes(), digest)
        rows += [_Row(name, still, named) for still in held.stills]
        limits.check_frames(len(rows))
        period = period or held.period
        faults += [f"{name} is cut short after {count(len(pages), 'page')}"] * held.is_cut_short
    return rows, digest, period, faults[:3]


def _in_order(rows: list[_Row], settings: Settings) -> tuple[list[_Row], str]:
    """By the times in Exif, unless the names tell the pictures' times apart; and any doubt."""
    by_name = {row.clock.clock for row in rows if row.clock}
    if len(by_name) > 1 or (by_name and len(rows) == 1):
        return rows, ""
    clocks = [clock.from_metadata(row.still.taken, settings, "exif") for row in rows]
    known = list(filter(None, clocks))
    if len({each.clock for each in known}) <= len(by_name):
        return rows, ""
    lacking = sum(not (c or row.still.fault) for c, row in zip(clocks, rows, strict=True))
    if lacking > len(known):
        return rows, "the times in Exif are not used, as most of the images have none"
    last, timed = known[0], []
    for row, found in zip(rows, clocks, strict=True):
        if found and found.repeat and found.clock < last.clock:  # The clock has gone back.
            found = found.at_pass(found.clock + found.repeat * NS)
        last = found or last
        timed.append((last.clock, row._replace(clock=last)))
    timed.sort(key=lambda pair: pair[0])
    doubt = "some images have no time in Exif, and are put with the one before them"
    return [row for _, row in timed], doubt if lacking else ""


def _seconds(clocks: list[Clock | None], period: float) -> NDArray[np.float64]:
    """When each row is shown, and when the last ends.

    Pictures that share a time, as those of a burst do, are spread over the unit of the clock.
    """
    times, sizes = np.unique([each.clock for each in clocks if each], return_counts=True)
    if len(times) < 2:
        return np.arange(len(clocks) + 1, dtype=np.float64) * period
    starts = (times - times[0]) / NS
    room = np.diff(starts, append=np.inf)
    length = np.maximum(max(each.precision for each in clocks if each), sizes * period)
    steps = np.minimum(room, length) / sizes
    if (unbroken := room <= length).any():  # The last before a pause go on at the same pace.
        steps = np.where(unbroken, steps, np.minimum(steps, np.median(steps[unbroken])))
    within = np.arange(len(clocks)) - np.repeat(sizes.cumsum() - sizes, sizes)
    seconds = np.repeat(starts, sizes) + within * np.repeat(steps, sizes)
    return np.append(seconds, seconds[-1] + np.sort(np.diff(seconds))[(len(seconds) - 2) // 2])


def _layouts(rows: list[_Row]) -> Iterator[Layout]:
    """An unreadable file takes a neighbour's."""
    last = next(row.still.layout for row in rows if row.still.layout)
    for row in rows:
        yield (last := row.still.layout or last)


def _view(folder: Location, rows: list[_Row], layout: Layout) -> bytes:
    glimpses = []
    with StillDecoder() as decoder:
        for name, still, _ in rows[:600][:: max(1, min(len(rows), 600) // 4)]:
            with suppress(Unusable):
                picture = decoder.picture(folder / name, still.page, None, deep=layout.deep)
                glimpses.append(view.glimpse(picture, layout.orientation))
    return view.signature(glimpses)
