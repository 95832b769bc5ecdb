"""What a store is made with and which arrays it has. All of its Zarr metadata follows from this."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.records import MASKS, OBJECTS
from bgdask.settings import Settings

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Recipe:
    """All that makes masks out of footage."""

    settings: Settings
    classifier: dict[str, Any]
    stated: dict[str, Any] | None = field(default=None, compare=False)
    """The settings as they were stored, which lack any that came with a later release."""

    def to_json(self) -> dict[str, Any]:
        settings = self.stated or self.settings.model_dump(mode="json")
        return {"settings": settings, "classifier": self.classifier}


@dataclass
class Group:
    """A camera's arrays, and the lengths of their first dimensions."""

    arrays: dict[str, StoredArray]
    lengths: dict[str, int]
    recipe: str = ""
    """For its new footage, if this camera alone was rebuilt."""
    title: str = ""
    """The camera's name as it was typed, if that is no safe name for a folder."""

    def metadata(self) -> dict[str, dict[str, Any]]:
        return {name: a.metadata(self.lengths[a.dims[0]]) for name, a in self.arrays.items()}


class Rebuild(NamedTuple):
    """One that has begun and not ended."""

    what: str
    name: str


@dataclass
class State:
    span_seconds: float
    current: str = ""
    """The recipe that new footage gets."""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    stages: list[str] = field(default_factory=lambda: [MASKS, OBJECTS])
    """Those for which every span is to have a record."""
    rebuild: Rebuild | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def new(cls, recipe: Recipe, span_seconds: float) -> "State":
        state = cls(span_seconds)
        state.current = state.add(recipe)
        return state

    @property
    def recipe(self) -> Recipe:
        return self.recipes[self.current]

    def add(self, recipe: Recipe) -> str:
        """The name of a recipe, which is new only if the store has no equal one."""
        digest = hashlib.sha256(json.dumps(recipe.to_json(), sort_keys=True).encode()).hexdigest()
        name = next((name for name, known in self.recipes.items() if known == recipe), digest[:12])
        self.recipes.setdefault(name, recipe)
        return name

    def metadata(self, cameras: Collection[str]) -> dict[str, bytes]:
        """The `zarr.json` files of the root and of `cameras`."""
        nodes: dict[str, dict[str, Any]] = {}
        for camera, group in sorted(self.groups.items()):
            attributes = {"recipe": group.recipe, "title": group.title}
            nodes[camera] = _group({key: text for key, text in attributes.items() if text})
            nodes |= {f"{camera}/{name}": node for name, node in group.metadata().items()}
        consolidated = {"kind": "inline", "must_understand": False, "metadata": nodes}
        files = {
            f"{path}/zarr.json": node
            for path, node in nodes.items()
            if path.partition("/")[0] in cameras
        }
        files["zarr.json"] = {**_group(self._attributes()), "consolidated_metadata": consolidated}
        return {key: json.dumps(node).encode() for key, node in files.items()}

    def _attributes(self) -> dict[str, Any]:
        return {
            "format": "bgdask",
            "format_version": self.format_version,
            **self.recipe.to_json(),
            "span_seconds": self.span_seconds,
            "recipes": {name: recipe.to_json() for name, recipe in self.recipes.items()},
        }


def _group(attributes: dict[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}
