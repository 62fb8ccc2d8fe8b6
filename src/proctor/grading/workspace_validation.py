"""Validating an agent's workspace as it stands: it is collected as it would be at the end, and that copy is checked."""

from collections.abc import Callable
from pathlib import Path

from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.core.text import first_few, quoted
from proctor.grading.collection import collect_graded, why_unread
from proctor.grading.submissions import SCORED_IN_PART, validate_submission
from proctor.grading.whole_folder import NOT_WHOLE
from proctor.records.grade import Validation
from proctor.records.layout import CODE
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task, TaskData


def validate_workspace(
    task: Task,
    data: TaskData,
    home: Path,
    size_limit: int,
    sandbox: Sandbox,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    only_files: bool = False,
    masker: Masker | None = None,
) -> Validation:
    """Validates a copy of the agent's work. With `only_files`, no program is loaded and nothing is masked."""
    graded = task.graded_file
    with scratch() as copy:
        collected = collect_graded(task, home, copy, size_limit, masker=None if only_files else masker)
        mark = copy / CODE / NOT_WHOLE
        not_whole = [mark.read_text(encoding="utf-8").strip()] if mark.exists() else []
        read = (CODE,) if task.is_program else ("submission", CODE)
        lost = [quoted(f"/home/{path}", 80) for path in collected.left_out if path.partition("/")[0] in read]
        notes = [f"Not kept, and so not there when it is graded: {first_few(lost)}."] if lost else []
        if task.is_program and (not_whole or only_files):
            return Validation(status="invalid" if not_whole else "valid", problems=not_whole, notes=notes)
        if task.is_program:
            validation = validate_submission(task, data, copy / CODE, sandbox, should_stop)
            # Its other notes may quote the program, and nothing that a program prints goes back to its agent.
            notes += [note for note in validation.notes if note.startswith(SCORED_IN_PART)]
            return validation.model_copy(update={"notes": notes})
        if problem := why_unread(task, collected.left_out):
            return Validation(status="invalid", problems=[problem])
        if graded not in collected.hashes:
            return Validation(status="missing", problems=[f"There is no file /home/{graded}."])
        validation = validate_submission(task, data, copy / graded, sandbox, should_stop)
        return validation.model_copy(update={"notes": not_whole or notes})
