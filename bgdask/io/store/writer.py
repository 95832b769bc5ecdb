"""The one process that may change a store."""

import errno
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.files.location import Location
from bgdask.io.store import commit, format1, paths
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.bookkeeping import Bookkeeping, Lost
from bgdask.io.store.layout import Layout
from bgdask.io.store.lock import Lock
from bgdask.io.store.moving import MOVING, Relocation
from bgdask.io.store.pruned import PRUNED, Pruned
from bgdask.io.store.reader import Store, check_stated_format, read_state
from bgdask.io.store.schema.objects import TABLES
from bgdask.io.store.schema.state import STATE
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Group, State
from bgdask.io.store.transaction import JOURNAL, Transaction, read_journal
from bgdask.kernels.forms import FEATURES

LEFT_BY_FILE_MANAGERS = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
EMPTY_DOCUMENTS = {
    paths.UNUSABLE: [],
    paths.REPORTED: [],
    paths.MOVING: [],
    paths.PRUNED: PRUNED.dump(Pruned()),
}

Variables = Callable[[tuple[int, int]], Iterable[StoredArray]]
"""Gives the arrays that a camera of some frame size is to have."""


class Writer(Store):
    def __init__(self, root: Location, state: State, lock: Lock, command: str) -> None:
        super().__init__(root, state)
        self._lock = lock
        self._log_file = root / f"{paths.LOGS}/{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{command}.log"
        self._log: list[str] = []

    def log(self, message: str) -> None:
        self._log.append(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}\n")
        self._log_file.write_bytes("".join(self._log).encode(errors="backslashreplace"))

    def apply(self, transaction: Transaction) -> None:
        self._lock.check()
        if transaction:
            transaction.commit()

    def save_state(
        self, cameras: Sequence[str] = (), transaction: Transaction | None = None
    ) -> None:
        """With the Zarr metadata of the root and of `cameras`."""
        transaction = Transaction(self.root) if transaction is None else transaction
        transaction.write_document(paths.STATE, STATE.dump(self.state))
        _write_metadata(transaction, self.state, cameras)
        self.apply(transaction)

    def save_document(self, key: str, document: Any) -> None:
        if document != self.document(key):
            transaction = Transaction(self.root)
            transaction.write_document(key, document)
            self.apply(transaction)

    def declare(self, stages: Sequence[str], variables: Variables) -> None:
        """Add the stages and variables that the store lacks.

        Rows that it has read as their fill.
        """
        before = STATE.dump(self.state)
        self.state.stages = list(dict.fromkeys([*self.state.stages, *stages]))
        for group in self.state.groups.values():
            height, width = group.arrays["mask"].row_shape
            for array in variables((height, width)):
                group.arrays.setdefault(array.name, array)
        if STATE.dump(self.state) != before:
            self.save_state(list(self.state.groups))

    def commit(self, staged: StagedSpan, outdated: Iterable[StoredSpan] = ()) -> None:
        """Put a span's results in the store. The `outdated` were made from its old ones."""
        self._lock.check()
        if not (self.root / staged.record).is_file():
            raise BgdaskError(
                f"what a worker wrote to {self.root} is not there; put the store on a disk that"
                " all machines share, or on S3"
            )
        commit.complete(self.camera(staged.camera), staged, outdated)
        self.apply(staged.transaction)

    def lay_out(
        self,
        layouts: list[Layout],
        variables: Variables,
        documents: Mapping[str, Any],
        first: Transaction | None = None,
    ) -> None:
        """Give each camera the rows of its edited index, and save `documents`, all or nothing.

        The steps of `first` are part of it. A camera that is left with no rows is removed. The
        order of the steps is such that a reader sees a sound store after any of them.
        """
        transaction = Transaction(self.root) if first is None else first
        for key, document in documents.items():
            if document != self.document(key):
                transaction.write_document(key, document)
        emptied = [layout.name for layout in layouts if not layout.lengths["time"]]
        layouts = [layout for layout in layouts if layout.name not in emptied]
        moving = [layout.relocation for layout in layouts]
        for name in emptied:
            del self.state.groups[name]
        if moving:
            transaction.write_document(paths.MOVING, MOVING.dump(moving))
        if emptied or any(each.shifts for each in moving):
            self._hide(transaction, moving)
        for layout in layouts:
            if layout.old is None:
                for folder in _folders(layout.name):
                    (self.root / folder[:-1]).delete_tree()
            layout.stage_days(transaction)
        transaction.then()
        for layout in layouts:
            layout.stage_records(transaction)
        transaction.then()
        for layout in layouts:
            layout.stage_head(transaction)
            self.state.groups[layout.name] = _group(layout, variables)
        transaction.then()
        if layouts or emptied or self.state != read_state(self.root):
            transaction.write_document(paths.STATE, STATE.dump(self.state))
        transaction.then()
        for layout in layouts:
            layout.stage_deletions(transaction)
        transaction.delete(*(folder for name in emptied for folder in _folders(name)))
        if transaction and not moving:
            _write_metadata(transaction, self.state, [])
        self.apply(transaction)
        self._opened.clear()
        self.finish_moving()

    def remove(self, camera: str) -> None:
        """Without reading its index, which may be lost."""
        del self.state.groups[camera]
        transaction = Transaction(self.root)
        transaction.write_document(paths.STATE, STATE.dump(self.state))
        _write_metadata(transaction, self.state, [])
        transaction.then()
        transaction.delete(*_folders(camera))
        self.apply(transaction)

    def _hide(self, transaction: Transaction, moving: list[Relocation]) -> None:
        """Shorten the arrays while their rows move, so that no Zarr reader sees one misplaced."""
        shortened = {
            each.camera: replace(group, lengths=group.lengths | each.still)
            for each in moving
            if (group := self.state.groups.get(each.camera))
        }
        _write_metadata(
            transaction, replace(self.state, groups=self.state.groups | shortened), [*shortened]
        )

    def finish_moving(self) -> None:
        """Zarr readers learn of new rows, and of new cameras, once every file is in place."""
        try:
            moving: list[Relocation] = MOVING.load(self.books.document(paths.MOVING))
        except Lost:
            return  # `verify` finds any row that is out of place.
        if not moving:
            return
        transaction = Transaction(self.root)
        for each in (each for each in moving if each.camera in self.cameras):
            camera = self.camera(each.camera)
            for batch in each.batches(camera.index, camera.group):
                batch.then()
                batch.write_document(paths.MOVING, MOVING.dump(moving))
                self.apply(batch)
        _write_metadata(transaction, self.state, [each.camera for each in moving])
        transaction.then()
        transaction.write_document(paths.MOVING, [])
        self.apply(transaction)


