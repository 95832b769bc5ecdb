"""Find what is new among some footage, and work out the edits that add it to a store."""

from dataclasses import dataclass

from bgdask.api.intake import cameras, clocks, folders, substreams, videos
from bgdask.api.intake.comparer import Comparer
from bgdask.api.intake.holdings import Holdings
from bgdask.api.intake.reading import index_all, segments_of
from bgdask.io.archive.corrections import doubt_lines, doubts
from bgdask.io.archive.regions import by_group_name, check_cameras, ignored
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import Recording, Source
from bgdask.io.store import Store
from bgdask.io.store.edit import Edited
from bgdask.io.store.pruned import Pruned
from bgdask.runtime.pool import Pool
from bgdask.settings import Settings


@dataclass(frozen=True)
class Intake:
    changed: dict[str, Edited]
    """By camera."""
    unusable: list[Recording]
    """All the files that give no rows."""
    pruned: Pruned
    too_old: int
    """How many new recordings are left out, because their time has been pruned."""
    titles: dict[str, str]
    """How each camera is shown."""
    doubts: list[str]
    """A line for each reason why new recordings' times may be wrong."""


def take_in(pool: Pool, sources: list[Source], settings: Settings, store: Store | None) -> Intake:
    holdings = Holdings(store)
    comparer, unseen = Comparer(pool, holdings), holdings.unseen(sources)
    parts = [folders.unread(holdings, source) for source in unseen if source.images]
    to_read = [s for s in unseen if not s.images] + [part for part in parts if part.images]
    recordings = clocks.corrected(holdings, list(index_all(pool, to_read, settings)), settings)
    found = (s for each in recordings for s in segments_of(each) if not s.images)
    new = videos.recognise(pool, holdings, comparer, sorted(found, key=lambda s: s.key))
    read = {recording.source: segments_of(recording) for recording in recordings}
    for source in (source for source in unseen if source.images):
        new += folders.recognise(holdings, source, read.get(source.url, []))

    buried = {tombstone.digest for tombstone in holdings.pruned.files.values()}
    for segment in (retired := [segment for segment, _ in new if segment.digest in buried]):
        holdings.pruned.bury(segment, clocked=False)
    homes = {segment.key: camera for segment, camera in new if camera}
    added = [segment for segment, _ in new if segment.digest not in buried]
    small = [pair for pair in substreams.find(holdings, added) if pair[0].key not in homes]
    left_out = {segment.key for segment, _ in small}
    added = [segment for segment in added if segment.key not in left_out]
    views = cameras.by_view(holdings, added, homes, settings)
    too_old = sum(cameras.add_to_view(holdings, comparer, *view, homes) for view in views.items())
    substreams.leave_out(holdings, small)

    seconds = store.state.span_seconds if store else SPAN_SECONDS
    edits = {name: edit.finish(seconds) for name, edit in holdings.edits.items() if edit.placements}
    changed = {name: edited for name, edited in edits.items() if edited.index.unsaved}
    own = {name: [placed.segment for placed in holdings.edits[name].placements] for name in changed}
    titles = cameras.titles_of(holdings, own, settings)
    _check_ignored(settings, store, changed, titles)
    unusable, too_old = _unusable(store, unseen, recordings), too_old + len(retired)
    return Intake(changed, unusable, holdings.pruned, too_old, titles, doubt_lines(doubts(added)))


def _unusable(
    store: Store | None, tried: list[Source], recordings: list[Recording]
) -> list[Recording]:
    urls = {source.url for source in tried}
    earlier = [each for each in (store.unusable() if store else []) if each.source not in urls]
    unusable = [recording for recording in earlier if locate(recording.source).exists()]
    unusable += [recording for recording in recordings if not recording.segments]
    return sorted(unusable, key=lambda recording: recording.source)


def _check_ignored(
    settings: Settings, store: Store | None, changed: dict[str, Edited], titles: dict[str, str]
) -> None:
    """Refuse a region that fits no camera now, before the store has recorded it."""
    accepted = store.settings.ignore if store and store.has_history else ()
    check_cameras(set(settings.ignore) - set(accepted), titles)
    for name, edited in changed.items():
        ignored(by_group_name(settings.ignore, titles), name, edited.index.timeline.shape)
