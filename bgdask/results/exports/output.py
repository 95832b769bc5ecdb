"""What every kind of export is made of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bgdask.errors import BgdaskError, UsageError
from bgdask.results.search import Answer


class Export(NamedTuple):
    frames: int
    write: Callable[[], list[Path]]


class Unreadable(BgdaskError):
    """One file cannot be made, as its recordings cannot be read. The others are still made."""


def named(answer: Answer, folder: Path, row: int, ending: str) -> Path:
    """A file for something that starts at `row`. The row makes it unique."""
    ns = answer.camera.timeline.time_of(row)
    when = f"_{answer.calendar.local(ns):%Y-%m-%dT%H.%M.%S}" * answer.calendar.has_clock(ns)
    path = folder / f"{answer.camera.name}{when}_frame{row:06}{ending}"
    if path.exists() and any(
        file.source == str(path) for day in answer.camera.index.catalogs for file in day.files
    ):
        raise UsageError(f"{path} is one of the recordings; choose another folder for --out")
    return path


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """A name to write under, which becomes `path` only if the block ends well."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
