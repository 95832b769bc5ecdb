"""Paths that are written in a file count from that file's folder, not from the current one."""

import os
import re
from pathlib import Path


def path_from(folder: Path, text: str) -> str:
    """A path, glob or URL that means the same in any current folder."""
    if re.match(r"[^\W_]+://", text):
        return text
    return str(folder.resolve() / os.path.expanduser(text))  # noqa: PTH111 (never raises)


def region_from(folder: Path, text: str) -> str:
    """Likewise for `[CAMERA=]REGION`, in which the region is corners or the path of an image."""
    camera, equals, region = text.partition("=")
    if not equals or "/" in camera or os.path.isfile(folder / text):  # noqa: PTH113 (likewise)
        camera, equals, region = "", "", text
    region = region.strip()
    if region.startswith("data:") or not any(map(str.isalpha, region)):
        return text
    return camera + equals + path_from(folder, region)
