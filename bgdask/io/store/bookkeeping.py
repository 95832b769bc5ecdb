"""Reading the files that say what a store holds."""

import json
from typing import Any

from bgdask.io.files.location import Location
from bgdask.io.store import paths
from bgdask.io.store.chunks import Corrupt, decode_chunk, encode_chunk


class Lost(Corrupt):
    """Neither copy of a document can be read."""


class Bookkeeping:
    """Those of today's format. An older one is read through a subclass that translates it."""

    def __init__(self, root: Location) -> None:
        self.root = root

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def names(self, folder: str) -> list[str]:
        return (self.root / folder).names()

    def document(self, key: str) -> Any:
        """JSON that is kept twice, from either copy."""
        for copy in paths.copies(key):
            try:
                return decode_document((self.root / copy).read_bytes())
            except (FileNotFoundError, Corrupt):
                continue
        raise Lost(f"{self.root / key} and its spare are missing or damaged")

    def has(self, key: str) -> bool:
        return any((self.root / copy).is_file() for copy in paths.copies(key))


def encode_document(document: Any) -> bytes:
    return encode_chunk(json.dumps(document, separators=(",", ":")).encode())


def decode_document(content: bytes) -> Any:
    return json.loads(decode_chunk(content))
