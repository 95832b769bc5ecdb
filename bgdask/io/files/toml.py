"""TOML files that people write: job files, cluster profiles and catalog entries."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from bgdask.errors import UsageError
from bgdask.settings import Options

Kind = TypeVar("Kind", bound=Options)

LARGEST = 1 << 24


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table. In its top-level keys, `-` is the same as `_`."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise UsageError(f"{path}: larger than {LARGEST >> 20} MiB; is it a TOML file?")
        text = data.decode(json.detect_encoding(data))
        written = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not Unicode text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not TOML: {error}{_hint(text)}") from None
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply") from None
    table = {key.replace("-", "_"): value for key, value in written.items()}
    if len(table) < len(written):
        raise UsageError(f"{path}: a key is given twice, once with - and once with _")
    return table


def _hint(text: str) -> str:
    if "\\" in text:
        return "; write paths with / or in single quotes"
    if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
        return "; use straight quotes, not curly ones"
    if "\u00a0" in text:
        return "; use plain spaces, not no-break ones"
    return ""


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    """The error for a misspelt `name`, with the nearest known one."""
    names = sorted(known)
    near = get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(names)}"
    return UsageError(f"unknown {kind} {name!r}; {hint}")


def of_kind(table: dict[str, Any], kinds: Mapping[str, type[Kind]]) -> Kind:
    """Validate a table whose `kind` says which keys it may have."""
    if "kind" not in table:
        raise UsageError(f"kind is missing; choose from {', '.join(kinds)}")
    if str(table["kind"]) not in kinds:
        raise unknown("kind", table["kind"], kinds)
    return kinds[table["kind"]].of(**table)


@contextmanager
def faults_of(path: Path) -> Iterator[None]:
    """Name the file in any UsageError of the block."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
