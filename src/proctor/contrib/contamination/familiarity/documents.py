"""A task's documents: its description, and the texts in its sub-folder of the user's folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from proctor.core.errors import ProctorError, explain
from proctor.core.files import files_in
from proctor.core.schemas import read_text
from proctor.core.text import first_few
from proctor.tasks.public_spec import public_description
from proctor.tasks.task import DESCRIPTION, Task


@dataclass(frozen=True)
class TaskDocument:
    name: str
    text: str


def gather_documents(tasks: Sequence[Task], folder: Path | None) -> tuple[dict[str, list[TaskDocument]], list[str]]:
    """Returns each task's documents, and notes on what was left out."""
    documents = {task.id: [TaskDocument(DESCRIPTION, _description(task).strip())] for task in tasks}
    if folder is None:
        return documents, []
    places = {task.id: _place(task, folder) for task in tasks}
    if not any(places.values()):
        problem = "has no sub-folder named as one of these tasks" if folder.is_dir() else "is not a folder"
        raise ProctorError(f"{folder} {problem}. Lay the documents out as {folder / _names(tasks[0])[-1]}/post.txt.")
    notes = []
    for task, place in places.items():
        for file in files_in(place) if place else ():
            name = file.relative_to(folder)
            if not any(part.startswith(".") for part in name.parts):
                try:
                    documents[task].append(TaskDocument(name.as_posix().encode(errors="replace").decode(), _read(file)))
                except (ProctorError, OSError) as error:
                    notes.append(f"Left out: {explain(error).encode(errors='replace').decode()}")
    if bare := [task for task, own in documents.items() if len(own) == 1]:
        notes.append(f"Only the description was found for {first_few(bare)}, and other kinds of text score otherwise.")
    return documents, notes


def _description(task: Task) -> str:
    """Returns a task's description as written; for an obfuscated variant, whose file is its parent's, as shown."""
    return public_description(task) if task.is_obfuscated else task.description


def _names(task: Task) -> list[str]:
    """Returns the names that a task's sub-folder may have. MLE-bench's own uses its competitions' ids."""
    upstream = task.config.upstream
    return [task.id, upstream.name] if upstream and not upstream.obfuscated else [task.id]


def _place(task: Task, folder: Path) -> Path | None:
    return next((folder / name for name in _names(task) if (folder / name).is_dir()), None)


def _read(file: Path) -> str:
    text = read_text(file)
    if "\0" in text:
        raise ProctorError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    return text.strip()
