"""Writing a variant of a task: a folder whose task.toml names its parent and holds only the difference."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from proctor.authoring.checks.leftovers import scan_leftovers
from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree
from proctor.core.schemas import schema_number
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import load_task
from proctor.tasks.config import TaskConfig
from proctor.tasks.preparation import prepare_task
from proctor.tasks.task import DESCRIPTION, Task
from proctor.tasks.toml import toml_text

_SKILLS = {
    "missing": "missing-data",
    "dirty": "cleaning",
    "label_noise": "noisy-labels",
    "few_labels": "few-labels",
    "sources": "joining",
}
_SUFFIXES = {"label_noise": "noisy", "few_labels": "few", "obfuscate": "obfuscated"}


def derive_task(
    parent: Task,
    changes: Sequence[Mapping[str, object]],
    sandbox: Sandbox,
    *,
    name: str | None = None,
    out: Path | None = None,
    description: Path | None = None,
) -> Task:
    """Write a variant and prepare it, so that a change which cannot be made leaves no folder."""
    parent.require_authored("a parent")
    kinds = [str(change["kind"]) for change in changes]
    default_name = "-".join([parent.id.replace("/", "-"), *(_SUFFIXES.get(kind, kind) for kind in kinds)])
    name = name or (out.resolve().name if out else default_name)
    folder = out or Path(name)
    if name in (each.id for each in parent.lineage):
        raise ProctorError(f"A variant needs another id than its parent's, '{name}'. Give --id.")
    if os.path.lexists(folder):
        raise ProctorError(f"{folder} exists already. Give another --out, or remove it.")
    keys = {"schema": schema_number(TaskConfig), "id": name, "version": 1, "parent": _reference(parent, folder)}
    if skills := [_SKILLS[kind] for kind in kinds if kind in _SKILLS]:
        keys["skills"] = list(dict.fromkeys([*parent.config.skills, *skills]))
    # tomli-w would write short changes inline, which would give the same variant another digest.
    text = toml_text(keys) + "".join(f"\n[[changes]]\n{toml_text(change)}" for change in changes)
    folder.mkdir(parents=True)
    try:
        (folder / "task.toml").write_text(text, encoding="utf-8")
        if description:
            (folder / DESCRIPTION).write_bytes(description.read_bytes())
        variant = load_task(folder.resolve())
        prepare_task(variant, sandbox)
        if leaks := [each.detail for each in scan_leftovers(variant, sandbox) if each.status == "leak"]:
            raise ProctorError(" ".join(leaks))
    except BaseException:
        remove_tree(folder)
        raise
    return variant


def _reference(parent: Task, folder: Path) -> str:
    """Return the value of `parent`: a built-in id, or a relative path, so that the two can be moved together."""
    if parent.is_provided and not (folder.resolve().parent / parent.id).exists():
        return parent.id
    path = os.path.relpath(parent.folder, folder.resolve())
    return path if os.sep in path else path + os.sep
