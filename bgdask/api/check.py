"""How far a store has got, and whether it still holds what was written."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bgdask.io.store import RecordingState, Store, StoredCamera
from bgdask.io.store.lock import Lock
from bgdask.io.store.mend import mend_bookkeeping
from bgdask.io.store.records import Mark
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.transaction import REQUESTS_AT_ONCE, Transaction
from bgdask.io.store.writer import writing
from bgdask.runtime.progress import Bar, progress, say
from bgdask.settings import AnyPath
from bgdask.words import count, listed


def status(store: AnyPath) -> list[RecordingState]:
    """Each recording: done, partial, failed or pending, and why."""
    found = Store.open(store)
    if rebuild := found.state.rebuild:
        say(f"A rebuild is unfinished; its command resumes it: {rebuild['what']}")
    return found.recordings()


@dataclass
class Verdict:
    store: str
    frames: int = 0
    pending: int = 0
    damage: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return 1 if self.damage or self.pending else 0

    def __str__(self) -> str:
        if not self.exit_status:
            return f"{self.store} is complete and intact: {count(self.frames, 'frame')} checked."
        lines = [f"{self.store} is damaged:", *listed(self.damage)] if self.damage else []
        if self.pending:
            lines.append(
                f"{self.store} is incomplete: {self.pending:,} of {self.frames:,} frames are to do."
            )
        return "\n".join([*lines, "Next: the `bgdask run` that made it repairs and completes it."])


def verify(store: AnyPath) -> Verdict:
    """Check every checksum, and that nothing is left to do. Mark damage for `run` to repair."""
    root = Store.open(store).root
    Lock(root).refuse_if_held()
    if Transaction.interrupted(root):
        with writing(root, "verify") as writer:
            writer.log("finished a change that was interrupted")
    found = Store.open(root)
    verdict = Verdict(str(root), sum(map(len, found.each_camera())))
    verdict.damage = list(mend_bookkeeping(found, None))
    damaged = []
    with progress("verifying", verdict.frames, "frames") as bar:
        for camera in found.each_camera():
            verdict.pending += sum(len(span.rows) for span in camera.spans if not span.done)
            for stored, names in _damaged_spans(camera, bar):
                verdict.damage.append(f"{stored}: {', '.join(names)}")
                damaged.append(stored)
    if verdict.damage:
        _mark_for_repair(found, damaged, verdict)
    return verdict


def _damaged_spans(camera: StoredCamera, bar: Bar) -> Iterator[tuple[StoredSpan, list[str]]]:
    done = [camera.stored(span) for span in camera.spans if span.done]
    with ThreadPoolExecutor(2 if camera.root.path else REQUESTS_AT_ONCE) as threads:
        for stored, names in zip(done, threads.map(StoredSpan.damage, done), strict=True):
            bar.advance(len(stored.span.rows))
            if names:
                yield stored, names


def _mark_for_repair(store: Store, damaged: list[StoredSpan], verdict: Verdict) -> None:
    with writing(store.root, "verify") as writer:
        change = Transaction(store.root)
        list(mend_bookkeeping(writer, change))
        for _, camera, _, span in damaged:
            change.rename(span.key(camera), span.key(camera, Mark.REDO))
        writer.apply(change)
        writer.log("\n".join(["found damage:", *verdict.damage]))
