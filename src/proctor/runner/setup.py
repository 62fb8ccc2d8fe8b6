"""Making ready what a run needs on this machine, for a new plan or a stored one."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.agents.weights import find_staged, stage_weights
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder
from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.gateway.network_options import check_keys
from proctor.gateway.observers import OBSERVERS, Observer
from proctor.gateway.run_models import RunModels
from proctor.grading.anchors.measure import fresh_instance
from proctor.grading.medal_checks import checked_trivial
from proctor.grading.programs.skills import check_environments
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

_DESCRIPTIVE = ("title", "date", "problem_type", "modality", "domain", "skills", "complexity")


def make_ready(
    task: Task, limits: Limits, sandbox: Sandbox, options: RunConfig, *, has_image: bool = False
) -> ReadyTask:
    """Builds the task's environment and prepares its data, unless they are cached.

    An agent that `has_image` needs no environment.
    """
    name = options.environment or task.config.environment
    is_replaced = options.image or has_image
    environment = find_environment(name) if is_replaced else ensure_environment(name, sandbox.python())
    for other in check_environments(task):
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


def _submission_path(task: Task) -> str | None:
    """Returns what the plan must store of a kind that a reader of the run may not have installed."""
    if task.config.submission.kind in ("table", "program"):
        return None
    return CODE if task.is_program else task.graded_file


def agent_image(agent: Agent, options: RunConfig, keep_out: Iterable[Path]) -> str | None:
    """Returns the digest of the image that takes the place of the tasks' environments, if there is one."""
    if not agent.foreign:
        return own_image(options.image)
    with scratch() as folder:
        agent.copy_files(folder / "context", Masker(), keep_out)
        return agent.foreign.image(folder / "context", options.image)


def install_agent(name: str, folder: Path | None, install: Install | None, sandbox: Sandbox) -> Environment | None:
    if not (folder and install):
        return None
    from proctor.agents.installation import ensure_agent_environment

    return ensure_agent_environment(name, folder, install, sandbox.python(install.python))


def sandbox_for(options: RunConfig) -> Sandbox:
    """Checked, so that it is known to work."""
    sandbox = choose_sandbox(options.sandbox, options.base_image, options.image)
    sandbox.check()
    return sandbox


def own_image(name: str | None) -> str | None:
    """Its digest."""
    if not name:
        return None
    from proctor.sandbox.docker.images import inspect

    return inspect(name).digest


def stage(origins: Sequence[str]) -> tuple[list[PlannedWeights], dict[str, Path]]:
    """Pretrained weights as the plan names them, and their folders by name."""
    staged = [stage_weights(origin) for origin in origins]
    folders = {weights.name: weights.folder for weights in staged}
    if len(folders) < len(staged):
        raise ProctorError("Two of --weights have the same name. Name each once, or rename a folder.")
    return [PlannedWeights(name=each.name, origin=each.origin, digest=each.digest) for each in staged], folders


def start_telemetry(wanted: bool) -> Observer | None:
    return OBSERVERS.get("otel")() if wanted else None


def build_images(equipment: RunResources) -> None:
    sandbox = equipment.sandbox
    for each in equipment.tasks.values():
        equipment.image_for(each.environment)
        for name in each.task.source.environments(each.task):
            sandbox.image(ensure_environment(name, sandbox.python()))


def equip_again(
    run: Path,
    plan: Plan,
    tasks: Iterable[PlannedTask],
    secret: str | None,
    sandbox: Sandbox,
    gpus: GpuPool,
    secrets: dict[str, str],
) -> RunResources:
    """Raises if anything has changed since the plan was made, since unlike results must not be pooled."""
    from proctor.sandbox.docker.images import is_local_image, is_same_image

    def require(holds: bool, what: str) -> None:
        if not holds:
            raise ProctorError(
                f"{what} has changed since this run began (with Proctor {plan.proctor_version}). "
                "Restore it to resume, or start a new run."
            )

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
    ready = {}
    for task in tasks:
        instance = None if task.instance == STANDARD else choose_instance(secret)
        if task.instance != (instance.name if instance else STANDARD):
            raise ProctorError(f"{run} is on a fresh instance. Give --instance the secret that it began with.")
        environment = None if plan.image else task.environment
        options = RunConfig(image=plan.image, environment=environment, hint=task.hinted)
        loaded = fresh_instance(load_origin(task.origin), instance, sandbox)
        ready[task.id] = again = make_ready(loaded, task.limits, sandbox, options, has_image=bool(plan.agent.image))
        require(again.planned.digest == task.digest, f"The definition of task '{task.id}'")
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
    telemetry, image = start_telemetry(plan.otel), own_image(plan.agent.image or plan.image)
    equipment = RunResources(sandbox, ready, agent_environment, folders, models, telemetry, gpus, image, secrets)
    for each in ready.values():
        planned = plan.environments[each.environment.name].image
        require(
            is_same_image(equipment.image_for(each.environment), planned), f"The image of '{each.task.id}' ({planned})"
        )
    return equipment
