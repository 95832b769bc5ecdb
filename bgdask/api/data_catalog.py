"""Is each source of a data catalog there, and as its entry describes it?"""

import os
from collections.abc import Iterator
from pathlib import Path

from bgdask.api.intake.intake import take_in
from bgdask.errors import BgdaskError
from bgdask.io.archive.data_catalog import FootageEntry, LabelledEntry, checksum
from bgdask.io.archive.discover import discover
from bgdask.io.archive.labelled import find_sequences
from bgdask.io.files.location import locate
from bgdask.runtime.pool import Pool
from bgdask.settings import Archive, Settings


def faults(entry: FootageEntry | LabelledEntry, pool: Pool) -> list[str]:
    try:
        if isinstance(entry, FootageEntry):
            return list(_footage_faults(entry, pool))
        return list(_labelled_faults(entry, pool))
    except BgdaskError as error:
        return [str(error)]


def _footage_faults(entry: FootageEntry, pool: Pool) -> Iterator[str]:
    settings = Settings.of(**entry.model_dump(include=set(Archive.model_fields)))
    found = take_in(pool, discover([entry.location]).sources, settings, None)
    if not found.changed:
        yield "there is no readable footage"
    elif entry.cameras and set(entry.cameras) != set(found.changed):
        yield f"the cameras are {', '.join(sorted(found.changed))}, not {', '.join(entry.cameras)}"
    yield from (f"{r.source}: {r.reason}" for r in found.unusable if r.state == "failed")


def _labelled_faults(entry: LabelledEntry, pool: Pool) -> Iterator[str]:
    root = Path(entry.location).resolve()
    present = {os.path.relpath(s.folder, root) for s in find_sequences([entry.location])}
    if not entry.checksums:
        return
    yield from (f"{name} is missing" for name in sorted(entry.checksums.keys() - present))
    for name, found in sorted(pool.map(_checksum, sorted(present), root), key=lambda pair: pair[0]):
        if found != entry.checksums.get(name):
            listed = "has changed" if name in entry.checksums else "is not listed"
            yield f"{name} {listed}; its checksum is {found}"


def _checksum(name: str, root: Path) -> str:
    return checksum(locate(root / name))
