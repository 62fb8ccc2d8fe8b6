"""What the driver tells a node about one attempt, and the bundles of files that the node may then fetch."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.paths import CODE, code_beside
from proctor.contrib.ray.transfer import Contents, children, fingerprint
from proctor.core.cache import cached
from proctor.core.catalogs import folders_with
from proctor.core.files import hash_file, hash_value, is_by_product
from proctor.core.home import CATALOG, proctor_home
from proctor.gateway.llm.models import variables_in_use
from proctor.gateway.network.options import SERVICES
from proctor.grading.programs.skills import grading_environments
from proctor.records.access import ChosenModel
from proctor.records.folder import AGENT
from proctor.records.plan import Plan, PlannedTask
from proctor.runner.context import ReadyTask, RunContext
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.task import Task

ATTEMPT, IMAGE = "attempt", "image"
"""The bundles that a node does not keep: what earlier tries left, and the user's image as Docker saves it."""


@dataclass(frozen=True)
class Bundle:
    key: str
    """A hash of what it holds, under which a node keeps it."""
    mark: tuple[str, str] | None = None
    """A file under PROCTOR_HOME, and its hash. Where a node has that very file, the folder around it is the bundle."""


@dataclass(frozen=True)
class AttemptSpec:
    plan: Plan
    plan_digest: str
    planned: PlannedTask
    task: Task
    """The task, with the driver's paths."""
    definitions: list[Bundle]
    """The files that define the task and each of its ancestors."""
    data: Bundle
    agent: Bundle
    weights: dict[str, Bundle]
    environments: Bundle
    """A catalogue of those of its environments that are not built in."""
    image: str | None
    hidden: list[Path]
    """The driver's private paths, which may be on the node's disk too."""
    variables: dict[str, str] = field(repr=False)
    """The driver's variables that the run needs, among them the providers' keys."""
    secrets: dict[str, str] = field(repr=False)
    """The values of the agent's secrets, by name."""
    run_budget: float
    """Dollars, or infinity. `resume` may have raised the plan's."""
    seed: int = 0
    has_worked: tuple[bool, ...] = ()
    """Whether each of the run's models has answered so far."""


@dataclass
class TaskPayload:
    """What the driver has ready to send for any attempt at one task."""

    spec: AttemptSpec
    contents: dict[str, Contents]
    """The files of each bundle, by its key."""


def make_payload(context: RunContext, ready: ReadyTask) -> TaskPayload:
    task, plan, contents = ready.task, context.plan, dict[str, Contents]()

    def bundle(held: Contents, identity: object = None, mark: Path | None = None) -> Bundle:
        # With its names, or an agent without files would be the same bundle as no environments.
        contents[key := hash_value(identity or [sorted(held), fingerprint(held)])[:32]] = held
        is_cached = mark and mark.is_relative_to(proctor_home())
        return Bundle(key, (str(mark.relative_to(proctor_home())), hash_file(mark)) if mark and is_cached else None)

    if task.config.upstream:
        files = find_benchmark(task.config.upstream.benchmark).data_files(task)
        files = {name: path for name, path in files.items() if path.exists() and not is_by_product(path.name)}
        data = bundle(files, [task.config.upstream.name, task.digest, ready.planned.data_digest])
    else:
        folder = ready.data.public.parent
        data = bundle(children(folder), [folder.name, ready.planned.data_digest], folder / "manifest.json")
    digests = {each.name: each.digest for each in plan.weights}
    spec = AttemptSpec(
        plan=plan,
        plan_digest=context.plan_digest,
        planned=next(each for each in plan.tasks if each.id == task.id),
        task=replace(task),  # without what it has worked out and cached
        definitions=[bundle(_definition(each)) for each in task.lineage],
        data=data,
        agent=bundle({AGENT: context.run / AGENT}),
        weights={
            name: bundle(children(files.parent), digests[name], files.with_name("digest"))
            for name, files in context.resources.weights.items()
        },
        environments=bundle(
            _environments({ready.planned.environment, task.config.environment, *grading_environments(task)})
        ),
        image=context.resources.image,
        hidden=[context.run, proctor_home(), *task.secret_paths],
        variables=service_variables(plan, variables_in_use),
        secrets=dict(context.resources.secrets),
        run_budget=context.funds.limit,
    )
    return TaskPayload(spec, contents)


def service_variables(plan: Plan, of_model: Callable[[ChosenModel], list[str]]) -> dict[str, str]:
    """Returns this machine's variables that say how to reach the services that the run uses."""
    models = plan.models.all if plan.models else ()
    names = ["PROCTOR_PATIENCE", *(name for model in models for name in of_model(model))]
    names += [f"{SERVICES[tool].prefix}_{what}" for tool in plan.network.tools for what in ("API_KEY", "BASE_URL")]
    names += [name for name in os.environ if plan.otel and name.startswith("OTEL_")]
    return {name: os.environ[name] for name in names if name in os.environ}


def path_in_bundle(task: Task) -> str:
    return f"tasks/{task.id}"


def saved_image(digest: str) -> Contents:
    from proctor.sandbox.docker.images import save

    folder = proctor_home() / "environments" / f"saved-{hash_value(digest)[:12]}"
    return {IMAGE: cached(folder, lambda partial: save(digest, partial / IMAGE)) / IMAGE}


def _definition(task: Task) -> Contents:
    """Returns the files that define a task, without the data that it was prepared from."""
    raw = {(task.folder / source.path).resolve() for source in task.config.sources if source.path}

    def defines(path: Path) -> bool:
        is_aside = path.name in ("public", "private") or path.name.startswith(".") or path.resolve() in raw
        if isinstance(task, DrawnTask):  # any of its family's files may be read to make it
            return not (path.name.startswith(".") or is_by_product(path.name))
        return not is_aside and (path.is_file() or path.name in ("starter", "solutions"))

    own = children(task.folder, f"{path_in_bundle(task)}/", defines)
    return own | ({CODE: code_beside(task.folder)} if task.config.upstream else {})


def _environments(names: set[str]) -> Contents:
    known = folders_with("environments", "environment.toml")
    return {f"environments/{name}": known[name] for name in names if not known[name].is_relative_to(CATALOG)}
