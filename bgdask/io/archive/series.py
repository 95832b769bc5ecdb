"""A folder of images that is added to, deleted from, rewritten or moved. Its rows must stay."""

import os
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bgdask.io.archive.images import file_names
from bgdask.io.footage.recording import LOST, NS, Segment, Source


class Image(NamedTuple):
    """One row of a series: a file, or a page of a stack."""

    name: str
    fingerprint: int
    page: int
    digest: int | None
    """None in a segment that store format 1 indexed."""
    readable: bool
    time: int | None
    """None unless it has one of its own."""


def image_names(segment: Segment) -> list[str]:
    """Of each row."""
    listing = file_names(segment.images)
    return [listing[place] for place in segment.frames.entry.tolist()]


@lru_cache(maxsize=4)
def images_of(segment: Segment) -> list[Image]:
    unknown, start = [None] * segment.rows, (segment.clock or 0) + round(segment.start * NS)
    is_dated = segment.timed and segment.clock is not None
    columns = (
        np.frombuffer(segment.image_fingerprints, "<u4").tolist(),
        np.frombuffer(segment.pages, "<i4").tolist() or [-1] * segment.rows,
        np.frombuffer(segment.image_digests, "<u4").tolist() or unknown,
        (segment.frames.packet != LOST).tolist(),
        (start + segment.frames.offset).tolist() if is_dated else unknown,
    )
    return list(map(Image, image_names(segment), *columns))


def without(source: Source, held: Collection[tuple[str, int]]) -> Source:
    """The part of a folder that is not among some names, each with its fingerprint."""
    pairs = [p for p in zip(source.images, source.image_fingerprints, strict=True) if p not in held]
    if len(pairs) == len(source.images):
        return source
    files, marks = zip(*pairs, strict=True) if pairs else ((), ())
    return source._replace(
        fingerprint=_fingerprint(source, files), images=files, image_fingerprints=marks
    )


def _fingerprint(source: Source, files: tuple[str, ...]) -> str:
    """That of the whole folder as it now is, but with the first and last of these files."""
    return "/".join([source.fingerprint.partition("/")[0], *files[:1], *files[-1:]])


class Match(NamedTuple):
    """A stored segment, as a folder now holds it."""

    segment: Segment
    taken: list[Image]
    """The folder's images that are frames of it."""
    rewritten: list[int]
    """The rows whose images have new content."""


class Finder:
    """Finds the frames of stored segments among the images of a folder that have just been read."""

    def __init__(self, source: Source, read: list[Segment]) -> None:
        self._source, self._read = source, read
        images = [image for segment in read for image in images_of(segment)]
        self.checksums = {each for image in images for each in (image.digest, image.fingerprint)}
        self.checksums.update(segment.digest for segment in read)
        self._by_name = {(image.name, image.page): image for image in images}
        counts = Counter(image.digest for image in images)
        self._by_digest = {image.digest: image for image in images if counts[image.digest] == 1}
        self._taken: set[Image] = set()

    def match(self, stored: Segment) -> Match:
        old, found, changed = images_of(stored), dict[int, Image](), dict[int, Image]()
        all_equal = any(segment.digest == stored.digest for segment in self._read)
        counts = Counter(image.digest for image in old)
        for row, image in enumerate(old):
            namesake, twin = (
                self._by_name.get((image.name, image.page)),
                self._by_digest.get(image.digest),
            )
            if (
                namesake
                and namesake not in self._taken
                and (all_equal or _is_same(image, namesake))
            ):
                found[row] = namesake
            elif (
                twin
                and twin not in self._taken
                and counts[image.digest] == 1
                and self._is_renamed(stored, image, twin)
            ):
                found[row] = twin
            elif namesake and namesake not in self._taken:
                changed[row] = namesake
        if self._source.url != stored.source and len(found) <= len(changed):
            return Match(stored, [], [])
        rewritten = [
            row for row, image in changed.items() if _is_rewritten(old[row], image, row, changed)
        ]
        found |= {row: changed[row] for row in rewritten}
        self._taken.update(found.values())
        now = [found.get(row, image) for row, image in enumerate(old)]
        return Match(_holding(stored, self._source, now), list(found.values()), rewritten)

    def _is_renamed(self, stored: Segment, image: Image, twin: Image) -> bool:
        """In one folder, an equal picture under another name or time may be a still scene."""
        if self._source.url != stored.source:
            return True
        return image.fingerprint == twin.fingerprint and image.name not in self._names

    @cached_property
    def _names(self) -> set[str]:
        return set(self._source.images)

    def rest(self) -> list[Segment]:
        """The images that no stored segment has taken."""
        parts = (
            (s, [n for n, i in enumerate(images_of(s)) if i not in self._taken]) for s in self._read
        )
        return [s if len(rows) == s.rows else self._only(s, rows) for s, rows in parts if rows]

    def _only(self, segment: Segment, rows: list[int]) -> Segment:
        offsets = np.append(segment.frames.offset / NS, segment.duration)
        kept = [*rows, rows[-1] + 1] if segment.timed else range(len(rows) + 1)
        numbers, marks = np.arange(len(rows)), segment.frames.marks
        timed = Segment.of(
            self._source,
            0,
            segment.start + offsets[kept],
            numbers,
            numbers,
            marks,
            shape=segment.shape,
            digest=0,
            view=b"",
        )
        timing = {
            name: getattr(timed, name)
            for name in ("rows", "start", "duration", "steady", "gaps", "table")
        }
        images = images_of(segment)
        return _holding(replace(segment, **timing), self._source, [images[row] for row in rows])


def _is_same(stored: Image, image: Image) -> bool:
    if stored.digest is None:
        return stored.fingerprint == image.fingerprint
    return stored.digest == image.digest


def _is_rewritten(stored: Image, image: Image, row: int, changed: Collection[int]) -> bool:
    """Other content under an old name is new footage if it has another time.

    Without times, it is if its neighbours have changed too, as when a recorder's ring comes round.
    """
    if not stored.readable:
        return True
    if stored.time is not None and image.time is not None:
        return abs(stored.time - image.time) < NS
    return row - 1 not in changed and row + 1 not in changed


def _holding(segment: Segment, source: Source, images: list[Image]) -> Segment:
    files, fingerprints, pages, digests, readable, _ = zip(*images, strict=True)
    rows, lost = np.arange(len(images)), len(images) - sum(readable)
    return replace(
        segment,
        source=source.url,
        fingerprint=_fingerprint(source, files),
        images=zlib.compress(os.fsencode("/".join(files))),
        image_fingerprints=np.array(fingerprints, "<u4").tobytes(),
        image_digests=b"" if None in digests else np.array(digests, "<u4").tobytes(),
        pages=segment.pages and np.array(pages, "<i4").tobytes(),
        table=segment.frames._replace(packet=np.where(readable, rows, LOST), entry=rows).pack(),
        lost=lost,
        damage=segment.damage if lost else "",
    )


def continuing(last: Segment, segment: Segment) -> Segment:
    """A segment of a folder's new images, with frames and seconds counted on from its `last`."""
    start = last.start + last.duration
    if segment.timed and segment.clock is not None and last.clock is not None:
        start = (segment.clock - last.clock) / NS + segment.start
    return replace(segment, first=last.first + last.rows, start=start, clock=last.clock)
