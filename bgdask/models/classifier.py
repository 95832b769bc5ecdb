"""The one classifier that every tile of every scene uses, and its JSON file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Classifier:
    threshold: float = 12

    @classmethod
    def load(cls, path: str | Path | None = None) -> "Classifier":
        """Read a file that `bgdask train` wrote, or the classifier in the package."""
        return cls.from_json(json.loads(Path(path).read_bytes())) if path else cls()

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Classifier":
        return cls(**document)

    def to_json(self) -> dict[str, Any]:
        return {"threshold": self.threshold}
