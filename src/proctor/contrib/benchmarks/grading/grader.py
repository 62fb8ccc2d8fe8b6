"""Scoring tables with a benchmark's graders, which never get a submitted file: only its checked predictions."""

import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.invoke import CodeRunner, scoring_packages
from proctor.contrib.benchmarks.grading.submission import ParsedSubmission, read_submission
from proctor.core.files import open_to_others
from proctor.core.text import printable
from proctor.grading.ranking import scored, unscored
from proctor.records.grade import Grade, GraderError
from proctor.sandbox.limits import Limits
from proctor.tables.errors import TableError
from proctor.tasks.scripts import ScriptError
from proctor.tasks.task import Task, TaskData

_TIME = 6 * 3600.0  # some graders walk through millions of rows in Python


class Tables:
    """Lays out checked predictions, with their sample and answers, for a grader's sandbox."""

    def __init__(self, runner: CodeRunner) -> None:
        self._runner, self.folder = runner, runner.work / "tables"
        self.folder.mkdir(parents=True)
        self._numbers = itertools.count()
        self._names: dict[Path, str] = {}

    def add(self, task: Task, data: TaskData, submission: ParsedSubmission) -> dict[str, Any]:
        """Writes the predictions, and returns the request from which the kit's `submission_for` builds the table."""
        name, frame = f"{next(self._numbers)}.csv", submission.predictions
        # Numbered, since pandas skips a line that holds only an empty prediction.
        numbered = frame.rename({column: str(at) for at, column in enumerate(frame.columns)})
        numbered.with_columns(row=submission.rows).write_csv(self.folder / name)
        for file in (data.answers, data.sample):
            self._names.setdefault(file, f"given-{len(self._names)}{file.suffix}")
        return {
            "grader": upstream_of(task).grader,
            "answers": self._names[data.answers],
            "sample": self._names[data.sample],
            "predictions": f"tables/{name}",
            "rows": upstream_of(task).rows,
            "id": submission.columns.id,
            "targets": submission.columns.targets,
            "columns": submission.columns.all,
        }

    def run(self, caller: str, request: object, limits: Limits) -> Any:
        """Returns the caller's verdict on the request, or an `error` if it failed."""
        (self.folder / "request.json").write_text(json.dumps(request))
        open_to_others(self.folder)
        mounts = {f"/home/{name}": self._runner.readable(file) for file, name in self._names.items()}
        try:
            return self._runner.run(caller, ["tables/request.json"], {"/home/tables": self.folder, **mounts}, limits)
        except ScriptError as error:
            return {"error": str(error)}


def grade_tables(runner: CodeRunner, submissions: Sequence[tuple[Task, TaskData, Path]]) -> list[Grade]:
    """Grades any number of files in one sandbox."""
    tables, grades, accepted, requests = Tables(runner), {}, [], []
    for index, (task, data, file) in enumerate(submissions):
        try:
            submission = read_submission(task, data, file)
        except TableError as error:
            grades[index] = unscored(task, "invalid", *error.problems)
        except GraderError as error:
            grades[index] = unscored(task, "grader_error", str(error))
        else:
            accepted.append((index, task, submission.notes))
            requests.append(tables.add(task, data, submission))
    if accepted:
        limits = Limits(time=_TIME, memory=max(task.limits.memory for _, task, _ in accepted))
        verdicts, packages = tables.run("call_graders", requests, limits), scoring_packages(runner.sandbox)
        if not isinstance(verdicts, list) or len(verdicts) != len(accepted):
            failure = {"error": verdicts.get("error")} if isinstance(verdicts, dict) else None
            verdicts = [failure] * len(accepted)
        for (index, task, notes), verdict in zip(accepted, verdicts, strict=True):
            grades[index] = grade_of(task, notes, verdict, packages)
    return [grades[index] for index in range(len(submissions))]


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
