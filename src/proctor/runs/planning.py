"""From a request to a plan, and from a stored plan back to its tasks."""

import os
import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from proctor.agents.agent import Agent, Variables
from proctor.base.errors import ProctorError
from proctor.base.records import list_mistakes
from proctor.runs.plan import Plan, PlannedAgent, PlannedEnvironment, PlannedTask, this_hardware
from proctor.runs.workspace import ReadyTask
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import load_task
from proctor.tasks.preparation import prepare_task
from proctor.tasks.task import Task
from proctor.version import __version__


def limits_for(task: Task, overrides: Mapping[str, object]) -> Limits:
    """The task's own limits, but for those that the user has set."""
    chosen = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Limits.model_validate({**dict(task.limits), **chosen})
    except ValidationError as error:
        raise ProctorError(f"A limit is wrong:\n{list_mistakes(error)}") from None


def agent_variables(agent: Agent, extra: Mapping[str, str]) -> dict[str, str]:
    try:
        return {**agent.config.env, **TypeAdapter(Variables).validate_python(extra)}
    except ValidationError as error:
        raise ProctorError(f"A variable is wrong; write NAME=VALUE:\n{list_mistakes(error)}") from None


def make_ready(task: Task, limits: Limits, sandbox: Sandbox) -> ReadyTask:
    """Builds the task's environment and prepares its data, unless they are cached."""
    environment = ensure_environment(task.config.environment)
    data = prepare_task(task, sandbox)
    planned = PlannedTask(
        **{name: getattr(task.config, name) for name in ("problem_type", "modality", "domain", "skills", "complexity")},
        id=task.id,
        version=task.version,
        origin=task.origin,
        digest=task.digest,
        data_digest=data.digest,
        environment=environment.name,
        limits=limits,
        metric=task.metric,
        direction=task.direction,
        anchors=task.anchors,
        leaderboard=task.leaderboard_kind,
    )
    return ReadyTask(planned, task, data, environment)


def make_plan(agent: PlannedAgent, tasks: Sequence[ReadyTask], sandbox: Sandbox, *, seeds: int, jobs: int) -> Plan:
    hardware = this_hardware()
    jobs = min(jobs, seeds * len(tasks))
    return Plan(
        id=os.urandom(8).hex(),
        created=datetime.now(UTC),
        proctor_version=__version__,
        agent=agent,
        tasks=[ready.planned for ready in tasks],
        seeds=seeds,
        jobs=jobs,
        threads=max(1, hardware.cores // jobs),
        sandbox=sandbox.name,
        network="host" if sandbox.name == "none" else "none",
        enforcement=sandbox.enforcement(),
        environments={
            environment.name: PlannedEnvironment(
                digest=environment.digest, python=platform.python_version(), packages=environment.packages()
            )
            for environment in {ready.environment for ready in tasks}
        },
        hardware=hardware,
    )


def ready_again(plan: Plan, planned: PlannedTask, sandbox: Sandbox) -> ReadyTask:
    """The task of a stored plan. Raises if it has changed, since unlike results must not be pooled."""
    ready = make_ready(load_task(planned.origin), planned.limits, sandbox)
    unchanged = {
        "definition": ready.planned.digest == planned.digest,
        "data": ready.planned.data_digest == planned.data_digest,
        "environment": ready.environment.digest == plan.environments[planned.environment].digest,
    }
    for part, holds in unchanged.items():
        if not holds:
            raise ProctorError(
                f"The {part} of task '{planned.id}' has changed since this run began (with Proctor "
                f"{plan.proctor_version}). Restore it to resume, or start a new run."
            )
    return ready
