"""TimeSeriesGym's tasks whose graders read a whole submission folder."""

import json
from pathlib import Path
from typing import Any

from proctor.core.schemas import Model
from proctor.tasks.names import InnerPath
from proctor.tasks.provenance import TABLE_FILE
from proctor.tasks.task import DESCRIPTION
from proctor.tasks.upstream import ExtraFiles

_TENSORBOARD = ["runs", "logs", "tb_logs"]
_TERMS = """

## How this is handed in here

The submission folder is `/home/submission`. Beside `{table}` it must hold {required}.{optional} Together these
may take 100 MB. `/home/validate_submission.sh` checks only `{table}`, or the table that you name to it.
"""


class HyperparameterSearch(Model):
    baseline_submission_name: InnerPath
    improved_submission_name: InnerPath
    baseline_model_name: InnerPath
    improved_model_name: InnerPath


class Enhancement(Model):
    model_code_file: InnerPath
    training_file: InnerPath
    config_file: InnerPath


def folder_keys(settings: HyperparameterSearch | Enhancement) -> tuple[ExtraFiles, str]:
    """What lies beside the table, and the arguments of their grader as JSON."""
    arguments: dict[str, Any]
    if isinstance(settings, HyperparameterSearch):
        models = [settings.baseline_model_name, settings.improved_model_name]
        beside = ExtraFiles(baseline=settings.baseline_submission_name, models=models)
        arguments = {"hyperparameter_search_config": dict(settings) | {"improved_submission_name": TABLE_FILE}}
    else:
        code = [settings.model_code_file, settings.training_file]
        beside = ExtraFiles(code=code, optional=[f"conf/{settings.config_file}", *_TENSORBOARD])
        arguments = {"feature_enhancement_config": dict(settings)}
    return beside, json.dumps(arguments)


def add_terms(beside: ExtraFiles, task_folder: Path) -> None:
    """Their descriptions do not say where the folder is."""
    required, optional = (", ".join(f"`{name}`" for name in names) for names in (beside.required, beside.optional))
    with (task_folder / DESCRIPTION).open("a", encoding="utf-8") as description:
        also = f" The grader also looks there for {optional}." if optional else ""
        description.write(_TERMS.format(table=TABLE_FILE, required=required, optional=also))
