"""`survey run`: class maps, overlays and a table of areas."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from bgdask.errors import UsageError
from bgdask.io.archive.names import natural
from bgdask.io.files.location import Location, locate
from bgdask.runtime.pool import Crashed, connect, node_threads
from bgdask.runtime.progress import progress
from bgdask.runtime.tiles import on_threads
from bgdask.settings import AnyPath, Compute, takes
from bgdask.survey.cascade import Cascade
from bgdask.survey.classes import DEFECT, MARKING
from bgdask.survey.compiling import warm_up
from bgdask.survey.features import describe
from bgdask.survey.images import SIGNATURE, BadImageError, as_overlay, as_png
from bgdask.survey.model import ModelFile
from bgdask.survey.outcome import Outcome
from bgdask.survey.parts import Part, cut
from bgdask.survey.sources import TABLE, Picture, Where, bears, corrections_folder, find_pictures
from bgdask.words import count, not_a_formula

_HEADER = "image,width,height,marking_pixels,defect_pixels,marking_share,defect_share"


class Areas(NamedTuple):
    """One image's size, and its marked and damaged pixels."""

    image: str
    width: int
    height: int
    marking: int
    defect: int


@dataclass
class Surveyed(Outcome):
    """What `survey_run` found."""

    out: Location
    areas: list[Areas] = field(default_factory=list)

    def __str__(self) -> str:
        pixels = max(sum(row.width * row.height for row in self.areas), 1)
        marked = sum(row.marking for row in self.areas) / pixels
        damaged = sum(row.defect for row in self.areas) / pixels
        summary = f"{count(len(self.areas), 'image')}: {marked:.2%} marked, {damaged:.2%} damaged."
        return self._report(f"{summary} See {self.out}")


@takes(Compute)
def survey_run(
    images: Where,
    model: Where,
    out: Where,
    *,
    workers: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> Surveyed:
    """Outline markings and defects in images, or in a store's plates, into the folder `out`.

    >>> bgdask.survey_run("road", "road.model", "surveyed").areas
    """
    with connect(Compute.among(locals()), preload=(__name__,)) as pool:
        outcome, cascade = Surveyed(locate(out)), ModelFile(model).load().frozen()
        pictures = find_pictures(images, [outcome.out, corrections_folder(model)])
        _check_out(outcome.out, locate(images), pictures)
        with progress("surveying", len(pictures), "images") as bar:
            items = _portable(pictures, outcome)
            results = pool.map(_survey, items, cascade, outcome.out, bar=bar, warm_up=warm_up)
            for picture, found in results:
                if isinstance(found, Areas):
                    outcome.areas.append(found)
                else:
                    cause = found.reason if isinstance(found, Crashed) else found
                    outcome.passed_over[str(picture)] = cause
    outcome.areas.sort(key=lambda row: natural(row.image))
    (outcome.out / TABLE).write_bytes(_as_csv(outcome.areas))
    return outcome


def classify(cascade: Cascade, rgb: np.ndarray, threads: int = 1) -> np.ndarray:
    """The class map of an image of any size."""
    classes = np.empty(rgb.shape[:2], np.uint8)

    def fill(part: Part) -> None:
        classes[part.core] = cascade.predict(describe(rgb[part.seen]))[part.inner]

    on_threads(threads)([partial(fill, part) for part in cut(rgb.shape)])
    return classes


def _survey(picture: Picture, cascade: Cascade, out: Location) -> Areas | str:
    """One task. Returns what it found, or why the image is bad."""
    try:
        rgb = picture.read()
    except BadImageError as error:
        return str(error)
    classes = classify(cascade, rgb, node_threads())
    class_map, overlay = _results(picture, out)
    class_map.write_bytes(as_png(classes, signed=True))
    overlay.write_bytes(as_overlay(rgb, classes))
    marking, defect = (int(np.count_nonzero(classes == value)) for value in (MARKING, DEFECT))
    return Areas(picture.name, rgb.shape[1], rgb.shape[0], marking, defect)


def _portable(pictures: list[Picture], outcome: Surveyed) -> Iterator[Picture]:
    """Workers read files themselves. A plate is smaller than its store's index, so it is sent."""
    for picture in pictures:
        try:
            yield picture if picture.file else picture._replace(read=picture.read().view)
        except BadImageError as error:
            outcome.passed_over[str(picture)] = str(error)


def _results(picture: Picture, out: Location) -> tuple[Location, Location]:
    return out / f"{picture.name}.png", out / f"overlays/{picture.name}.jpg"


def _check_out(out: Location, images: Location, pictures: list[Picture]) -> None:
    """Only earlier results may be replaced: never images, nor class maps that someone drew."""
    if out.is_file() or out == images:
        raise UsageError(f"--out {out} must be a folder apart from the images")
    marks = {file: SIGNATURE for picture in pictures for file in _results(picture, out)}
    for file, mark in {**marks, out / TABLE: _HEADER}.items() if out.is_dir() else ():
        if file.is_file() and not bears(file, mark):
            raise UsageError(f"{file} was not made by `survey run`; choose another --out")


def _as_csv(areas: list[Areas]) -> bytes:
    text = io.StringIO()
    text.write(f"{_HEADER}\n")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in areas:
        shares = (round(pixels / (row.width * row.height), 6) for pixels in row[3:])
        writer.writerow([not_a_formula(row.image), *row[1:], *shares])
    return text.getvalue().encode(errors="backslashreplace")
