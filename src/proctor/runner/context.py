"""What the attempts of a run share."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from proctor.core.masking import Masker
from proctor.gateway.addresses import Address
from proctor.gateway.budget import Budget, Meter
from proctor.gateway.network_options import SERVICES
from proctor.gateway.observers import Observer
from proctor.gateway.run_models import RunModels
from proctor.gateway.server import Gateway, Handler
from proctor.gateway.types import Recorder
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Ended
from proctor.sandbox.environments import Environment
from proctor.sandbox.gpus import GpuPool
from proctor.sandbox.protocol import Accept, Sandbox
from proctor.tasks.task import Task, TaskData

_SHORTEST_REAL_KEY = 16

Remote = Callable[[Recorder], Accept]
"""Lets a person or a program on the host act as the agent: it takes the connection that the sandbox makes."""


class ReplayBackend(Protocol):
    """Answers a try's model and research calls in place of the outside world, which it then cannot reach at all."""

    def routes(self, meter: Meter, seconds: Callable[[], float], halt: Callable[[Ended, str], None]) -> Handler:
        """Is called on the gateway's event loop. `seconds` gives the time that the try has used."""


@dataclass(frozen=True)
class ReadyTask:
    """A planned task, with all that its attempts need on this machine."""

    planned: PlannedTask
    task: Task
    data: TaskData
    environment: Environment
    """Not built, where the user's own image takes its place."""

    @property
    def size_limit(self) -> int:
        """The most bytes that are collected of the file in /home/submission."""
        return self.task.kind.size_limit(self.data)


@dataclass(frozen=True)
class RunResources:
    """What a plan names, made ready on this machine."""

    sandbox: Sandbox
    tasks: Mapping[str, ReadyTask]
    agent_environment: Environment | None
    weights: Mapping[str, Path]
    models: RunModels | None
    telemetry: Observer | None
    gpus: GpuPool
    image: str | None
    """The digest of the user's own."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the agent's secret variables. They are held in memory alone."""

    @cached_property
    def masker(self) -> Masker:
        """Masks the agent's secrets and the host's own keys."""
        keys = [route.endpoint.key for route in (self.models.first, self.models.second)] if self.models else []
        keys += [service.key for service in SERVICES.values()]
        # The key of a local server is often a common word, which may stand in a prediction.
        return Masker([*self.secrets.values(), *(key for key in keys if len(key) >= _SHORTEST_REAL_KEY)])

    def image_for(self, environment: Environment) -> str | None:
        return self.image or self.sandbox.image(environment, self.agent_environment)

    def cost(self, dollars: float) -> float | None:
        """Metered dollars as they are reported: unknown if any model's price is."""
        return round(dollars, 12) if not self.models or self.models.knows_prices else None


@dataclass(frozen=True)
class Node:
    """The machine of a cluster on which an attempt runs."""

    id: str
    cluster: Callable[[], Collection[Address]]
    """The addresses of all its nodes, which no sandbox may reach."""


@dataclass(frozen=True)
class Context:
    run: Path
    plan: Plan
    plan_digest: str
    equipment: RunResources
    gateway: Gateway
    stop: threading.Event
    remote: Remote | None
    stand_in: ReplayBackend | None = None
    node: Node | None = None
    run_dollars: Budget = field(default_factory=Budget)
    """The run's budget, and what has been spent of it."""
