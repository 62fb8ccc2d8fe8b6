"""The state that the attempts of a run share, and the state of one try."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from proctor.core.masking import Masker
from proctor.gateway.budget import Budget, Meter
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.network.addresses import Address
from proctor.gateway.network.options import SERVICES
from proctor.gateway.observers import Observer
from proctor.gateway.server import Gateway, Handler
from proctor.records.events import EventLog
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Ended
from proctor.sandbox.environments import Environment
from proctor.sandbox.gpus import GpuPool
from proctor.sandbox.protocol import Accept, Sandbox
from proctor.tasks.task import Task, TaskData

_SHORTEST_REAL_KEY = 16

SessionPort = Callable[[EventLog], Accept]
"""Lets a person or a program on the host act as the agent. Given the try's log, it accepts the sandbox's connection."""


class ReplayBackend(Protocol):
    """Answers a try's model and research calls from a recording. The try then has no network at all."""

    last_refusal: str | None
    """The provider's reason, if the last answer that was played was a refusal."""

    def routes(self, meter: Meter, seconds: Callable[[], float], halt: Callable[[Ended, str], None]) -> Handler:
        """Returns the gateway's handler, on its event loop. `seconds` gives the time that the try has used."""


@dataclass(frozen=True)
class ReadyTask:
    """A planned task, with all that its attempts need on this machine."""

    planned: PlannedTask
    task: Task
    data: TaskData
    environment: Environment
    """It is not built if an image takes its place."""

    @property
    def size_limit(self) -> int:
        """The most bytes that are collected of the file in /home/submission."""
        return self.task.kind.size_limit(self.data)


@dataclass(frozen=True)
class RunResources:
    """Everything that a plan names, prepared on this machine."""

    sandbox: Sandbox
    tasks: Mapping[str, ReadyTask]
    agent_environment: Environment | None
    weights: Mapping[str, Path]
    models: RunModels | None
    telemetry: Observer | None
    gpus: GpuPool
    image: str | None
    """The digest of the image that takes the place of the tasks' environments, if there is one."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the agent's secret variables. They are held in memory alone."""

    @cached_property
    def masker(self) -> Masker:
        """Masks the agent's secrets and the host's own keys."""
        keys = [key for route in self.models.routes for key in route.endpoint.secrets] if self.models else []
        keys += [service.key for service in SERVICES.values()]
        # The key of a local server is often a common word, which may occur in a prediction.
        return Masker([*self.secrets.values(), *(key for key in keys if len(key) >= _SHORTEST_REAL_KEY)])

    def image_for(self, environment: Environment) -> str | None:
        return self.image or self.sandbox.image(environment, self.agent_environment)

    def cost(self, dollars: float) -> float | None:
        """Returns metered dollars as they are reported: None if any model's price is unknown."""
        return round(dollars, 12) if not self.models or self.models.knows_prices else None


@dataclass(frozen=True)
class Node:
    """The machine of a cluster on which an attempt runs."""

    id: str
    cluster: Callable[[], Collection[Address]]
    """The addresses of all its nodes, which no sandbox may reach."""


@dataclass(frozen=True)
class RunContext:
    """A run in progress, as an executor is given it."""

    run: Path
    """The run's folder."""
    plan: Plan
    plan_digest: str
    """The hash of plan.json, from which each log's hash chain starts."""
    resources: RunResources
    gateway: Gateway
    stop: threading.Event
    """Is set when the run must stop, as on Ctrl-C."""
    session: SessionPort | None = None
    replay: ReplayBackend | None = None
    node: Node | None = None
    funds: Budget = field(default_factory=Budget)
    """The run's budget, and what has been spent of it."""


@dataclass(frozen=True)
class Try:
    """One try at an attempt, while it is run and graded."""

    context: RunContext
    ready: ReadyTask
    seed: int
    folder: Path
    events: EventLog
    cores: list[int]
    sandbox: Sandbox
    """The run's sandbox, with every job pinned to `cores`."""
    withheld_code: Path | None
    """A temporary folder for the agent's code, if that is graded but must not be kept with the run."""

    def __str__(self) -> str:
        return f"{self.ready.task.id}, seed {self.seed}"
