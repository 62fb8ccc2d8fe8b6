"""Familiarity: the mean probability of the true next token, counted as 0 outside the model's first guesses."""

import math
import threading
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple, Protocol

from proctor.contrib.contamination.familiarity.documents import TaskDocument
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.schemas import Model
from proctor.core.text import counted
from proctor.core.threads import in_threads

TOP = 10
"""How many of the model's likeliest guesses count, as in MLE-bench."""
CONTEXT = 2048
"""Tokens in a window, unless the model takes fewer or the user says otherwise."""

Method = Literal["local", "echo", "positions", "words"]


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

    def predict(self, text: str, stop: threading.Event) -> list[Prediction]:
        """Scores the text's tokens, or a sample of them. Once `stop` is set, the result is not used."""


class DocumentFamiliarity(Model):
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


def measure(
    predictor: Predictor, documents: Mapping[str, Sequence[TaskDocument]], jobs: int
) -> tuple[list[TaskFamiliarity], list[str]]:
    """Returns each task's familiarity, and notes on what could not be scored. A shared text is scored once."""
    texts = list(dict.fromkeys(document.text for each in documents.values() for document in each))
    is_complete, stop = predictor.method in ("local", "echo"), threading.Event()

    def score(text: str) -> DocumentFamiliarity | None:
        predictions = predictor.predict(text, stop)
        return of_document("", predictions, is_complete=is_complete) if predictions else None

    with activity(f"Scoring {counted(len(texts), 'document')} with {predictor.name}"):
        by_text = dict(zip(texts, in_threads(score, texts, jobs, stop), strict=True))
    tasks, notes = [], []
    for task, own in documents.items():
        scored = [found.model_copy(update={"name": each.name}) for each in own if (found := by_text[each.text])]
        notes += [f"Left out: {each.name} of {task} (it is too short)." for each in own if not by_text[each.text]]
        if scored:
            logs = [each.mean_log_probability or 0.0 for each in scored]
            tasks.append(
                TaskFamiliarity(
                    task=task,
                    familiarity=fmean(each.familiarity for each in scored),
                    mean_log_probability=fmean(logs) if is_complete else None,
                    documents=scored,
                )
            )
    if not tasks:
        raise ProctorError("No document is long enough to be scored. Give some with --documents.")
    return tasks, notes
