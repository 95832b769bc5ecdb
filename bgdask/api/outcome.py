"""What a job did, and what to do next."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from bgdask.api.intake.intake import Intake
from bgdask.api.spans import Tally
from bgdask.errors import EXIT_DAMAGED, EXIT_SILENT
from bgdask.io.archive import names
from bgdask.io.archive.discover import Found
from bgdask.io.footage.recording import NS
from bgdask.io.store import RecordingState, Store, paths
from bgdask.io.store.records import MASKS
from bgdask.io.store.writer import Writer
from bgdask.upkeep import Alerts
from bgdask.words import count, duration, listed


@dataclass(frozen=True)
class Outcome:
    store: str
    frames: int
    """Whose masks this job made."""
    stages: dict[str, int]
    """The frames that each stage did."""
    seconds: float
    cameras: dict[str, int]
    """The rows of each camera in the store."""
    damaged: list[RecordingState]
    """Those of the job's recordings that are partial or failed."""
    destroyed: list[str]
    """Damage to the store that cannot be mended."""
    new_damage: list[str]
    """The lines of the summary, about those two, that no earlier job has reported."""
    silent: dict[str, float]
    """The cameras that have had no footage for too long, each with the seconds."""
    frozen: dict[str, int]
    """For each recording that can no longer be read, the rows that kept their earlier masks."""
    passed_over: dict[str, int]
    """Files that are not footage, counted by kind."""
    unread: dict[str, str]
    """Those of them that hold video, each with its kind."""
    doubts: list[str]
    """A line for each reason why the times of the job's new recordings may be wrong."""
    repeats: int
    """How many of the job's recordings are left out, wholly or partly, as others hold the same."""
    too_old: int
    """How many new recordings are left out because their time has been pruned."""
    exit_status: int

    @classmethod
    def logged(
        cls,
        store: Writer,
        tally: Tally,
        seconds: float,
        found: Found | None = None,
        alerts: Alerts | None = None,
        intake: Intake | None = None,
    ) -> "Outcome":
        alerts, cameras = alerts or Alerts.of(), store.cameras.values()
        sources = tally.sources.union(source.url for source in (found.sources if found else ()))
        skipped = (
            r.reason for r in store.unusable() if r.state == "skipped" and r.source in sources
        )
        files = (file for camera in cameras for day in camera.index.catalogs for file in day.files)
        all_damaged = [recording for recording in store.recordings() if recording.is_damaged]
        damaged, destroyed = [r for r in all_damaged if r.source in sources], _destroyed(store)
        known = set(store.document(paths.REPORTED))
        now = {_key(r): _line(r) for r in damaged} | dict(destroyed)
        new = [line for key, line in now.items() if key not in known]
        silent = _silent(store, alerts.max_silence)
        failing = new if alerts.only_new_damage else now
        outcome = cls(
            str(store.root),
            tally.frames[MASKS],
            dict(+tally.frames),
            seconds,
            {camera.title: len(camera) for camera in cameras},
            damaged,
            [line for _, line in destroyed],
            new,
            silent,
            dict(tally.frozen),
            dict(Counter(skipped) + (found.passed_over if found else Counter())),
            found.unread if found else {},
            intake.doubts if intake else [],
            len({file.source for file in files if file.note} & sources),
            intake.too_old if intake else 0,
            EXIT_SILENT if silent else EXIT_DAMAGED if failing else 0,
        )
        store.log("\n".join(outcome.lines(most=None)))
        store.save_document(
            paths.REPORTED, sorted(now.keys() | known & set(map(_key, all_damaged)))
        )
        return outcome

    def __str__(self) -> str:
        store = shlex.quote(self.store)
        steps = (
            {f"bgdask status {store}": "every recording, and what is wrong with it"}
            if self.damaged or self.repeats
            else {}
        )
        if self.cameras:
            steps[f"bgdask events {store}"] = "when and where something moved"
            steps[f"bgdask report {store} --out report.html"] = "the same, as a page"
        width = max(map(len, steps), default=0)
        advice = [f"  {command:<{width}}  # {gives}" for command, gives in steps.items()]
        return "\n".join([*self.lines(), *(["Next:", *advice] if advice else [])])

    def lines(self, most: int | None = 20) -> Iterable[str]:
        pace = f"{self.seconds:,.1f} s ({self.frames / self.seconds:,.0f} a second)"
        yield (
            f"Processed {count(self.frames, 'frame')} in {pace}."
            if self.frames
            else "No frame needed processing."
        )
        if not self.frames:
            yield from (
                f"Made the {stage} of {count(n, 'frame')}." for stage, n in self.stages.items()
            )
        total = count(sum(self.cameras.values()), "frame")
        yield f"{self.store} holds {total} of {count(len(self.cameras), 'camera')}."
        yield from passed_over(self.passed_over, self.unread, most)
        yield from in_doubt(self.doubts, most)
        yield from left_out(self.repeats)
        yield from pruned_already(self.too_old)
        yield from same_times(self.cameras)
        if self.frozen:
            rows = count(sum(self.frozen.values()), "row")
            yield f"{rows} are frozen, and keep their masks, as these are deleted or unreadable:"
            yield from listed(sorted(self.frozen), most)
        if self.damaged:
            yield f"Damaged or unreadable: {count(len(self.damaged), 'recording')}."
            yield from listed(self._new_first(list(map(_line, self.damaged))), most)
        if self.destroyed:
            yield "Damaged in the store, beyond repair:"
            yield from listed(self._new_first(self.destroyed), most)
        for name, seconds in self.silent.items():
            yield f"{name} has had no footage for {duration(seconds)}."

    def _new_first(self, lines: list[str]) -> list[str]:
        new = set(self.new_damage)
        return [line for line in lines if line in new] + [
            f"{line} (reported before)" for line in lines if line not in new
        ]


