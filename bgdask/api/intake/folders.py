"""Know the images of a folder by their content, so that each is stored once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bgdask.api.intake.holdings import Held, Holdings
from bgdask.io.archive import series
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.footage.recording import Segment, Source


def unread(holdings: Holdings, source: Source) -> Source:
    """The images that are neither stored under this path, nor pruned."""
    stored = (_here(held, source) for held in _at(holdings, source.url))
    known = {image[:2] for segment in stored if segment for image in series.images_of(segment)}
    return series.without(series.without(source, known), holdings.pruned_images)


def recognise(
    holdings: Holdings, source: Source, read: list[Segment]
) -> Iterator[tuple[Segment, str | None]]:
    """Note which of the images of a folder that have just been `read` are stored.

    Yields the rest, each with its camera if the folder has one of that size.
    """
    finder = series.Finder(source, read)
    urls = {
        entry.file.source
        for each in finder.checksums
        for entry in holdings.by_checksum.get(each, ())
    }
    own: list[tuple[Segment, Held]] = []
    for held in (
        held for url in dict.fromkeys([source.url, *sorted(urls)]) for held in _at(holdings, url)
    ):
        placed, here = held.edit.at(held.placed.row), _here(held, source)
        if read and not _is_other_time(placed, source, read):
            found = finder.match(here or placed.segment)
            if found.taken:
                held.update(partial(PlacedSegment.with_copy, copy=found.segment))
                held.edit.stale += _rows(held, found.segment, found.rewritten)
        if here := _here(held, source):
            own.append((here, held))
    rest = finder.rest()
    if not own:
        yield from ((segment, None) for segment in rest)
        return
    last, held = max(own, key=lambda pair: pair[0].first)
    if not rest:  # So that the next run knows the folder as it is now.
        fingerprint = "/".join(
            [source.fingerprint.partition("/")[0], *last.fingerprint.split("/")[1:]]
        )
        held.update(partial(_with_fingerprint, old=last, fingerprint=fingerprint))
    cameras = {segment.shape: held.edit.index.camera for segment, held in own}
    for segment in rest:
        yield (last := series.continuing(last, segment)), cameras.get(segment.shape)


def _with_fingerprint(placed: PlacedSegment, old: Segment, fingerprint: str) -> PlacedSegment:
    files = (placed.segment, *placed.copies)
    first, *rest = (
        replace(each, fingerprint=fingerprint) if each == old else each for each in files
    )
    return placed._replace(segment=first, copies=tuple(rest))


def _at(holdings: Holdings, url: str) -> list[Held]:
    return [
        held
        for held in holdings.held(holdings.by_source.get(url, ()))
        if held.placed.segment.images
    ]


def _here(held: Held, source: Source) -> Segment | None:
    """Its copy in a folder, as it has been edited so far."""
    placed = held.edit.at(held.placed.row)
    return next((s for s in (placed.segment, *placed.copies) if s.source == source.url), None)


def _is_other_time(placed: PlacedSegment, source: Source, read: list[Segment]) -> bool:
    """Equal folders that lie side by side under different clocks are both kept."""
    own, clock = placed.segment, read[0].clock
    if own.source == source.url or not placed.clocked or clock is None or placed.present() is None:
        return False
    last = max(clock + round((each.start + each.duration) * 1e9) for each in read)
    return not (clock <= placed.end and placed.start <= last) if own.timed else clock != own.clock


def _rows(held: Held, segment: Segment, frames: list[int]) -> list[int]:
    """The camera's rows for some of a segment's own."""
    return [
        placed.row + frame - placed.skip
        for placed in held.edit.placements
        if frames and segment.key in [each.key for each in (placed.segment, *placed.copies)]
        for frame in frames
        if 0 <= frame - placed.skip < placed.rows
    ]
