"""Refusing what cannot work on any machine, before minutes are spent on preparing."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from proctor.agents.agent import Agent, Variables
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.read_limits import MAX_ATTEMPTS
from proctor.core.schemas import list_mistakes
from proctor.gateway.llm.models import key_variables
from proctor.gateway.network.options import choose_network
from proctor.records.access import Network
from proctor.records.secrets import AgentSettings, named_secrets, separate_secrets
from proctor.runner.executor import EXECUTORS
from proctor.sandbox.limits import Limits
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.task import Task


@dataclass(frozen=True)
class RunRequest:
    """What a user asked for, once it has been checked."""

    agent: Agent
    options: RunConfig
    """With what an agent of another harness adds to them."""
    limits: dict[str, Limits]
    network: Network
    settings: AgentSettings
    submits: list[str]
    """The kinds of task that the agent can take."""


def check_request(agent: Agent, tasks: Sequence[Task], options: RunConfig) -> RunRequest:
    EXECUTORS.get(options.executor)
    if options.seeds * len(tasks) > MAX_ATTEMPTS:
        raise ProctorError(f"A run has at most {MAX_ATTEMPTS:,} attempts. Split it with --seeds and --first-seed.")
    limits = {task.id: limits_for(task, options) for task in tasks}
    if agent.foreign:
        options = agent.foreign.options(options)
        limits = {task: agent.foreign.limits(each, options) for task, each in limits.items()}
    try:
        variables = {**agent.config.env, **TypeAdapter(Variables).validate_python(options.env)}
    except ValidationError as error:
        raise ProctorError(f"A variable is wrong; write NAME=VALUE:\n{list_mistakes(error)}") from None
    if options.hint and not any(task.hint for task in tasks):
        raise ProctorError("None of these tasks has a hint.md. Leave out --hint.")
    if options.image and agent.config.install:
        raise ProctorError(f"The agent '{agent.config.name}' has an [install] of its own. Leave out --image.")
    if options.image:
        choose_sandbox(options.sandbox, image=options.image)  # refuses one that runs no images
    for task in tasks:
        if agent.gets_solutions:
            _require_solution(task, variables["SOLUTION"])
        is_elsewhere = options.image or options.environment not in (None, task.config.environment)
        if task.kind.runs_submission and is_elsewhere:
            raise ProctorError(
                f"'{task.id}' takes a program, which is graded in its environment '{task.config.environment}'. "
                "Leave out --image and --environment."
            )
    network = choose_network(options.network, options.allow, options.tools, options.cutoff)
    models = [options.model, options.second_model, *options.extra_models.values()]
    named = named_secrets(options.secrets, key_variables(str(model) for model in models if model))
    declared = agent.foreign.secrets if agent.foreign else ()
    settings = separate_secrets(agent.config.command, agent.config.resume, variables, named, declared)
    every_kind = dict.fromkeys(["table", "program", *(task.config.submission.kind for task in tasks)])
    return RunRequest(agent, options, limits, network, settings, list(agent.config.submits or every_kind))


def _require_solution(task: Task, wanted: str) -> None:
    if not task.solutions:
        raise ProctorError(f"Task '{task.id}' has no solution. Add {task.folder / 'solutions/reference.py'}.")
    found = {path.name.removesuffix(".py") for path in task.solutions.iterdir()}
    if wanted not in found:
        other = next((name for name in ("reference", "record", "baseline") if name in found), None)
        advice = f"Give --env SOLUTION={other}." if other else f"Add it to {task.solutions}."
        raise ProctorError(f"Task '{task.id}' has no solution '{wanted}'. {advice}")


def limits_for(task: Task, options: RunConfig) -> Limits:
    try:
        return Limits.model_validate({**dict(task.limits), **options.limits})
    except ValidationError as error:
        raise ProctorError(f"A limit is wrong:\n{list_mistakes(error)}") from None
