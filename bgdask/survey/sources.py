"""The pictures that a path names: files, or the plates of a store."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bgdask.errors import UsageError
from bgdask.io.location import Location, locate
from bgdask.io.names import natural, stem, suffix
from bgdask.survey.images import SUFFIXES, BadImageError, read_photo

if TYPE_CHECKING:
    from bgdask.io.store import Span, StoredCamera

Where = str | os.PathLike[str] | Location


class Picture(NamedTuple):
    name: str
    """Its path below the folder that was given, less the suffix. Results take this name."""
    file: Location | None
    """None for a plate."""
    read: Callable[[], np.ndarray]

    def __str__(self) -> str:
        return str(self.file or f"plate {self.name}")


def find_pictures(where: Where, apart_from: Iterable[Location] = ()) -> list[Picture]:
    """The pictures in order of name, leaving out any in the inner folders `apart_from`."""
    root = locate(where)
    if root.is_dir() and (root / "zarr.json").is_file():
        found = _plates(root)
    else:
        files = image_files(root, apart_from)
        found = [Picture(name, file, partial(read_photo, file)) for name, file in files.items()]
    if not found:
        raise UsageError(f"there are no images in {root}")
    return found


def image_files(root: Location, apart_from: Iterable[Location] = ()) -> dict[str, Location]:
    """By name. Files that differ only in their suffix keep it in their names."""
    if root.is_file():
        return {stem(root.name): root}
    if not root.is_dir():
        raise UsageError(f"{root} does not exist")
    inside = f"{str(root).rstrip('/')}/"
    barred = tuple(f"{folder}/" for folder in apart_from if str(folder).startswith(inside))
    files = {
        path: file
        for file, _ in root.walk()
        if suffix(file.name) in SUFFIXES and not str(file).startswith(barred)
        if "/." not in f"/{(path := str(file).removeprefix(inside))}"
    }
    stems = Counter(stem(path).casefold() for path in files)
    return {
        stem(path) if stems[stem(path).casefold()] == 1 else path: files[path]
        for path in sorted(files, key=natural)
    }


def _plates(root: Location) -> list[Picture]:
    from bgdask.io.store import Store

    return [
        Picture(f"{camera.name}_{span.rows.start:06}", None, partial(_read_plate, camera, span))
        for camera in Store.open(root).each_camera()
        for span in camera.spans
        if span.done
    ]


def _read_plate(camera: "StoredCamera", span: "Span") -> np.ndarray:
    from bgdask.io.store.arrays import Corrupt

    try:
        plate = camera.plate(span)
    except Corrupt as error:
        raise BadImageError(str(error)) from None
    if plate is None:
        raise BadImageError("none of its frames could be decoded")
    return plate