def _group(layout: Layout, variables: Variables) -> Group:
    if layout.old is not None:
        return replace(layout.old.group, lengths=layout.old.group.lengths | layout.lengths)
    arrays = {array.name: array for array in variables(layout.index.timeline.shape)}
    title = "" if layout.title == layout.name else layout.title
    return Group(arrays, layout.lengths | {"feature": FEATURES}, title=title)


def _folders(camera: str) -> list[str]:
    tables = (paths.table(camera, table) for table in TABLES)
    return [f"{folder}/" for folder in (camera, paths.camera(camera), *tables)]


def _write_metadata(transaction: Transaction, state: State, cameras: Sequence[str]) -> None:
    for key, content in state.metadata(cameras).items():
        transaction.write(key, content)


def holds_store(root: Location) -> bool:
    """Whether `root` is a store. If not, it must be a place where one can be made."""
    if Bookkeeping(root).has(paths.STATE):
        return True
    if root.is_file():
        raise UsageError(f"{root} is a file; --out names a new folder, or a store")
    if others := sorted(set(root.names()) - {paths.OWN, *LEFT_BY_FILE_MANAGERS}):
        check_stated_format(root)
        raise UsageError(
            f"{root} holds other things, such as {others[0]!r}; --out names a new or empty folder,"
            " or a store"
        )
    return False


@contextmanager
def writing(root: Location, command: str, new: State | None = None) -> Iterator[Writer]:
    """Lock a store, finish what a dead run left half done, and log how the block ends.

    A store that is not there yet is made with the state `new`. One of an older format is migrated.
    """
    with _naming_a_full_disk(root), Lock(root) as lock:
        _clear_scratch(root)
        _finish_journal(root)
        if new is not None and not holds_store(root):
            _create(root, new)
        if isinstance(old := Store.open(root).books, format1.Format1):
            old.migrate()
        writer = Writer(root, read_state(root), lock, command)
        writer.log(f"{command} started on {socket.gethostname()}")
        try:
            writer.finish_moving()
            yield writer
        except BaseException as error:
            with suppress(OSError, BgdaskError):
                lock.check()
                _clear_scratch(root)
                writer.log(f"stopped by {type(error).__name__}: {error}")
            raise
        _clear_scratch(root)


def _finish_journal(root: Location) -> None:
    if (journal := read_journal(root)) and "moves_rows" in journal:
        format1.finish_journal(root, journal)
    elif journal:
        Transaction(root, **JOURNAL.load(journal)).apply(again=True)


def _create(root: Location, state: State) -> None:
    transaction = Transaction(root)
    for key, document in EMPTY_DOCUMENTS.items():
        transaction.write_document(key, document)
    transaction.then()
    transaction.write_document(paths.STATE, STATE.dump(state))
    transaction.then()
    _write_metadata(transaction, state, [])
    transaction.commit()


def _clear_scratch(root: Location) -> None:
    """Remove all that is staged but what the journal needs. Stray workers may be writing some."""
    needed = (read_journal(root) or {}).get("folder")
    for name in (root / paths.SCRATCH).names():
        if needed != f"{paths.SCRATCH}/{name}":
            with suppress(OSError):
                (root / paths.SCRATCH / name).delete_tree()


@contextmanager
def _naming_a_full_disk(root: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BgdaskError(
            f"the disk that holds {root} is full; make room, and the same command carries on"
        ) from None
