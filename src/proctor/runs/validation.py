"""The validator that an agent can call during its try."""

import itertools
from collections.abc import Callable
from pathlib import Path

from proctor.gateway.server import Handler
from proctor.grading.collection import CODE
from proctor.grading.submissions import validate_submission
from proctor.grading.verdicts import GraderError
from proctor.runs.context import Context, ReadyTask
from proctor.runs.events import EventLog
from proctor.runs.workspace import Workspace

_VALIDATIONS_RECORDED = 1000


def validation_server(
    context: Context, ready: ReadyTask, space: Workspace, events: EventLog, is_over: Callable[[], bool]
) -> Handler:
    """The handler of the validation port. A validation under way is given up once the try `is_over`."""
    from proctor.gateway.validation import ValidationServer

    calls, sandbox = itertools.count(1), context.equipment.sandbox

    def check(submission: Path) -> list[str]:
        validation = validate_submission(ready.task, ready.data, submission, sandbox, is_over)
        if (call := next(calls)) <= _VALIDATIONS_RECORDED:
            events.add("validated", call=call, status=validation.status, problems=validation.problems)
        if validation.status == "grader_error":
            raise GraderError
        return validation.problems

    program = space.job / "home" / CODE if ready.task.is_program else None
    return ValidationServer(check, max_size=ready.size_limit, folder=space.uploads, program=program)
