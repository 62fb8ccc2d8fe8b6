"""Agent folders that were written for another harness, and run in an image of their own."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from proctor.core.registry import Registry

if TYPE_CHECKING:
    from proctor.agents.agent import Agent
    from proctor.core.config import RunConfig
    from proctor.records.plan import Plan
    from proctor.sandbox.limits import Limits
    from proctor.sandbox.protocol import Job


class ForeignAgent(Protocol):
    """What such a folder asks of a run."""

    @property
    def format(self) -> str:
        """The name under which its `AgentFormat` is registered."""

    @property
    def id(self) -> str:
        """Which of the folder's agents it is."""

    @property
    def secrets(self) -> Sequence[str]:
        """The variables that it declares as secrets."""

    def options(self, options: "RunConfig") -> "RunConfig":
        """Returns the run's options with what the agent needs. Raises ProctorError if it cannot run with them."""

    def limits(self, limits: "Limits", options: "RunConfig") -> "Limits":
        """Returns a task's limits, lowered where the agent gives itself less."""

    def image(self, context: Path, prebuilt: str | None) -> str:
        """Returns the digest of its image, built from `context`, a copy of its folder, or from the image `prebuilt`."""

    def warnings(self, limits: "Sequence[Limits]", route: Callable[[str], str] | None) -> list[str]:
        """Returns where the run differs from what it expects. `route` gives the PROVIDER/NAME that serves a model."""


class AgentFormat(Protocol):
    """Reads and starts the agents of one harness. It is registered under `proctor.agent_formats`."""

    def read(self, folder: Path, agent_id: str | None) -> "Agent | None":
        """Returns the agent in `folder`, or None if that has another format. Raises ProctorError for a mistake."""

    def adapt(self, job: "Job", plan: "Plan", obfuscated: str) -> "Job":
        """Returns the job as such an agent expects it. `obfuscated` are instructions that do not name the task."""


AGENT_FORMATS = Registry[AgentFormat]("agent format", "proctor.agent_formats")
