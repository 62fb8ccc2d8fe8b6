"""Where a task from another benchmark came from, and how far its scores can be trusted."""

from typing import Literal

from proctor.core.schemas import Model
from proctor.tasks.names import Name
from proctor.tasks.sources import CATALOG_SOURCE, TASK_SOURCES, TaskSource

TABLE_FILE = "submission.csv"

Trust = Literal["verified", "unverified", "self-reported"]
"""Unverified: submitted code ran beside the answers. Self-reported: the grader read figures that the agent wrote."""


class Provenance(Model):
    """What a plan records of an upstream task."""

    benchmark: str
    name: str
    commit: str | None
    modified: bool | None
    leak: str | None = None
    trust: Trust = "verified"
    file: Name = TABLE_FILE
    packages: dict[str, str] = {}
    """The versions that its grader's score depends on."""

    @property
    def source(self) -> TaskSource:
        """The source of its benchmark. If that is not installed, the catalogue, which knows nothing of it."""
        return TASK_SOURCES.find(self.benchmark) or TASK_SOURCES.get(CATALOG_SOURCE)

    @property
    def known_issue(self) -> str | None:
        """A known fault of the task other than a leak. It is looked up, not stored, so older runs have it too."""
        return self.source.known_issue(self.name)

    @property
    def caveats(self) -> list[str]:
        """The task's known leak and known issue, as sentences that name it."""
        known = {"leak": self.leak, "issue": self.known_issue}
        return [f"{self.benchmark}/{self.name} has a known {kind}. {text}" for kind, text in known.items() if text]
