"""One HTML file that shows a store's events, and needs nothing else."""

import hashlib
import json
import shlex
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from bgdask.errors import UsageError
from bgdask.io.footage.recording import NS
from bgdask.results import thumbnails
from bgdask.results.search import Answer, Search
from bgdask.results.shots import footprints_and_shots, pictures
from bgdask.settings import AnyPath, AnyTime, Query, flag, takes

MOST_THUMBNAILS = 2000
_GRID = 48


class Reported(NamedTuple):
    path: Path
    events: int
    missing: list[str]
    """Footage that could not be searched."""


@takes(Query, refusal="a report takes no {}")
def report(
    store: AnyPath,
    out: AnyPath,
    *,
    camera: Sequence[str] | None = None,
    start: AnyTime | None = None,
    end: AnyTime | None = None,
    hours: str | None = None,
    min_size: float | None = None,
    min_duration: float | None = None,
    merge: float | None = None,
    everything: bool | None = None,
) -> Reported:
    """Write a web page that shows and searches the events of `store` to the file `out`.

    It takes the settings of `events` except `region`, which is drawn on the page, and `pad`.

    >>> bgdask.report("gate.zarr", "report.html", start="2024-06-15").events
    """
    search = Search(store, **Query.pick(locals()))
    path = search.destination(out)
    if path.is_dir() or (path.is_file() and path.suffix.lower() not in (".html", ".htm")):
        raise UsageError(f"{out} exists and is no web page; --out names a file such as report.html")
    count = sum(len(answer.events) for answer in search.answers)
    share = min(1, MOST_THUMBNAILS / max(count, 1))
    data = {
        "name": search.store.root.name,
        "timezone": search.timezone,
        "unread": search.unread(),
        "cameras": [_camera(answer, _command(search, answer), share) for answer in search.answers],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(render(data), "utf-8", newline="\n")
    return Reported(path, count, search.notes())


def render(data: dict[str, Any]) -> str:
    folder = files("bgdask.results") / "page"
    page, style, script = (
        (folder / f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
    )
    return Template(page).substitute(
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
        style=style,
        script=script,
        style_hash=_policy_hash(style),
        script_hash=_policy_hash(script),
    )


def _policy_hash(text: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _command(search: Search, answer: Answer) -> str:
    """What exports this camera's clips. The page adds its region and times."""
    words = ["bgdask", "export", str(search.store.root), "clips", "--out", "clips"]
    given = search.query.model_dump(exclude_defaults=True) | {"camera": answer.camera.name}
    for name, value in given.items():
        words += [flag(name)] if value is True else [flag(name), str(value)]
    return shlex.join(words)


def _camera(answer: Answer, command: str, share: float) -> dict[str, Any]:
    camera, calendar, axis = answer.camera, answer.calendar, _Axis(answer)
    spans = sorted(
        {span for rows in answer.asked for span in camera.spans_in(rows) if camera.is_done(span)}
    )
    grid = [
        min(side, max(1, round(_GRID * side / max(camera.shape)))) for side in camera.shape[::-1]
    ]
    footprints, shots = footprints_and_shots(answer, *grid)
    visited = np.unpackbits(np.bitwise_or.reduce(footprints), 1, grid[0], "little").astype(bool)
    first, last = (camera.timeline.times(answer.events[edge]) for edge in ("first", "last"))
    places = list(calendar.places(answer.events["first"]))
    sources = {source: number for number, source in enumerate(dict(places))}
    columns: list[Any] = [axis(first), axis(last), [(sources[name], at) for name, at in places]]
    columns += [answer.events["size"].astype(int).tolist(), pictures(answer, shots, share)]
    marks = [
        (*axis(absence.period), absence.kind, calendar.describe(absence))
        for absence in answer.absences
    ]
    begin, end = axis(
        [answer.periods[0].start, answer.periods[-1].stop] if answer.periods else calendar.whole
    )
    return {
        "name": camera.title,
        "size": camera.shape[::-1],
        "recorded": sum(period.stop - period.start for _, period in calendar.stretches) / NS,
        "begin": begin,
        "end": end,
        "clock": axis.clock,
        "command": command,
        "plate": thumbnails.plate(camera, spans),
        "heat": thumbnails.heat_map(camera, spans, visited),
        "marks": [dict(zip(("start", "end", "kind", "text"), mark, strict=True)) for mark in marks],
        "sources": list(sources),
        "events": list(zip(*columns, strict=True)),
        "grid": grid,
        "footprints": b64encode(footprints.tobytes()).decode(),
    }


class _Axis:
    """Seconds along the timeline, on which footage with a clock follows any without one."""

    def __init__(self, answer: Answer) -> None:
        calendar = answer.calendar
        self._first, self._clock_start = calendar.whole.start, calendar.clock_start
        clockless = [
            period.stop for _, period in calendar.stretches if not calendar.has_clock(period.start)
        ]
        lead = max(clockless, default=self._first) - self._first
        self._skipped, self.clock = 0, None
        if self._clock_start is not None:
            self._skipped = self._clock_start - self._first - lead
            self.clock = {"from": lead / NS, "epoch": self._clock_start / 10**6}

    def __call__(self, times: Any) -> list[float]:
        ns = np.array(times, float)
        ns -= self._skipped * (ns >= (self._clock_start or 0))
        return ((ns - self._first) / NS).round(3).tolist()
