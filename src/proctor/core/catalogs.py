"""Finding tasks, suites, agents and environments: other people's catalogues first, then our own."""

import os
from functools import cache
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.home import CATALOG

_SETTING, _ENTRY_POINTS = "PROCTOR_CATALOGS", "proctor.catalogs"


def catalogs() -> list[Path]:
    """In order of precedence. Ours is last, so that a name added to it never takes the place of a user's."""
    chosen = [Path(part).expanduser().resolve() for part in os.environ.get(_SETTING, "").split(os.pathsep) if part]
    for folder in chosen:
        if not os.path.isdir(folder):
            raise ProctorError(f"{_SETTING} names {folder}, which is not a folder. Fix or unset that variable.")
    return [*chosen, *_installed(), CATALOG]


def folders_with(kind: str, marker: str) -> dict[str, Path]:
    """By name, the folders that hold a file `marker`: in each catalogue's folder `kind`, or at its top."""
    found: dict[str, Path] = {}
    for catalog in catalogs():
        for file in (*catalog.glob(f"{kind}/*/{marker}"), *catalog.glob(f"*/{marker}")):
            found.setdefault(file.parent.name, file.parent)
    return dict(sorted(found.items()))


def folder_with(kind: str, marker: str, name: str) -> Path | None:
    """Returns the entry `name` of `folders_with`, without listing any catalogue."""
    path = _find(name, f"{kind}/{name}/{marker}", f"{name}/{marker}")
    return path.parent if path else None


def suite_file(name: str) -> Path | None:
    """Returns the entry `name` of `suite_files`, without listing any catalogue."""
    return _find(name, f"suites/{name}.txt")


def _find(name: str, *places: str) -> Path | None:
    if name in ("", ".", "..") or os.sep in name:
        return None
    paths = (catalog / place for catalog in catalogs() for place in places)
    return next(filter(os.path.isfile, paths), None)


def suite_files() -> dict[str, Path]:
    found = {file.stem: file for catalog in reversed(catalogs()) for file in catalog.glob("suites/*.txt")}
    return dict(sorted(found.items()))


@cache
def _installed() -> list[Path]:
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    folders = []
    for entry in sorted(entry_points(group=_ENTRY_POINTS), key=lambda entry: entry.name):
        top, *inner = entry.module.split(".")
        spec = find_spec(top)  # of the top alone, so that none of the package's code runs
        places = [Path(place, *inner).resolve() for place in (spec and spec.submodule_search_locations) or []]
        if not any(map(os.path.isdir, places)):
            raise ProctorError(
                f"The entry point '{entry.name}' of {_ENTRY_POINTS} names {entry.module}, which is not a package. "
                "Fix or uninstall the distribution that declares it."
            )
        folders += places
    return folders
