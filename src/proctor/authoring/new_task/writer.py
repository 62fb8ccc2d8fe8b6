"""Writing a new task's folder, whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from proctor.authoring.new_task.blueprint import Blueprint
from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree
from proctor.grading.table_grader import grade_table
from proctor.tasks.config import TaskConfig, built_in_metric_mistake
from proctor.tasks.task import DESCRIPTION, TEST, TRAIN, Task, TaskData
from proctor.tasks.toml import toml_text


def require_free(folder: Path) -> None:
    """An empty folder will do, unless the user is standing in it."""
    is_empty = folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir())
    if os.path.lexists(folder) and not (is_empty and folder.resolve() != Path.cwd()):
        raise ProctorError(f"{folder} exists already, and is left as it is. Pass another --out or --id, or remove it.")


def write_task(folder: Path, config: TaskConfig, description: str, blueprint: Blueprint) -> None:
    if mistake := built_in_metric_mistake(config):
        raise ProctorError(f"The task could not be scored ({mistake}). Choose another --metric.")
    new_parents = [parent for parent in folder.absolute().parents if not parent.exists()]
    partial = folder.with_name(f".{folder.name[:100]}.{os.urandom(4).hex()}.partial")
    data = TaskData(partial / "public", partial / "private")
    try:
        data.public.mkdir(parents=True)
        data.private.mkdir()
        (partial / "task.toml").write_text(toml_text(config.model_dump(exclude_defaults=True)), encoding="utf-8")
        (partial / DESCRIPTION).write_text(description, encoding="utf-8")
        tables = {
            data.public / TRAIN: blueprint.train,
            data.public / TEST: blueprint.test,
            data.sample: blueprint.sample,
            data.answers: blueprint.answers,
        }
        for path, table in tables.items():
            if table is not None:
                with path.open("wb") as file:
                    table.write_csv(file)
        grade = grade_table(Task(partial, config), data, data.sample)
        if grade.status != "scored":
            raise ProctorError(f"The task could not be scored. {' '.join(grade.problems)} Choose another --metric.")
        require_free(folder)
        partial.rename(folder)  # fails, rather than overwrite, if something has filled it since
    except BaseException:
        remove_tree(partial)
        for parent in new_parents:
            with suppress(OSError):
                parent.rmdir()
        raise
