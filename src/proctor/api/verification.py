"""Checking a run, and grading it again under a later task."""

import os
import re
from collections.abc import Iterable

from proctor.api.arguments import path_of, require_at_least
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.core.text import quoted
from proctor.records.folder import Run
from proctor.tasks.catalog import TaskName, load_tasks
from proctor.verification.archives import opened, size_limit
from proctor.verification.regrade import regrade_run
from proctor.verification.results import RegradedAttempt, Verification
from proctor.verification.verifier import VerifyRequest, verify_run


@os_errors_explained()
def verify(
    run: Run | str | os.PathLike[str],
    *,
    digest: str | None = None,
    tasks: TaskName | Iterable[TaskName] = (),
    instance: str | None = None,
    sandbox: str | None = None,
    replay: bool = False,
    jobs: int = 1,
    max_size: int | str | None = None,
) -> Verification:
    """Checks a run's folder or archive, and grades it again. A bad one is no error: its verdict is `failed`.

    The arguments are those of `proctor verify`. Nothing is written to the run.
    """
    require_at_least(1, jobs=jobs)
    path = path_of(run)
    request = VerifyRequest(load_tasks(tasks) if tasks else (), instance, sandbox, _digest(digest), replay, jobs)
    with opened(path, size_limit(max_size)) as folder:
        return verify_run(folder, path.resolve(), request)


@os_errors_explained()
def regrade(
    run: Run | str | os.PathLike[str],
    *,
    tasks: TaskName | Iterable[TaskName] = (),
    instance: str | None = None,
    sandbox: str | None = None,
) -> list[RegradedAttempt]:
    """Grades a run under its tasks as they are now, and adds each grade that is new. Its results stay as they are."""
    path = path_of(run)
    if path.is_file():
        raise ProctorError(f"{path} is a file, and grades are added to a run's folder. Unpack it, and give that.")
    return regrade_run(path.resolve(), tasks, instance, sandbox)


def _digest(given: str | None) -> str | None:
    if given is None:
        return None
    if not re.fullmatch(r"[0-9a-f]{64}", digest := given.strip().lower().removeprefix("sha256:")):
        raise ProctorError(f"--digest {quoted(given, 80)} is not a run's digest. Give all of its 64 hex digits.")
    return digest
