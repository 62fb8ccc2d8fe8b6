"""The parts of `run`, `prepare`, `grade` and `grade-sample` that work as MLE-bench's commands do."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.cli.common import (
    JUDGED_BAD,
    OUR_FAULT,
    WRONG_USE,
    print_json,
    shown_path,
    tell,
)
from proctor.cli.formatters import figure
from proctor.contrib.integrations.mlebench.competitions import check_data_dir, read_ids, require_tasks, suite
from proctor.core.text import counted, printable

if TYPE_CHECKING:
    from proctor.contrib.integrations.mlebench.batch import GradedSubmission, SubmissionBatch
    from proctor.records.grade import Grade
    from proctor.tasks.task import Task, TaskData


class MleBenchTools:
    """Serves the flags that MLE-bench's own commands have."""

    def tasks(self, competitions: Iterable[str], listed: Path | None, benchmark: str | None) -> "list[Task]":
        ids = [*competitions, *(read_ids(listed) if listed else [])]
        return require_tasks(ids, benchmark) if ids or benchmark else []

    def suite(self, benchmark: str | None, *, lite: bool) -> str:
        return suite(benchmark, lite=lite)

    def check_data_dir(self, tasks: "Iterable[Task]", data_dir: Path | None) -> None:
        check_data_dir(tasks, data_dir)

    def report_entry(self, competition: str, file: Path, task: "Task", grade: "Grade") -> dict[str, object]:
        from proctor.contrib.integrations.mlebench.batch import entry_for

        return dict(entry_for(competition, file, task, grade))

    def grade_list(
        self,
        file: Path,
        out: Path,
        jobs: int | None,
        data_dir: Path | None,
        *,
        benchmark: str | None,
        sandbox: str | None,
        instance: str | None,
        as_json: bool,
    ) -> int:
        """Returns the exit status. An invalid or missing submission is a verdict, as in a run, and no failure."""
        from proctor.api.grades import grading_data, load_instance
        from proctor.contrib.integrations.mlebench.batch import grade_batch

        def ready(task: "Task") -> "tuple[Task, TaskData]":
            task = load_instance(task, instance, sandbox)
            return task, grading_data(task, sandbox)

        batch = grade_batch(file, out, ready, sandbox=sandbox, benchmark=benchmark, data_dir=data_dir, jobs=jobs)
        if as_json:
            print_json({"report": str(batch.report), **batch.document})
        else:
            _print_batch(batch)
        lines_with: dict[str, list[str]] = {}
        for each in batch.lines:
            if each.status not in ("scored", "missing") or (each.status == "missing" and each.listed.submission):
                lines_with.setdefault(" ".join(each.problems), []).append(str(each.listed.line))
        for problem, lines in lines_with.items():
            tell(f"Line{'s' * (len(lines) > 1)} {', '.join(lines)}: {problem}")
        return max(map(_exit_status, batch.lines))


TOOLS = MleBenchTools()


def _exit_status(graded: "GradedSubmission") -> int:
    if graded.grade:
        return OUR_FAULT if graded.status == "grader_error" else 0
    return WRONG_USE if graded.task else JUDGED_BAD


def _print_batch(batch: "SubmissionBatch") -> None:
    from proctor.cli.tables import print_table
    from proctor.contrib.integrations.mlebench.grading_report import MIXED_TRUST
    from proctor.records.grade import medal_in_words

    def row(each: "GradedSubmission") -> list[str]:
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
