"""What the operator has taught, and its undoing.

The model is always the one from before the open part was first corrected, plus one lesson from all
that part's corrections. So no stroke counts twice, and undoing one takes it out of the model.
"""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bgdask.errors import BgdaskError
from bgdask.io.files.location import Location
from bgdask.runtime.progress import say
from bgdask.survey.cascade import Cascade
from bgdask.survey.classes import ROAD, UNLABELLED
from bgdask.survey.features import Segmented, describe
from bgdask.survey.filters import dilate
from bgdask.survey.images import BadImageError, as_png, read_class_map
from bgdask.survey.lessons import Lesson
from bgdask.survey.model import ModelFile
from bgdask.survey.parts import Part, cut
from bgdask.survey.sources import Where, corrections_folder, find_pictures
from bgdask.words import printable

UNDO_STEPS = 50
ONE_IN = 3
"""Road is presumed in one coarse segment of this many. More would fence the strokes in tightly."""


class Place(NamedTuple):
    image: int
    part: int


class _State(NamedTuple):
    """All that is needed to bring back the model and one part's corrections."""

    place: Place
    before: Cascade
    road: np.ndarray
    """Where `before` saw road."""
    corrections: np.ndarray
    learned: bool
    """Whether the model is more than `before`."""


@dataclass
class _Sheet:
    """The image that is open."""

    number: int
    rgb: np.ndarray
    labels: np.ndarray
    parts: list[Part]


class Session:
    """Each change is in the files by the time that its method returns."""

    def __init__(self, images: Where, model: Where) -> None:
        self.file = ModelFile(model)
        self.model = self.file.load(missing_ok=True)
        self.labels_folder = corrections_folder(model)
        self.pictures = find_pictures(images, [self.labels_folder])
        self.passed_over: dict[str, str] = {}
        self.past: deque[_State] = deque(maxlen=UNDO_STEPS)
        self.future: deque[_State] = deque()
        self.sheet = self._first_sheet()
        self._enter(Place(self.sheet.number, 0))

    @property
    def place(self) -> Place:
        return self._state.place

    @property
    def part(self) -> Part:
        return self.sheet.parts[self.place.part]

    @property
    def corrections(self) -> np.ndarray:
        """Those of the part's core."""
        return self._state.corrections

    def shown(self) -> np.ndarray:
        return np.where(self.corrections == UNLABELLED, self.prediction, self.corrections)

    def open(self, place: Place) -> None:
        if place.image >= len(self.pictures):
            raise BgdaskError("there is no such image")
        if place != self.place:
            self._enter(place)

    def move(self, step: int) -> None:
        """Open the next part (1) or the previous (-1), if there is one."""
        if 0 <= self.place.part + step < len(self.sheet.parts):
            self._enter(Place(self.place.image, self.place.part + step))
        elif sheet := self._readable(range(len(self.pictures))[self.place.image :: step][1:]):
            self.sheet = sheet
            self._enter(Place(sheet.number, 0 if step > 0 else len(sheet.parts) - 1))

    def correct(self, pixels: np.ndarray, value: int) -> None:
        """Give a class to the `pixels` of the core, or take theirs away with UNLABELLED."""
        self._change(np.where(pixels, np.uint8(value), self.corrections))

    def accept(self) -> None:
        """Learn the whole part as it is shown."""
        self._change(self.shown())

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _change(self, corrections: np.ndarray) -> None:
        old = self._state
        if not np.array_equal(corrections, old.corrections):
            self._adopt(old._replace(corrections=corrections, learned=True))
            self.past.append(old)
            self.future.clear()

    def _travel(self, source: deque[_State], to: deque[_State]) -> None:
        if source:
            self.open(source[-1].place)
            left = self._state
            self._adopt(source[-1])
            source.pop()
            to.append(left)

    def _adopt(self, state: _State) -> None:
        model = self._taught(state) if state.learned else state.before
        labels = self.sheet.labels.copy()
        labels[self.part.core] = state.corrections
        self.file.save(model)
        self._labels_file(self.sheet.number).write_bytes(as_png(labels))
        self.model, self.sheet.labels, self._state = model, labels, state
        self.prediction = model.predict(self.image)[self.part.inner]

    def _taught(self, state: _State) -> Cascade:
        if (state.corrections == UNLABELLED).all():
            return state.before
        labels = np.full(self.image.shape, UNLABELLED, np.uint8)
        presumed = np.zeros(self.image.shape, bool)
        labels[self.part.inner] = state.corrections
        presumed[self.part.inner] = _presumed_road(state)
        presumed &= self.image.outline(2) % ONE_IN == 0
        model = deepcopy(state.before)
        model.learn([Lesson.of(self.image, labels, presumed)])
        return model

    def _enter(self, place: Place) -> None:
        sheet = self.sheet if place.image == self.sheet.number else self._read(place.image)
        if place.part >= len(sheet.parts):
            raise BgdaskError("the image has no such part")
        part = sheet.parts[place.part]
        self.image: Segmented = describe(sheet.rgb[part.seen])
        self.sheet = sheet
        self.prediction = self.model.predict(self.image)[part.inner]
        corrections = sheet.labels[part.core].copy()
        self._state = _State(place, self.model, self.prediction == ROAD, corrections, False)

    def _first_sheet(self) -> _Sheet:
        """Carry on at the image that was corrected last."""
        numbers = range(len(self.pictures))
        files = {n: file for n in numbers if (file := self._labels_file(n)).is_file()}
        last = max(files, key=lambda n: files[n].stat().modified_ns, default=0)
        sheet = self._readable(numbers[last:]) or self._readable(numbers[:last])
        if sheet is None:
            raise BgdaskError("none of the images can be read")
        return sheet

    def _readable(self, numbers: range) -> _Sheet | None:
        for number in numbers:
            try:
                return self._read(number)
            except BadImageError as error:
                self.passed_over[self.pictures[number].name] = str(error)
                say(printable(f"Passed over {self.pictures[number]}: {error}"))
        return None

    def _read(self, number: int) -> _Sheet:
        rgb, file = self.pictures[number].read(), self._labels_file(number)
        if file.is_file():
            labels = read_class_map(file, rgb.shape)
        else:
            labels = np.full(rgb.shape[:2], UNLABELLED, np.uint8)
        return _Sheet(number, rgb, labels, cut(rgb.shape))

    def _labels_file(self, number: int) -> Location:
        return self.labels_folder / f"{self.pictures[number].name}.png"


def _presumed_road(state: _State) -> np.ndarray:
    """Nobody paints all the road, so what both model and operator left alone counts as road."""
    untouched = state.corrections == UNLABELLED
    painted = (state.corrections != ROAD) & ~untouched
    return state.road & untouched & (dilate(painted.astype(np.float32), 3) == 0)
