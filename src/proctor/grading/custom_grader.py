"""Scoring a table with the task's own grade.py: in a sandbox, unless it is a family's, which is trusted."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, open_to_others
from proctor.core.scratch import scratch
from proctor.core.text import printable
from proctor.grading.predictions import as_grader_fault
from proctor.metrics.inputs import Array
from proctor.records.grade import GraderError
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tables.errors import TableError
from proctor.tables.reader import read_table
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.scripts import ScriptError, read_verdict, run_script, script_job
from proctor.tasks.task import Task, TaskData

_TIME_LIMIT = 1800


def score_with_own_grader(
    task: Task,
    data: TaskData,
    values: Array | pl.DataFrame,
    sandbox: str | Sandbox | None,
    should_stop: Callable[[], bool] = lambda: False,
    parts: Array | None = None,
) -> list[float]:
    """Returns grade.py's score of the predictions; or, with `parts`, one for each mask of rows that it can score.

    It gets both tables clean and in the same order, never the submitted file itself.
    """
    submission = task.config.submission
    owner = next(each for each in task.lineage if (each.folder / "grade.py").exists())
    with as_grader_fault(data.answers):
        if isinstance(owner, DrawnTask):
            answers = _read_once(data.answers, hash_file(data.answers), tuple(submission.id))
        else:
            answers = read_table(data.answers, submission.id, keep_others=True).frame
    text_columns = submission.columns
    if not isinstance(values, pl.DataFrame):
        values, text_columns = pl.DataFrame(values, submission.targets, orient="row"), submission.id
    if isinstance(owner, DrawnTask):
        return _score_on_host(owner, answers.select(submission.id).hstack(values), answers, text_columns, parts)
    sandbox = choose_sandbox(sandbox)
    sandbox.check()
    with scratch() as work:
        tables = work / "tables"
        tables.mkdir()
        answers.write_csv(tables / "answers.csv")
        answers.select(submission.id).hstack(values).write_csv(tables / "submission.csv")
        if parts is not None:
            np.save(tables / "parts.npy", parts)
        open_to_others(tables)
        command = ["call_grade.py", "/home/tables", "verdict.json", *text_columns]
        job = script_job(task, command, sandbox, work / "job", Limits(time=_TIME_LIMIT))
        job = replace(job, mounts={"/home/tables": tables}, should_stop=should_stop)
        try:
            run_script(sandbox, job, task.part("grade.py"))
        except ScriptError as error:
            raise GraderError(str(error)) from None
        try:
            verdict = read_verdict(work / "job")
            if "invalid" in verdict:
                raise TableError(printable(str(verdict["invalid"]))[:1000])
            return [float(score) for score in verdict["scores"]]
        except (ValueError, TypeError, KeyError):
            raise GraderError("The task's grade.py ended without a score. It must return a number.") from None


@lru_cache(maxsize=1)
def _read_once(answers: Path, digest: str, ids: tuple[str, ...]) -> pl.DataFrame:
    """Making a draw scores several predictions, and reading the answers for each would take a fifth of its time."""
    return read_table(answers, ids, keep_others=True).frame


def _score_on_host(
    task: DrawnTask, submission: pl.DataFrame, answers: pl.DataFrame, text_columns: list[str], parts: Array | None
) -> list[float]:
    tables = [{column.name: _as_array(column, text_columns) for column in table} for table in (submission, answers)]

    def score(rows: Array | slice) -> float:
        try:
            with np.errstate(all="ignore"):
                return task.grade(*({name: column[rows] for name, column in table.items()} for table in tables))
        except (TableError, ProctorError, MemoryError):
            raise
        except Exception as error:  # whose message could quote the answers
            raise GraderError(f"{task.folder / 'grade.py'} failed with {type(error).__name__}.") from error

    if parts is None:
        return [score(slice(None))]
    scores = []
    for rows in parts:
        with suppress(TableError, GraderError):  # it was written for the whole, and may not bear every part
            scores.append(score(rows))
    return scores


def _as_array(column: pl.Series, text_columns: list[str]) -> Array:
    numbers = column.cast(pl.Float64, strict=False)
    if column.name in text_columns or numbers.null_count() > column.null_count():
        return column.fill_null("").to_numpy()
    return numbers.to_numpy()
