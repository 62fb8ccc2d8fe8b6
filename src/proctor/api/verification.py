"""Checking a run, and grading it again under a later task."""

import os
import re
from collections.abc import Iterable
from functools import partial

from proctor.api.arguments import path_of, require_at_least
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.core.text import quoted
from proctor.records.folder import Run
from proctor.tasks.catalog import TaskName, load_tasks
from proctor.verification.archives import open_run, size_limit
from proctor.verification.regrade import regrade_run
from proctor.verification.results import RegradedAttempt, Verification
from proctor.verification.task_locator import TaskLocator
from proctor.verification.verifier import verify_run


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
    """Checks that a run is complete and unchanged, and grades it again. Nothing is written to the run.

    Args:
        run: A run, its folder, or an archive of it.
        digest: The digest that was published for the run. A run with another digest fails.
        tasks: Folders of the run's tasks that are in no catalogue. Name only tasks that you trust.
        instance: The secret of the run's fresh instance, if it used one.
        sandbox: The sandbox to grade in. By default, the one that `run` would choose.
        replay: Whether to run the agent again on the recorded model replies.
        jobs: How many attempts to grade or replay at once.
        max_size: The most that an archive may unpack to, in bytes or as a size such as `"4GB"`.

    Returns:
        The findings. A changed or forged run does not raise: its `verdict` is `failed`, and `faults` says why.

    Raises:
        ProctorError: `run` is not a run or comes from a later release, an archive is refused, or an argument is
            not valid.
    """
    require_at_least(1, jobs=jobs)
    path = path_of(run)
    given = load_tasks(tasks) if tasks else ()
    replayer = None
    if replay:
        from proctor.replay.runner import replay_run  # it loads the runner and the gateway

        replayer = partial(replay_run, secret=instance, jobs=jobs, tasks=given, sandbox=sandbox)
    expected = _digest(digest)
    with open_run(path, size_limit(max_size)) as folder:
        locator_for = partial(TaskLocator, folder, named=given, secret=instance, sandbox=sandbox)
        return verify_run(folder, path.resolve(), expected, locator_for, replayer, jobs)


@os_errors_explained()
def regrade(
    run: Run | str | os.PathLike[str],
    *,
    tasks: TaskName | Iterable[TaskName] = (),
    instance: str | None = None,
    sandbox: str | None = None,
) -> list[RegradedAttempt]:
    """Grades a run under its tasks as they are now, and stores each grade that is new. Its results stay as they are.

    Args:
        run: A run or its folder.
        tasks: Folders of the run's tasks that are in no catalogue. Name only tasks that you trust.
        instance: The secret of the run's fresh instance, if it used one.
        sandbox: The sandbox to grade in. By default, the one that `run` would choose.

    Returns:
        The old and the new grade of each attempt. One that could not be regraded says why in `detail`.

    Raises:
        ProctorError: `run` is not a run's folder, or an argument is not valid.
    """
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
