"""The columns of an upstream task's submission."""

import csv
from dataclasses import dataclass

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.core.errors import ProctorError
from proctor.tasks.task import Task


@dataclass(frozen=True)
class Columns:
    id: list[str]
    targets: list[str]
    all: list[str]
    """In the sample's order. It may have others, which their grader does not read."""


def submission_columns(task: Task) -> Columns:
    """Where task.toml names none, the sample's first column is the id and its others are the targets."""
    upstream, stated = upstream_of(task), task.config.submission
    sample = upstream.sample_file
    with sample.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        header = [name for name in next(csv.reader([lines.readline(2**20)]), []) if name]
    ids = [] if upstream.rows == "in-order" else stated.id or header[:1]
    targets = stated.targets or [name for name in header if name not in ids]
    if not targets or not set(header) >= {*ids, *targets}:
        wanted = ", ".join([*ids, *(stated.targets or ["a prediction"])])
        raise ProctorError(f"{sample} lacks a column that '{task.id}' needs ({wanted}). Prepare its data again.")
    return Columns(ids, targets, [name for name in header if name in {*ids, *targets}])
