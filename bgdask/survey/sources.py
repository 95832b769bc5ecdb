"""The pictures that a path names: files, or the plates of a store."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bgdask.errors import UsageError
from bgdask.io.archive.names import natural, stem, suffix
from bgdask.io.files.location import Location, locate
from bgdask.settings import AnyPath
from bgdask.survey.images import SIGNATURE, SUFFIXES, BadImageError, read_photo

if TYPE_CHECKING:
    from bgdask.io.store.array_reader import ArrayReader
    from bgdask.io.store.arrays import ShardedArray

Where = AnyPath | Location
TABLE = "areas.csv"
"""It lies in each folder of results."""


class Picture(NamedTuple):
    name: str
    """Its path below the folder that was given, less the suffix. Results take this name."""
    file: Location | None
    """None for a plate."""
    read: Callable[[], np.ndarray]

    def __str__(self) -> str:
        return str(self.file or f"plate {self.name}")


def find_pictures(where: Where, apart_from: Iterable[Location] = ()) -> list[Picture]:
    """The pictures in order of name, leaving out results and the inner folders `apart_from`."""
    root = locate(where)
    if root.is_dir() and (root / "zarr.json").is_file():
        found = _plates(root)
    else:
        files = image_files(root, apart_from, with_results=False)
        found = [Picture(name, file, partial(read_photo, file)) for name, file in files.items()]
    if not found:
        raise UsageError(f"there are no images in {root}")
    return found


def image_files(
    root: Location, apart_from: Iterable[Location], *, with_results: bool
) -> dict[str, Location]:
    """By name. Results are what `survey run` has written anywhere below `root`."""
    if root.is_file():
        return {stem(root.name): root}
    if not root.is_dir():
        raise UsageError(f"{root} does not exist")
    inside, files = f"{str(root).rstrip('/')}/", [file for file, _ in root.walk()]
    barred = tuple(f"{folder}/" for folder in apart_from if str(folder).startswith(inside))
    outs = tuple(f"{file.parent}/" for file in files if file.name == TABLE)
    images = {
        path: file
        for file in files
        if suffix(file.name) in SUFFIXES and not str(file).startswith(barred)
        if "/." not in f"/{(path := str(file).removeprefix(inside))}"
        if with_results or not (str(file).startswith(outs) and bears(file, SIGNATURE))
    }
    return {name: images[path] for path, name in _names(sorted(images, key=natural)).items()}


def corrections_folder(model: Where) -> Location:
    return locate(f"{locate(model)}.labels")


def bears(file: Location, mark: str) -> bool:
    """Whether `mark` stands near the start of `file`."""
    return mark.encode() in file.read_range(0, min(file.stat().size, 200))


def _names(paths: list[str]) -> dict[str, str]:
    """Each path without its suffix, unless that could mean another file too."""
    uses = Counter(name.casefold() for name in [*paths, *map(stem, paths)])
    return {path: stem(path) if uses[stem(path).casefold()] == 1 else path for path in paths}


def _plates(root: Location) -> list[Picture]:
    from bgdask.io.store import Store

    return [
        Picture(
            f"{camera.name}_{span.rows.start:06}", None, partial(_read_plate, plates, span.number)
        )
        for camera in Store.open(root).cameras.values()
        if (plates := camera.plates())
        for span in camera.spans
        if camera.is_done(span) and plates.file(span.number).is_file()
    ]


def _read_plate(plates: "ArrayReader[ShardedArray]", number: int) -> np.ndarray:
    if (plate := plates.picture(number)) is None:
        raise BadImageError("none of its frames could be decoded, or its plate is damaged")
    return plate
