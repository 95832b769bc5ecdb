"""From a user's path or URL to its location."""

import os
from pathlib import Path

from bgdask.errors import UsageError
from bgdask.io.files.base import Location, Stat
from bgdask.io.files.local import Local
from bgdask.settings import AnyPath

__all__ = ["Local", "Location", "Stat", "locate"]


def locate(where: AnyPath | Location) -> Location:
    """The location that a user's path or URL names."""
    if isinstance(where, Location):
        return where
    text = os.fspath(where)
    scheme, separator, rest = text.partition("://")
    if not separator or not scheme.isalnum():
        return Local(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 (keeps links)
    if scheme.lower() == "file":
        from urllib.request import url2pathname

        return locate(url2pathname(rest.removeprefix("localhost")))
    if scheme.lower() == "s3":
        from bgdask.io.files.s3 import S3  # Its libraries are slow to import.

        return S3.parse(rest)
    raise UsageError(f"{scheme}:// addresses are not supported; give a path or an s3:// URL")
