"""Events as records, and records as text."""

import csv
import io
import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bgdask.io.footage.recording import NS
from bgdask.results.periods import elapsed
from bgdask.results.search import Answer, Search
from bgdask.settings import AnyPath, AnyRegion, AnyTime, Query, takes
from bgdask.words import not_a_formula, printable

if TYPE_CHECKING:
    import pandas as pd

EventRow = dict[str, Any]
COLUMNS = {
    "camera": "str",
    "start": "object",
    "end": "object",
    "duration": "float64",
    "source": "object",
    "offset": "float64",
    **dict.fromkeys(("start_frame", "end_frame", "x0", "y0", "x1", "y1", "size"), "int64"),
}


@takes(Query)
def events(
    store: AnyPath,
    *,
    camera: Sequence[str] | None = None,
    region: AnyRegion | None = None,
    start: AnyTime | None = None,
    end: AnyTime | None = None,
    hours: str | None = None,
    min_size: float | None = None,
    min_duration: float | None = None,
    merge: float | None = None,
    pad: float | None = None,
    everything: bool | None = None,
) -> "pd.DataFrame":
    """When and where something moved in `store`, one event a row.

    Footage that is missing or damaged gives a warning, and is listed in `attrs["missing"]`.

    >>> bgdask.events("gate.zarr", region=(360, 110, 430, 160), hours="22:00-06:00")
    """
    search = Search(store, **Query.pick(locals()))

    import pandas as pd

    table = pd.DataFrame(all_records(search), columns=list(COLUMNS), dtype=object).astype(COLUMNS)
    for name in ("start", "end"):
        times = pd.to_datetime(table[name], utc=True, format="ISO8601")
        table[name] = times.dt.tz_convert(search.timezone)
    table.attrs["missing"] = warn_of(search.notes())
    return table


def warn_of(notes: list[str]) -> list[str]:
    if notes:
        more = f" (and {len(notes) - 1:,} more)" if notes[1:] else ""
        warnings.warn(f"not all footage could be searched: {notes[0]}{more}", stacklevel=4)
    return notes


def all_records(search: Search) -> list[EventRow]:
    return [record for answer in search.answers for record in records(answer)]


def records(answer: Answer) -> list[EventRow]:
    calendar, events = answer.calendar, answer.events
    first, last = answer.padded()
    start, end = map(answer.camera.timeline.times, (first, last))
    places = list(calendar.places(first))
    numbers = [first, last, *events["box"].T, events["size"].round().astype(int)]
    columns: list[list[Any]] = [
        [answer.camera.title] * len(events),
        calendar.iso(start),
        calendar.iso(end),
        ((end - start) / NS).round(3).tolist(),
        [source for source, _ in places],
        [offset for _, offset in places],
        *(column.tolist() for column in numbers),
    ]
    return [dict(zip(COLUMNS, row, strict=False)) for row in zip(*columns, strict=True)]


def as_json(found: list[EventRow]) -> str:
    """One event a line. No string can hold the bare quote at which lines are broken."""
    return json.dumps(found, check_circular=False).replace('}, {"camera"', '},\n {"camera"')


def as_csv(found: list[EventRow]) -> str:
    """Every field is quoted, so that no spreadsheet splits one at a semicolon."""
    text = io.StringIO()
    text.write(",".join(COLUMNS) + "\n")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(not_a_formula, record.values()) for record in found)
    return text.getvalue().removesuffix("\n")


def as_table(found: list[EventRow]) -> str:
    if not found:
        return "No events."
    here = f"{Path.cwd()}{os.sep}"
    lines = [("camera", "start", "seconds", "size", "box", "offset", "recording")]
    lines += [
        (
            printable(record["camera"]),
            record["start"][:21].replace("T", " ") if record["start"] else "-",
            f"{record['duration']:.1f}",
            str(record["size"]),
            "{x0},{y0},{x1},{y1}".format_map(record),
            elapsed(record["offset"]),
            printable(record["source"].removeprefix(here)),
        )
        for record in found
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<>><><", widths, strict=True))
    return "\n".join(layout.format(*line).rstrip() for line in lines)


FORMATS = {"table": as_table, "csv": as_csv, "json": as_json}
