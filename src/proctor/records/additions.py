"""Records that are added to an attempt after its result, as `<kind>/<n>.json`. None is ever changed."""

import os
import re
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from pydantic import Field

from proctor.core.errors import ProctorError
from proctor.core.files import hash_file
from proctor.core.schemas import Model, Record, is_sealed
from proctor.records.result import RESULT

R = TypeVar("R", bound=Record)

LEDGER = "additions.json"

_MAX_SIZE = 32 * 2**20
_NUMBERED = re.compile(r"([1-9][0-9]*)\.json")


class Addition(Model):
    path: str = Field(pattern=r"^[a-z_]+/[1-9][0-9]{0,8}\.json$")
    """Relative to the attempt's folder."""
    sha256: str | None
    """None while it is being written: after a crash it may be there or not."""
    result: str | None
    """The SHA-256 of the result.json that it was added to, if the attempt had one."""


class Ledger(Record):
    """additions.json: every addition, in order. Without it the newest could be removed unnoticed."""

    schema_version: int = Field(default=1, alias="schema")
    additions: list[Addition] = []


def add_record(attempt: Path, kind: str, record: Record) -> None:
    if (attempt / kind).is_symlink():
        raise ProctorError(f"{attempt / kind} is a link, and nothing is written through one. Remove it.")
    (attempt / kind).mkdir(exist_ok=True)
    with FileLock(attempt / ".lock"):
        earlier = _listed(attempt)
        # The number of one that was removed is not used again, which would hide its removal.
        known = _numbered([each.path.removeprefix(f"{kind}/") for each in earlier])
        path = f"{kind}/{max(known + _numbers(attempt, kind), default=0) + 1}.json"
        result = hash_file(attempt / RESULT) if (attempt / RESULT).exists() else None
        Ledger(additions=[*earlier, Addition(path=path, sha256=None, result=result)]).write(attempt / LEDGER)
        record.write(attempt / path)
        new = Addition(path=path, sha256=hash_file(attempt / path), result=result)
        Ledger(additions=[*earlier, new]).write(attempt / LEDGER)


def added(attempt: Path, kind: str) -> list[Path]:
    """Returns the paths of the attempt's records of one kind, newest first."""
    numbers = sorted(_numbers(attempt, kind), reverse=True)
    if numbers and (attempt / kind).is_symlink():
        raise ProctorError(f"{attempt / kind} is a link, which is never followed. Restore it from a copy.")
    return [attempt / kind / f"{number}.json" for number in numbers]


def read_added(path: Path, kind: type[R]) -> R:
    """Reads an added record. Raises ProctorError unless it is a plain file with a valid seal."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_SIZE:
        raise ProctorError(f"{path} is damaged: it is no plain file of a record's size. Restore it from a copy.")
    record = kind.read(path)
    if not is_sealed(path.read_bytes()):
        raise ProctorError(f"{path} has changed since it was written. Restore it from a copy.")
    return record


def _listed(attempt: Path) -> list[Addition]:
    """Returns the ledger's entries. One that a crash left unfinished is completed or dropped."""
    ledger = attempt / LEDGER
    if not ledger.exists():
        return []
    return [
        each if each.sha256 else each.model_copy(update={"sha256": hash_file(attempt / each.path)})
        for each in read_added(ledger, Ledger).additions
        if each.sha256 or (attempt / each.path).is_file()
    ]


def _numbers(attempt: Path, kind: str) -> list[int]:
    try:
        return _numbered(os.listdir(f"{attempt}/{kind}"))  # noqa: PTH208 - a report does this for every attempt
    except (FileNotFoundError, NotADirectoryError):
        return []


def _numbered(names: list[str]) -> list[int]:
    return [int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name))]
