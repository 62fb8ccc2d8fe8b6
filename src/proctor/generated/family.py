"""Finding families, reading their family.toml, and importing their code."""

import importlib
import os
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Literal

from pydantic import Field

from proctor.core.catalogs import folder_with, folders_with
from proctor.core.errors import ProctorError
from proctor.core.home import CATALOG
from proctor.core.schemas import Settings, read_toml
from proctor.tasks.config import TaskConfig
from proctor.tasks.names import is_plain_name

PREFIX, FAMILY_FILE = "generated", "family.toml"
LEVELS = ("easy", "medium", "hard")
TRUSTED = "PROCTOR_TRUSTED_FAMILIES"

_COMPLEXITY = dict(zip(LEVELS, ("low", "medium", "high"), strict=True))
_TIME = dict(zip(LEVELS, ("15m", "45m", "2h"), strict=True))
_NOT_FOR_FAMILIES = (
    "id",
    "family",
    "date",
    "parent",
    "changes",
    "anchors",
    "leaderboard",
    "sources",
    "prepare",
    "upstream",
)

_importing = threading.Lock()


class _OwnKeys(Settings):
    """The keys of family.toml that task.toml lacks, and its own schema."""

    schema_version: Literal[1] = Field(alias="schema")
    traps: dict[str, str] = {}
    giveaways: list[str] = []
    easy: dict[str, object] = {}
    medium: dict[str, object] = {}
    hard: dict[str, object] = {}


@dataclass(frozen=True)
class Family:
    name: str
    folder: Path
    configs: dict[str, TaskConfig]
    """The keys of draw 0, by level."""
    traps: dict[str, str]
    """What each trap is, by its name."""
    giveaways: list[str]
    """Words that would name one of its traps."""

    @property
    def is_trusted(self) -> bool:
        """Whether its code may run in this process: it is built in, or the user has named it."""
        named = os.environ.get(TRUSTED, "").replace(",", " ").split()
        return self.folder.parent == CATALOG / "families" or self.name in named


def family_names() -> list[str]:
    """Returns the families of every catalogue."""
    return [name for name in folders_with("families", FAMILY_FILE) if _can_name_a_family(name)]


def family_folder(name: str) -> Path | None:
    return folder_with("families", FAMILY_FILE, name) if _can_name_a_family(name) else None


def read_family(folder: Path) -> Family:
    """Reads a family's keys, and runs none of its code."""
    return _parsed(folder, (folder / FAMILY_FILE).read_bytes())


def import_module(folder: Path, digest: str, name: str) -> ModuleType:
    """Imports a family's file into a package of its own. `digest` is that of its files, so an edit is imported anew."""
    package = f"proctor_family_{digest[:16]}"
    with _importing:
        if package not in sys.modules:
            sys.modules[package] = ModuleType(package)
            importlib.invalidate_caches()
        sys.modules[package].__path__ = [str(folder)]
        return importlib.import_module(f"{package}.{name}")


def _can_name_a_family(name: str) -> bool:
    return is_plain_name(name) and name not in LEVELS


@lru_cache(maxsize=256)
def _parsed(folder: Path, content: bytes) -> Family:
    """`content` is only the cache's key: thousands of draws share one reading, until the file is edited."""
    file = folder / FAMILY_FILE
    keys = read_toml(file)
    own_names = [field.alias or name for name, field in _OwnKeys.model_fields.items()]
    own = _OwnKeys.parse({name: keys.pop(name) for name in own_names if name in keys}, file)
    configs, name_of_family = {}, f"{PREFIX}/{folder.name}"
    for level in LEVELS:
        merged: dict[str, object] = {
            "schema": 1,
            "complexity": _COMPLEXITY[level],
            "limits": {"time": _TIME[level], "memory": "4GB"},
        }
        for name, value in [*keys.items(), *getattr(own, level).items()]:
            if name in _NOT_FOR_FAMILIES:
                raise ProctorError(f"{file} has the key `{name}`, which a family cannot have. Remove it.")
            known = merged.get(name)
            merged[name] = known | value if isinstance(known, dict) and isinstance(value, dict) else value
        configs[level] = TaskConfig.parse(
            {**merged, "id": f"{name_of_family}/{level}/0", "family": name_of_family}, file
        )
    if not (folder / "family.py").is_file():
        raise ProctorError(f"{folder / 'family.py'} is missing. Its `make` makes the draws: add the file.")
    return Family(folder.name, folder.resolve(), configs, own.traps, own.giveaways)
