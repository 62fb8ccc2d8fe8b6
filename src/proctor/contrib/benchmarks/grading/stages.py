"""Helpers for two-stage grading: load the submission in one sandbox, then score it in a second that has the answers."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from proctor.contrib.benchmarks.common.data import is_closed_to_sandbox, require_registered
from proctor.contrib.benchmarks.common.invoke import run_caller
from proctor.core.caps import FILE_GRADING_TIME, FILE_READING_TIME
from proctor.core.files import open_to_others
from proctor.core.scratch import scratch
from proctor.core.text import printable
from proctor.records.grade import Validation
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.scripts import read_verdict
from proctor.tasks.task import Task, TaskData
from proctor.tasks.upstream import ENVIRONMENT

READING_TIME, GRADING_TIME = FILE_READING_TIME, FILE_GRADING_TIME


@dataclass(frozen=True)
class Stages:
    task: Task
    data: TaskData
    sandbox: Sandbox
    work: Path
    should_stop: Callable[[], bool]

    @classmethod
    @contextmanager
    def of(cls, request: GradingRequest) -> Iterator[Self]:
        """Gives the stages for a request, with a work folder that is removed afterwards."""
        require_registered(request.task)
        with scratch() as work:
            yield cls(request.task, request.data, choose_sandbox(request.sandbox), work, request.should_stop)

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
        folder = self.work / Path(caller).stem
        self.sandbox.check()
        run_caller(
            caller,
            arguments,
            code=code,
            sandbox=self.sandbox,
            scratch=folder,
            limits=limits,
            mounts=mounts,
            environment=environment,
            hidden=self.task.secret_paths,
            should_stop=self.should_stop,
        )
        try:
            return read_verdict(folder)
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
