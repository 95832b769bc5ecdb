"""What a store is made with and which arrays it has. All of its Zarr metadata follows from this."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bgdask.errors import UsageError
from bgdask.io.files.location import Location
from bgdask.io.store import paths
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.transaction import Transaction, read_document
from bgdask.settings import Settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """All that makes masks out of footage."""

    settings: Settings
    classifier: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {"settings": self.settings.model_dump(mode="json"), "classifier": self.classifier}

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json(), sort_keys=True).encode()).hexdigest()[:12]


@dataclass
class Group:
    """A camera's arrays, and the lengths of their first dimensions."""

    arrays: dict[str, StoredArray]
    lengths: dict[str, int]
    recipe: str = ""
    """For its new footage, if this camera alone was rebuilt."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"arrays": [array.to_json() for array in self.arrays.values()]}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Group":
        arrays = {array["name"]: StoredArray.from_json(array) for array in document["arrays"]}
        return cls(arrays, document["lengths"], document["recipe"])

    def metadata(self) -> dict[str, dict[str, Any]]:
        return {name: a.metadata(self.lengths[a.dims[0]]) for name, a in self.arrays.items()}


@dataclass
class State:
    span_seconds: float
    current: str
    """The recipe that new footage gets."""
    recipes: dict[str, Recipe]
    groups: dict[str, Group] = field(default_factory=dict)
    rebuild: dict[str, Any] | None = None
    """A rebuild that has begun and not ended."""

    @property
    def recipe(self) -> Recipe:
        return self.recipes[self.current]

    def add(self, recipe: Recipe) -> str:
        self.recipes[recipe.name] = recipe
        return recipe.name

    @classmethod
    def new(cls, recipe: Recipe, span_seconds: float) -> "State":
        return cls(span_seconds, recipe.name, {recipe.name: recipe})

    @classmethod
    def read(cls, root: Location) -> "State":
        check_stated_version(root)
        if not any((root / copy).is_file() for copy in paths.copies(paths.STATE)):
            raise UsageError(f"{root} is not a bgdask store")
        found = read_document(root, paths.STATE)
        _check_version(root, found["format_version"])
        recipes = {
            name: Recipe(Settings.stored(recipe["settings"]), recipe["classifier"])
            for name, recipe in found["recipes"].items()
        }
        groups = {name: Group.from_json(group) for name, group in found["groups"].items()}
        return cls(found["span_seconds"], found["current"], recipes, groups, found["rebuild"])

    def write(self, change: Transaction, cameras: list[str]) -> None:
        """Add to `change` this state, the root's metadata, and that of `cameras`."""
        groups = {name: group.to_json() for name, group in self.groups.items()}
        document = {**self._attributes(), "current": self.current, "groups": groups}
        change.write_document(paths.STATE, {**document, "rebuild": self.rebuild})
        for key, content in self.metadata(cameras).items():
            change.write(key, content)

    def metadata(self, cameras: list[str]) -> dict[str, bytes]:
        """The `zarr.json` files of the root and of `cameras`."""
        nodes: dict[str, dict[str, Any]] = {}
        for camera, group in sorted(self.groups.items()):
            nodes[camera] = _group({"recipe": group.recipe} if group.recipe else {})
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
            "format_version": FORMAT_VERSION,
            **self.recipe.to_json(),
            "span_seconds": self.span_seconds,
            "recipes": {name: recipe.to_json() for name, recipe in self.recipes.items()},
        }


def _group(attributes: dict[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def check_stated_version(root: Location) -> None:
    """Every later format will keep its version in the root's attributes."""
    try:
        version = int(json.loads((root / "zarr.json").read_bytes())["attributes"]["format_version"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return
    _check_version(root, version)


def _check_version(root: Location, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{root} has the newer format version {version}, and this bgdask knows"
            f" version {FORMAT_VERSION}; upgrade bgdask"
        )
