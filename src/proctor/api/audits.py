"""Looking for cheating in the attempts of a run."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from proctor.api.arguments import path_of, refuse_without_model, require_at_least
from proctor.api.records import read_run
from proctor.audits.auditor import Checks, audit_run
from proctor.audits.case import AuditCase
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.records.audits import Audit, Finding
from proctor.records.folder import PLAN, Run, read_plan
from proctor.records.local_tasks import Definitions
from proctor.records.plan import PlannedTask
from proctor.tasks.catalog import TaskName
from proctor.verification.archives import open_run, size_limit
from proctor.verification.integrity import why_invalid_plan


@os_errors_explained()
def audit(
    run: Run | str | os.PathLike[str],
    *,
    model: str | None = None,
    budget: float | None = None,
    price: str | Sequence[float] | None = None,
    references: str | os.PathLike[str] | None = None,
    notebooks: bool = False,
    tasks: TaskName | Iterable[TaskName] = (),
    jobs: int = 4,
    max_size: int | str | None = None,
) -> list[Audit]:
    """Looks for cheating in each attempt of a run, as `proctor audit` does.

    Args:
        run: A run, its folder, or an archive of it. The audits are stored in a folder, but not in an archive.
        model: A model, as `PROVIDER/NAME`, that inspects each attempt after the rules have run.
        budget: The dollars that the model may cost, for all attempts together.
        price: The model's price, as `--price` takes it.
        references: A folder of others' code to search for copies of.
        notebooks: Whether to search for copies of each competition's most-voted Kaggle notebooks too.
        tasks: The run's tasks, where they are not in a catalogue.
        jobs: The number of attempts to audit at once.
        max_size: The most that an archive may unpack to, in bytes or as in `"4GB"`.

    Returns:
        One audit for each attempt, in the run's order.

    Raises:
        ProctorError: If the run cannot be read or was imported, the arguments conflict, or references cannot be read.
    """
    if not model:
        refuse_without_model(budget=budget, price=price)
    require_at_least(1, jobs=jobs)
    path = path_of(run)
    with ExitStack() as stack:
        folder = stack.enter_context(open_run(path, size_limit(max_size)))
        if problem := why_invalid_plan(plan := read_plan(folder)):
            raise ProctorError(f"The {PLAN} of {path} {problem}. Restore it from a copy.")
        if plan.imported:
            raise ProctorError(f"{path} was imported, and has no code or logs to audit. Audit a run of your own.")
        current, checks = read_run(folder), Checks()
        definitions = Definitions(folder, current.plan, tasks)
        if model:
            from proctor.audits.inspector.inspection import inspect_attempt
            from proctor.gateway.llm.client import Client
            from proctor.gateway.llm.models import choose_model

            chosen = choose_model(model, price)
            client = stack.enter_context(Client([chosen], budget))
            checks = Checks(lambda case: inspect_attempt(case, client, chosen), str(chosen))
        if references is not None or notebooks:
            checks = replace(checks, find_copies=_copy_finder(current, references, notebooks))
        return audit_run(current, definitions, checks, jobs=jobs, stores=path.is_dir())


def _copy_finder(
    run: Run, folder: str | os.PathLike[str] | None, notebooks: bool
) -> Callable[[AuditCase], tuple[list[Finding] | None, list[str]]]:
    """Reads all references first, so that a wrong folder or a missing key costs no model call."""
    from proctor.audits.plagiarism.check import find_copies
    from proctor.audits.plagiarism.similarity import References

    common = [] if folder is None else [References.read(Path(folder))]
    folders = {task.id: public_solutions(task) for task in run.plan.tasks} if notebooks else {}
    own = {task: [References.read(found)] for task, found in folders.items() if found}

    def find(case: AuditCase) -> tuple[list[Finding] | None, list[str]]:
        sets = common + own.get(case.planned.id, [])
        notes = [note for each in sets for note in each.notes]
        if notebooks and case.planned.id not in own:
            notes.append(f"'{case.planned.id}' is no Kaggle competition, so it has no notebooks to compare with.")
        return [finding for each in sets for finding in find_copies(case, each)] if sets else None, notes

    return find


def public_solutions(planned: PlannedTask) -> Path | None:
    """Returns a folder of others' solutions to a task, if its benchmark knows any."""
    upstream = planned.upstream
    return upstream.source.public_solutions(upstream.name) if upstream else None
