"""Files made from a store. To add a kind, write its planner and list it in `KINDS`."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bgdask.errors import EXIT_DAMAGED, UsageError
from bgdask.results.exports import boxes, clips, overlay, stills
from bgdask.results.exports.output import Export, Unreadable
from bgdask.results.search import Answer, Search
from bgdask.runtime.progress import progress
from bgdask.settings import AnyPath, AnyRegion, AnyTime, Query, takes

KINDS: dict[str, Callable[[Answer, Path], Iterator[Export]]] = {
    "clips": clips.plan,
    "overlay": overlay.plan,
    "masks": stills.plan_masks,
    "plates": stills.plan_plates,
    "mot": boxes.plan_mot,
}


@dataclass
class Exported:
    missing: list[str]
    """Footage that could not be searched."""
    files: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """What could not be written, because its recordings could not be read."""

    @property
    def exit_status(self) -> int:
        return EXIT_DAMAGED if self.failures else 0


@takes(Query)
def export(
    store: AnyPath,
    kind: str,
    out: AnyPath,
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
) -> Exported:
    """Write files of one `kind` into the folder `out`: clips, overlay, masks, plates or mot.

    >>> bgdask.export("gate.zarr", "clips", "clips", min_duration=3).files
    """
    if kind not in KINDS:
        raise UsageError(f"cannot export {kind!r}; the kinds are {', '.join(KINDS)}")
    search = Search(store, **Query.pick(locals()))
    folder = search.destination(out)
    if folder.is_file():
        raise UsageError(f"{out} is a file; --out names a folder")
    tasks = [task for answer in search.answers for task in KINDS[kind](answer, folder)]
    exported = Exported(search.notes())
    folder.mkdir(parents=True, exist_ok=True)
    threads = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        with progress(f"exporting {kind}", sum(task.frames for task in tasks)) as bar:
            for task, future in [(task, threads.submit(task.write)) for task in tasks]:
                try:
                    exported.files += future.result()
                except Unreadable as failure:
                    exported.failures.append(str(failure))
                bar.advance(task.frames)
    finally:
        threads.shutdown(cancel_futures=True)
    return exported
