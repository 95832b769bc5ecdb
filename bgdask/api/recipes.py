"""Settle the options of a call against those of the store."""

import os
from dataclasses import dataclass, replace
from typing import Any

from bgdask.errors import UsageError
from bgdask.io.archive.regions import embed_masks, ignored
from bgdask.io.store import Store
from bgdask.io.store.state import Recipe
from bgdask.models.classifier import Classifier
from bgdask.settings import ASSUMED_FPS, REBUILT, Compute, Settings


@dataclass(frozen=True)
class Request:
    """Only what the caller gave."""

    settings: dict[str, Any]
    classifier: dict[str, Any] | None
    compute: Compute

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Request":
        """From the `locals()` of a public function."""
        checked, classifier = Settings.among(arguments), arguments["classifier"]
        settings = {name: getattr(checked, name) for name in checked.model_fields_set}
        if "ignore" in settings:
            settings["ignore"] = embed_masks(settings["ignore"])
        document = None if classifier is None else Classifier.load(os.fspath(classifier)).to_json()
        return cls(settings, document, Compute.among(arguments))

    def over(self, recipe: Recipe | None) -> Recipe:
        """`recipe`, or the defaults, with what was given in its place."""
        recipe = recipe or Recipe(Settings.of(), self.classifier or Classifier.load().to_json())
        settings = recipe.settings.model_copy(update=self.settings)
        asked = Recipe(settings, self.classifier or recipe.classifier)
        return recipe if asked == recipe else asked

    def continuing(self, store: Store | None) -> Recipe:
        """The recipe for a run, which must agree with all that made the store's masks."""
        if store is None or not store.has_history:
            return self.over(None)
        stored = store.state.recipe
        ignore = dict.fromkeys([*stored.settings.ignore, *self.settings.get("ignore", ())])
        asked = replace(self, settings=self.settings | {"ignore": tuple(ignore)}).over(stored)
        if asked.classifier != stored.classifier:
            raise _conflict(store, "classifier", "another classifier")
        for name in self.settings:
            if not _agree(name, store, asked.settings):
                value = getattr(stored.settings, name)
                shown = "other regions ignored" if name == "ignore" else f"{name} = {value}"
                raise _conflict(store, name, shown)
        return asked


def _agree(name: str, store: Store, asked: Settings) -> bool:
    """A new camera may bring regions to ignore, and a date order may be given when first needed."""
    if name == "ignore":
        added = tuple(item for item in asked.ignore if item not in store.settings.ignore)
        return all(ignored(added, c.name, c.shape) is None for c in store.cameras.values())
    before = getattr(store.settings, name)
    if name == "fps":  # Format 1 did not record whether the assumed rate was given.
        return (before or ASSUMED_FPS) == asked.fps
    return before == getattr(asked, name) or (name == "date_order" and before is None)


def _conflict(store: Store, name: str, stored: str) -> UsageError:
    option = "--" + name.replace("_", "-")
    can_rebuild = name in (*REBUILT, "classifier")
    remedy = "change it with `bgdask rebuild`" if can_rebuild else "give another --out"
    return UsageError(f"{store.root} was made with {stored}; leave out {option}, or {remedy}")
