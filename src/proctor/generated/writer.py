"""Making one draw: running its family's `make`, and writing its files and anchors."""

import hashlib
import io
import json
import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from proctor.core.errors import ProctorError
from proctor.core.files import files_in
from proctor.generated.anchors import program_anchors, table_anchors
from proctor.generated.draw import Draw, File, ProgramDraw, TableDraw
from proctor.generated.source import FamilyTask
from proctor.generated.tables import as_frame, as_text
from proctor.tasks.anchors import ANCHORS
from proctor.tasks.preparation import seal
from proctor.tasks.task import ANSWERS, DESCRIPTION, SAMPLE, TaskData

TRAPS = "traps.json"
"""Beside a draw's data, and never in a sandbox: the names of the traps that it has."""


def write_draw(task: FamilyTask, folder: Path) -> None:
    """Makes a draw in an empty folder. Raises ProctorError, which names the line at fault, if its family fails."""
    try:
        _write(replace(task, made_in=folder), folder)
    except (ProctorError, OSError, MemoryError):
        raise
    except Exception as error:
        frames = [
            each for each in traceback.extract_tb(error.__traceback__) if task.folder in Path(each.filename).parents
        ]
        place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else str(task.folder)
        raise ProctorError(f"'{task.id}' could not be made: {error!r} in {place}. Fix its family.") from error


def _write(task: FamilyTask, folder: Path) -> None:
    draw = Draw(task.key, task.level, task.traps)
    made: TableDraw | ProgramDraw = task.module("family").make(draw)
    expected = ProgramDraw if task.grades_folder else TableDraw
    if not isinstance(made, expected):
        raise TypeError(f"make must return a {expected.__name__}")
    given = task.folder / "starter"
    starter = {path.relative_to(given).as_posix(): path.read_bytes() for path in files_in(given)}
    sides = {"public": dict(made.public), "private": dict(made.private), "starter": {**starter, **made.starter}}
    if isinstance(made, TableDraw):
        answers = as_frame(made.answers)
        sample = {name: np.broadcast_to(made.sample[name], answers.height) for name in task.config.submission.targets}
        sides["private"][ANSWERS] = answers
        sides["public"][SAMPLE] = answers.select(task.config.submission.id).hstack(as_frame(sample))
    hashes, size = {}, 0
    for side, files in sides.items():
        contents = {name: _content(name, file) for name, file in files.items()}
        hashes[side] = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        size += sum(map(len, contents.values()))
        if contents or side != "starter":
            _write_files(contents, folder / side)
    description = (made.description.strip() + "\n").encode()
    (folder / DESCRIPTION).write_bytes(description)
    hashes[DESCRIPTION] = {DESCRIPTION: hashlib.sha256(description).hexdigest()}
    (folder / TRAPS).write_text(json.dumps(sorted(draw.traps)))
    data = TaskData(folder / "public", folder / "private")
    anchors = table_anchors(task, data, made) if isinstance(made, TableDraw) else program_anchors(task, made)
    (folder / ANCHORS).write_text(anchors.model_dump_json(exclude_none=True))
    seal(task, folder, hashes, size)


def _content(name: str, file: File) -> bytes:
    if isinstance(file, str | bytes):
        return file.encode() if isinstance(file, str) else file
    suffix = PurePosixPath(name).suffix
    if isinstance(file, np.ndarray) and suffix == ".npy":
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(file, file.dtype.newbyteorder("<")), allow_pickle=False)
        return buffer.getvalue()
    if isinstance(file, np.ndarray) or suffix not in (".csv", ".tsv"):
        raise ValueError(f"{name}: an array is written as .npy, and a table as .csv or .tsv")
    return as_text(file).write_csv(separator="\t" if suffix == ".tsv" else ",").encode()


def _write_files(contents: Mapping[str, bytes], folder: Path) -> None:
    folder.mkdir()
    for name in sorted(contents):  # the order in which a family made them must not show
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise ValueError(f"{name} is not a path inside {folder.name}")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents[name])
