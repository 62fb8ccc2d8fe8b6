"""Reading a user's file and writing the task's folder, whole or not at all."""

import logging
import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from proctor.authoring.new_task.blueprint import Blueprint, describe
from proctor.authoring.new_task.forecasts import is_forecast, plan_forecast
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.authoring.new_task.supervised import plan_supervised
from proctor.authoring.new_task.targets import name_targets
from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree
from proctor.core.schemas import schema_number
from proctor.core.text import one_line
from proctor.grading.table_grader import grade_table
from proctor.tables.errors import TableError
from proctor.tables.saved.reader import read_saved
from proctor.tasks.config import TaskConfig, built_in_metric_mistake
from proctor.tasks.names import is_plain_name
from proctor.tasks.task import DESCRIPTION, TEST, TRAIN, Task, TaskData
from proctor.tasks.toml import toml_text

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Created:
    folder: Path
    config: TaskConfig
    blueprint: Blueprint
    notes: list[str]
    """All that was left out, rewritten or assumed."""


def create_task(request: NewTaskRequest) -> Created:
    """Make a task. Raises AmbiguityError if a flag must settle something; nothing is written then."""
    stem = request.file.stem if request.file.suffix.lower() in (".gz", ".zip") else request.file.name
    name = _id(request, Path(stem).stem)
    folder = request.out or Path(name)
    _require_free(folder)
    try:
        table = read_saved(request.file, request)
    except TableError as error:
        raise ProctorError(f"{request.file} cannot be read. {error}") from None
    _log.info("Read %d rows of %d columns from %s", table.frame.height, table.frame.width, request.file)
    request = request.spelled_as(table.frame.columns)
    request = replace(request, target=name_targets(table, request))
    plan = plan_forecast if is_forecast(table, request) else plan_supervised
    blueprint = plan(table, request)
    verb = "Forecast" if blueprint.test is None else "Predict"
    title = one_line(request.title or "") or f"{verb} {', '.join(request.target[:5])}"
    is_classes = blueprint.problem_type in ("binary", "multi-class")
    keys = {
        "schema": schema_number(TaskConfig),
        "id": name,
        "version": 1,
        "title": title,
        "problem_type": "classification" if is_classes else blueprint.problem_type,
        "modality": blueprint.modality,
        "submission": blueprint.submission,
        "score": blueprint.score,
        "split": blueprint.split,
    }
    config = TaskConfig.model_validate(keys)
    _write_task(folder, config, describe(title, blueprint, table), blueprint)
    return Created(folder, config, blueprint, table.notes)


def _id(request: NewTaskRequest, stem: str) -> str:
    """Return the id of --id, or else one made from the folder's or the file's name."""

    def plain(text: str) -> str:
        letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        return re.sub(r"[^A-Za-z0-9._]+", "-", letters).strip("-._")[:100]

    if request.id is None:
        of_folder = plain(Path(os.path.normpath(request.out)).name) if request.out else ""
        return of_folder or plain(stem).lower() or "task"
    if not is_plain_name(request.id):
        raise ProctorError(
            f"--id: use letters, digits, dots, dashes and underscores, as in {plain(request.id) or 'churn'}."
        )
    return request.id


def _require_free(folder: Path) -> None:
    """Refuse a folder that exists, unless it is empty and is not the working directory."""
    is_empty = folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir())
    if os.path.lexists(folder) and not (is_empty and folder.resolve() != Path.cwd()):
        raise ProctorError(f"{folder} exists already, and is left as it is. Pass another --out or --id, or remove it.")


def _write_task(folder: Path, config: TaskConfig, description: str, blueprint: Blueprint) -> None:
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
        _require_free(folder)
        partial.rename(folder)  # fails, rather than overwrite, if something has filled it since
    except BaseException:
        remove_tree(partial)
        for parent in new_parents:
            with suppress(OSError):
                parent.rmdir()
        raise
