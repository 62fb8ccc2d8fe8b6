"""A task that is one draw of a generator. Its folder is its family's, and all that is its own is made when needed."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.cache import cached
from proctor.core.files import files_in, hash_file, hash_value
from proctor.core.home import proctor_home
from proctor.tasks.anchors import ANCHORS, MeasuredAnchors
from proctor.tasks.names import folder_name
from proctor.tasks.task import DESCRIPTION, Task

if TYPE_CHECKING:
    from proctor.metrics.inputs import Array

_DRAWN_PARTS = (DESCRIPTION, ANCHORS, "starter")


@dataclass(frozen=True, repr=False, kw_only=True)
class DrawnTask(Task, ABC):
    """Its description, starter and anchors are made with its data, on the host, and cached beside it."""

    made_in: Path | None = None
    """The folder that holds what was made, if that is not the cache's."""

    @property
    @abstractmethod
    def cache_key(self) -> str:
        """The name of its folder in the cache, which a sandbox can read among its mounts."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Makes the draw, as prepared data in this empty folder."""

    @abstractmethod
    def grade(self, submission: "dict[str, Array]", answers: "dict[str, Array]") -> float:
        """Scores a table with its family's grade.py, on the host."""

    @property
    def key(self) -> bytes:
        """The 256 bits that all its randomness comes from."""
        return self.instance.key(self.id) if self.instance else hashlib.sha256(self.id.encode()).digest()

    @cached_property
    def code_digest(self) -> str:
        """The hash of its family's files. Solutions are left out, unless they are what a starter is made from."""
        files = {path.relative_to(self.folder): path for path in files_in(self.folder)}
        names = [name for name in files if self.grades_folder or name.parts[0] != "solutions"]
        return hash_value({name.as_posix(): hash_file(files[name]) for name in names if name.name[0] != "."})

    def made(self) -> Path:
        """Returns the folder of its data, description, starter and anchors, which are made now unless cached."""
        return self.made_in or cached(proctor_home() / "prepared" / folder_name(self.id) / self.cache_key, self.write)

    def own_part(self, name: str) -> Path:
        return self.made() / name if name in _DRAWN_PARTS else self.folder / name

    @property
    def own_modules(self) -> list[Path]:
        """Its modules without the generator's, which no sandbox gets."""
        return [module for module in super().own_modules if not module.name.startswith("family")]

    @cached_property
    def measured(self) -> MeasuredAnchors:
        return self.remeasured or MeasuredAnchors.read(self.own_part(ANCHORS))

    @property
    def public_id(self) -> str:
        """A word that names neither its number, which is its seed, nor its family, which may name a trap."""
        return "task"

    @property
    def is_ready_made(self) -> bool:
        return False
