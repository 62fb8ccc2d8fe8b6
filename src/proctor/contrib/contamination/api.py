"""Looking for signs that a model was trained on the tasks."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import Field

from proctor.api.arguments import require_at_least
from proctor.contrib.contamination.familiarity.completions import Completions
from proctor.contrib.contamination.familiarity.local import LocalPredictor
from proctor.contrib.contamination.familiarity.measure import Familiarity, gather_documents, measure
from proctor.contrib.contamination.familiarity.positions import POSITIONS
from proctor.contrib.contamination.familiarity.served import ServedPredictor
from proctor.contrib.contamination.figures import Correlation, FormComparison
from proctor.contrib.contamination.pairs import AgentSetting, settings_of
from proctor.contrib.contamination.signs import Scales, compare_forms, correlate
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.core.schemas import Record
from proctor.gateway.llm.models import choose_model
from proctor.gateway.llm.providers import PROVIDERS, PassThroughProvider, Service
from proctor.records.folder import PLAN, Run, read_run
from proctor.records.regrades import with_fixed_grades
from proctor.tasks.catalog import load_tasks
from proctor.tasks.task import Task

_SMALLEST_CONTEXT = 16

Given = Run | Task | str | os.PathLike[str]


class Contamination(Record):
    """Signs that a model was trained on the tasks, as `proctor.contamination` returns them."""

    schema_version: int = Field(default=1, alias="schema")
    familiarity: Familiarity | None
    """How well the model predicts each task's documents. None without a model."""
    correlations: list[Correlation]
    """The correlation of familiarity with scores, for each agent and instance."""
    comparisons: list[FormComparison]
    """The scores on original tasks against those on obfuscated or fresh forms."""
    notes: list[str]
    """What could not be paired, and other caveats."""


@os_errors_explained()
def contamination(
    given: Given | Iterable[Given],
    /,
    *,
    model: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    documents: str | os.PathLike[str] | None = None,
    context: int | None = None,
    positions: int | None = None,
    budget: float | None = None,
    price: str | Sequence[float] | None = None,
    jobs: int = 4,
) -> Contamination:
    """Looks for signs that a model was trained on the tasks, as `proctor contamination` does.

    Args:
        given: Runs, folders of runs, tasks and suites.
        model: A model on a server that gives log-probabilities, as `openai/NAME`.
        weights: A local model instead: a folder or a Hugging Face id.
        documents: A folder of more texts than the descriptions, in a sub-folder per task.
        context: The window for long documents, in tokens. By default up to 2048.
        positions: The positions sampled per document on a server without echo. By default 1000.
        budget: The dollars for all calls together.
        price: The model's price, as `--price` takes it.
        jobs: The number of documents to send to a server at once.

    Returns:
        The comparisons of task forms and, given a model, its familiarity and the correlations with scores.

    Raises:
        ProctorError: If the arguments conflict, a run or task cannot be read, or the model cannot be measured.
    """
    runs, named = _sort([given] if isinstance(given, Run | Task | str | os.PathLike) else given)
    if model and weights:
        raise ProctorError("--model and --weights each name the model to measure. Give one of them.")
    for name, value in (("positions", positions), ("budget", budget), ("price", price)):
        if value is not None and not model:
            raise ProctorError(f"--{name} is for a model behind a server. Add --model openai/NAME, or leave it out.")
    if not (model or weights) and (named or not runs or documents or context is not None):
        raise ProctorError("Familiarity needs a model. Add --model openai/NAME, or --weights with a local one.")
    require_at_least(_SMALLEST_CONTEXT, context=context)
    require_at_least(1, positions=positions, jobs=jobs)

    settings, scales = settings_of(with_fixed_grades(runs)), Scales()
    comparisons, notes = compare_forms(settings, scales)
    if not (model or weights):
        return Contamination(familiarity=None, correlations=[], comparisons=comparisons, notes=notes)

    texts, left_out = gather_documents(_tasks(named, settings), Path(documents) if documents else None)
    if model:
        served = ServedPredictor(_server(model, price, budget), context, positions or POSITIONS)
        familiarity = measure(served, texts, left_out, jobs)
    else:
        familiarity = measure(LocalPredictor(os.fspath(weights or ""), context), texts, left_out, 1)
    by_task = {each.task: each.familiarity for each in familiarity.tasks}
    correlations = [each for setting in settings for each in correlate(setting, by_task, scales)]
    if others := [each.model for each in correlations if each.model and each.model != familiarity.model]:
        notes.append(
            f"Familiarity is that of {familiarity.model}, and the runs used {', '.join(dict.fromkeys(others))}. "
            "It applies to those only as far as they were trained on the same text."
        )
    return Contamination(familiarity=familiarity, correlations=correlations, comparisons=comparisons, notes=notes)


def _sort(given: Iterable[Given]) -> tuple[list[Run], list[Task]]:
    runs, names = [], []
    for each in given:
        if isinstance(each, Run):
            runs.append(each)
        elif isinstance(each, Task) or not os.path.isdir(each) or os.path.isfile(Path(each, "task.toml")):
            names.append(each)
        elif plans := [*Path(each).glob(PLAN)] or sorted(Path(each).glob(f"*/{PLAN}")):
            runs += (read_run(plan.parent) for plan in plans)
        else:
            names.append(each)
    return runs, load_tasks(names) if names else []


def _tasks(named: Sequence[Task], settings: Sequence[AgentSetting]) -> list[Task]:
    trials = [each for setting in settings for each in setting.trials if not each.is_obfuscated]
    tasks = {task.id: task for task in [*named, *(each.task for each in trials if each.task)]}
    if not tasks:
        raise ProctorError(
            "There is no task to measure: those of the runs are obfuscated, or not on this machine as they were run. "
            "Name the tasks too, or register their benchmark with `proctor upstream add`."
        )
    return list(tasks.values())


def _server(model: str, price: str | Sequence[float] | None, budget: float | None) -> Completions:
    provider = PROVIDERS.find(model.strip().partition("/")[0])
    apis = provider.apis if isinstance(provider, PassThroughProvider) else ()
    # A package's provider need not list the API, since many servers that speak chat have it too.
    if ("completions" if isinstance(provider, Service) else "chat") not in apis:
        why = (
            "Anthropic's API gives no log-probabilities"
            if apis == ("messages",)
            else f"'{model}' names no usable server"
        )
        raise ProctorError(
            f"{why}. Write --model vllm/NAME, together/NAME or openai/NAME for a server with OpenAI's completions "
            "API, or give a Hugging Face id or a folder to --weights."
        )
    return Completions(choose_model(model, price), budget)
