"""Labelled sequences in the layout of changedetection.net (CDnet)."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bgdask.errors import UsageError
from bgdask.io.archive.kinds import IMAGES
from bgdask.io.archive.names import suffix

MOVING, UNKNOWN, SHADOW = 255, 170, 50
"""Labels up to SHADOW are still. Those between it and MOVING do not count."""


@dataclass(frozen=True)
class LabelledSequence:
    folder: Path
    labels: dict[int, Path]
    """The label of each scored row."""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def category(self) -> str:
        return self.folder.parent.name

    @property
    def frames(self) -> Path:
        return self.folder / "input"

    def label(self, row: int, shape: tuple[int, int]) -> NDArray[np.uint8]:
        path = self.labels[row]
        try:
            with Image.open(path) as picture:
                label = np.asarray(picture.convert("L"))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise UsageError(f"cannot read the label {path}: {error}") from None
        if label.shape != shape:
            sizes = f"{label.shape[1]}x{label.shape[0]}, but the frames are {shape[1]}x{shape[0]}"
            raise UsageError(f"the label {path} is {sizes}")
        return label


def find_sequences(paths: Iterable[str | Path]) -> list[LabelledSequence]:
    """Every folder at or below `paths` that holds `input/` and `groundtruth/`."""
    folders: set[Path] = set()
    for path in map(Path, paths):
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder")
        if not (found := _sequence_folders(path.absolute())):
            raise UsageError(f"{path} has no sequence: a folder with input/ and groundtruth/ in it")
        folders.update(folder.resolve() for folder in found)
    return [_read_sequence(folder) for folder in sorted(folders)]


def _sequence_folders(folder: Path) -> list[Path]:
    if (folder / "input").is_dir() and (folder / "groundtruth").is_dir():
        return [folder]
    return [
        found for inner in folder.iterdir() if inner.is_dir() for found in _sequence_folders(inner)
    ]


def _numbered(folder: Path) -> dict[int, Path]:
    pictures = (p for p in folder.iterdir() if suffix(p.name) in IMAGES and p.name[0] != ".")
    return {int(digits[-1]): p for p in pictures if (digits := re.findall(r"\d+", p.stem))}


def _read_sequence(folder: Path) -> LabelledSequence:
    rows = {number: row for row, number in enumerate(sorted(_numbered(folder / "input")))}
    labels = _numbered(folder / "groundtruth")
    if (limits := folder / "temporalROI.txt").exists():
        ends = re.findall(r"\d+", limits.read_text(errors="replace"))
        if len(ends) != 2:
            raise UsageError(f"{limits} must hold two numbers: the first and last labelled frame")
        labels = {n: path for n, path in labels.items() if int(ends[0]) <= n <= int(ends[1])}
    if stray := labels.keys() - rows.keys():
        raise UsageError(f"the label {labels[min(stray)]} has no frame of that number in input/")
    if not labels:
        raise UsageError(f"{folder} has no numbered label in groundtruth/ for a scored frame")
    return LabelledSequence(folder, {rows[number]: labels[number] for number in sorted(labels)})
