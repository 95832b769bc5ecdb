"""Whether a store still holds what was written."""

from dataclasses import dataclass, field

from bgdask.io.store import Store, paths
from bgdask.io.store.bookkeeping import Lost
from bgdask.io.store.commit import mark_to_redo
from bgdask.io.store.lock import Lock
from bgdask.io.store.mend import Write, check_bookkeeping, check_camera
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.transaction import Transaction, read_journal
from bgdask.io.store.writer import writing
from bgdask.runtime.progress import progress
from bgdask.settings import AnyPath
from bgdask.words import count, listed


@dataclass
class Verdict:
    store: str
    frames: int = 0
    pending: int = 0
    mended: list[str] = field(default_factory=list)
    """Files that were damaged, and have been written again."""
    to_redo: list[str] = field(default_factory=list)
    """Spans whose results are damaged, and are left for `run` to make again."""
    destroyed: list[str] = field(default_factory=list)
    """What is damaged and cannot be made again, for want of its footage or of a copy."""

    @property
    def damage(self) -> list[str]:
        return [*self.mended, *self.to_redo, *self.destroyed]

    @property
    def exit_status(self) -> int:
        return 1 if self.damage or self.pending else 0

    def __str__(self) -> str:
        if not self.exit_status:
            return f"{self.store} is complete and intact: {count(self.frames, 'frame')} checked."
        lines = [f"{self.store} is damaged."] if self.damage else []
        parts = {
            "Written again:": self.mended,
            "To be made again:": self.to_redo,
            "Lost:": self.destroyed,
        }
        for heading, items in parts.items():
            lines += [heading, *listed(items)] if items else []
        if self.pending:
            lines.append(
                f"{self.store} is incomplete: {self.pending:,} of {self.frames:,} frames are to do."
            )
        if self.pending or self.to_redo:
            lines.append("Next: the `bgdask run` that made it repairs and completes it.")
        elif not self.destroyed:
            lines.append("Nothing was lost.")
        return "\n".join(lines)


def verify(store: AnyPath) -> Verdict:
    """Check every checksum, and that nothing is left to do. Mend what needs no footage to mend.

    Other damage is marked for `run` to repair. A sound store is not written to.

    >>> bgdask.verify("gate.zarr").exit_status
    """
    found = Store.open(store)
    Lock(found.root).refuse_if_held()
    if read_journal(found.root) or _is_moving(found):
        with writing(found.root, "verify") as writer:
            writer.log("finished a change that was interrupted")
        found = Store.open(store)
    verdict, altered = _check(found, lambda *_: None)
    if verdict.mended or altered:
        with writing(found.root, "verify") as writer:
            scratch = writer.root / paths.SCRATCH / "mending"
            _, altered = _check(
                writer,
                lambda key, content: (writer.root / key).write_bytes(content, scratch=scratch),
            )
            transaction = Transaction(writer.root)
            for stored, names in altered:
                mark_to_redo(writer.camera(stored.camera), transaction, stored, names)
            writer.apply(transaction)
            writer.log("\n".join(["found damage:", *verdict.damage]))
    return verdict


def _is_moving(store: Store) -> bool:
    try:
        return bool(store.books.document(paths.MOVING))
    except Lost:
        return False


def _check(store: Store, write: Write) -> tuple[Verdict, list[tuple[StoredSpan, list[str]]]]:
    verdict, altered = Verdict(str(store.root), sum(map(len, store.cameras.values()))), []

    def mend(key: str, content: bytes) -> None:
        verdict.mended.append(key)
        write(key, content)

    verdict.destroyed = [*store.broken.values(), *check_bookkeeping(store, mend)]
    with progress("verifying", verdict.frames, "frames") as bar:
        for camera in store.cameras.values():
            verdict.pending += sum(len(span.rows) for span in camera.pending())
            try:
                findings = check_camera(camera, mend, bar.advance)
            except Lost:
                continue  # The check of the bookkeeping has named it.
            altered += findings.altered
            verdict.to_redo += _lines(findings.altered)
            verdict.destroyed += _lines(findings.destroyed)
    return verdict, altered


def _lines(spans: list[tuple[StoredSpan, list[str]]]) -> list[str]:
    return [f"{stored}: {', '.join(names)}" for stored, names in spans]
