"""An upstream task's data, which is used where the benchmark's tools put it and is never changed."""

import csv
import os
import shutil
import stat
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from proctor.contrib.benchmarks.common.paths import task_folder
from proctor.core.errors import ProctorError
from proctor.core.home import RECEIVED, proctor_home
from proctor.core.schemas import read_toml
from proctor.core.units import format_size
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
        """The bytes that a submission may take beyond its sample, which shows no masks, boxes or number of events."""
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
    """Raises unless `upstream add` wrote the task, as only it may name folders to mount, and still has its code."""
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


def can_be_graded(upstream: Upstream) -> bool:
    return os.path.isfile(upstream.answers_file) and os.path.isfile(upstream.sample_file)


def data_for_grading(task: Task) -> UpstreamData:
    """Returns the data if the answers and the sample are there. Grading never starts a download."""
    upstream = upstream_of(task)
    if upstream.obstacle:
        raise ProctorError(f"'{task.id}' cannot be graded. {upstream.obstacle}")
    if not (upstream.reads_logs or can_be_graded(upstream)):
        raise ProctorError(
            f"The answers or the sample of '{task.id}' are not in {upstream.folder}. "
            f"Run `proctor prepare {task.id}`, or name another --data-dir to `proctor upstream add`."
        )
    return UpstreamData(upstream.public, upstream.private, upstream)


def is_closed_to_sandbox(path: Path) -> bool:
    """Returns whether a sandbox cannot read the path, since one that root starts runs as another user."""
    mode = path.stat().st_mode
    wanted = 0o005 if stat.S_ISDIR(mode) else 0o004
    return os.geteuid() == 0 and mode & wanted != wanted


@dataclass(frozen=True)
class SubmissionColumns:
    id: list[str]
    targets: list[str]
    all: list[str]
    """The ids and targets, in the sample's order."""


def submission_columns(task: Task) -> SubmissionColumns:
    """Returns the columns that task.toml names; by default the sample's first is the id, and the rest are targets."""
    upstream, stated = upstream_of(task), task.config.submission
    sample = upstream.sample_file
    with sample.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        header = [name for name in next(csv.reader([lines.readline(2**20)]), []) if name]
    ids = [] if upstream.rows == "in-order" else stated.id or header[:1]
    targets = stated.targets or [name for name in header if name not in ids]
    if not targets or not set(header) >= {*ids, *targets}:
        wanted = ", ".join([*ids, *(stated.targets or ["a prediction"])])
        raise ProctorError(f"{sample} lacks a column that '{task.id}' needs ({wanted}). Prepare its data again.")
    return SubmissionColumns(ids, targets, [name for name in header if name in {*ids, *targets}])


def no_room(folder: Path, purpose: str, needed: int | None = None) -> ProctorError:
    """Returns the error for a full disk. `purpose` reads like "to unpack the archive"."""
    if needed:
        free = format_size(shutil.disk_usage(folder).free)
        purpose += f": that takes at least {format_size(needed)}, and {free} is free"
    return ProctorError(
        f"The disk of {folder} has too little room {purpose}. Free some, "
        "or move the data to a larger disk and name it with `proctor upstream add NAME CHECKOUT --data-dir DIR`."
    )
