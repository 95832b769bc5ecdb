"""The document `state`. `bgdask.io.store.state` explains the fields."""

from typing import Any

from bgdask.io.store.arrays import ShardedArray, StoredArray
from bgdask.io.store.schema.fields import (
    INTEGER,
    JSON,
    TEXT,
    Kind,
    list_of,
    map_of,
    optional,
    record,
)
from bgdask.io.store.state import Group, Rebuild, Recipe, State
from bgdask.settings import Settings

_ARRAY = {
    "name": TEXT,
    "dims": list_of(TEXT, tuple),
    "dtype": TEXT,
    "attributes": map_of(TEXT),
    "rows_per_file": INTEGER,
    "fill": JSON,
    "row_shape": list_of(INTEGER, tuple),
    "level": INTEGER,
}
_COLUMN = record(StoredArray, **_ARRAY)
_SHARDED = record(ShardedArray, **_ARRAY, split=list_of(INTEGER, tuple))
ARRAY = Kind(
    lambda array: (_SHARDED if isinstance(array, ShardedArray) else _COLUMN).dump(array),
    lambda found: (_SHARDED if "split" in found else _COLUMN).load(found),
)
_ARRAYS = Kind(
    lambda arrays: list(map(ARRAY.dump, arrays.values())),
    lambda found: {array["name"]: ARRAY.load(array) for array in found},
)


def _recipe(found: dict[str, Any]) -> Recipe:
    """The keys of `settings` are the options of `bgdask run`."""
    return Recipe(Settings.stored(found["settings"]), found["classifier"], found["settings"])


STATE = record(
    State,
    format_version=INTEGER,
    span_seconds=JSON,
    current=TEXT,
    recipes=map_of(Kind(Recipe.to_json, _recipe)),
    groups=map_of(
        record(
            Group, arrays=_ARRAYS, lengths=map_of(INTEGER), recipe=TEXT, title=TEXT.otherwise("")
        )
    ),
    stages=list_of(TEXT).otherwise(["masks", "objects"]),
    rebuild=optional(record(Rebuild, what=TEXT, name=TEXT)),
)
