"""The layout that MLE-bench and TimeSeriesGym share: a package with a folder for each competition."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import ValidationError

from proctor.contrib.benchmarks.common.yaml_files import read_yaml
from proctor.core.errors import ProctorError
from proctor.core.schemas import Model, list_mistakes, read_text
from proctor.tasks.names import is_plain_name

LIMITS = {"time": "24h", "memory": "440GB", "disk": "1024GB", "processes": 32768, "log": "1GB"}
"""Time and memory are those of MLE-bench's protocol."""

_Config = TypeVar("_Config", bound=Model)


class GraderConfig(Model):
    name: str
    grade_fn: str


@dataclass(frozen=True)
class CompetitionLayout:
    checkout: Path
    package: str

    def configs(self, benchmark: str, repository: str) -> list[Path]:
        pattern = f"{self.package}/competitions/*/config.yaml"
        if not (files := sorted(self.checkout.glob(pattern))):
            raise ProctorError(
                f"{self.checkout} is not a checkout of {benchmark}: it has no {pattern}. "
                f"Give the top folder of a clone of {repository}."
            )
        return files

    def splits(self) -> dict[str, list[str]]:
        return {file.stem: read_text(file).split() for file in sorted(self.checkout.glob("experiments/splits/*.txt"))}

    @cached_property
    def shared_modules(self) -> list[Path]:
        package = self.checkout / self.package
        return sorted([*package.glob("*.py"), *package.glob("competitions/*.py")])


def read_config(file: Path, model: type[_Config]) -> _Config:
    if not is_plain_name(file.parent.name):
        raise ProctorError(f"The name of {file.parent} cannot be a task's id. Rename the folder.")
    if not file.is_file():
        raise ProctorError(f"{file} is missing. Restore it.")
    try:
        return model.model_validate(read_yaml(file))
    except yaml.YAMLError:
        raise ProctorError(f"{file} is not plain YAML. Restore it.") from None
    except ValidationError as error:
        raise ProctorError(f"{file} has mistakes. Restore it.\n{list_mistakes(error)}") from None


def missing_grader(checkout: Path, grader: GraderConfig) -> str | None:
    module = checkout / grader.grade_fn.partition(":")[0].replace(".", "/")
    if module.with_name(f"{module.name}.py").is_file():
        return None
    return f"Its grader, {grader.grade_fn}, is not in the checkout. Restore it."
