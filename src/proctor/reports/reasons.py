"""Saying why tasks were left out."""

from collections.abc import Mapping

from proctor.core.text import first_few


def by_reason(reasons: Mapping[str, str]) -> list[str]:
    """From the reason of each task to a phrase for each reason, which names its tasks."""
    tasks: dict[str, list[str]] = {}
    for task, reason in reasons.items():
        tasks.setdefault(reason, []).append(task)
    return [f"{first_few(names)} ({reason})" for reason, names in tasks.items()]
