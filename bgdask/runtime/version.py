"""What a driver and its workers must have in common."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def source_digest() -> str:
    """Two checkouts may share a version number and still give different masks."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


@cache
def exact_version() -> str:
    return f"{version('bgdask')}+{source_digest()}"
