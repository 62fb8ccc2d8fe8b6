"""Validated types for the names and paths in task.toml."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from proctor.core.errors import ProctorError

_MOST_SLASHES = 3
_LONGEST_ID = 201
"""A whole id, with a suffix, must fit in one file name."""
_OF_A_DRAW = re.compile(r"generated[/-].+[/-](easy|medium|hard)[/-][0-9]")
DRAW_FOLDERS = "generated+"
"""How the `cache_name` of every draw begins."""


def is_plain_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name))


def is_task_id(name: str) -> bool:
    return len(name) <= _LONGEST_ID and all(map(is_plain_name, name.split("/", _MOST_SLASHES)))


def folder_name(task_id: str) -> str:
    """Returns a file name for a task, which is one level deep even if its id has slashes."""
    return task_id.replace("/", "+")


def cache_name(task_id: str) -> str:
    """Returns the name of a task's folders in PROCTOR_HOME, which a sandbox can read among its mounts.

    The id of a draw, or of a variant that is named after one, holds its seed, and so is hashed.
    """
    if _OF_A_DRAW.match(task_id):
        return DRAW_FOLDERS + hashlib.sha256(task_id.encode()).hexdigest()[:24]
    return folder_name(task_id)


def require_separate_attempts(task_ids: Iterable[str]) -> None:
    """Refuses ids such as `a/b` and `a/b/0`, since a run stores each attempt in `attempts/<id>/<seed>`."""
    known = dict.fromkeys(task_ids)
    for task_id in known:
        for number in re.finditer(r"/\d+(?=/|$)", task_id):
            outer = task_id[: number.start()]
            if outer in known:
                raise ProctorError(
                    f"The attempts at '{task_id}' would be stored inside one at '{outer}'. Run the two separately."
                )


def _plain_name(name: str) -> str:
    if not is_plain_name(name):
        raise ValueError("use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit")
    return name


def _task_id(name: str) -> str:
    if "/" in name and len(name) > _LONGEST_ID:
        raise ValueError(f"use up to {_LONGEST_ID} characters in all")
    return "/".join(map(_plain_name, name.split("/", _MOST_SLASHES)))


def _dotted_name(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError("write it as Python would import it, such as method or package.module")
    return name


def _member_name(name: str) -> str:
    if not all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
        raise ValueError("write a name such as fit, Model.fit or package.module:fit")
    return name


def _inner_path(path: str) -> str:
    if not path.strip("./") or path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError("write a path inside the folder, without a leading / or any ..")
    return path


Name = Annotated[str, AfterValidator(_plain_name)]
TaskId = Annotated[str, AfterValidator(_task_id)]
"""A name; or a source's name and up to three more, with slashes between them."""
ModuleName = Annotated[str, AfterValidator(_dotted_name)]
MemberName = Annotated[str, AfterValidator(_member_name)]
"""The name of a function, class or method that a program defines."""
InnerPath = Annotated[str, AfterValidator(_inner_path)]
