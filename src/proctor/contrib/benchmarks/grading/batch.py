"""Having upstream graders score clean submissions, any number in one sandbox."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.invoke import run_caller, scoring_packages
from proctor.contrib.benchmarks.grading.submission import read_submission
from proctor.contrib.benchmarks.grading.tables import Tables
from proctor.core.files import open_to_others
from proctor.core.text import printable
from proctor.grading.ranking import scored, unscored
from proctor.records.grade import Grade, GraderError
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tables.errors import TableError
from proctor.tasks.scripts import ScriptError, read_verdict
from proctor.tasks.task import Task, TaskData

_TIME = 6 * 3600.0  # some walk through millions of rows in Python


class GraderBatch:
    """Their grader never gets a submitted file: only the predictions of one that passed our checks."""

    def __init__(self, work: Path) -> None:
        self._work, self._tables = work, Tables(work / "tables")
        self._entries: list[Grade | tuple[Task, list[str]]] = []
        self._requests: list[dict[str, Any]] = []

    def add(self, task: Task, data: TaskData, file: Path) -> None:
        try:
            submission = read_submission(task, data, file)
        except TableError as error:
            self._entries.append(unscored(task, "invalid", *error.problems))
        except GraderError as error:
            self._entries.append(unscored(task, "grader_error", str(error)))
        else:
            self._entries.append((task, submission.notes))
            self._requests.append(self._tables.request(task, data, submission))

    def grade(
        self, code: Path, sandbox: Callable[[], Sandbox], should_stop: Callable[[], bool] = lambda: False
    ) -> list[Grade]:
        """In the order of `add`. `code` holds the benchmark's modules. Refused files need no sandbox."""
        if not self._requests:
            return [entry for entry in self._entries if isinstance(entry, Grade)]
        chosen = sandbox()
        verdicts, packages = iter(self._verdicts(code, chosen, should_stop)), scoring_packages(chosen)
        return [
            entry if isinstance(entry, Grade) else grade_of(*entry, next(verdicts), packages) for entry in self._entries
        ]

    def _verdicts(self, code: Path, sandbox: Sandbox, should_stop: Callable[[], bool]) -> list[Any]:
        tasks = [entry[0] for entry in self._entries if not isinstance(entry, Grade)]
        (self._tables.folder / "requests.json").write_text(json.dumps(self._requests))
        open_to_others(self._tables.folder)
        sandbox.check()
        try:
            run_caller(
                "call_graders.py",
                ["tables/requests.json"],
                code=code,
                sandbox=sandbox,
                scratch=self._work / "job",
                limits=Limits(time=_TIME, memory=max(task.limits.memory for task in tasks)),
                mounts=self._tables.mounts,
                hidden=list(dict.fromkeys(path for task in tasks for path in task.secret_paths)),
                should_stop=should_stop,
            )
            verdicts = read_verdict(self._work / "job")
        except ScriptError as error:
            return [{"error": str(error)}] * len(tasks)
        except ValueError:
            verdicts = None
        return verdicts if isinstance(verdicts, list) and len(verdicts) == len(tasks) else [None] * len(tasks)


def grade_of(task: Task, notes: list[str], verdict: Any, packages: dict[str, str]) -> Grade:
    upstream = upstream_of(task)
    match verdict:
        case {"score": float(score), "rounded": float(rounded)}:
            grade = scored(task, rounded, *notes, *([f"No medal. {upstream.no_medals}"] if upstream.no_medals else []))
            if grade.status == "scored" and math.isfinite(score):
                grade = grade.model_copy(update={"score": score, "rounded_score": rounded})
        case {"invalid": str(reason)}:
            grade = unscored(task, "invalid", f"The {upstream.benchmark} grader refused it: {printable(reason)}")
        case {"error": str(reason)}:
            grade = unscored(task, "grader_error", f"The {upstream.benchmark} grader failed. {printable(reason)}")
        case _:
            grade = unscored(task, "grader_error", f"The {upstream.benchmark} grader ended without a score.")
    return grade.model_copy(update={"graded_with": {upstream.benchmark: upstream.commit or "unknown", **packages}})
