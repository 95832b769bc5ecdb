"""Correct the clocks of what has just been read, before anything goes by them."""

from dataclasses import replace

from bgdask.api.intake.cameras import by_view, titles_of
from bgdask.api.intake.holdings import Holdings
from bgdask.io.archive import corrections, names
from bgdask.io.archive.substreams import covered
from bgdask.io.footage.recording import Recording
from bgdask.settings import Settings


def corrected(holdings: Holdings, read: list[Recording], settings: Settings) -> list[Recording]:
    """With the offset of the camera that each segment will go to."""
    if not settings.clock_offset:
        return read
    segments = [segment for recording in read for segment in recording.segments]
    repeats = {small.key for small, _ in covered(segments, segments)}
    views = by_view(holdings, [s for s in segments if s.key not in repeats], {}, settings)
    titles = titles_of(holdings, views, settings)
    _check(holdings, settings, titles)
    offsets = corrections.offsets(settings.clock_offset, titles)
    own = {segment.key: offsets[view] for view, held in views.items() for segment in held}
    return [
        replace(r, segments=tuple(corrections.corrected(s, own.get(s.key, 0)) for s in r.segments))
        for r in read
    ]


def _check(holdings: Holdings, settings: Settings, titles: dict[str, str]) -> None:
    """Refuse an offset for no camera now, before the store has recorded it."""
    store = holdings.store
    accepted = store.settings.clock_offset if store and store.has_history else ()
    for item in settings.clock_offset:
        if item not in accepted and (typed := item.rpartition("=")[0]):
            names.camera_named(typed, titles, "--clock-offset: ")
