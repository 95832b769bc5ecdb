"""The one classifier that every tile of every scene uses, and its JSON file."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bgdask.errors import UsageError
from bgdask.kernels import context
from bgdask.kernels.lanes import Array
from bgdask.kernels.scoring import CHANNELS, INPUTS
from bgdask.models.background import Evidence

FORMAT, VERSION = "bgdask classifier", 1
SHIPPED = Path(__file__).with_name("classifier.json")
LARGEST_FILE = 10_000_000
_SHAPES = {"svm": (INPUTS + 1, INPUTS + 1), "context": context.WEIGHTS}


@dataclass(frozen=True, eq=False)
class Classifier:
    svm: Array
    """The quadratic form that scores a pixel."""
    context: Array
    """The weights of the network that weighs each score by its surroundings."""

    @classmethod
    def load(cls, path: str | Path | None = None) -> "Classifier":
        """Read a file that `bgdask train` wrote, or the classifier in the package."""
        path = Path(path or SHIPPED)
        try:
            with path.open("rb") as file:
                return cls.from_json(json.loads(file.read(LARGEST_FILE)))
        except OSError as error:
            raise UsageError(f"cannot read the classifier {path}: {error.strerror}") from None
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        except (ValueError, RecursionError):
            raise UsageError(f"{path} is not the JSON that `bgdask train` writes") from None

    @classmethod
    def from_json(cls, document: Any) -> "Classifier":
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise UsageError("this is not a classifier from `bgdask train`")
        if document.get("version") != VERSION:
            version = document.get("version")
            raise UsageError(f"this bgdask reads classifiers of version {VERSION}, not {version}")
        return cls(**{name: _numbers(document, name, shape) for name, shape in _SHAPES.items()})

    def to_json(self) -> dict[str, Any]:
        # The shortest decimals that give the same float32 again.
        parts = {name: getattr(self, name).astype(str).astype(float).tolist() for name in _SHAPES}
        return {"format": FORMAT, "version": VERSION, **parts}


def _numbers(document: dict[str, Any], name: str, shape: tuple[int, ...]) -> Array:
    try:
        numbers = np.array(document.get(name), np.float64)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape != shape or not (abs(numbers) < 1e6).all():
        raise UsageError(f"the classifier's {name!r} is damaged")
    return numbers.astype(np.float32)


class Workspace:
    """Memory for the network, for one thread at a time."""

    def __init__(self, evidence: Evidence):
        grid = evidence.cells.shape[1:3]
        self.near = np.empty_like(evidence.flagged[0])
        self.listed = np.empty(math.prod(grid), np.int32)
        self.values = np.empty((len(self.listed), CHANNELS), np.int8)
        self.states = np.zeros((2, context.flat_size(grid), CHANNELS), np.float32)

    def decide(
        self,
        classifier: Classifier,
        sensitivity: float,
        poses: Array,
        evidence: Evidence,
        masks: Array,
    ) -> None:
        """Mark the foreground in cleared `masks`: where its odds are over 1 - sensitivity."""
        context.decide_frames(
            classifier.context,
            math.log((1 - sensitivity) / sensitivity),
            poses,
            (evidence.flagged, evidence.scores, evidence.cells),
            (self.near, self.listed, self.values, self.states),
            masks,
        )
