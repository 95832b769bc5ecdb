"""`survey learn`: teach a model from images and their class maps."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.archive.names import stem, suffix
from bgdask.io.files.location import Location, locate
from bgdask.runtime.child import usable_cores
from bgdask.runtime.progress import Bar, progress
from bgdask.survey.classes import NAMES, TARGETS, UNLABELLED
from bgdask.survey.compiling import compile_first
from bgdask.survey.features import describe
from bgdask.survey.images import BadImageError, read_class_map
from bgdask.survey.lessons import Lesson
from bgdask.survey.model import ModelFile
from bgdask.survey.outcome import Outcome
from bgdask.survey.parts import cut
from bgdask.survey.sources import Picture, Where, corrections_folder, find_pictures, image_files
from bgdask.words import count, listed, printable

TOGETHER = 24
"""Parts in one update. Shuffled together, they keep a split from resting on one image alone."""
_NOTHING = "nothing yet: it needs road (0) and markings (1) or defects (2); 255 is unlabelled"


@dataclass
class Learned(Outcome):
    """What `survey_learn` did."""

    images: int = 0
    known: list[str] = field(default_factory=list)
    """The classes that the model can now find."""
    unlabelled: list[str] = field(default_factory=list)
    """Images without a class map."""

    def __str__(self) -> str:
        finds = " and ".join(f"{name}s" for name in self.known) or _NOTHING
        lines = [f"Learned from {count(self.images, 'image')}. The model finds {finds}."]
        if self.unlabelled:
            lines += ["Without a class map:", *listed(self.unlabelled, 5)]
        return self._report(*lines)


def survey_learn(images: Where, labels: Where, model: Where) -> Learned:
    """Teach the file `model`, which need not exist, from images and class maps of like names.

    The file changes only once everything has been learned.

    >>> bgdask.survey_learn("road", "class-maps", "road.model").known
    """
    file, outcome = ModelFile(model), Learned()
    cascade = file.load(missing_ok=True)
    pictures = find_pictures(images, [locate(labels), corrections_folder(model)])
    pairs = _pair(pictures, locate(images), locate(labels), outcome)
    random.Random(0).shuffle(pairs)
    compile_first()
    with (
        progress("learning", len(pairs), "images") as bar,
        ThreadPoolExecutor(min(usable_cores(), TOGETHER)) as threads,
    ):
        parts = _labelled_parts(pairs, outcome, bar)
        while lessons := list(threads.map(_lesson, islice(parts, TOGETHER))):
            cascade.learn(lessons, threads.map)
            lessons.clear()  # The next ones can have their memory.
    if not outcome.images:
        raise BgdaskError(printable(f"no image could be read; {outcome.causes()[0]}"))
    file.save(cascade)
    outcome.known = [NAMES[target] for target in TARGETS if target in cascade.known]
    return outcome


def _pair(
    pictures: list[Picture], images: Location, labels: Location, outcome: Learned
) -> list[tuple[Picture, Location]]:
    maps = image_files(labels, [images], with_results=True)
    if images.is_file() and labels.is_file():
        return [(pictures[0], labels)]
    if images == labels:  # Side by side: 001.jpg and 001.png.
        maps = {stem(str(file)): file for file in maps.values() if suffix(file.name) == "png"}
        pictures = [p._replace(name=stem(str(p))) for p in pictures if suffix(str(p)) != "png"]
    pairs = [(picture, maps[picture.name]) for picture in pictures if picture.name in maps]
    if not pairs:
        raise UsageError(f"no class map in {labels} is named like an image in {images}")
    outcome.unlabelled = [str(picture) for picture in pictures if picture.name not in maps]
    return pairs


def _lesson(part: tuple[np.ndarray, np.ndarray]) -> Lesson:
    rgb, labels = part
    return Lesson.of(describe(rgb), labels)


def _labelled_parts(
    pairs: list[tuple[Picture, Location]], outcome: Learned, bar: Bar
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for picture, class_map in pairs:
        try:
            rgb = picture.read()
        except BadImageError as error:
            outcome.passed_over[str(picture)] = str(error)
            bar.advance()
            continue
        labels, parts = read_class_map(class_map, rgb.shape), cut(rgb.shape)
        outcome.images += 1
        random.Random(0).shuffle(parts)
        for part in parts:
            if (labels[part.core] != UNLABELLED).any():
                yield rgb[part.seen], part.own(labels)
            bar.advance(1 / len(parts))
