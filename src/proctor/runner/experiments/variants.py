"""The tasks that a cell's `changes` derive from those that it names."""

from collections.abc import Callable
from pathlib import Path

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.schemas import schema_number
from proctor.core.text import first_few
from proctor.grading.anchors.measure import measure
from proctor.runner.experiments.keys import Keys, label_of, shortened
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.anchors import ANCHORS
from proctor.tasks.catalog import load_origin, load_task
from proctor.tasks.config import TaskConfig
from proctor.tasks.inheritance import variant_of
from proctor.tasks.task import Task

DERIVED = "_tasks"
"""In the experiment's folder. No cell's name starts so."""

_LONGEST_ID = 100

Deriver = Callable[..., Task]
"""`derive_task`, which writes a variant's folder. It is passed in, since `authoring` is a layer above this one."""


def plan_variants(parents: list[Task], changes: list[Keys]) -> tuple[list[Task], list[str]]:
    """Returns the variants, unwritten, and a warning for each task that is left out as it cannot take the changes."""
    tasks: list[Task] = []
    reasons: dict[str, list[str]] = {}
    for parent in parents:
        try:
            tasks.append(_variant(parent, changes))
        except ProctorError as error:
            reasons.setdefault(str(error), []).append(parent.id)
    what = label_of("changes", changes)
    warnings = [f"There is no {what} form of {first_few(ids)}. {why}" for why, ids in reasons.items()]
    if not tasks:
        raise ProctorError("\n".join(warnings))
    return tasks, [f"{each} The other tasks are run without it." for each in warnings]


def _variant(parent: Task, changes: list[Keys]) -> Task:
    if parent.config.upstream:
        upstream_id = parent.source.obfuscated_id(parent)
        if upstream_id and changes == [{"kind": "obfuscate"}]:
            return load_origin(upstream_id)
        raise ProctorError("An upstream task is used as its benchmark has it.")
    if parent.grades_folder:
        raise ProctorError("Changes apply to tables, not to programs.")
    name = shortened(f"{parent.id.replace('/', '-')}-{label_of('changes', changes)}", _LONGEST_ID)
    keys = {"schema": schema_number(TaskConfig), "id": name, "version": 1, "parent": parent.id, "changes": changes}
    return variant_of(parent, Path(DERIVED, _key(parent, changes), name), keys)


def _key(parent: Task, changes: list[Keys]) -> str:
    return hash_value([parent.id, parent.digest, changes])[:12]


def write_variant(task: Task, changes: list[Keys], out: Path, sandbox: Sandbox, derive: Deriver) -> Task:
    """Writes a variant and its anchors, once for all cells that share it, and returns it."""
    if not (parent := task.parent):
        return task

    def build(partial: Path) -> None:
        variant = derive(parent, changes, sandbox, name=task.id, out=partial / task.id)
        if not variant.scores_as_parent:
            measure(variant, sandbox).write(variant.folder / ANCHORS)

    return load_task(cached(out / DERIVED / _key(parent, changes), build) / task.id)
