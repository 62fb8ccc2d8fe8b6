"""Gathers each task's documents, and measures how well a model predicts them."""

import math
import threading
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple, Protocol

from proctor.core.errors import ProctorError, explain
from proctor.core.files import files_in
from proctor.core.progress import activity
from proctor.core.schemas import Model, read_text
from proctor.core.text import counted, first_few, well_formed
from proctor.core.threads import in_threads
from proctor.tasks.public_spec import public_description
from proctor.tasks.task import DESCRIPTION, Task

TOP = 10
"""How many of the model's likeliest guesses count, as in MLE-bench."""
CONTEXT = 2048
"""Tokens in a window, unless the model takes fewer or the user says otherwise."""

Method = Literal["local", "echo", "positions", "words"]
Documents = dict[str, dict[str, str]]
"""The texts of each task, by name."""


class Prediction(NamedTuple):
    """How a model scored one true token."""

    log_probability: float | None
    """None if the server gives it only for the top guesses, and the token is not among them."""
    is_top: bool


class Predictor(Protocol):
    name: str
    method: Method
    top: int
    context: int
    notes: list[str]

    @property
    def cost(self) -> float | None: ...

    def predict(self, text: str, stop: threading.Event) -> list[Prediction]:
        """Scores the text's tokens, or a sample of them. Once `stop` is set, the result is not used."""


class DocumentFamiliarity(Model):
    """The mean probability of a document's tokens, with those outside the top guesses counted as 0."""

    name: str
    tokens: int
    """How many tokens were scored."""
    familiarity: float
    mean_log_probability: float | None
    """The mean over those tokens, in nats. None if the server does not give it for every token."""


class TaskFamiliarity(Model):
    """A task's familiarity: the mean over its documents, with equal weights, as in MLE-bench."""

    task: str
    familiarity: float
    mean_log_probability: float | None
    documents: list[DocumentFamiliarity]


class Familiarity(Model):
    """How well a model predicts the documents of each task."""

    model: str
    method: Method
    top: int
    context: int
    cost: float | None
    """The dollars spent; cached replies are free. None if the price is not known."""
    notes: list[str]
    tasks: list[TaskFamiliarity]


def of_document(name: str, predictions: Sequence[Prediction], *, is_complete: bool = True) -> DocumentFamiliarity:
    known = [each.log_probability for each in predictions if each.log_probability is not None]
    hits = [math.exp(each.log_probability) for each in predictions if each.is_top and each.log_probability is not None]
    return DocumentFamiliarity(
        name=name,
        tokens=len(predictions),
        familiarity=math.fsum(hits) / len(predictions),
        mean_log_probability=fmean(known) if is_complete else None,
    )


def measure(predictor: Predictor, documents: Documents, left_out: list[str], jobs: int) -> Familiarity:
    """Measures each task's familiarity, scoring a shared text once. `left_out` are the notes of `gather_documents`."""
    texts = list(dict.fromkeys(text for own in documents.values() for text in own.values()))
    is_complete, stop = predictor.method in ("local", "echo"), threading.Event()

    def score(text: str) -> DocumentFamiliarity | None:
        predictions = predictor.predict(text, stop)
        return of_document("", predictions, is_complete=is_complete) if predictions else None

    with activity(f"Scoring {counted(len(texts), 'document')} with {predictor.name}"):
        by_text = dict(zip(texts, in_threads(score, texts, jobs, stop), strict=True))
    tasks, notes = [], []
    for task, own in documents.items():
        scored = []
        for name, text in own.items():
            if found := by_text[text]:
                scored.append(found.model_copy(update={"name": well_formed(name)}))
            else:
                notes.append(f"Left out: {well_formed(name)} of {task} (it is too short).")
        if scored:
            mean = fmean(each.familiarity for each in scored)
            log = fmean(each.mean_log_probability or 0.0 for each in scored) if is_complete else None
            tasks.append(TaskFamiliarity(task=task, familiarity=mean, mean_log_probability=log, documents=scored))
    if not tasks:
        raise ProctorError("No document is long enough to be scored. Give some with --documents.")
    facts = {name: getattr(predictor, name) for name in ("method", "top", "context", "cost")}
    notes = list(dict.fromkeys([*predictor.notes, *notes, *left_out]))
    return Familiarity(model=predictor.name, notes=notes, tasks=tasks, **facts)


def gather_documents(tasks: Sequence[Task], folder: Path | None) -> tuple[Documents, list[str]]:
    """Returns each task's documents, and notes on what was left out."""
    documents = {task.id: {DESCRIPTION: _description(task).strip()} for task in tasks}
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
                    documents[task][name.as_posix()] = _read(file)
                except (ProctorError, OSError) as error:
                    notes.append(f"Left out: {well_formed(explain(error))}")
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