def _line(recording: RecordingState) -> str:
    return f"{recording.state}: {recording.source}: {recording.reason}"


def _key(recording: RecordingState) -> str:
    """What tells one failure from another."""
    return f"{recording.source} {recording.state} {recording.lost}"


def _destroyed(store: Store) -> list[tuple[str, str]]:
    """Each with a key that stays the same when rows move."""
    return [
        *store.broken.items(),
        *(
            (
                f"{name} {span.cell} {record.damaged}",
                f"{camera.stored(span)}: {', '.join(record.damaged)}",
            )
            for name, camera in store.cameras.items()
            for span, record in camera.with_faults()
            if record.damaged
        ),
    ]


def _silent(store: Store, allowed: timedelta | None) -> dict[str, float]:
    """By view. A camera that has been pruned to nothing still counts, until it is retired."""
    if allowed is None:
        return {}
    ends = [
        (name, h.before) for name, h in store.pruned().cameras.items() if h.before and not h.retired
    ]
    lasts = ((name, camera.timeline.placements[-1]) for name, camera in store.cameras.items())
    ends += [(name, last.end) for name, last in lasts if last.clocked]
    latest = {names.view_of(name): end for name, end in sorted(ends, key=lambda pair: pair[1])}
    waits = {name: time.time() - end / NS for name, end in sorted(latest.items())}
    titles, longest = store.titles, allowed.total_seconds()
    return {titles.get(name, name): wait for name, wait in waits.items() if wait > longest}


def pruned_already(recordings: int) -> Iterable[str]:
    if recordings:
        yield f"Left out, as their time has been pruned: {count(recordings, 'recording')}."


def left_out(repeats: int) -> Iterable[str]:
    if repeats:
        yield f"Left out as repeats, wholly or partly: {count(repeats, 'recording')}."


def same_times(cameras: Iterable[str]) -> Iterable[str]:
    for name in cameras:
        if (view := names.view_of(name)) != name:
            yield f"{name} looks like {view}, but they claim the same times, or one has no clock."


def in_doubt(lines: list[str], most: int | None = 20) -> Iterable[str]:
    if lines:
        yield "Times that may be wrong:"
        yield from listed(lines, most)


def passed_over(
    kinds: dict[str, int], unread: dict[str, str], most: int | None = 20
) -> Iterable[str]:
    if kinds:
        each = ", ".join(f"{kind}: {number:,}" for kind, number in sorted(kinds.items()))
        yield f"Passed over as not footage: {sum(kinds.values()):,} ({each})."
    if unread:
        yield f"Of those, {count(len(unread), 'file')} with video; to use one, name it outright:"
        yield from listed([f"{url} ({kind})" for url, kind in unread.items()], most)
