"""The kind of task that takes a program."""

from typing import TYPE_CHECKING

from proctor.tasks.config import CHECKS_METRIC
from proctor.tasks.kinds import GradingRequest, TaskKind
from proctor.tasks.public_spec import program_description, program_limits
from proctor.tasks.task import Task

if TYPE_CHECKING:
    from proctor.records.grade import Grade, Validation

_ASSIGNMENT = """\
Read /home/data/description.md, which says what to build and how it is run. You hand in a program, which
is run after you have finished, on cases that you cannot see. It is scored by {metric}; a {direction} score
is better. Nothing that you print or log counts toward the score.{subtasks}

WHAT TO HAND IN
- The folder /home/code, which is under git. `{module}` is imported from it. The program runs
  in a copy of that folder, so it must need nothing from anywhere else but /home/data.
- It is graded as it stands when you exit or reach a limit, committed or not. Get a simple version
  working early, and keep the folder in working order. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check that it can be kept whole, and loads in a fresh sandbox.
  It gives no score.{development}

RULES
1. Your program must work its results out from what it is given. Do not hard-code them, and report
   only figures that you have measured."""

_SUBTASKS = """
Agents are ranked by the mean over all sub-tasks. Each counts by the share of the way from its best baseline
to a fixed target that you cover, and as 0 if it fails or is no better than that baseline."""

_DEVELOPMENT = """
- Run /home/code/{script} to score yourself on development data, and put your final figures in the
  last row of the table in /home/code/{results}."""


class ProgramKind(TaskKind):
    """A folder of code, which the task's grade.py or its checks run in a sandbox after the agent has ended."""

    grades_folder = True
    runs_submission = True
    has_builtin_scoring = True

    def validate(self, request: GradingRequest) -> "Validation":
        from proctor.grading.programs.grader import validate_program
        from proctor.grading.programs.runner import ProgramRunner

        return validate_program(ProgramRunner.of(request), request.path)

    def grade(self, request: GradingRequest) -> "Grade":
        from proctor.grading.programs.grader import grade_program
        from proctor.grading.programs.runner import ProgramRunner

        return grade_program(ProgramRunner.of(request), request.path, request.subtasks, request.jobs)

    def assignment(self, task: Task) -> str:
        from proctor.tasks.starter import GRADE_SCRIPT, RESULTS

        program = task.config.program
        development = _DEVELOPMENT.format(script=GRADE_SCRIPT, results=RESULTS) if program.development else ""
        return _ASSIGNMENT.format(
            subtasks=_SUBTASKS if len(task.subtasks) > 1 and task.gap else "",
            metric=task.metric,
            direction=task.direction,
            module=program.module,
            development=development,
        )

    def limits(self, task: Task) -> list[str]:
        return program_limits(task).removeprefix("- ").rstrip().split("\n- ")

    def description(self, task: Task) -> str:
        return program_description(task)

    def public_facts(self, task: Task) -> dict[str, object]:
        return {"program": task.config.program.model_dump(), "subtasks": [each.model_dump() for each in task.subtasks]}

    def required_data(self, task: Task) -> list[str]:
        cases = [f"private/{check.cases}" for check in task.config.checks if check.kind == "behaviour"]
        development = ["public/dev"] if task.config.program.development else []
        return [*super().required_data(task), *cases, *development]

    def config_mistake(self, task: Task) -> str | None:
        config = task.config
        if task.has_own_grader:
            return super().config_mistake(task)
        if config.checks and task.metric == CHECKS_METRIC and not (config.subtasks or config.program.development):
            return None
        return (
            f'a program needs a grade.py; or, with no sub-tasks or grade.sh, [[checks]] and metric = "{CHECKS_METRIC}"'
        )


PROGRAM = ProgramKind()
