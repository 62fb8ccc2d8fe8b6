"""Grading a list of submissions in parallel. Whatever goes wrong with one line stays with that line."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from polars.exceptions import PanicException

from proctor.cli.common import JUDGED_BAD, OUR_FAULT, WRONG_USE, print_json, shown_path, tell
from proctor.cli.formatters import figure
from proctor.cli.tables import print_table
from proctor.contrib.integrations.mlebench.competitions import TOOLS, find_tasks
from proctor.contrib.integrations.mlebench.grading_report import (
    MIXED_TRUST,
    ReportEntry,
    document,
    entry_of,
    timestamp,
    write_document,
)
from proctor.contrib.integrations.mlebench.submissions import ListedSubmission, read_submissions
from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.text import counted, printable
from proctor.core.threads import in_threads, usable_cores
from proctor.grading.ranking import unscored
from proctor.grading.submissions import grade_submission
from proctor.records.grade import Grade, medal_in_words
from proctor.tasks.task import Task, TaskData
from proctor.version import __version__

_MOST_JOBS = 8
"""The default limit on parallel gradings, since each holds a submission and its answers in memory."""


@dataclass(frozen=True)
class GradedSubmission:
    listed: ListedSubmission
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

    @property
    def exit_status(self) -> int:
        """An invalid or missing submission is a verdict, as in a run, and no failure."""
        if self.grade:
            return OUR_FAULT if self.status == "grader_error" else 0
        return WRONG_USE if self.task else JUDGED_BAD

    def entry(self) -> ReportEntry:
        task, grade = self.task, self.grade
        own = {
            "line": self.listed.line,
            "task": task and task.id,
            "status": self.status,
            "score": grade and grade.score,
            "medal_within_noise": bool(grade and grade.medal_within_noise),
            "problems": self.problems,
            "notes": grade.notes if grade else [],
            "trust": task and task.trust,
            "graded_with": grade.graded_with if grade else {},
        }
        try:
            board = task.leaderboard if task else None
        except (ProctorError, OSError):  # grading has already named it
            board = None
        return entry_of(str(self.listed.competition), self.listed.submission, grade, board, own)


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
    TOOLS.check_data_dir((task for task in tasks.values() if isinstance(task, Task)), data_dir)
    if out.exists() and not out.is_dir():
        raise ProctorError(f"{out} is not a folder. Choose another --output-dir.")
    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise ProctorError(f"You cannot write to {out}. Choose another --output-dir.")
    # One task after another, and each once: preparing may take hours, and then fail.
    needed = {each.competition: tasks[each.competition] for each in listed if each.competition and _has_file(each)}
    prepared = {name: _ready(task, make_ready) for name, task in needed.items() if isinstance(task, Task)}
    stop = threading.Event()

    def grade(each: ListedSubmission) -> GradedSubmission:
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
        submission = each.submission.resolve() if task.grades_folder else each.submission
        code = each.code.resolve() if each.code and os.path.isdir(each.code) and not task.grades_folder else None
        try:
            graded = grade_submission(task, data, submission, sandbox, stop.is_set, code=code)
        except (ProctorError, OSError) as error:
            return GradedSubmission(each, task, problem=explain(error))
        except (Exception, PanicException) as error:
            return GradedSubmission(each, task, unscored(task, "grader_error", explain(error)))
        return GradedSubmission(each, task, graded)

    with activity(f"Grading {counted(len(listed), 'submission')}"):
        lines = in_threads(grade, listed, min(jobs or min(usable_cores(), _MOST_JOBS), len(listed)), stop)
    unread = [{"line": each.line, "problem": each.problem} for each in listed if not each.competition]
    entries = [each.entry() for each in lines if each.listed.competition]
    whole, report = document(entries, {"version": __version__, "unread_lines": unread}), _new_report(out)
    write_document(report, whole)
    return SubmissionBatch(lines, report, whole)


def _has_file(listed: ListedSubmission) -> bool:
    return listed.submission is not None and os.path.exists(listed.submission)


def _ready(task: Task, make_ready: Callable[[Task], tuple[Task, TaskData]]) -> tuple[Task, TaskData] | str:
    try:
        return make_ready(task)
    except (Exception, PanicException) as error:
        return explain(error)


def _new_report(folder: Path) -> Path:
    """Creates an empty report file. Its name has whole seconds, and two batches may end within one."""
    time = datetime.now(UTC)
    while True:
        path = folder / f"{timestamp(time)}_grading_report.json"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            time += timedelta(seconds=1)
        else:
            return path


def print_batch(batch: SubmissionBatch, as_json: bool) -> None:
    if as_json:
        print_json({"report": str(batch.report), **batch.document})
    else:
        _print_table(batch)
    lines_with: dict[str, list[str]] = {}
    for each in batch.lines:
        if each.status not in ("scored", "missing") or (each.status == "missing" and each.listed.submission):
            lines_with.setdefault(" ".join(each.problems), []).append(str(each.listed.line))
    for problem, lines in lines_with.items():
        tell(f"Line{'s' * (len(lines) > 1)} {', '.join(lines)}: {problem}")


def _print_table(batch: SubmissionBatch) -> None:
    def row(each: GradedSubmission) -> list[str]:
        score, medal = (each.grade.score, medal_in_words(each.grade)) if each.grade else (None, None)
        name = each.task.id if each.task else each.listed.competition
        return [str(each.listed.line), name or "-", each.status, figure(score), medal or "-"]

    print_table([">Line", "Task", "Status", ">Score", "Medal"], map(row, batch.lines))
    grades = [each.grade for each in batch.lines if each.grade]
    valid, medals = sum(each.status == "scored" for each in grades), sum(bool(each.medal) for each in grades)
    noisy = sum(each.medal_within_noise for each in grades)
    marked = f", {noisy} of them within noise" * bool(noisy)
    print(f"\n{counted(len(batch.lines), 'line')}: {valid} valid, {medals} with a medal{marked}.")
    print(printable(f"The report is {shown_path(batch.report)}"), flush=True)
    if batch.document["total_runs"] != sum(bool(each.listed.competition) for each in batch.lines):
        tell(f"Warning: {MIXED_TRUST}")
