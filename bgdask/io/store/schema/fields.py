"""The means of declaring a schema: kinds of value, and records made of them."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

_REQUIRED: Any = object()


class Kind(NamedTuple):
    """How a value becomes JSON, and comes back."""

    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]
    default: Any = _REQUIRED
    """What a record that was stored without this field holds, as JSON."""
    attribute: str = ""
    """The name in memory, if it is not the stored one."""

    def otherwise(self, default: Any) -> "Kind":
        return self._replace(default=default)

    def held_as(self, attribute: str) -> "Kind":
        return self._replace(attribute=attribute)


TEXT, INTEGER = Kind(str, str), Kind(int, int)
NUMBER, FLAG = Kind(float, float), Kind(bool, bool)
BYTES = Kind(lambda value: b64encode(value).decode(), b64decode)
JSON = Kind(lambda value: value, lambda value: value)


def optional(kind: Kind) -> Kind:
    return Kind(
        lambda value: None if value is None else kind.dump(value),
        lambda value: None if value is None else kind.load(value),
        default=None,
    )


def list_of(kind: Kind, holder: Callable[[Any], Any] = list) -> Kind:
    return Kind(lambda values: [*map(kind.dump, values)], lambda got: holder(map(kind.load, got)))


def map_of(kind: Kind) -> Kind:
    """Its keys are text."""
    return Kind(
        lambda values: {key: kind.dump(value) for key, value in values.items()},
        lambda got: {key: kind.load(value) for key, value in got.items()},
    )


def record(holder: Callable[..., Any], /, **fields: Kind) -> Kind:
    """A JSON object with these keys. A key that is added after a release needs `otherwise`."""
    named = [(key, kind.attribute or key, kind) for key, kind in fields.items()]

    def dump(value: Any) -> dict[str, Any]:
        return {key: kind.dump(getattr(value, name)) for key, name, kind in named}

    def load(found: dict[str, Any]) -> Any:
        return holder(
            **{
                name: kind.load(
                    found[key] if key in found or kind.default is _REQUIRED else kind.default
                )
                for key, name, kind in named
            }
        )

    return Kind(dump, load)


def columns(holder: Callable[..., Any], *keys: str) -> Kind:
    """Many records of plain values, as a list for each key. `holder` takes them in this order."""
    return Kind(
        lambda values: {key: [getattr(value, key) for value in values] for key in keys},
        lambda found: list(map(holder, *(found[key] for key in keys))),
    )
