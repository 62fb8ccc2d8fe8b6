"""The source of the tasks `generated/FAMILY/LEVEL/N`. Loading one reads only its family.toml, and makes no data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder, hash_value
from proctor.core.home import PACKAGE
from proctor.core.read_limits import MAX_ATTEMPTS
from proctor.generated.family import (
    FAMILY_FILE,
    LEVELS,
    PREFIX,
    TRUSTED,
    family_folder,
    family_names,
    import_module,
    read_family,
)
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.sources import TaskSource
from proctor.tasks.task import Task
from proctor.version import __version__

if TYPE_CHECKING:
    from proctor.metrics.inputs import Array

HELPERS_VERSION = 1
"""Part of every draw's digest. Raise it when a change to the shared helpers changes a released family's draws."""

_NUMBER = "(0|[1-9][0-9]*)"
_LEVEL = f"({'|'.join(LEVELS)})"
_DRAW = re.compile(f"([^/]+)/{_LEVEL}/{_NUMBER}")
_SUITE = re.compile(f"(?:([^/]+)/)?{_LEVEL}(?:/{_NUMBER}(?:-{_NUMBER})?)?")


@dataclass(frozen=True, repr=False, kw_only=True)
class FamilyTask(DrawnTask):
    """A draw that its family's family.py makes."""

    level: str
    traps: tuple[str, ...]
    """The traps that its family knows. Which of them it has is known only once it is made."""
    is_trusted: bool

    @cached_property
    def digest(self) -> str:
        return hash_value([self.id, self.code_digest, HELPERS_VERSION])

    @cached_property
    def cache_key(self) -> str:
        salt = self.instance and self.instance.cache_salt
        return hash_value([self.digest, salt, __version__, _helpers_digest()])[:16]

    def write(self, folder: Path) -> None:
        from proctor.generated.writer import write_draw

        write_draw(self, folder)

    def grade(self, submission: "dict[str, Array]", answers: "dict[str, Array]") -> float:
        return float(self.module("grade").grade(submission, answers))

    def module(self, name: str) -> ModuleType:
        """Imports one of the family's files. Raises ProctorError unless the family is trusted."""
        if reason := self.source.why_not_runnable(self):
            raise ProctorError(f"'{self.id}' cannot be made. {reason}")
        return import_module(self.folder, self.code_digest, name)


class GeneratedSource(TaskSource):
    """The draws of every catalogue's families. They are endless, so only their suites are listed."""

    def names(self) -> list[str]:
        return []

    def load(self, name: str) -> Path | None:
        match = _DRAW.fullmatch(name)
        return family_folder(match[1]) if match else None

    def read(self, name: str, folder: Path) -> Task:
        family, level = read_family(folder), name.split("/")[1]
        config = family.configs[level].model_copy(update={"id": f"{PREFIX}/{name}"})
        task = FamilyTask(family.folder, config, level=level, traps=tuple(family.traps), is_trusted=family.is_trusted)
        if not task.kind.has_builtin_scoring:
            raise ProctorError(f"{folder / FAMILY_FILE} has a mistake: a family takes a table or a program. Fix it.")
        if mistake := task.kind.config_mistake(task):
            raise ProctorError(f"{folder / FAMILY_FILE} has a mistake. Fix it and try again:\n  {mistake}")
        return task

    def suites(self) -> dict[str, list[str]]:
        return {level: [f"{family}/{level}/0" for family in family_names()] for level in LEVELS}

    def suite(self, name: str) -> Sequence[str] | None:
        match = _SUITE.fullmatch(name)
        if not match:
            return None
        family, level, first, last = match.groups()
        if family and not (last and family_folder(family)):
            return None
        families, start, end = [family] if family else family_names(), int(first or 0), int(last or first or 0)
        if end < start:
            raise ProctorError(f"The range of '{PREFIX}/{name}' runs backwards. Write {end}-{start}.")
        if (end - start + 1) * len(families) > MAX_ATTEMPTS:
            raise ProctorError(f"'{PREFIX}/{name}' has over {MAX_ATTEMPTS:,} tasks. Name a shorter range.")
        return [f"{each}/{level}/{number}" for number in range(start, end + 1) for each in families]

    def naming(self) -> str:
        return (
            f"Generated tasks are named {PREFIX}/FAMILY/LEVEL/N. LEVEL is easy, medium or hard, and N is a whole "
            f"number or a range such as 0-999. Families: {', '.join(family_names())}."
        )

    def why_not_runnable(self, task: Task) -> str | None:
        if not isinstance(task, FamilyTask) or task.is_trusted:
            return None
        return (
            f"A family's code runs outside any sandbox, with your rights. If you trust {task.folder}, "
            f"add {task.id.split('/')[1]} to {TRUSTED}."
        )


@cache
def _helpers_digest() -> list[str]:
    """Returns the hashes of the helpers' code, so that no edit to it leaves a stale draw in the cache."""
    return [hash_folder(PACKAGE / folder) for folder in ("generated", "tasks/variants")]


GENERATED = GeneratedSource()
