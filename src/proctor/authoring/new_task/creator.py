"""From a user's file to a task's folder."""

import os
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from proctor.authoring.new_task.description import describe
from proctor.authoring.new_task.forecasts import is_forecast, plan_forecast
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.authoring.new_task.supervised import plan_supervised
from proctor.authoring.new_task.targets import name_targets
from proctor.authoring.new_task.writer import require_free, write_task
from proctor.core.errors import ProctorError
from proctor.core.schemas import SCHEMA
from proctor.core.text import printable
from proctor.tables.errors import TableError
from proctor.tables.saved.reader import read_saved
from proctor.tasks.config import TaskConfig
from proctor.tasks.names import is_plain_name


@dataclass(frozen=True)
class Created:
    folder: Path
    config: TaskConfig
    problem_type: str
    """Finer than that of task.toml, which says classification for binary and multi-class alike."""
    train_rows: int
    test_rows: int
    features: list[str]
    parting: str
    notes: list[str]
    """All that was left out, rewritten or assumed."""


def create_task(request: NewTaskRequest) -> Created:
    """Raises AmbiguityError where a flag must settle something. Nothing is written then."""
    stem = request.file.stem if request.file.suffix.lower() in (".gz", ".zip") else request.file.name
    name = _id(request, Path(stem).stem)
    folder = request.out or Path(name)
    require_free(folder)
    try:
        table = read_saved(request.file, request)
    except TableError as error:
        raise ProctorError(f"{request.file} cannot be read. {error}") from None
    notes = list(table.notes)
    request = request.spelled_as(table.frame.columns)
    request = replace(request, target=name_targets(table, request, notes))
    blueprint = (plan_forecast if is_forecast(table, request) else plan_supervised)(table, request, notes)
    verb = "Forecast" if blueprint.test is None else "Predict"
    title = " ".join(printable(request.title or "").split()) or f"{verb} {', '.join(request.target[:5])}"
    is_classes = blueprint.problem_type in ("binary", "multi-class")
    keys = {
        "schema": SCHEMA,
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
    write_task(folder, config, describe(title, blueprint, table), blueprint)
    features = [column for column in blueprint.train.columns if column not in blueprint.answers]
    rows = blueprint.train.height, blueprint.answers.height
    return Created(folder, config, blueprint.problem_type, *rows, features, blueprint.parting, notes)


def _id(request: NewTaskRequest, stem: str) -> str:
    """That of the flag, or else one made of the folder's or the file's name."""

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
