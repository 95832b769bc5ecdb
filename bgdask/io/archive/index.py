"""Index one recording: its frames, times, sizes, view and state."""

import av

from bgdask.io.archive import clock, names
from bgdask.io.archive.clock import Clock
from bgdask.io.archive.images import index_images
from bgdask.io.footage.recording import NS, Condition, NoVideo, Recording, Segment, Source, Unusable
from bgdask.io.footage.video.index import Stated, index_video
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
    segments, faults, start = (index_images if source.images else _index_video)(source, settings)
    if settings.name_format and not (start and start.origin == "format"):
        segments = [clock.doubted(each, "no --name-format fits the name") for each in segments]
    if start:
        segments = list(map(start.set_on, segments))
    state: Condition = "partial" if faults else "ok"
    return Recording(source.url, source.fingerprint, state, "; ".join(faults), tuple(segments))


def _index_video(
    source: Source, settings: Settings
) -> tuple[list[Segment], list[str], Clock | None]:
    named = _named(source, settings, "dmy")
    stated = Stated(settings.fps, named.seconds if named else None)
    segments, faults, created = index_video(source, stated)
    tagged = clock.from_metadata(created, settings)
    start = _start(source, tagged, settings)
    if start and tagged and not tagged.repeat:
        start = start.at_pass(tagged.clock)
    if start and start.repeat:  # A file is last written to when it ends.
        length = max(segment.start + segment.duration for segment in segments)
        start = start.at_pass(int(source.fingerprint.partition("-")[2]) - round(length * NS))
    return segments, faults, start


def _named(source: Source, settings: Settings, date_order: str | None = None) -> Clock | None:
    if date_order and not settings.date_order:
        settings = settings.model_copy(update={"date_order": date_order})
    return clock.from_name(names.stem(source.url), settings, counted=source.counted)


def _start(source: Source, tagged: Clock | None, settings: Settings) -> Clock | None:
    """The name's clock, since tools rewrite metadata. Metadata settles what a name leaves open."""
    try:
        named = _named(source, settings)
    except Unusable:
        for order in ("dmy", "mdy"):
            named = _named(source, settings, order)
            if named and tagged and abs(named.clock - tagged.clock) < 86400 * NS:
                return named
        raise
    if not (named and tagged):
        return named or tagged
    ahead = (named.clock - tagged.clock) / NS
    if named.precision > 1 and 0 <= -ahead < named.precision:
        return tagged._replace(doubt="")
    by_a_zone = 1800 - 5 < abs(ahead) < 14 * 3600 + 5 and (ahead + 5) % 1800 < 10
    if by_a_zone and named.zone == settings.timezone == "UTC":
        hours = round(ahead / 1800) / 2
        doubt = f"the name is {hours:+g} h from the metadata; if it is local time, give --timezone"
        return named._replace(doubt=doubt)
    return named
