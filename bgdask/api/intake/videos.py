"""Know a video by its content, whatever its name: moved, copied, remuxed, grown or converted."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from bgdask.api.intake.comparer import Comparer
from bgdask.api.intake.holdings import Entry, Held, Holdings, stem_of
from bgdask.io.archive.layer import Overlap
from bgdask.io.archive.names import series_of
from bgdask.io.archive.placed import PlacedSegment, Repeat
from bgdask.io.footage.recording import NS, Content, Segment, Unusable
from bgdask.io.footage.video.content import starts_with
from bgdask.runtime.pool import Pool

_FEW = 8
"""More files than this that start alike show a still scene, such as a lost signal."""
_UNSURE_ROWS = 16
"""The last frames of a file that is being written may be cut short, or out of order."""


def recognise(
    pool: Pool, holdings: Holdings, comparer: Comparer, new: list[Segment]
) -> list[tuple[Segment, str | None]]:
    """Note those that the store has. Returns the rest, each with its camera if it has grown."""
    clocks = Counter(content for content, _ in {((s.content, s.first), s.clock) for s in new})
    rest = [
        s for s in new if not _adopt_copy(holdings, s, is_unique=clocks[s.content, s.first] == 1)
    ]

    pairs = [(segment, held) for segment in rest for held in _shorter(holdings, segment)]
    answers = pool.map(_starts_with, [(s, held.placed.segment.content) for s, held in pairs])
    longer = {(s.key, content) for (s, content), answer in answers if answer is True}
    found = {s.key: held for s, held in pairs if (s.key, held.placed.segment.content) in longer}

    pairs = [(s, held) for s in rest if s.key not in found for held in _namesakes(holdings, s)]
    lags = comparer.settle(
        lambda: [comparer.judge(h.edit)(Overlap(h.placed.segment, s, 0)) for s, h in pairs]
    )
    converted = {
        s.key: (h, lag) for (s, h), lag in zip(pairs, lags, strict=True) if lag is not None
    }

    left: list[tuple[Segment, str | None]] = []
    for segment in rest:
        held, lag = converted.get(segment.key) or (found.get(segment.key), 0)
        in_step = abs(lag) < segment.period / 2
        if held is None or held.edit.at(held.placed.row).segment.rows > held.placed.segment.rows:
            left.append((segment, None))  # If another file has grown it, placing compares the two.
        elif segment.key in found or (in_step and held.placed.may_grow_to(segment)):
            left += _grow(held, segment)
        elif in_step and segment.rows == held.placed.segment.rows:
            held.update(partial(PlacedSegment.with_copy, copy=segment))
        elif segment.duration <= held.placed.segment.duration + 1:
            note = f"all its frames are left out: {held.placed.segment.source} covers the same time"
            held.edit.repeats.append(Repeat(segment, note, held.placed.start))
        else:
            left.append((segment, None))
    return left


def _alike(holdings: Holdings, segment: Segment) -> tuple[list[Held], bool]:
    """The stored segments that start as this one does, and whether those are all of them."""
    checksums = segment.digest, segment.content and segment.content.first
    entries = list(
        dict.fromkeys(e for each in checksums for e in holdings.by_checksum.get(each, ()))
    )
    if not (few := len(entries) <= _FEW):
        entries = [entry for entry in entries if _is_near(holdings, entry, segment)]
    same = (segment.first, segment.shape)
    return [
        h
        for h in holdings.held(entries)
        if (h.placed.segment.first, h.placed.segment.shape) == same
    ], few


def _is_near(holdings: Holdings, entry: Entry, segment: Segment) -> bool:
    if stem_of(entry.file.source) == stem_of(segment.source) and segment.clock is None:
        return True
    index = holdings.cameras[entry.camera].index
    row = index.first_rows[entry.day] + entry.file.row
    on_day = segment.clock is not None and abs(index.day_by(segment.clock) - entry.day) <= 1
    return (
        on_day
        and entry.file.row >= 0
        and _same_clock(index.timeline.placed_at(row).segment, segment)
    )


def _adopt_copy(holdings: Holdings, segment: Segment, is_unique: bool) -> bool:
    alike, are_all = _alike(holdings, segment)
    equal = [held for held in alike if _holds(held.placed, segment)]
    equal.sort(key=lambda held: stem_of(held.placed.segment.source) != stem_of(segment.source))
    is_unique = is_unique and are_all and len(equal) == 1
    for held in equal:
        if _is_same_recording(held.placed, segment, is_unique):
            held.update(partial(PlacedSegment.with_copy, copy=segment))
            return True
    return False


def _holds(placed: PlacedSegment, segment: Segment) -> bool:
    """Store format 1 kept only the digest, which a remux may change."""
    return any(
        own.rows == segment.rows
        and (
            own.content == segment.content
            or (own.digest, own.view) == (segment.digest, segment.view)
        )
        for own in (placed.segment, *placed.copies)
    )


def _is_same_recording(placed: PlacedSegment, segment: Segment, is_unique: bool) -> bool:
    """Equal content may also be another moment of a still scene."""
    own = placed.segment
    if placed.clocked and segment.clock is not None:
        return _same_clock(own, segment) or (is_unique and placed.present() is None)
    if stem_of(own.source) == stem_of(segment.source) or placed.clocked:
        return True
    return series_of(own.source) != series_of(segment.source) or (
        is_unique and placed.present() is None
    )


def _same_clock(one: Segment, other: Segment) -> bool:
    if one.clock is None or other.clock is None:
        return False
    apart = (one.clock - one.correction) - (other.clock - other.correction)
    return abs(apart) < max(one.precision, other.precision, 1e-3) * NS


def _shorter(holdings: Holdings, segment: Segment) -> Iterator[Held]:
    """Those that may be this file, as it was while it was being written."""
    for held in _alike(holdings, segment)[0]:
        own, new = held.placed.segment, segment.content
        if (
            own.content
            and new
            and own.content != new
            and own.content.packets <= new.packets
            and own.rows <= segment.rows
        ):
            in_doubt = own.clock is None or segment.clock is None or own.source == segment.source
            if _same_clock(own, segment) or (in_doubt and held.placed.present() is None):
                yield held


def _starts_with(pair: tuple[Segment, Content | None]) -> bool:
    try:
        return pair[1] is not None and starts_with(pair[0], pair[1])
    except (Unusable, OSError):
        return False


def _namesakes(holdings: Holdings, segment: Segment) -> list[Held]:
    """The latest of its name that it may be a conversion of. Others are found by their clocks."""
    found = []
    for held in holdings.held(holdings.by_stem.get(stem_of(segment.source), [])[-_FEW:]):
        own = held.placed.segment
        in_place, beside = (
            own.source == segment.source,
            series_of(own.source)[0] == series_of(segment.source)[0],
        )
        clocks_agree = not held.placed.clocked or segment.clock is None or _same_clock(own, segment)
        fits = own.shape == segment.shape and (
            in_place or abs(own.duration - segment.duration) <= 1
        )
        if (
            fits
            and (clocks_agree or (beside and not in_place))
            and (beside or not held.placed.present())
        ):
            found.append(held)
    return found[-2:]


def _grow(held: Held, segment: Segment) -> Iterator[tuple[Segment, str]]:
    edit, placed = held
    rows = range(placed.row, placed.row + placed.rows)
    held.update(partial(PlacedSegment.grown_to, longer=segment))
    edit.stale += rows[-_UNSURE_ROWS:]
    if segment.rows > placed.segment.rows:
        yield edit.at(placed.row).segment, edit.index.camera
