"""An upstream task's data, which is used where their tools put it and is never changed."""

import os
import stat
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from proctor.contrib.benchmarks.common.paths import task_folder
from proctor.core.errors import ProctorError
from proctor.core.home import RECEIVED, proctor_home
from proctor.core.schemas import read_toml
from proctor.tasks.task import Task, TaskData
from proctor.tasks.upstream import Upstream


@dataclass(frozen=True)
class UpstreamData(TaskData):
    upstream: Upstream

    @property
    def sample(self) -> Path:
        return self.upstream.sample_file

    @property
    def answers(self) -> Path:
        return self.upstream.answers_file

    @property
    def room_for_text(self) -> int:
        """Masks and boxes are text, of which the sample may hold none. Nor does it say how many events there are."""
        if not self.upstream.takes_table:
            return 2**24
        if self.upstream.rows == "any":
            return 2**28
        return 2**30 if self.upstream.cells.values in (None, "label", "text") else 0

    def with_answers_in(self, folder: Path) -> Self:
        upstream = self.upstream.model_copy(update={"answers": str(folder / "a.csv")})
        return replace(self, private=folder, upstream=upstream)


def upstream_of(task: Task) -> Upstream:
    assert task.config.upstream
    return task.config.upstream


def require_registered(task: Task) -> None:
    """Only `upstream add` may name folders to mount, and the code that it keeps must still be this task's."""
    upstream = upstream_of(task)
    folder = task.folder if task.folder.is_relative_to(proctor_home() / RECEIVED) else task_folder(task.id)
    if not folder or folder.resolve() != task.folder:
        raise ProctorError(
            f"{task.folder} is not registered. Run `proctor upstream add {upstream.benchmark} CHECKOUT`."
        )
    if read_toml(folder / "task.toml").get("upstream", {}).get("code_digest") != upstream.code_digest:
        raise ProctorError(
            f"'{task.id}' has been added again with other code. Add the earlier checkout, or start anew."
        )


def _can_be_graded(upstream: Upstream) -> bool:
    return os.path.isfile(upstream.answers_file) and os.path.isfile(upstream.sample_file)


def is_prepared(upstream: Upstream) -> bool:
    return _can_be_graded(upstream) and os.path.isdir(upstream.public) and any(upstream.public.iterdir())


def data_for_grading(task: Task) -> UpstreamData:
    """Only the answers and the sample need be there. Grading never starts a download."""
    upstream = upstream_of(task)
    if upstream.obstacle:
        raise ProctorError(f"'{task.id}' cannot be graded. {upstream.obstacle}")
    if not (upstream.reads_logs or _can_be_graded(upstream)):
        raise ProctorError(
            f"The answers or the sample of '{task.id}' are not in {upstream.folder}. "
            f"Run `proctor prepare {task.id}`, or name another --data-dir to `proctor upstream add`."
        )
    return UpstreamData(upstream.public, upstream.private, upstream)


def is_closed_to_sandbox(path: Path) -> bool:
    """A sandbox that root starts runs as another user."""
    mode = path.stat().st_mode
    wanted = 0o005 if stat.S_ISDIR(mode) else 0o004
    return os.geteuid() == 0 and mode & wanted != wanted
