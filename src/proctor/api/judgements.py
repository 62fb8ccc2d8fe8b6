"""Having models judge the attempts of a run."""

import os
from collections.abc import Sequence

from proctor.api.arguments import path_of, refuse_without_model, require_at_least
from proctor.audits.judge.runner import ChosenRubric, judge_run, stored_judgements
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.gateway.llm.client import Client
from proctor.gateway.llm.models import choose_model
from proctor.records.access import ChosenModel
from proctor.records.folder import Run, read_run
from proctor.records.judgements import Judgement
from proctor.tasks.rubric import read_rubric


@os_errors_explained()
def judge(
    run: Run | str | os.PathLike[str],
    *,
    models: str | Sequence[str] = (),
    rubric: str | os.PathLike[str] | None = None,
    budget: float | None = None,
    price: str | Sequence[float] | None = None,
    jobs: int = 4,
) -> list[Judgement]:
    """Has a model, or a jury of several, judge each attempt of a run, as `proctor judge` does.

    Args:
        run: A run, or its folder.
        models: The jurors, each as `PROVIDER/NAME`. Without any, the stored judgements are returned.
        rubric: A rubric file for all tasks, or "default" for a built-in one where a task has none.
        budget: The dollars that the models may cost, for all attempts together.
        price: The models' price, as `--price` takes it.
        jobs: The number of attempts to judge at once.

    Returns:
        One judgement for each attempt, in the run's order.

    Raises:
        ProctorError: If the run cannot be read or was imported, the arguments conflict, or a provider refuses the key.
    """
    current = read_run(path_of(run))
    if current.plan.imported:
        raise ProctorError(f"{current.path} was imported, and has no code or logs to judge. Judge a run of your own.")
    if not models:
        refuse_without_model(rubric=rubric, budget=budget, price=price)
        return stored_judgements(current)
    require_at_least(1, jobs=jobs)
    return judge_run(current, _jury(models, price), _rubric(rubric), budget, jobs)


def check_judges(
    models: str | Sequence[str], price: str | Sequence[float] | None = None, budget: float | None = None
) -> None:
    """Raises ProctorError, without a call, for a wrong name, a missing key, or a budget without a known price."""
    Client(_jury(models, price), budget)


def _jury(models: str | Sequence[str], price: str | Sequence[float] | None) -> list[ChosenModel]:
    jury = [choose_model(name, price) for name in ([models] if isinstance(models, str) else models)]
    if repeated := next((model for model in jury if jury.count(model) > 1), None):
        raise ProctorError(f"{repeated} is named twice, and would give one cached answer twice. Name it once.")
    return jury


def _rubric(given: str | os.PathLike[str] | None) -> ChosenRubric:
    if given is None:
        return None
    return "default" if given == "default" else read_rubric(given)
