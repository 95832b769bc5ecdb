"""Settle the options of a call against those of the store."""

import os
from dataclasses import dataclass, replace
from typing import Any

from bgdask.errors import UsageError
from bgdask.io.archive.regions import by_group_name, embed_masks, ignored
from bgdask.io.store import Store
from bgdask.io.store.state import Recipe
from bgdask.models.classifier import Classifier
from bgdask.settings import ASSUMED_FPS, CLOCK_SETTINGS, REBUILT, Compute, Settings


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

    def among(self, titles: dict[str, str]) -> "Request":
        """With the cameras of its regions named as their groups are."""
        if "ignore" not in self.settings:
            return self
        ignore = by_group_name(self.settings["ignore"], titles)
        return replace(self, settings=self.settings | {"ignore": ignore})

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
        before, given = stored.settings, Settings.of(**self.settings)
        offsets = [item for item in before.clock_offset if item not in given.clock_offset]
        lists = {
            "ignore": (*before.ignore, *given.ignore),
            "name_format": tuple(dict.fromkeys([*given.name_format, *before.name_format])),
            "clock_offset": (*offsets, *given.clock_offset),
        }
        asked = replace(self, settings=self.settings | lists).among(store.titles).over(stored)
        if asked.classifier != stored.classifier:
            raise _conflict(store, "classifier", "another classifier")
        for name in self.settings:
            if not _agree(name, store, asked.settings):
                value = getattr(stored.settings, name)
                shown = f"no {name}" if value is None else f"{name} = {value}"
                shown = "other regions ignored" if name == "ignore" else shown
                raise _conflict(store, name, shown)
        return asked


def _agree(name: str, store: Store, asked: Settings) -> bool:
    """A new camera may bring regions to ignore, and a date order may be given when first needed."""
    if name in CLOCK_SETTINGS:
        return True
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
