"""The commands `grade`, `validate` and `grade-sample`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import JUDGED_BAD, OUR_FAULT, Json, SandboxName, handling, print_json
from proctor.cli.competitions import competition_tools
from proctor.cli.formatters import completed, figure, share
from proctor.core.errors import ProctorError
from proctor.core.text import counted, printable

if TYPE_CHECKING:
    from proctor.records.grade import Grade, Validation
    from proctor.tasks.task import Task

_TASK = typer.Argument(metavar="TASK", help="A task id, or a task folder.")
_FILE = typer.Argument(metavar="FILE", help="The predictions (CSV, gzip or Parquet), or a program's folder.")

_EXIT = {"invalid": JUDGED_BAD, "missing": JUDGED_BAD, "grader_error": OUR_FAULT}


def grade(
    name: Annotated[str | None, _TASK] = None,
    file: Annotated[Path | None, _FILE] = None,
    subtasks: Annotated[
        list[str] | None, typer.Option("--subtask", metavar="ID", help="Grade only this sub-task of a program.")
    ] = None,
    code: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The code that made the predictions, for a task's checks.")
    ] = None,
    submission: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="MLE-bench's list of submissions, to grade them all.")
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option("--output-dir", "--out", metavar="DIR", help="Gets that list's grading report.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Lines of that list to grade at once.")] = None,
    benchmark: flags.Benchmark = None,
    data_dir: flags.DataDir = None,
    instance: flags.Instance = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Score a file of predictions, a program, or a list of submissions."""
    with handling(as_json):
        if submission:
            if name or subtasks or code:
                raise ProctorError(
                    "--submission names the tasks and files. Leave out TASK, FILE, --subtask and --code."
                )
            if not output_dir:
                raise ProctorError("--submission needs a folder for the report. Add --output-dir DIR.")
            options = {"benchmark": benchmark, "sandbox": sandbox, "instance": instance}
            tools = competition_tools()
            raise typer.Exit(tools.grade_list(submission, output_dir, jobs, data_dir, as_json=as_json, **options))
        if name is None or file is None:
            raise ProctorError("Give TASK and FILE, or --submission FILE.jsonl --output-dir DIR.")
        if (output_dir, jobs, benchmark, data_dir) != (None,) * 4:
            raise ProctorError("--output-dir, --jobs, --benchmark and --data-dir go only with --submission.")
        from proctor.api import grades

        task = grades.load_instance(name, instance, sandbox)
        verdict = grades.grade(task, file, sandbox=sandbox, code=code, subtasks=subtasks or ())
        _show(task, verdict, _score_lines(task, verdict), as_json)
        if (verdict.subtasks or verdict.skills) and not as_json:
            from proctor.cli.subtasks import print_details

            print_details(verdict)
        asked_for = [each.status for each in verdict.subtasks] if subtasks else [verdict.status]
        raise typer.Exit(max(_EXIT.get(status, 0) for status in asked_for))


def validate(
    name: Annotated[str, _TASK],
    file: Annotated[Path, _FILE],
    instance: flags.Instance = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Check a submission's form against public data, without a score."""
    with handling(as_json):
        from proctor.api import grades

        task = grades.load_instance(name, instance, sandbox)
        verdict = grades.validate(task, file, sandbox=sandbox)
        _show(task, verdict, {}, as_json)
        raise typer.Exit(_EXIT.get(verdict.status, 0))


def grade_sample(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The predictions.")],
    competition: Annotated[str, typer.Argument(metavar="COMPETITION", help="Its id, with or without the benchmark.")],
    benchmark: flags.Benchmark = None,
    data_dir: flags.DataDir = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Score one file as `mlebench grade-sample` does, and print its entry of a grading report."""
    with handling(as_json):
        from proctor.api import grades

        tools = competition_tools()
        (task,) = tools.tasks([competition], None, benchmark)
        tools.check_data_dir([task], data_dir)
        verdict = grades.grade(task, file, sandbox=sandbox)
        print_json(tools.report_entry(competition, file, task, verdict))
        raise typer.Exit(_EXIT.get(verdict.status, 0))


def _score_lines(task: "Task", grade: "Grade") -> dict[str, str]:
    done = {"Completed": f"{completed(grade)} sub-tasks"} if len(grade.subtasks) > 1 else {}
    if grade.gap_closed is not None and (grade.score is not None or grade.gap_closed):
        done["Gap closed"] = f"{grade.gap_closed:z.3f} ({_gap_in_words(task, grade)})"
    if grade.score is None:
        return done
    lines = {"Score": f"{grade.metric} {grade.score:.7g} ({grade.direction} is better)", **done}
    if grade.trust == "self-reported":
        lines["Trust"] = "self-reported: the grader reads what the agent wrote"
    if grade.normalised is not None:
        lines["Normalised"] = f"{share(grade.normalised)} of the withheld method"
    for each in grade.subtasks:
        if each.primary and each.improved is not None:
            bar = f"{each.best_baseline} scores {figure(each.baseline)}"
            bar += "" if each.noise is None else f", and the noise is {figure(each.noise, 2)}"
            lines["Improved"] = f"{'yes' if each.improved else 'no'} ({bar})"
    if grade.beats_trivial is not None:
        lines["Trivial"] = f"{'beaten' if grade.beats_trivial else 'not beaten'} ({figure(task.anchors.trivial)})"
    if board := task.leaderboard:
        bars = ", ".join(f"{medal} {figure(bar)}" for medal, bar in board.thresholds.items())
        lines["Medal"] = f"{grade.medal or 'none'} ({bars})"
        if task.medals_within_noise:
            lines["Medal"] += f"; thresholds are within the test set's noise, ± {figure(task.anchors.noise, 2)}"
        lines["Median"] = f"{'beaten' if grade.above_median else 'not beaten'} ({figure(board.median)})"
        lines["Percentile"] = f"{grade.percentile:.0f} among {len(board.scores):,} {grade.leaderboard} entries"
    return lines


def _gap_in_words(task: "Task", grade: "Grade") -> str:
    gap = task.gap
    if len(grade.subtasks) > 1 or not gap:
        return f"the mean over {counted(sum(each.gap_closed is not None for each in grade.subtasks), 'sub-task')}"
    ends = f"0 at the baseline, {figure(gap.baseline)}, and 1 at the {gap.ends_at}, {figure(gap.target)}"
    return ends + ", on a log scale" * (gap.scale == "log")


def _show(task: "Task", verdict: "Grade | Validation", details: dict[str, str], as_json: bool) -> None:
    if as_json:
        identity = {"task": task.id, "task_version": task.version, "instance": task.instance_name}
        print_json(identity | verdict.model_dump())
        return
    name = f"{task.id} ({task.instance_name})" if task.instance else task.id
    lines = [("Task", name), ("Status", verdict.status), *details.items()]
    lines += [("Problem", problem) for problem in verdict.problems] + [("Note", note) for note in verdict.notes]
    print("\n".join(f"{label:<11} {printable(text)}" for label, text in lines))
