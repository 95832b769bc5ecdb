"""Index one recording: its frames, times, sizes, view and state."""

from dataclasses import replace

import av

from bgdask.io.archive import clock, names
from bgdask.io.archive.images import index_images
from bgdask.io.footage.recording import NS, Condition, NoVideo, Recording, Source, Unusable
from bgdask.io.footage.video.index import index_video
from bgdask.settings import Settings


def index_recording(source: Source, settings: Settings) -> Recording:
    """What is wrong with a file is in the result. Only a failing object store raises an error."""
    try:
        return _index(source, settings)
    except NoVideo as error:
        return Recording(source.url, source.fingerprint, "skipped", str(error))
    except Unusable as error:
        return failed(source, str(error))
    except (OSError, av.FFmpegError) as error:
        return failed(source, f"it cannot be read ({error.strerror or error})")


def failed(source: Source, reason: str) -> Recording:
    return Recording(source.url, source.fingerprint, "failed", reason)


def _index(source: Source, settings: Settings) -> Recording:
    if source.images:
        segments, faults, start = index_images(source, settings)
        start = start or clock.from_name(source.url, settings.timezone, settings.date_order)
    else:
        segments, faults, created = index_video(source, settings.fps)
        start = _start(source, clock.from_metadata(created, settings.timezone), settings)
    if start:
        segments = [replace(segment, **start._asdict()) for segment in segments]
    state: Condition = "partial" if faults else "ok"
    return Recording(source.url, source.fingerprint, state, "; ".join(faults), tuple(segments))


def _start(source: Source, tagged: clock.Clock | None, settings: Settings) -> clock.Clock | None:
    """The name's clock, since tools rewrite metadata. Metadata settles what a name leaves open."""
    try:
        named = clock.from_name(names.stem(source.url), settings.timezone, settings.date_order)
    except Unusable:
        for order in ("dmy", "mdy"):
            named = clock.from_name(names.stem(source.url), settings.timezone, order)
            if named and tagged and abs(named.clock - tagged.clock) < 86400 * NS:
                return named
        raise
    if not named:
        return tagged
    if tagged and named.precision > 1 and 0 <= tagged.clock - named.clock < named.precision * NS:
        return tagged
    if named.repeat:
        written = tagged.clock if tagged else int(source.fingerprint.partition("-")[2])
        passes = (written - named.clock) // (named.repeat * NS)
        if passes in (0, 1):
            return named._replace(clock=named.clock + passes * named.repeat * NS, repeat=0)
    return named
