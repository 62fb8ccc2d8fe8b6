"""Preparing what a run needs on this machine: tasks, environments, images and weights."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.agents.weights import find_staged, stage_weights
from proctor.core.config import OPTIONS, RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder
from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.core.text import quoted
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.network.options import check_keys
from proctor.gateway.observers import OBSERVERS, Observer
from proctor.grading.anchors.measure import fresh_instance
from proctor.grading.medal_checks import checked_trivial
from proctor.grading.programs.skills import grading_environments
from proctor.records.folder import AGENT
from proctor.records.layout import CODE
from proctor.records.local_tasks import graded_facts
from proctor.records.plan import Install, Plan, PlannedTask, PlannedWeights
from proctor.runner.context import ReadyTask, RunResources
from proctor.sandbox.environments import Environment, ensure_environment, find_environment
from proctor.sandbox.gpus import GpuPool
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import load_origin
from proctor.tasks.data_source import data_source
from proctor.tasks.instances import STANDARD, choose_instance
from proctor.tasks.preparation import prepare_in_parallel, prepare_task
from proctor.tasks.starter import shown_modules
from proctor.tasks.task import Task

_log = logging.getLogger(__name__)

_DESCRIPTIVE = ("title", "date", "problem_type", "modality", "domain", "skills", "complexity")


def make_ready(
    task: Task, limits: Limits, sandbox: Sandbox, options: RunConfig, *, has_image: bool = False
) -> ReadyTask:
    """Builds the task's environment and prepares its data, unless they are cached.

    An agent that `has_image` needs no environment.
    """
    _log.info("Making %s ready", task.id)
    name = options.environment or task.config.environment
    is_replaced = options.image or has_image
    environment = find_environment(name) if is_replaced else ensure_environment(name, sandbox.python())
    for other in grading_environments(task):
        sandbox.image(ensure_environment(other, sandbox.python()))
    shown_modules(task)  # refuses a grade.py that would show prepare.py
    data = prepare_task(task, sandbox)
    checked_trivial(task, data, sandbox)  # refuses a leaderboard that does not fit the data
    planned = PlannedTask(
        **{name: getattr(task.config, name) for name in _DESCRIPTIVE},
        **graded_facts(task, data, sandbox),
        id=task.id,
        instance=task.instance_name,
        parent=task.parent.id if task.parent else None,
        data_source=data_source(task),
        family=task.config.family,
        environment=environment.name,
        limits=limits,
        category=task.category,
        kind=task.config.submission.kind,
        submission=_submission_path(task),
        hinted=options.hint and bool(task.hint),
    )
    return ReadyTask(planned, task, data, environment)


def make_all_ready(
    tasks: Sequence[Task], limits: Mapping[str, Limits], sandbox: Sandbox, options: RunConfig, *, has_image: bool
) -> dict[str, ReadyTask]:
    """Makes the tasks ready in parallel, and returns them by id."""

    def ready(task: Task, stoppable: Sandbox) -> ReadyTask:
        return make_ready(task, limits[task.id], stoppable, options, has_image=has_image)

    return {each.task.id: each for each in prepare_in_parallel(ready, tasks, sandbox)}


def ready_as_planned(task: Task, plan: Plan, planned: PlannedTask, sandbox: Sandbox) -> ReadyTask:
    """Makes a task ready with the limits, environment and hint that a stored plan gave it."""
    options = RunConfig(image=plan.image, environment=None if plan.image else planned.environment, hint=planned.hinted)
    return make_ready(task, planned.limits, sandbox, options, has_image=bool(plan.agent.image))


def _submission_path(task: Task) -> str | None:
    """Returns the graded path for a plugin's task kind. The plan stores it, since a reader may lack the plugin."""
    if task.config.submission.kind in ("table", "program"):
        return None
    return CODE if task.grades_folder else task.graded_file


def agent_image(agent: Agent, options: RunConfig, keep_out: Iterable[Path]) -> str | None:
    """Returns the digest of the image that takes the place of the tasks' environments, if there is one."""
    if not agent.foreign:
        return image_digest(options.image)
    with scratch() as folder:
        agent.copy_files(folder / "context", Masker(), keep_out)
        return agent.foreign.image(folder / "context", options.image)


def install_agent(name: str, folder: Path | None, install: Install | None, sandbox: Sandbox) -> Environment | None:
    if not (folder and install):
        return None
    from proctor.agents.installation import ensure_agent_environment

    return ensure_agent_environment(name, folder, install, sandbox.python(install.python))


def checked_sandbox(options: RunConfig) -> Sandbox:
    """Returns the sandbox that the options choose, once it is known to work."""
    sandbox = choose_sandbox(options.sandbox, options.base_image, options.image)
    sandbox.check()
    return sandbox


