"""Checks of arguments that several functions of the API share."""

import os
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.records.folder import Run


def path_of(run: Run | str | os.PathLike[str]) -> Path:
    return run.path if isinstance(run, Run) else Path(run)


def require_at_least(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < least:
            raise ProctorError(f"--{name} must be at least {least}, not {count}.")


def refuse_without_model(**given: object) -> None:
    """Raises ProctorError if any of these arguments, which do nothing without a model, was given."""
    for name, value in given.items():
        if value is not None:
            raise ProctorError(f"--{name} needs a model. Add --model PROVIDER/NAME, such as openai/NAME.")
