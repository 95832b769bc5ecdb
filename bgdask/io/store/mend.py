"""Check the files that say what a store holds, and mend them from their copies."""

from collections.abc import Iterator

from bgdask.io.files.location import Location
from bgdask.io.store import paths
from bgdask.io.store.arrays import Corrupt, decode_chunk
from bgdask.io.store.reader import Store
from bgdask.io.store.transaction import Transaction, read_document


def mend_bookkeeping(store: Store, change: Transaction | None) -> Iterator[str]:
    """Yield each damaged file that needs no footage to mend, and put its repair in `change`."""
    cameras = list(store.state.groups)
    for key, content in store.state.metadata(cameras).items():
        if _content(store.root / key) != content:
            yield key
            if change:
                change.write(key, content)
    for key in paths.STATE, paths.UNUSABLE, *map(paths.ledger, cameras), *map(paths.grid, cameras):
        for copy in paths.copies(key):
            try:
                decode_chunk(_content(store.root / copy))
            except Corrupt:
                yield copy
                if change:
                    change.write_document(key, read_document(store.root, key))


def _content(file: Location) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""
