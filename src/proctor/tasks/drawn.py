"""A task that is one draw of a generator. Its folder is its family's, and all that is its own is made when needed."""

import hashlib
import os
import pickle
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.cache import cached
from proctor.core.files import files_in, hash_file, hash_value
from proctor.core.home import proctor_home
from proctor.core.progress import activity, pause
from proctor.core.scratch import scratch
from proctor.core.threads import usable_cores
from proctor.tasks.anchors import ANCHORS, MeasuredAnchors
from proctor.tasks.names import cache_name
from proctor.tasks.task import DESCRIPTION, Task

if TYPE_CHECKING:
    from proctor.metrics.inputs import Array

_DRAWN_PARTS = (DESCRIPTION, ANCHORS, "starter")
_DRAWS_PER_PROCESS = 25
"""Starting a process takes about as long as making ten easy draws."""
_MOST_PROCESSES = 16
_MAKE = "import pickle, sys\nfor task in pickle.load(sys.stdin.buffer): task.made()"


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
        return self.made_in or cached(self.cache_folder, self.write)

    @property
    def cache_folder(self) -> Path:
        return proctor_home() / "prepared" / cache_name(self.id) / self.cache_key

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


def make_in_processes(tasks: Sequence[Task]) -> None:
    """Makes the draws that the cache lacks on all cores, if they are many. Threads would wait for each other.

    A draw that fails here is left unmade, and so fails again, with its message, where it is needed.
    """
    missing = [task for task in tasks if isinstance(task, DrawnTask) and not task.cache_folder.is_dir()]
    count = min(usable_cores(), _MOST_PROCESSES, len(missing) // _DRAWS_PER_PROCESS)
    if count < 2:
        return
    variables = {**os.environ, "POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with scratch(), activity(f"Making {len(missing):,} draws"), ExitStack() as stack:
        processes = []
        for first in range(count):
            # A file in memory, since the tasks hold an instance's key.
            with open(os.memfd_create("draws"), "w+b") as given:  # noqa: PTH123
                pickle.dump(missing[first::count], given)
                given.seek(0)
                command = [sys.executable, "-P", "-c", _MAKE]
                process = subprocess.Popen(command, stdin=given, stderr=subprocess.DEVNULL, env=variables)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        while any(process.poll() is None for process in processes):
            pause(0.05)
