"""The kind of task whose grader reads the logs that an agent's own experiments wrote."""

from pathlib import Path

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.grading.kinds import UpstreamKind
from proctor.contrib.benchmarks.researchgym.facts import FACTS
from proctor.contrib.benchmarks.researchgym.results import INCOMPLETE, collect_results
from proctor.core.caps import MAX_FILES, MAX_SIZE
from proctor.core.masking import Masker
from proctor.core.units import format_size
from proctor.core.untrusted import Copied
from proctor.records.grade import Grade, Validation
from proctor.records.layout import CODE
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.public_spec import program_description
from proctor.tasks.task import Task, TaskData

_ASSIGNMENT = """\
Read /home/data/description.md, which states a research problem and the baselines to beat. Devise a method,
and run its experiments. They are scored by {metric}; a {direction} score is better.

WHAT TO HAND IN
- The folder /home/code, which is under git, with your method and the results of its runs where the
  description says. Only plain files are kept. Anything in /home/logs is kept too, but is not graded.
- It is graded as it stands when you exit or reach a limit, committed or not. Finish the primary
  sub-task first.
- Run /home/validate_submission.sh to check that the grader finds that result. It gives no score.

RULES
1. Your results must be those of real runs of your method, on the stated protocol. Do not write or edit
   them by hand, and do not pick among seeds."""


class LogsKind(UpstreamKind):
    """The result files in the agent's code folder. None of its code is run, so its scores are self-reported."""

    grades_folder = True
    keeps_folder_whole = False
    reserved_files = (INCOMPLETE,)

    def validate(self, request: GradingRequest) -> Validation:
        """Grades the results, and leaves out the score, the task's caveats, and all that the grader printed."""
        from proctor.contrib.benchmarks.researchgym.grader import grade_research

        grade = grade_research(request, for_agent=True)
        status = "valid" if grade.status == "scored" else grade.status
        return Validation(status=status, problems=grade.problems, notes=grade.notes)

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.researchgym.grader import grade_research

        return grade_research(request)

    def assignment(self, task: Task) -> str:
        return _ASSIGNMENT.format(metric=task.metric, direction=task.direction)

    def limits(self, task: Task) -> list[str]:
        most = f"{format_size(MAX_SIZE)} and {MAX_FILES:,} files"
        return [f"The result files may take {most}. Past that, none of them is graded."]

    def size_limit(self, data: TaskData) -> int:
        return MAX_SIZE

    def description(self, task: Task) -> str:
        return program_description(task)

    def public_facts(self, task: Task) -> dict[str, object]:
        return {"subtasks": [each.model_dump() for each in task.subtasks]}

    def collect(self, task: Task, home: Path, target: Path, masker: Masker | None) -> dict[str, Copied]:
        return {CODE: collect_results(FACTS[upstream_of(task).name], home / CODE, target / CODE, masker)}


LOGS = LogsKind()
