"""The model file: a NumPy .npz archive of plain arrays, with a format version."""

import io
import zipfile
import zlib
from tokenize import TokenError

import numpy as np

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.files.location import Stat, locate
from bgdask.survey.cascade import Cascade
from bgdask.survey.classes import NAMES, TARGETS
from bgdask.survey.forest import Forest
from bgdask.survey.sources import Where

FORMAT = 1
"""Raise it with any change to the features, the segments or the forests' sizes."""
_VERSION = "bgdask_survey_format"
_DAMAGE = zipfile.BadZipFile, zlib.error, TokenError, KeyError, ValueError, EOFError, RuntimeError


class ModelFile:
    """A model's place. It refuses to overwrite what another program has saved since."""

    def __init__(self, where: Where) -> None:
        self.file = locate(where)
        self._stamp = self._stat()

    def load(self, *, missing_ok: bool = False) -> Cascade:
        if self.file.is_dir():
            raise UsageError(f"{self.file} is a folder, not a model")
        if self._stamp is None:
            if missing_ok:
                return Cascade.untaught()
            raise UsageError(f"there is no model {self.file}; `survey learn` or `teach` makes one")
        try:
            with self.file.open() as stream, zipfile.ZipFile(stream) as archive:
                return self._read(archive)
        except UsageError:
            raise
        except _DAMAGE:
            raise UsageError(f"{self.file} is not a survey model, or is damaged") from None

    def save(self, cascade: Cascade) -> None:
        if self._stat() != self._stamp:
            raise BgdaskError(f"{self.file} was changed by another program meanwhile; start again")
        out = io.BytesIO()
        np.savez(out, allow_pickle=False, **{_VERSION: np.array([FORMAT])}, **_arrays(cascade))
        self.file.write_bytes(out.getvalue())
        self._stamp = self._stat()

    def _stat(self) -> Stat | None:
        return self.file.stat() if self.file.is_file() else None

    def _read(self, archive: zipfile.ZipFile) -> Cascade:
        version = np.array([0])
        _fill(version, archive, _VERSION)
        if version[0] != FORMAT:
            raise UsageError(f"{self.file} has format {version[0]}; this bgdask reads {FORMAT}")
        names = archive.namelist()
        cascade = Cascade.untaught(t for t in TARGETS if f"{NAMES[t]}/tally.npy" in names)
        for name, array in _arrays(cascade).items():
            _fill(array, archive, name)
        if not all(forest.is_sound() for forest in _forests(cascade).values()):
            raise ValueError("a tree points outside itself")
        return cascade


def _fill(array: np.ndarray, archive: zipfile.ZipFile, name: str) -> None:
    """Read a member that must be just like `array`, so that a file cannot ask for more memory."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        if np.lib.format.read_array_header_1_0(member) != (array.shape, False, array.dtype):
            raise ValueError(f"{name} has the wrong shape or type")
        array[:] = np.frombuffer(member.read(array.nbytes + 1), array.dtype).reshape(array.shape)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")


def _forests(cascade: Cascade) -> dict[str, Forest]:
    named = {f"gate{scale}": gate.forest for scale, gate in cascade.gates.items()}
    for target, detector in cascade.detectors.items():
        named[f"{NAMES[target]}/draft"] = detector.draft
        named[f"{NAMES[target]}/verdict"] = detector.verdict.forest
    return named


def _arrays(cascade: Cascade) -> dict[str, np.ndarray]:
    """The cascade's own arrays, not copies."""
    arrays = {f"gate{scale}/tally": gate.tally for scale, gate in cascade.gates.items()}
    arrays |= {f"{NAMES[t]}/tally": found.verdict.tally for t, found in cascade.detectors.items()}
    for name, forest in _forests(cascade).items():
        parts = {"seen": forest.seen, **forest.trees._asdict()}
        arrays |= {f"{name}/{part}": array for part, array in parts.items()}
    return arrays
