"""Grading a list of submissions in parallel. Whatever goes wrong with one line stays with that line."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from polars.exceptions import PanicException

from proctor.contrib.integrations.mlebench.competitions import check_data_dir, find_tasks
from proctor.contrib.integrations.mlebench.grading_report import (
    ReportEntry,
    document,
    entry_of,
    timestamp,
    write_document,
)
from proctor.contrib.integrations.mlebench.submissions import Listed, read_submissions
from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.text import counted
from proctor.core.threads import in_threads, usable_cores
from proctor.grading.ranking import unscored
from proctor.grading.submissions import grade_submission
from proctor.records.grade import Grade
from proctor.tasks.task import Task, TaskData
from proctor.version import __version__

_MOST_JOBS = 8
"""By default. Each holds a submission and its answers in memory."""


@dataclass(frozen=True)
class GradedSubmission:
    listed: Listed
    task: Task | None = None
    grade: Grade | None = None
    problem: str | None = None
    """Why there is no grade."""

    @property
    def status(self) -> str:
        return self.grade.status if self.grade else "not_graded"

    @property
    def problems(self) -> list[str]:
        return self.grade.problems if self.grade else [str(self.problem)]


@dataclass(frozen=True)
class SubmissionBatch:
    lines: list[GradedSubmission]
    report: Path
    document: dict[str, object]


def grade_batch(
    file: Path,
    out: Path,
    make_ready: Callable[[Task], tuple[Task, TaskData]],
    *,
    sandbox: str | None = None,
    benchmark: str | None = None,
    data_dir: Path | None = None,
    jobs: int | None = None,
) -> SubmissionBatch:
    """Writes a new grading report into `out`, with the entries in the order of the lines.

    `make_ready` gives the instance of a task that is to be graded, and its data.
    """
    if jobs is not None and jobs < 1:
        raise ProctorError(f"--jobs must be at least 1, not {jobs}.")
    listed = read_submissions(file)
    tasks = find_tasks((each.competition for each in listed if each.competition), benchmark)
    check_data_dir((task for task in tasks.values() if isinstance(task, Task)), data_dir)
    if out.exists() and not out.is_dir():
        raise ProctorError(f"{out} is not a folder. Choose another --output-dir.")
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise ProctorError(f"You cannot write to {out}. Choose another --output-dir.")
    # One task after another, and each once: preparing may take hours, and then fail.
    needed = {each.competition: tasks[each.competition] for each in listed if each.competition and _has_file(each)}
    prepared = {name: _ready(task, make_ready) for name, task in needed.items() if isinstance(task, Task)}
    stop = threading.Event()

    def grade(each: Listed) -> GradedSubmission:
        task = tasks.get(each.competition or "")
        if each.problem or not isinstance(task, Task):
            return GradedSubmission(each, problem=each.problem or str(task))
        if not each.submission or not _has_file(each):
            problem = f"There is no file {each.submission}." if each.submission else "It names no file."
            return GradedSubmission(each, task, unscored(task, "missing", problem))
        ready = prepared.get(each.competition or "", "The file appeared while others were being graded. Try again.")
        if isinstance(ready, str):
            return GradedSubmission(each, task, problem=ready)
        task, data = ready
        submission = each.submission.resolve() if task.is_program else each.submission
        code = each.code.resolve() if each.code and os.path.isdir(each.code) and not task.is_program else None
        try:
            return GradedSubmission(
                each, task, grade_submission(task, data, submission, sandbox, stop.is_set, code=code)
            )
        except (ProctorError, OSError) as error:
            return GradedSubmission(each, task, problem=explain(error))
        except (Exception, PanicException) as error:
            return GradedSubmission(each, task, unscored(task, "grader_error", explain(error)))

    with activity(f"Grading {counted(len(listed), 'submission')}"):
        lines = in_threads(grade, listed, min(jobs or min(usable_cores(), _MOST_JOBS), len(listed)), stop)
    unread = [{"line": each.line, "problem": each.problem} for each in listed if not each.competition]
    whole = document(
        [_entry(each, each.listed.competition) for each in lines if each.listed.competition],
        {"version": __version__, "unread_lines": unread},
    )
    write_document(report := _new_report(out), whole)
    return SubmissionBatch(lines, report, whole)


def entry_for(competition: str, file: Path, task: Task, grade: Grade) -> ReportEntry:
    return _entry(GradedSubmission(Listed(1, competition, file), task, grade), competition)


def _has_file(listed: Listed) -> bool:
    return listed.submission is not None and os.path.exists(listed.submission)


def _ready(task: Task, make_ready: Callable[[Task], tuple[Task, TaskData]]) -> tuple[Task, TaskData] | str:
    try:
        return make_ready(task)
    except (Exception, PanicException) as error:
        return explain(error)


def _entry(graded: GradedSubmission, competition: str) -> ReportEntry:
    task, grade = graded.task, graded.grade
    own = {
        "line": graded.listed.line,
        "task": task and task.id,
        "status": graded.status,
        "score": grade and grade.score,
        "medal_within_noise": bool(grade and grade.medal_within_noise),
        "problems": graded.problems,
        "notes": grade.notes if grade else [],
        "trust": task and task.trust,
        "graded_with": grade.graded_with if grade else {},
    }
    try:
        board = task.leaderboard if task else None
    except (ProctorError, OSError):  # grading has already named it
        board = None
    return entry_of(competition, graded.listed.submission, grade, board, own)


def _new_report(folder: Path) -> Path:
    """Their names have whole seconds, and two batches may end within one."""
    time = datetime.now(UTC)
    while True:
        path = folder / f"{timestamp(time)}_grading_report.json"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            time += timedelta(seconds=1)
        else:
            return path
