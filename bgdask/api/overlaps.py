"""Give footage that claims a camera's time, but shows other moments, a camera of its own."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

from bgdask.io.archive import names
from bgdask.io.archive.discover import is_present
from bgdask.io.archive.overlaps import true_lag
from bgdask.io.archive.placing import Overlap, conflicts
from bgdask.io.footage.recording import Recording, Segment, SegmentKey
from bgdask.io.store.index import RecordingIndex
from bgdask.runtime.pool import Crashed, Pool
from bgdask.runtime.progress import progress

Lags = dict[str, float | None]


def overlap_cameras(
    pool: Pool,
    name: str,
    segments: list[Segment],
    recordings: Mapping[str, Recording],
    stored: Mapping[str, RecordingIndex],
) -> dict[str, RecordingIndex]:
    """The cameras for one view's segments: nearly always just `name`. `stored` has those so far."""
    lags = {key: lag for ledger in stored.values() for key, lag in ledger.lags.items()}
    before = {segment: camera for camera, ledger in stored.items() for segment in ledger.segments}
    kept = (recordings.get(s) == r for each in stored.values() for s, r in each.recordings.items())
    if before.keys() == set(segments) and all(kept):
        return dict(stored)
    homes: dict[SegmentKey, str] = {}
    rest, numbers = segments, count(1)
    while rest:
        camera = names.overlap_camera(name, next(numbers))
        homes |= {segment.key: camera for segment in rest}
        rest = _conflicts(pool, rest, lags)
    cameras: dict[str, list[Segment]] = defaultdict(list, {camera: [] for camera in stored})
    for segment in segments:
        home = homes[segment.key]
        # The masks of a deleted recording could not be made again in another camera.
        if before.get(segment, home) != home and not is_present(
            segment.source, segment.fingerprint
        ):
            home = before[segment]
        cameras[home].append(segment)
    return {
        camera: RecordingIndex(
            {segment.source: recordings[segment.source] for segment in own},
            own,
            lags=Overlap.among(lags, own),
        )
        for camera, own in cameras.items()
    }


def _conflicts(pool: Pool, segments: list[Segment], lags: Lags) -> list[Segment]:
    """Compare overlapping segments, adding to `lags`, until placing them raises no new question."""
    unknown: dict[str, Overlap] = {}

    def lag_of(overlap: Overlap) -> float | None:
        if overlap.key not in lags:
            unknown[overlap.key] = overlap
        return lags.get(overlap.key)

    while True:
        found = conflicts(segments, lag_of)
        if not unknown:
            return found
        with progress("comparing", len(unknown), "overlaps") as bar:
            for overlap, lag in pool.map(true_lag, unknown.values(), bar=bar):
                lags[overlap.key] = None if isinstance(lag, Crashed) else lag
        unknown.clear()
