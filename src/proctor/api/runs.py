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
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.regrades import with_fixed_grades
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
    extra_models: Mapping[str, str] | None = None,
    reasoning_effort: str | None = None,
    price: str | Sequence[float] | None = None,
    second_price: str | Sequence[float] | None = None,
    extra_prices: Mapping[str, str | Sequence[float]] | None = None,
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
    """Runs an agent or a shell command on tasks, and grades each attempt.

    Limits apply to each attempt, and default to the task's own. Durations and sizes are seconds and bytes, or text
    such as `"90s"` and `"4GB"`.

    Args:
        tasks: Task ids, suites or task folders.
        agent: A built-in agent's name, or an agent's folder. Give this or `command`.
        agent_id: Which entry of config.yaml to run, for an agent that was written for MLE-bench.
        command: A shell command to run as the agent.
        seeds: How many attempts to make at each task.
        first_seed: The seed to count from.
        jobs: How many attempts to run at once. By default one, or with `cores` as many as fit.
        executor: Where attempts run: `local`, `ray` for a cluster, or a plugin's name.
        shard: `"I/N"`, to run only the Ith of N parts, which `merge` joins.
        out: The run's folder. By default, a new one in ./runs.
        sandbox: The sandbox, such as `bubblewrap` or `docker`; `none` runs without isolation.
        base_image: The Docker image to build environments on.
        image: A Docker image to run in as it is, in place of the tasks' environments.
        environment: An environment to use in place of the tasks' own, such as `deep-learning`.
        gpus: How many NVIDIA GPUs each attempt has to itself.
        time: The time limit.
        cores: How many cores each attempt has to itself.
        memory: The memory limit.
        disk: The disk limit.
        processes: The limit on processes and threads.
        log_size: The limit on printed output.
        hint: Whether to tell the agent a research task's withheld idea.
        instance: A secret from which a fresh instance of each task is made. It is never stored.
        env: Environment variables for the agent. They are stored in the plan.
        secrets: Names of host variables to pass to the agent. Their values are masked in all that is stored.
        model: The agent's model, as `PROVIDER/NAME`.
        second_model: Another model that the agent may call.
        extra_models: More models, as `{ALIAS: "PROVIDER/NAME"}`. A request that names an alias gets its model.
        reasoning_effort: How hard `model` thinks: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. By
            default the agent decides, or else the provider.
        price: The model's price in dollars per million tokens, as `"IN,OUT"` or as numbers.
        second_price: The second model's price.
        extra_prices: The prices of extra models, by alias.
        budget: The dollar limit of each attempt.
        run_budget: The dollar limit of the whole run.
        steps: The limit on each attempt's model calls.
        translate: Whether to translate requests in other APIs to the provider's.
        otel: Whether to send each model call as an OpenTelemetry span.
        network: `none`, `allowlist` or `open`.
        allow: The hosts that an attempt may reach.
        tools: Research tools for the agent: `web_search` or `papers`.
        cutoff: The latest publication date that those tools show.
        weights: Pretrained weights for the agent, each a folder or a Hugging Face id.
        judges: Models that judge each attempt after the run.
        judge_budget: The dollar limit of the judges.
        judge_price: The judges' price, as for `price`.

    Returns:
        The run. A failed agent does not raise: each attempt says how it ended. If the run is not `complete`,
        `resume` continues it.

    Raises:
        ProctorError: An argument, a task or the agent is not valid, this machine cannot run them, or the judges
            could not finish.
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
    """Reads an attempt's model calls, each with its whole request and reply.

    Args:
        attempt: An attempt or its folder.

    Returns:
        The calls of all its tries, oldest first.

    Raises:
        ProctorError: The folder is not an attempt, or its events are damaged or too large to hold in memory.
    """
    folder = attempt.path if isinstance(attempt, Attempt) else Path(attempt)
    if not isinstance(attempt, Attempt) and not try_folders(folder):
        raise ProctorError(f"{folder} is not an attempt. Give a folder such as RUN/attempts/<task>/<seed>.")
    try:
        return list(calls_of(folder))
    except SHAPE_ERRORS:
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

    Args:
        run: A run or its folder.
        jobs: How many attempts to run at once. By default, as the run began.
        executor: Where they run. By default, as the run began.
        instance: The secret of the run's fresh instance, which must be given again.
        run_budget: A new dollar limit for the whole run. It includes what the run has spent.
        secrets: Names of host variables for the secrets that the run was first given in another way. Those that
            it was given by name are read from the same variables again.

    Returns:
        The run, with all its attempts.

    Raises:
        ProctorError: The folder is not a run, another process is running it, a task or a plugin has changed, or a
            secret is missing.
    """
    path = run.path if isinstance(run, Run) else run
    names = RunConfig.among({"secrets": secrets}).secrets
    resumed = resume_run(path, jobs=jobs, secret=instance, executor_name=executor, run_budget=run_budget, secrets=names)
    return with_fixed_grades([resumed])[0]


@os_errors_explained()
def merge(
    shards: str | os.PathLike[str] | Iterable[Run | str | os.PathLike[str]], *, out: str | os.PathLike[str]
) -> Run:
    """Copies the shards of a run into one new run. The shards stay as they are.

    Args:
        shards: The shards, as runs or folders. A folder that holds shards stands for them all.
        out: The folder of the new run. It must be empty, or not exist.

    Returns:
        The whole run.

    Raises:
        ProctorError: A shard is missing, repeated or still running, the shards ran under different conditions,
            or `out` is in use.
    """
    given = [shards] if isinstance(shards, str | os.PathLike) else shards
    merged = merge_shards(find_runs(each.path if isinstance(each, Run) else each for each in given), Path(out))
    return with_fixed_grades([merged])[0]