def image_digest(name: str | None) -> str | None:
    if not name:
        return None
    from proctor.sandbox.docker.images import inspect

    return inspect(name).digest


def stage(origins: Sequence[str]) -> tuple[list[PlannedWeights], dict[str, Path]]:
    """Stages pretrained weights, and returns them as the plan names them, and their folders by name."""
    staged = [stage_weights(origin) for origin in origins]
    folders = {weights.name: weights.folder for weights in staged}
    if len(folders) < len(staged):
        raise ProctorError("Two of --weights have the same name. Name each once, or rename a folder.")
    return [PlannedWeights(name=each.name, origin=each.origin, digest=each.digest) for each in staged], folders


def start_telemetry(wanted: bool) -> Observer | None:
    return OBSERVERS.get("otel")() if wanted else None


def build_images(resources: RunResources) -> None:
    sandbox = resources.sandbox
    for each in resources.tasks.values():
        resources.image_for(each.environment)
        for name in each.task.source.environments(each.task):
            sandbox.image(ensure_environment(name, sandbox.python()))


def restore_resources(
    run: Path,
    plan: Plan,
    tasks: Mapping[str, PlannedTask],
    secret: str | None,
    sandbox: Sandbox,
    gpus: GpuPool,
    secrets: dict[str, str],
) -> RunResources:
    """Prepares the resources of a stored plan again. Raises ProctorError if any differs from what was planned."""
    from proctor.sandbox.docker.images import is_local_image, is_same_image

    def require(holds: bool, what: str) -> None:
        if not holds:
            raise ProctorError(
                f"{what} has changed since this run began (with Proctor {plan.proctor_version}). "
                "Restore it to resume, or start a new run."
            )

    if unknown := sorted(plan.options.keys() - OPTIONS.keys()):
        raise ProctorError(f"{run} has the option {quoted(unknown[0])} of Proctor {plan.proctor_version}. Use that.")
    require(sandbox.isolates == plan.is_isolated, f"The isolation of the sandbox '{sandbox.name}'")
    require(hash_folder(run / AGENT) == plan.agent.digest, str(run / AGENT))
    check_keys(plan.network)
    models = RunModels(plan.models) if plan.models else None
    # Another build could install other versions, so a run that is resumed makes none.
    if plan.agent.image and not is_local_image(plan.agent.image):
        raise ProctorError(
            f"The agent's image {plan.agent.image} is not on this machine. Bring it back with `docker load`, "
            "or start a new run."
        )
    loaded = []
    for task in tasks.values():
        instance = None if task.instance == STANDARD else choose_instance(secret)
        if task.instance != (instance.name if instance else STANDARD):
            raise ProctorError(f"{run} is on a fresh instance. Give --instance the secret that it began with.")
        current = load_origin(task.origin)
        if current.is_built_in and current.version != task.version:
            raise ProctorError(
                f"The task '{task.id}' is now version {current.version}, and this run began on version {task.version}. "
                f"Resume it with Proctor {plan.proctor_version}, or start a new run."
            )
        loaded.append(fresh_instance(current, instance, sandbox))
        require((loaded[-1].id, loaded[-1].digest) == (task.id, task.digest), f"The definition of task '{task.id}'")

    def make(task: Task, stoppable: Sandbox) -> ReadyTask:
        return ready_as_planned(task, plan, tasks[task.id], stoppable)

    ready = dict(zip(tasks, prepare_in_parallel(make, loaded, sandbox), strict=True))
    for task in tasks.values():
        again = ready[task.id]
        if task.upstream and again.planned.upstream:
            require(again.planned.upstream.packages == task.upstream.packages, "The upstream environment")
        require(again.planned.data_digest == task.data_digest, f"The data of task '{task.id}'")
        require(
            again.environment.digest == plan.environments[task.environment].digest, f"The environment of '{task.id}'"
        )
    folders = {each.name: folder for each in plan.weights if (folder := find_staged(each.digest))}
    lacking = [each for each in plan.weights if each.name not in folders]
    weights, staged = stage([each.origin for each in lacking])
    require(weights == lacking, "A folder of --weights")
    folders |= staged
    agent_environment = install_agent(plan.agent.name, run / AGENT, plan.agent.install, sandbox)
    telemetry, image = start_telemetry(plan.otel), image_digest(plan.agent.image or plan.image)
    resources = RunResources(sandbox, ready, agent_environment, folders, models, telemetry, gpus, image, secrets)
    for each in ready.values():
        planned = plan.environments[each.environment.name].image
        require(
            is_same_image(resources.image_for(each.environment), planned), f"The image of '{each.task.id}' ({planned})"
        )
    return resources
