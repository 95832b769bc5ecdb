"""Changes that happen whole or not at all.

New files are written to a scratch folder that no one else uses, by a worker or by the driver. Only
the driver, which holds the lock, commits them. It first writes the steps to the journal. Each step
can be repeated, so whoever next takes the lock finishes a transaction that was interrupted.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from bgdask.io.files.location import Location
from bgdask.io.store import paths
from bgdask.io.store.bookkeeping import decode_document, encode_document
from bgdask.io.store.chunks import Corrupt
from bgdask.io.store.schema.fields import TEXT, list_of, map_of, optional, record

REQUESTS_AT_ONCE = 16
JOURNAL = record(dict, folder=TEXT, phases=list_of(map_of(optional(TEXT))))

Result = TypeVar("Result")


@dataclass
class Transaction:
    """Steps in phases. No step starts before those of the phase before it have ended."""

    root: Location
    folder: str = field(default_factory=lambda: f"{paths.SCRATCH}/{uuid.uuid4().hex}")
    phases: list[dict[str, str | None]] = field(default_factory=lambda: [{}])
    """For each key, the key that replaces it, or None to delete it. A folder's ends in a slash."""

    def __bool__(self) -> bool:
        return any(self.phases)

    def then(self) -> None:
        self.phases.append({})

    def staged(self, key: str) -> Location:
        return self.root / f"{self.folder}/{len(self.phases)}/{key}"

    def write(self, key: str, content: bytes) -> None:
        self.staged(key).write_bytes(content)
        self.rename(f"{self.folder}/{len(self.phases)}/{key}", key)

    def write_document(self, key: str, document: Any) -> None:
        content = encode_document(document)
        for copy in paths.copies(key):
            self.write(copy, content)

    def delete(self, *keys: str) -> None:
        """A key that is deleted must not be written in a later phase: a replay would lose it."""
        self.phases[-1] |= dict.fromkeys(keys)

    def rename(self, old: str, new: str) -> None:
        self.phases[-1][new] = old

    def commit(self) -> None:
        staged = self.root / self.folder / "journal"
        staged.write_bytes(encode_document(JOURNAL.dump(self)))
        staged.move_to(self.root / paths.JOURNAL)
        self.apply(again=False)

    def apply(self, *, again: bool) -> None:
        for phase in self.phases:
            list(requesting(self.root, partial(self._take, again=again), phase.items()))
        (self.root / paths.JOURNAL).delete()
        (self.root / self.folder).delete_tree()

    def _take(self, step: tuple[str, str | None], again: bool) -> None:
        key, source = step
        if source is None and key.endswith("/"):
            (self.root / key[:-1]).delete_tree()
        elif source is None:
            (self.root / key).delete()
        elif not again or (self.root / source).is_file():
            (self.root / source).move_to(self.root / key)


def read_journal(root: Location) -> Any:
    """None unless a transaction is under way, or was interrupted."""
    try:
        return decode_document((root / paths.JOURNAL).read_bytes())
    except FileNotFoundError:
        return None
    except Corrupt:
        message = f"{root / paths.JOURNAL} is damaged; delete it, then run `bgdask verify`"
        raise Corrupt(message) from None


def requesting(
    root: Location, call: Callable[[Any], Result], items: Iterable[Any]
) -> Iterator[Result]:
    """`map`, but with several calls at once if they wait for an object store."""
    if root.path:
        yield from map(call, items)
    else:
        waiting = iter(items)
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as requests:
            while batch := list(islice(waiting, REQUESTS_AT_ONCE)):
                yield from requests.map(call, batch)
