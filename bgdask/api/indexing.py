"""From files to cameras: index what is new, and set it beside what the store knows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from bgdask.api.overlaps import overlap_cameras
from bgdask.io.archive import names, rolling
from bgdask.io.archive.cameras import group
from bgdask.io.archive.discover import is_present
from bgdask.io.archive.index import failed, index_recording
from bgdask.io.archive.regions import check_cameras, ignored
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import Recording, Segment, SegmentKey, Source
from bgdask.io.store import Store
from bgdask.io.store.index import RecordingIndex
from bgdask.runtime.pool import Crashed, Pool
from bgdask.runtime.progress import progress
from bgdask.settings import Settings

LARGEST_BATCH = 64


@dataclass
class Indexed:
    """The cameras that new or changed recordings touch, and the files that give no rows."""

    changed: dict[str, RecordingIndex] = field(default_factory=dict)
    unusable: list[Recording] = field(default_factory=list)


def index_footage(
    pool: Pool, sources: list[Source], settings: Settings, store: Store | None
) -> Indexed:
    stored = {camera.name: camera.ledger for camera in store.each_camera()} if store else {}
    known = {name: r for ledger in stored.values() for name, r in ledger.recordings.items()}
    new = [s for s in sources if s.url not in known or known[s.url].fingerprint != s.fingerprint]
    indexed = {
        recording.source: recording for recording in _brought_up_to_date(pool, new, known, settings)
    }
    changed = _changed_cameras(pool, stored, known, indexed, settings) if indexed else {}
    _check_ignored(settings, store, changed)

    earlier = [r for r in (store.unusable() if store else []) if r.source not in indexed]
    unusable = [recording for recording in earlier if locate(recording.source).exists()]
    unusable += [recording for recording in indexed.values() if not recording.segments]
    return Indexed(changed, sorted(unusable, key=lambda recording: recording.source))


def _brought_up_to_date(
    pool: Pool, sources: list[Source], known: dict[str, Recording], settings: Settings
) -> Iterator[Recording]:
    """Index each source: whole, or only its new images if old ones have been deleted."""
    stays = {s: rolling.what_stays(known[s.url], s, settings) for s in sources if s.url in known}
    kept = {source: segments for source, segments in stays.items() if segments}
    yield from _index(pool, [source for source in sources if source not in kept], settings)
    rests = (rolling.remainder(source, segments) for source, segments in kept.items())
    added = {r.source: r for r in _index(pool, [rest for rest in rests if rest.images], settings)}
    for source, segments in kept.items():
        yield rolling.joined(source, segments, added.get(source.url))


def _index(pool: Pool, sources: list[Source], settings: Settings) -> Iterator[Recording]:
    """Index in batches. A batch that crashes is split, to find the file that did it."""
    if not sources:
        return
    size = min(LARGEST_BATCH, max(1, len(sources) // (8 * pool.cores)))
    batches = [sources[at : at + size] for at in range(0, len(sources), size)]
    with progress("indexing", len(sources), "files") as bar:
        while batches:
            suspects = []
            for batch, result in pool.map(_index_batch, batches, settings, bar=bar, size=len):
                if not isinstance(result, Crashed):
                    yield from result
                elif len(batch) == 1:
                    yield failed(batch[0], f"the decoder cannot read it: {result.reason}")
                else:
                    suspects += batch
                    bar.advance(-len(batch))
            batches = [[source] for source in suspects]


def _index_batch(sources: list[Source], settings: Settings) -> list[Recording]:
    return [index_recording(source, settings) for source in sources]


def _check_ignored(
    settings: Settings, store: Store | None, changed: dict[str, RecordingIndex]
) -> None:
    """Refuse a region that fits no camera now, before the store has recorded it."""
    stored = store.state.groups if store else {}
    accepted = store.settings.ignore if store and stored else ()
    check_cameras(set(settings.ignore) - set(accepted), stored.keys() | changed.keys())
    for name, ledger in changed.items():
        if ledger.segments:
            ignored(settings.ignore, name, ledger.segments[0].shape)


def _changed_cameras(
    pool: Pool,
    stored: dict[str, RecordingIndex],
    known: dict[str, Recording],
    indexed: dict[str, Recording],
    settings: Settings,
) -> dict[str, RecordingIndex]:
    successors = _moved(known, indexed) | indexed
    recordings = {source: r for source, r in known.items() if source not in successors} | indexed
    segments = [
        segment for _, recording in sorted(recordings.items()) for segment in recording.segments
    ]
    homes = group(segments, settings, _homes(stored, successors))
    cameras: dict[str, list[Segment]] = {names.view_of(name): [] for name in stored}
    for segment in segments:
        cameras.setdefault(homes[segment.key], []).append(segment)
    ledgers: dict[str, RecordingIndex] = {}
    for view, own in cameras.items():
        before = {name: ledger for name, ledger in stored.items() if names.view_of(name) == view}
        ledgers |= overlap_cameras(pool, view, own, recordings, before)
    return {name: ledger for name, ledger in ledgers.items() if ledger != stored.get(name)}


def _moved(known: dict[str, Recording], indexed: dict[str, Recording]) -> dict[str, Recording]:
    """For each stored recording that has been moved, what it is now. It must not be there twice."""

    def identity(recording: Recording) -> tuple[object, ...]:
        segments = ((segment.digest, segment.clock) for segment in recording.segments)
        return locate(recording.source).name, *segments

    arrived = {identity(r): r for source, r in indexed.items() if source not in known}
    return {
        source: twin
        for source, recording in known.items()
        if (twin := arrived.get(identity(recording)))
        and not is_present(source, recording.fingerprint)
    }


def _homes(
    stored: dict[str, RecordingIndex], successors: dict[str, Recording]
) -> dict[SegmentKey, str]:
    """The cameras that segments stay in.

    A file that has changed may show another view, so it is placed anew, unless its camera would
    otherwise lose its name.
    """
    homes: dict[SegmentKey, str] = {}
    carried = {
        (c.key, c.fingerprint) for recording in successors.values() for c in recording.segments
    }
    for name, ledger in stored.items():
        unchanged = [
            c
            for c in ledger.segments
            if c.source not in successors or (c.key, c.fingerprint) in carried
        ]
        replaced = (old for old in ledger.segments if old.source in successors)
        same_size = (
            c for old in replaced for c in successors[old.source].segments if c.shape == old.shape
        )
        homes |= {segment.key: names.view_of(name) for segment in unchanged or islice(same_size, 1)}
    return homes
