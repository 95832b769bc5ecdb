"""A data catalog: a folder of TOML files, each of which names some footage or a labelled set."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from bgdask.errors import UsageError
from bgdask.io.files.location import Location, locate
from bgdask.io.files.relative import path_from, region_from
from bgdask.io.files.toml import faults_of, of_kind, read_toml, unknown
from bgdask.settings import Archive, Options


class Entry(Options):
    location: str
    description: str = ""
    credit: str = ""
    terms: str = ""

    def job_keys(self) -> dict[str, Any]:
        """What a job that names this source gets from it."""
        raise NotImplementedError


class FootageEntry(Entry, Archive):
    kind: Literal["footage"]
    cameras: tuple[str, ...] = ()
    """The names that the recordings are expected to fall under."""

    def job_keys(self) -> dict[str, Any]:
        given = self.model_dump(include=set(Archive.model_fields), exclude_unset=True)
        return {"footage": self.location, **given}


class LabelledEntry(Entry):
    kind: Literal["labelled"]
    layout: Literal["cdnet"] = "cdnet"
    checksums: dict[str, str] = Field(default_factory=dict)
    """The `checksum` of each sequence's folder, by its path below the location."""

    def job_keys(self) -> dict[str, Any]:
        return {"labelled": self.location}


_KINDS: dict[str, type[FootageEntry | LabelledEntry]] = {
    "footage": FootageEntry,
    "labelled": LabelledEntry,
}


def names_in(catalog: Path) -> list[str]:
    names = sorted(path.stem for path in catalog.glob("*.toml") if not path.name.startswith("."))
    if not names:
        raise UsageError(f"{catalog} is no data catalog: it holds no .toml file")
    return names


def read_entry(catalog: Path, name: str) -> FootageEntry | LabelledEntry:
    """The entry, with nothing in it left relative to the catalog."""
    if name not in (names := names_in(catalog)):
        raise unknown("source", name, names)
    path = catalog / f"{name}.toml"
    table = read_toml(path)
    with faults_of(path):
        entry = of_kind(table, _KINDS)
        location = locate(path_from(catalog, _expand(entry.location)))
        settled: dict[str, Any] = {"location": str(location)}
        if isinstance(entry, FootageEntry) and entry.ignore:
            from bgdask.io.archive.regions import embed_masks

            settled["ignore"] = embed_masks(region_from(catalog, item) for item in entry.ignore)
    return entry.model_copy(update=settled)


def _expand(text: str) -> str:
    """Replace `${NAME}` and `${NAME:-default}`, as a shell does."""

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1]) or match[2]):
            raise UsageError(f"the location needs the environment variable {match[1]}")
        return found

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)


def checksum(folder: Location) -> str:
    """As `find * -type f | LC_ALL=C sort | xargs sha256sum | sha256sum` gives it in the folder."""
    files = {file.url.removeprefix(f"{folder}/"): file for file, _ in folder.walk()}
    listing = hashlib.sha256()
    for name in sorted(files):
        digest = hashlib.sha256(files[name].read_bytes()).hexdigest()
        listing.update(os.fsencode(f"{digest}  {name}\n"))
    return listing.hexdigest()
