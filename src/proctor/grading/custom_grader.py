"""Scoring a table with the task's own grade.py, in a sandbox."""

from collections.abc import Callable

import numpy as np
import polars as pl

from proctor.core.files import open_to_others
from proctor.core.scratch import scratch
from proctor.core.text import printable
from proctor.grading.predictions import Predictions, blaming
from proctor.metrics.inputs import Array
from proctor.records.grade import GraderError
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tables.errors import TableError
from proctor.tables.reader import read_table
from proctor.tasks.scripts import ScriptError, read_verdict, run_script
from proctor.tasks.task import Task, TaskData


def score_with_own_grader(
    task: Task,
    data: TaskData,
    predictions: Predictions,
    sandbox: Sandbox,
    should_stop: Callable[[], bool] = lambda: False,
    parts: Array | None = None,
) -> list[float]:
    """grade.py gets both tables clean and in the same order, never the submitted file itself.

    It gives one score; or, with `parts`, one for each of those masks of rows that it can score.
    """
    submission = task.config.submission
    with blaming(data.answers):
        answers = read_table(data.answers, submission.id, keep_others=True).frame
    values, text_columns = predictions.values, submission.columns
    if not isinstance(values, pl.DataFrame):
        values, text_columns = pl.DataFrame(values, submission.targets, orient="row"), submission.id
    sandbox.check()
    with scratch() as work:
        tables = work / "tables"
        tables.mkdir()
        answers.write_csv(tables / "answers.csv")
        answers.select(submission.id).hstack(values).write_csv(tables / "submission.csv")
        if parts is not None:
            np.save(tables / "parts.npy", parts)
        open_to_others(tables)
        try:
            run_script(
                task,
                "grade.py",
                ["/home/tables", "verdict.json", *text_columns],
                sandbox=sandbox,
                scratch=work / "job",
                limits=Limits.model_validate({"time": "30m"}),
                mounts={"/home/tables": tables},
                should_stop=should_stop,
            )
        except ScriptError as error:
            raise GraderError(str(error)) from None
        try:
            verdict = read_verdict(work / "job")
            if "invalid" in verdict:
                raise TableError(printable(str(verdict["invalid"]))[:1000])
            return [float(score) for score in verdict["scores"]]
        except (ValueError, TypeError, KeyError):
            raise GraderError("The task's grade.py ended without a score. It must return a number.") from None
