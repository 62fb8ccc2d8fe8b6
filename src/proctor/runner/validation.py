"""The validator of one try: what its server checks, and what is recorded of it."""

import itertools
from collections.abc import Callable
from pathlib import Path

from proctor.gateway.server import Handler
from proctor.grading.collection import misplaced, why_unread
from proctor.grading.submissions import validate_submission
from proctor.grading.workspace_validation import validate_workspace
from proctor.records.events import EventLog
from proctor.records.grade import GraderError, Validation
from proctor.runner.context import Context, ReadyTask
from proctor.runner.workspace import Workspace

_VALIDATIONS_RECORDED = 1000


def validation_server(
    context: Context, ready: ReadyTask, space: Workspace, events: EventLog, is_over: Callable[[], bool]
) -> Handler:
    from proctor.gateway.validation import ValidationReply, ValidationServer

    task, data, sandbox, home = ready.task, ready.data, context.equipment.sandbox, space.job / "home"
    calls = itertools.count(1)

    def recorded(validation: Validation) -> ValidationReply:
        if is_over():  # the log has gone on to the try's ending
            raise InterruptedError
        if (call := next(calls)) <= _VALIDATIONS_RECORDED:
            events.add("validated", call=call, status=validation.status, problems=validation.problems)
        if validation.status == "grader_error":
            raise GraderError
        return ValidationReply(validation.problems, validation.notes)

    def check_workspace(only_files: bool) -> ValidationReply:
        validation = validate_workspace(
            task, data, home, ready.size_limit, sandbox, is_over, only_files=only_files, masker=context.equipment.masker
        )
        return ValidationReply(validation.problems, validation.notes) if only_files else recorded(validation)

    def check_upload(file: Path) -> ValidationReply:
        # A client follows a link as it uploads, and so does whatever copies these bytes to where they are graded.
        if problem := why_unread(task, misplaced(task, home)):
            return recorded(Validation(status="invalid", problems=[problem]))
        validation = validate_submission(task, data, file, sandbox, is_over)
        is_part = task.kind.extra_files(task)
        notes = ["Only this table was checked. Post no file to check the whole submission."] if is_part else []
        return recorded(validation.model_copy(update={"notes": notes}))

    upload = None if task.is_program else check_upload
    return ValidationServer(check_workspace, upload, max_size=ready.size_limit, folder=space.uploads)
