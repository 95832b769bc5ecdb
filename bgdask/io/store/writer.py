"""The one process that may change a store."""

import errno
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.files.location import Location
from bgdask.io.footage.recording import Recording
from bgdask.io.store import paths
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.layout import Layout, Margins
from bgdask.io.store.lock import Lock
from bgdask.io.store.reader import Store
from bgdask.io.store.schema.recordings import RECORDING
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Recipe, State, check_stated_version
from bgdask.io.store.transaction import Transaction

LEFT_BY_FILE_MANAGERS = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Writer(Store):
    def __init__(self, root: Location, state: State, lock: Lock, command: str) -> None:
        super().__init__(root, state)
        self._lock = lock
        self._log_file = root / f"{paths.LOGS}/{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{command}.log"
        self._log: list[str] = []

    def log(self, message: str) -> None:
        self._log.append(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}\n")
        self._log_file.write_bytes("".join(self._log).encode(errors="backslashreplace"))

    def apply(self, change: Transaction) -> None:
        self._lock.check()
        change.commit()

    def save_state(self, cameras: Sequence[str] = ()) -> None:
        change = Transaction(self.root)
        self.state.write(change, list(cameras))
        self.apply(change)

    def commit(self, draft: StagedSpan) -> None:
        """Make a span's results part of the store."""
        if not (self.root / draft.change.folder).is_dir():
            self._lock.check()
            raise BgdaskError(
                f"what a worker wrote to {self.root} is not there; put the store on a disk that"
                " all machines share, or on S3"
            )
        self.apply(draft.change)

    def lay_out(
        self,
        recipe: Recipe,
        ledgers: dict[str, RecordingIndex],
        unusable: list[Recording],
        margins: Margins,
    ) -> None:
        """Give each camera the rows of its ledger, in one change. An empty ledger removes it."""
        if not ledgers and recipe == self.state.recipe and unusable == self.unusable():
            return
        if not self.state.groups:
            self.state.recipes.clear()
        self.state.current = self.state.add(recipe)
        self._remove([name for name, ledger in ledgers.items() if self._is_over(name, ledger)])
        old = {camera.name: camera for camera in self.each_camera()}
        layouts = [
            Layout(name, ledger, self.state, old.get(name))
            for name, ledger in ledgers.items()
            if ledger.segments
        ]
        change = Transaction(self.root)
        self._hide_moving_rows(change, layouts)
        change.then()
        change.write_document(paths.UNUSABLE, [RECORDING.dump(recording) for recording in unusable])
        for layout in layouts:
            if layout.old is None:
                self._delete_files(layout.name)
            layout.stage(change, margins)
            self.state.groups[layout.name] = layout.group
        change.then()
        self.state.write(change, [layout.name for layout in layouts])
        self.apply(change)

    def _hide_moving_rows(self, change: Transaction, layouts: list[Layout]) -> None:
        """Shorten the arrays while their rows move, so that no Zarr reader sees one misplaced."""
        shortened = {
            layout.name: replace(group, lengths=group.lengths | layout.still)
            for layout in layouts
            if (group := self.state.groups.get(layout.name))
            and group.lengths | layout.still != group.lengths
        }
        if shortened:
            change.moves_rows = True
            state = replace(self.state, groups=self.state.groups | shortened)
            for key, content in state.metadata(list(shortened)).items():
                change.write(key, content)

    def _is_over(self, name: str, ledger: RecordingIndex) -> bool:
        """Whether every recording of a stored camera has been replaced by something else."""
        group = self.state.groups.get(name)
        shapes = {segment.shape for segment in ledger.segments}
        return group is not None and group.arrays["mask"].row_shape not in shapes

    def _remove(self, cameras: list[str]) -> None:
        for name in cameras:
            del self.state.groups[name]
            self.save_state()
            self._delete_files(name)

    def _delete_files(self, camera: str) -> None:
        (self.root / camera).delete_tree()
        (self.root / paths.ledger(camera)).parent.delete_tree()


def holds_store(root: Location) -> bool:
    """Whether `root` is a store. If not, it must be a place where one can be made."""
    if any((root / copy).is_file() for copy in paths.copies(paths.STATE)):
        return True
    if root.is_file():
        raise UsageError(f"{root} is a file; --out names a new folder, or a store")
    if others := sorted(set(root.names()) - {paths.OWN, *LEFT_BY_FILE_MANAGERS}):
        check_stated_version(root)
        raise UsageError(
            f"{root} holds other things, such as {others[0]!r}; --out names a new or empty folder,"
            " or a store"
        )
    return False


@contextmanager
def writing(root: Location, command: str, new: State | None = None) -> Iterator[Writer]:
    """Lock a store, finish what a dead run left half done, and log how the block ends.

    A store that is not there yet is made with the state `new`.
    """
    with _naming_a_full_disk(root), Lock(root) as lock:
        _clear_scratch(root)
        if interrupted := Transaction.interrupted(root):
            interrupted.apply(again=True)
        if new is not None and not holds_store(root):
            _create(root, new)
        writer = Writer(root, State.read(root), lock, command)
        writer.log(f"{command} started on {socket.gethostname()}")
        try:
            yield writer
        except BaseException as error:
            with suppress(OSError, BgdaskError):
                lock.check()
                _clear_scratch(root)
                writer.log(f"stopped by {type(error).__name__}: {error}")
            raise
        _clear_scratch(root)


def _create(root: Location, state: State) -> None:
    change = Transaction(root)
    change.write_document(paths.UNUSABLE, [])
    state.write(change, [])
    change.commit()


def _clear_scratch(root: Location) -> None:
    """Remove all drafts but the one in the journal. Stray workers may be writing some."""
    interrupted = Transaction.interrupted(root)
    for name in (root / paths.SCRATCH).names():
        if not interrupted or interrupted.folder != f"{paths.SCRATCH}/{name}":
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
