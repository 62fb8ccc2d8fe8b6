"""The commands `grade` and `validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.base.text import printable
from proctor.cli.common import JUDGED_BAD, OUR_FAULT, Json, SandboxName, handling, print_json
from proctor.cli.wording import figure

if TYPE_CHECKING:
    from proctor.grading.verdicts import Grade, Validation
    from proctor.tasks.task import Task

TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help="A task id, or a task folder.")]
FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The predictions: CSV, gzip or Parquet.")]

_EXIT = {"invalid": JUDGED_BAD, "missing": JUDGED_BAD, "grader_error": OUR_FAULT}


def grade(name: TaskArgument, file: FileArgument, sandbox: SandboxName = None, as_json: Json = False) -> None:
    """Score a file of predictions."""
    with handling(as_json):
        from proctor.api import grading
        from proctor.tasks.catalog import load_task

        task = load_task(name)
        verdict = grading.grade(task, file, sandbox=sandbox)
        _finish(task, verdict, _placing(task, verdict), as_json)


def validate(name: TaskArgument, file: FileArgument, sandbox: SandboxName = None, as_json: Json = False) -> None:
    """Check a file's form against public data, without a score."""
    with handling(as_json):
        from proctor.api import grading
        from proctor.tasks.catalog import load_task

        task = load_task(name)
        _finish(task, grading.validate(task, file, sandbox=sandbox), {}, as_json)


def _placing(task: "Task", grade: "Grade") -> dict[str, str]:
    if grade.score is None:
        return {}
    lines = {"Score": f"{grade.metric} {grade.score:.7g} ({grade.direction} is better)"}
    if grade.beats_trivial is not None:
        lines["Trivial"] = f"{'beaten' if grade.beats_trivial else 'not beaten'} ({figure(task.anchors.trivial)})"
    if board := task.leaderboard:
        bars = ", ".join(f"{medal} {figure(bar)}" for medal, bar in board.thresholds.items())
        lines["Medal"] = f"{grade.medal or 'none'} ({bars})"
        lines["Median"] = f"{'beaten' if grade.above_median else 'not beaten'} ({figure(board.median)})"
        lines["Percentile"] = f"{grade.percentile:.0f} among {len(board.scores):,} {grade.leaderboard} entries"
    return lines


def _finish(task: "Task", verdict: "Grade | Validation", placing: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json({"task": task.id, "task_version": task.version, **verdict.model_dump()})
    else:
        lines = [("Task", task.id), ("Status", verdict.status), *placing.items()]
        lines += [("Problem", problem) for problem in verdict.problems] + [("Note", note) for note in verdict.notes]
        print("\n".join(f"{label:<11} {printable(text)}" for label, text in lines))
    raise typer.Exit(_EXIT.get(verdict.status, 0))
