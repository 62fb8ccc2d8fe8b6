"""What the gradings share that take two sandboxes: one for the submission, and one for the answers."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.config import ENVIRONMENT
from proctor.contrib.benchmarks.common.data import is_closed_to_sandbox
from proctor.contrib.benchmarks.common.invoke import run_caller
from proctor.core.caps import FILE_GRADING_TIME, FILE_READING_TIME
from proctor.core.files import open_to_others
from proctor.core.text import printable
from proctor.records.grade import Validation
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.scripts import read_verdict
from proctor.tasks.task import Task, TaskData

READING_TIME, GRADING_TIME = FILE_READING_TIME, FILE_GRADING_TIME


@dataclass(frozen=True)
class Stages:
    task: Task
    data: TaskData
    sandbox: Sandbox
    work: Path
    should_stop: Callable[[], bool]

    def _call(
        self,
        caller: str,
        arguments: list[str],
        code: Path,
        mounts: dict[str, Path],
        limits: Limits,
        environment: str = ENVIRONMENT,
    ) -> Any:
        """None if it left no verdict."""
        scratch = self.work / Path(caller).stem
        self.sandbox.check()
        run_caller(
            caller,
            arguments,
            code=code,
            sandbox=self.sandbox,
            scratch=scratch,
            limits=limits,
            mounts=mounts,
            environment=environment,
            hidden=self.task.secret_paths,
            should_stop=self.should_stop,
        )
        try:
            return read_verdict(scratch)
        except ValueError:
            return None

    def _readable(self, path: Path) -> Path:
        if not is_closed_to_sandbox(path):
            return path.resolve()
        copy = self.work / "copies" / path.name
        if not os.path.exists(copy):
            copy.parent.mkdir(exist_ok=True)
            (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
            open_to_others(copy.parent)
        return copy


def invalid(*problems: str) -> Validation:
    return Validation(status="invalid", problems=list(problems))


def figures(verdict: Any) -> list[str]:
    """What their grader gave, where that is more than one figure."""
    match verdict:
        case {"parts": dict(parts)}:
            return [printable(f"Their figures: {', '.join(f'{name} {each}' for name, each in parts.items())}."[:2000])]
    return []
