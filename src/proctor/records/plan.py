"""plan.json: what a run was asked to do, resolved, and written before its first attempt."""

import datetime
import platform
from collections.abc import Iterator, Sequence
from typing import Any

import psutil
from pydantic import Field, JsonValue

from proctor.core.config import OPTIONS
from proctor.core.registry import Plugin
from proctor.core.schemas import Model, Record, Settings
from proctor.core.threads import usable_cores
from proctor.metrics.metric import Direction
from proctor.records.access import ModelAccess, Network
from proctor.records.layout import CODE, SUBMISSION
from proctor.records.processors import identify_processor
from proctor.records.shards import Shard
from proctor.sandbox.gpus import Gpu
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.tasks.anchors import Anchors
from proctor.tasks.config import LeaderboardKind
from proctor.tasks.gaps import Gap, GapScale
from proctor.tasks.instances import STANDARD
from proctor.tasks.leaderboard import Standings
from proctor.tasks.names import TaskId
from proctor.tasks.provenance import Provenance, Trust

FIRST_AGENT_FORMAT = "mle-bench"
"""What a stored plan means by `mlebench_id` without a `format`."""


class Install(Settings):
    """An environment of the agent's own, from the requirements.txt in its folder."""

    python: str | None = None
    """The versions that will do, such as `>=3.12`; by default the one that runs Proctor."""
    remove: list[str] = []
    """Patterns under site-packages: bundled data sets."""


class PlannedAgent(Model):
    name: str
    command: str
    resume: str | None = None
    env: dict[str, str]
    secrets: list[str] = []
    """The names of further variables, whose values are never stored."""
    digest: str
    """The hash of its files, which the run folder keeps under `agent`."""
    gets_solutions: bool
    remote: bool = False
    """Whether a person or a program on the host gave the commands."""
    submits: list[str] = ["table", "program"]
    install: Install | None = None
    packages: dict[str, str] = {}
    """The versions of the packages in its own environment."""
    mlebench_id: str | None = None
    """Its id in its own format, if it was written for another harness."""
    image: str | None = None
    """The digest of the image that was built for such an agent."""
    format: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The name of that format. See `format_name`."""

    @property
    def format_name(self) -> str | None:
        """The `AgentFormat` that starts it, if any. Earlier releases had only one, and did not store its name."""
        return self.format or (FIRST_AGENT_FORMAT if self.mlebench_id else None)


class PlannedWeights(Model):
    name: str
    origin: str
    digest: str


class PlannedTask(Model):
    id: TaskId
    version: int
    title: str = ""
    date: datetime.date | None = None
    origin: str
    """Its catalogue id, or its folder."""
    digest: str
    data_digest: str
    instance: str = STANDARD
    parent: str | None = None
    data_source: str | None = None
    """Tasks that share it are scored on the same data. None in a run from before it was recorded."""
    family: str | None = Field(default=None, exclude_if=lambda family: family is None)
    """The name that it shares with related tasks. Stored only if it has one."""
    environment: str
    limits: Limits
    metric: str
    direction: Direction
    anchors: Anchors
    scale: GapScale = Field(default="linear", exclude_if=lambda scale: scale == "linear")
    """The scale of its `gap_closed`. Stored only if it is `log`."""
    leaderboard: LeaderboardKind | None
    standings: Standings | None = None
    category: str | None = None
    problem_type: str | None
    modality: str | None
    domain: str | None
    skills: list[str]
    complexity: str | None
    kind: str = "table"
    subtasks: list[str] = []
    checked_skills: list[str] = []
    """The skills that its checks grade."""
    hinted: bool = False
    """Whether the agent is given the withheld idea."""
    upstream: Provenance | None = None
    submission: str | None = Field(
        default=None, pattern=r"^(code|submission/[A-Za-z0-9][A-Za-z0-9._-]*)$", exclude_if=lambda path: path is None
    )
    """What is graded, as a path in the attempt's folder. Stored only for a kind other than table and program."""
    plugins: list[Plugin] = Field(default=[], exclude_if=lambda plugins: not plugins)
    """Other packages' task sources, task kinds and metrics that it uses. Stored only if there are any."""

    @property
    def gap(self) -> Gap | None:
        """The gap that `gap_closed` measures, if it has one. A program's is that of its primary sub-task."""
        return self.anchors.gap(self.direction, self.scale, is_subtask=bool(self.subtasks))

    @property
    def grades_folder(self) -> bool:
        """Whether the agent's code folder is the submission."""
        return self.kind == "program" or self.submission == CODE

    @property
    def graded_file(self) -> str:
        """The path of the submitted file, in a sandbox's home and in an attempt's folder."""
        if self.submission and not self.grades_folder:
            return self.submission
        return f"submission/{self.upstream.file}" if self.upstream else SUBMISSION

    @property
    def trust(self) -> Trust:
        return self.upstream.trust if self.upstream else "verified"

    @property
    def leak(self) -> str | None:
        return self.upstream.leak if self.upstream else None


class PlannedEnvironment(Model):
    digest: str
    python: str
    packages: dict[str, str]
    image: str | None = None
    """The digest of the image that attempts run in."""
    speed_matters: bool = Field(default=False, exclude_if=lambda matters: not matters)
    """Whether scores in it depend on the processor. Stored only if so."""


class Hardware(Model):
    system: str
    processor: str
    cores: int
    memory: int
    gpus: list[str] = []
    """The names of the GPUs that its attempts may be given."""


class ResourceRequest(Model):
    """What is set aside for one attempt."""

    cores: int = Field(ge=1)
    memory: int = Field(ge=1)


class ToolBudgets(Model):
    """The dollar limits of a run that has research tools and no model."""

    budget: float | None = None
    run_budget: float | None = None


