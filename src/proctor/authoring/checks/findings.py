"""The results of checking a task."""

from typing import Literal

from proctor.core.schemas import Model
from proctor.tasks.anchors import Anchors

Status = Literal["ok", "warning", "failed", "leak", "unread", "skipped"]


class CheckFinding(Model):
    check: str
    status: Status
    detail: str


class TaskCheck(Model):
    task: str
    passed: bool
    """False after a leak or a failure, and also if a file could not be scanned."""
    problems: list[str]
    """The details of its leaks and failures, and of what could not be scanned."""
    unread: dict[str, str] = {}
    """By name, why a file that the agent is given could not be scanned."""
    media_files: int = 0
    """How many images, sounds and videos were scanned only for their names, sizes, times and tags."""
    warnings: list[str]
    findings: list[CheckFinding]
    anchors: Anchors
    """The anchors as this check measured them."""


def found(check: str, status: Status, detail: str) -> CheckFinding:
    return CheckFinding(check=check, status=status, detail=detail)
