"""Running an agent."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from proctor.agents.agent import command_agent, load_agent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError, os_errors_explained
from proctor.records.calls import Call
from proctor.records.folder import Run, find_runs
from proctor.records.merge import merge_shards
from proctor.records.messages import ODD_SHAPE
from proctor.records.regrades import as_mended
from proctor.records.result import Attempt
from proctor.records.usage import calls_of, try_folders
from proctor.runner.driver import resume_run, start_run
from proctor.tasks.catalog import TaskName


@os_errors_explained()
def run(
    tasks: TaskName | Iterable[TaskName],
    *,
    agent: str | os.PathLike[str] | None = None,
    agent_id: str | None = None,
    command: str | None = None,
    seeds: int = 1,
    first_seed: int = 0,
    jobs: int | None = None,
    executor: str = "local",
    shard: str | None = None,
    out: str | os.PathLike[str] | None = None,
    sandbox: str | None = None,
    base_image: str | None = None,
    image: str | None = None,
    environment: str | None = None,
    gpus: int = 0,
    time: str | float | None = None,
    cores: int | None = None,
    memory: str | int | None = None,
    disk: str | int | None = None,
    processes: int | None = None,
    log_size: str | int | None = None,
    hint: bool = False,
    instance: str | None = None,
    env: Mapping[str, str] | None = None,
    secrets: Sequence[str] = (),
    model: str | None = None,
    second_model: str | None = None,
    price: str | Sequence[float] | None = None,
    second_price: str | Sequence[float] | None = None,
    budget: float | None = None,
    run_budget: float | None = None,
    steps: int | None = None,
    translate: bool = False,
    otel: bool = False,
    network: str = "none",
    allow: Sequence[str] = (),
    tools: Sequence[str] = (),
    cutoff: str | date | None = None,
    weights: Sequence[str] = (),
    judges: str | Sequence[str] = (),
    judge_budget: float | None = None,
    judge_price: str | Sequence[float] | None = None,
) -> Run:
    """Runs an agent (a name or a folder) or a shell command on tasks, and grades each attempt.

    The arguments are those of `proctor run`. Limits are per attempt, and default to each task's own.
    """
    if (agent is not None or agent_id) and command is None:
        chosen = load_agent(Path() if agent is None else agent, agent_id)
    elif command is not None and agent is None and not agent_id:
        chosen = command_agent(command)
    else:
        raise ProctorError("Give either --agent or --command. To try one out: --agent automl")
    options = RunConfig.among(locals())
    if not judges:
        if (judge_budget, judge_price) != (None, None):
            raise ProctorError("--judge-budget and --judge-price need a model. Add --judge openai/NAME.")
        return start_run(tasks, chosen, options)
    from proctor.api.judgements import check_judges, judge

    check_judges(judges, judge_price, judge_budget)
    done = start_run(tasks, chosen, options)
    try:
        judgements = judge(done, models=judges, budget=judge_budget, price=judge_price)
    except ProctorError as error:
        raise ProctorError(f"The run is graded, but not judged. {error} Then: proctor judge {done.path}") from None
    verdicts = zip(done.attempts, judgements, strict=True)
    return replace(done, attempts=[each.model_copy(update={"reasonable": said.reasonable}) for each, said in verdicts])


@os_errors_explained()
def read_calls(attempt: Attempt | str | os.PathLike[str]) -> list[Call]:
    """Every model call of an attempt (or of its folder), earlier tries first, with its whole request and reply."""
    folder = attempt.path if isinstance(attempt, Attempt) else Path(attempt)
    if not isinstance(attempt, Attempt) and not try_folders(folder):
        raise ProctorError(f"{folder} is not an attempt. Give a folder such as RUN/attempts/<task>/<seed>.")
    try:
        return list(calls_of(folder))
    except ODD_SHAPE:
        raise ProctorError(f"The events in {folder} are damaged. Restore them from a copy.") from None


@os_errors_explained()
def resume(
    run: Run | str | os.PathLike[str],
    *,
    jobs: int | None = None,
    executor: str | None = None,
    instance: str | None = None,
    run_budget: float | None = None,
    secrets: Sequence[str] = (),
) -> Run:
    """Runs the attempts of a run that have no result yet.

    A run on a fresh instance needs its secret again, and one with secrets their variables; `secrets` names those that
    the run was first given in another way. `run_budget` replaces the run's budget, and includes what it has spent.
    """
    path = run.path if isinstance(run, Run) else run
    names = RunConfig.among({"secrets": secrets}).secrets
    resumed = resume_run(path, jobs=jobs, secret=instance, executor_name=executor, run_budget=run_budget, secrets=names)
    return as_mended([resumed])[0]


@os_errors_explained()
def merge(
    shards: str | os.PathLike[str] | Iterable[Run | str | os.PathLike[str]], *, out: str | os.PathLike[str]
) -> Run:
    """Copies the shards of a run into one new run. A folder that holds shards stands for them all."""
    given = [shards] if isinstance(shards, str | os.PathLike) else shards
    merged = merge_shards(find_runs(each.path if isinstance(each, Run) else each for each in given), Path(out))
    return as_mended([merged])[0]
