"""Changes that happen whole or not at all.

A change is written to a scratch folder that no one else uses, by a worker or by the driver. Only
the driver, which holds the lock, applies one. It first writes the steps to the journal. Each step
can be repeated, so whoever next takes the lock finishes a change that was interrupted.
"""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from bgdask.io.files.location import Location
from bgdask.io.store import paths
from bgdask.io.store.array_reader import read_block
from bgdask.io.store.arrays import Block, Corrupt, StoredArray, decode_chunk, encode_chunk

REQUESTS_AT_ONCE = 16


class Step(NamedTuple):
    """What becomes of one key."""

    source: str | None
    """The key that replaces it, or None to delete it."""
    join: tuple[dict[str, Any], int, int] | None = None
    """An array and some rows of this file of it, if only those are replaced."""


class Transaction:
    """Steps in phases. No step starts before those of the phase before it have ended."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.folder = f"{paths.SCRATCH}/{uuid.uuid4().hex}"
        self.phases: list[dict[str, Step]] = [{}]
        self.moves_rows = False

    def then(self) -> None:
        self.phases.append({})

    def staged(self, key: str) -> Location:
        return self.root / f"{self.folder}/{len(self.phases)}/{key}"

    def write(
        self, key: str, content: bytes, join: tuple[StoredArray, slice] | None = None
    ) -> None:
        self.staged(key).write_bytes(content)
        rows = join and (join[0].to_json(), join[1].start, join[1].stop)
        self.phases[-1][key] = Step(f"{self.folder}/{len(self.phases)}/{key}", rows)

    def write_document(self, key: str, document: Any) -> None:
        content = encode_chunk(json.dumps(document).encode())
        for copy in paths.copies(key):
            self.write(copy, content)

    def delete(self, key: str) -> None:
        self.phases[-1][key] = Step(None)

    def rename(self, old: str, new: str) -> None:
        self.phases[-1][new] = Step(old)

    def commit(self) -> None:
        journal = {"folder": self.folder, "moves_rows": self.moves_rows, "phases": self.phases}
        staged = self.root / self.folder / "journal"
        staged.write_bytes(encode_chunk(json.dumps(journal).encode()))
        staged.move_to(self.root / paths.JOURNAL)
        self.apply(again=False)

    @classmethod
    def interrupted(cls, root: Location) -> "Transaction | None":
        try:
            journal = json.loads(decode_chunk((root / paths.JOURNAL).read_bytes()))
        except FileNotFoundError:
            return None
        except Corrupt:
            message = f"{root / paths.JOURNAL} is damaged; delete it, then run `bgdask verify`"
            raise Corrupt(message) from None
        change = cls(root)
        change.folder, change.moves_rows = journal["folder"], journal["moves_rows"]
        change.phases = [{k: Step(*s) for k, s in phase.items()} for phase in journal["phases"]]
        return change

    def apply(self, *, again: bool) -> None:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as requests:
            each = map if self.root.path else requests.map
            for phase in self.phases:
                list(each(partial(self._take, again=again), phase, phase.values()))
        (self.root / paths.JOURNAL).delete()
        (self.root / self.folder).delete_tree()

    def _take(self, key: str, step: Step, again: bool) -> None:
        target = self.root / key
        if step.source is None:
            return target.delete()
        source = self.root / step.source
        if again and not source.is_file():
            return None
        if step.join is None or not target.is_file():
            return source.move_to(target)
        array, rows = StoredArray.from_json(step.join[0]), slice(*step.join[1:])
        block = read_block(target, array)
        block[rows] = array.unpack(source.read_bytes())[rows]
        return target.write_bytes(array.pack(block), scratch=source.parent)


def read_document(root: Location, key: str) -> Any:
    """What `Transaction.write_document` wrote, from either copy."""
    for copy in paths.copies(key):
        try:
            return json.loads(decode_chunk((root / copy).read_bytes()))
        except (FileNotFoundError, Corrupt):
            continue
    raise Corrupt(f"{root / key} and its spare are missing or damaged; start a new store")


class Appender:
    """Puts consecutive rows of one array into a change, a file at a time."""

    def __init__(self, change: Transaction, camera: str, array: StoredArray, rows: range) -> None:
        self.change, self.camera, self.array, self.rows = change, camera, array, rows
        self.checksum = 0
        self._next = rows.start
        self._block: Block | None = None

    def append(self, block: Block) -> None:
        """Add rows. A file is written as soon as the last of `rows` in it has come."""
        self.checksum = self.array.checksum(block, self.checksum)
        size = self.array.rows_per_file
        for number, part in self.array.files(range(self._next, self._next + len(block))):
            if self._block is None:
                self._block = self.array.empty()
            count = part.stop - part.start
            self._block[part], block = block[:count], block[count:]
            self._next += count
            if part.stop == size or self._next == self.rows.stop:
                ours = slice(max(self.rows.start - number * size, 0), part.stop)
                self._write(number, self.array.pack(self._block), ours)
                self._block = None

    def _write(self, number: int, content: bytes, ours: slice) -> None:
        whole = ours == slice(0, self.array.rows_per_file)
        key = f"{self.camera}/{self.array.key(number)}"
        self.change.write(key, content, None if whole else (self.array, ours))
