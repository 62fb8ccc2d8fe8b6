"""The tables of blind attempts, from the curves that benchmarks/frontier/curve.py stores."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from code_reference import table

from proctor.tasks.catalog import load_tasks

CURVES = Path(__file__).parents[2] / "benchmarks/frontier/curves"

_CONDITIONS = ("time", "cores", "memory", "processor", "speed")


def tables(suites: Sequence[str], folder: Path = CURVES) -> str:
    """Returns a row for each stored attempt, or each at these suites' tasks, and then their conditions."""
    curves = [json.loads(file.read_bytes()) for file in sorted(folder.glob("*/*.json"))]
    if suites:
        wanted = {task.id for task in load_tasks(list(suites))}
        curves = [curve for curve in curves if curve["task"] in wanted]
    if not curves:
        return "No attempt is stored."
    minutes = sorted({point["minute"] for curve in curves for point in curve["points"]})
    headings = ["Task", "Metric", *(f"{minute:g} min" for minute in minutes), "Error removed", "Admitted"]
    settings: dict[str, list[str]] = {}
    for curve in curves:
        known = curve["conditions"]
        words = "; ".join([curve["model"], *(f"{name} {known[name]}" for name in _CONDITIONS if name in known)])
        settings.setdefault(words, []).append(f"`{curve['task']}`")
    notes = [f"- {', '.join(dict.fromkeys(tasks))}: {words}." for words, tasks in settings.items()]
    return "\n".join([table(headings, *(_row(curve, minutes) for curve in curves)), "", *notes])


def _row(curve: dict[str, Any], minutes: Sequence[float]) -> list[str]:
    scores, admission = {point["minute"]: point["score"] for point in curve["points"]}, curve["admission"]
    return [
        f"`{curve['task']}`",
        curve["metric"],
        *("" if scores.get(minute) is None else f"{scores[minute]:.4g}" for minute in minutes),
        "" if admission["fall"] is None else f"{admission['fall']:.1%} ± {admission['noise']:.1%}",
        "yes" if admission["passed"] else "no",
    ]