class Imported(Model):
    """Marks a run that was read from another harness's grading reports. Of its conditions nothing is known."""

    benchmark: str
    reports: list[str]
    """The SHA-256 of each report, in the order in which they were read."""


class Plan(Record):
    schema_version: int = Field(default=4, alias="schema")
    """The format of the whole run. One of an earlier format is read as it is, with defaults for the fields it lacks."""
    id: str = Field(pattern=r"^[0-9a-f]+$")
    created: datetime.datetime
    proctor_version: str
    agent: PlannedAgent
    unnamed_secrets: list[str] = []
    """Those of the agent's secrets that were found in its settings, and did not come from the host's variables."""
    tasks: list[PlannedTask]
    seeds: int = Field(ge=1)
    first_seed: int = 0
    jobs: int
    needs: dict[str, ResourceRequest] = {}
    """What is set aside for an attempt at each task. Empty in an imported run."""
    shares_cores: bool = False
    """Whether there were more attempts at once than cores."""
    executor: str = "local"
    shard: Shard | None = None
    merged: list[str] = []
    """The SHA-256 of each shard's plan, if this run was made by merging them."""
    gpus: int = 0
    """How many GPUs each attempt has to itself."""
    sandbox: str
    isolated: bool | None = Field(default=None, exclude_if=lambda isolated: isolated is None)
    """Whether a plugin's sandbox isolates. Of a built-in one the name says so; read `is_isolated`."""
    base_image: str | None = None
    base_image_digest: str | None = None
    """None where attempts run in no image that was built on the base."""
    image: str | None = None
    """The user's own image, in place of the tasks' environments."""
    network: Network
    models: ModelAccess | None = None
    tool_budgets: ToolBudgets | None = None
    weights: list[PlannedWeights] = []
    otel: bool = False
    warnings: list[str] = []
    """What a reader of its scores should know."""
    enforcement: dict[Limit, Enforcement]
    environments: dict[str, PlannedEnvironment]
    hardware: Hardware
    imported: Imported | None = None
    plugins: list[Plugin] = Field(default=[], exclude_if=lambda plugins: not plugins)
    """Other packages' sandbox, executor, providers and agent format that it uses. Stored only if there are any."""
    options: dict[str, JsonValue] = Field(default={}, exclude_if=lambda options: not options)
    """The conditions that have no field of their own, where they are not the default. Read one with `option`."""

    def option(self, name: str) -> Any:
        """Returns the value of an option of `RunConfig` that has no field of its own here, as JSON holds it."""
        return self.options.get(name, OPTIONS[name].default)

    @property
    def scoring_plugins(self) -> list[Plugin]:
        """The run's plugins that can change a score: all but the executor, which only says where attempts run."""
        return [each for each in self.plugins if each.group != "proctor.executors"]

    @property
    def seed_numbers(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def size(self) -> int:
        """The attempts of the whole run, of which a shard has only some."""
        return self.seeds * len(self.shard.tasks if self.shard and self.tasks else self.tasks)

    def attempts(self) -> Iterator[tuple[PlannedTask, int]]:
        """Yields each task and seed, seed by seed, so that a run which is cut short has whole seeds."""
        if not self.shard:
            return ((task, seed) for seed in self.seed_numbers for task in self.tasks)
        tasks = {task.id: task for task in self.tasks}
        return ((tasks[name], self.first_seed + at) for name, at in self.shard.places(self.seeds) if name in tasks)

    def attempts_by_task(self) -> list[tuple[PlannedTask, int]]:
        places = {task.id: place for place, task in enumerate(self.tasks)}
        return sorted(self.attempts(), key=lambda attempt: places[attempt[0].id])

    @property
    def budget(self) -> float | None:
        """Dollars for each attempt, for its models and research tools together."""
        budgets = self.models or self.tool_budgets
        return budgets.budget if budgets else None

    @property
    def run_budget(self) -> float | None:
        """Dollars for the attempts of this plan together, as the run began."""
        budgets = self.models or self.tool_budgets
        return self.share_of(budgets.run_budget if budgets else None)

    def share_of(self, whole: float | None) -> float | None:
        """Returns a shard's part of a budget, by its number of attempts: shards cannot see each other's spending."""
        if not (whole and self.shard):
            return whole
        return whole * len(self.shard.places(self.seeds)) / self.size

    def withholds_code(self, task: PlannedTask) -> bool:
        """Whether the code is graded but not kept, as the reference agent's is: no solution may leave with a run."""
        return self.agent.gets_solutions and (task.grades_folder or bool(task.checked_skills))

    def speed_matters(self, task: PlannedTask) -> bool:
        """Whether the task's environment says that scores depend on the processor."""
        return task.environment in self.environments and self.environments[task.environment].speed_matters

    def cores_for(self, task: str) -> int:
        return self.needs[task].cores if task in self.needs else 1

    @property
    def is_isolated(self) -> bool:
        """Whether agents were kept from the host. For a built-in sandbox, its name says so."""
        return self.isolated is not False and self.sandbox != "none"

    @property
    def unranked_because(self) -> list[str]:
        trusts = {task.trust for task in self.tasks}
        reasons = {
            "the agent was given the solutions": self.agent.gets_solutions,
            "it ran without a sandbox": not self.is_isolated,
            "it was imported, so its results are self-reported": self.imported is not None,
            "its results are not verified, since submitted code ran beside the answers": "unverified" in trusts,
            "its results are self-reported, since the grader reads what the agent wrote": "self-reported" in trusts,
        }
        return [reason for reason, holds in reasons.items() if holds]


def this_hardware(gpus: Sequence[Gpu] = ()) -> Hardware:
    return Hardware(
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        processor=identify_processor().name,
        cores=usable_cores(),
        memory=psutil.virtual_memory().total,
        gpus=[gpu.name for gpu in gpus],
    )
