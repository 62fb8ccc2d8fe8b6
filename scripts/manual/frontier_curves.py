"""The tables of blind attempts, from the curves that benchmarks/frontier/curve.py stores."""

import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from code_reference import table

from proctor.tasks.gaps import counted_share
from proctor.tasks.names import folder_name
from proctor.tasks.task import Task

CURVES = Path(__file__).parents[2] / "benchmarks/frontier/curves"

_CONDITIONS = ("time", "cores", "memory", "processor")

Json = dict[str, Any]


def curves(tasks: Sequence[Task], folder: Path = CURVES) -> str:
    """Returns each task's score and `gap_closed` at each minute, and the figures that admitted it."""
    found = {task.id: curve for task in tasks if (curve := stored_curve(task, folder))}
    minutes = [f"{point['minute']:g} min" for point in found[tasks[0].id]["points"]]
    rows = []
    for task in tasks:
        points, admission = found[task.id]["points"], found[task.id]["admission"]
        rows.append(
            [
                f"`{task.id}`",
                f"`{task.metric}`",
                f"{task.anchors.baseline:.3g}",
                *(
                    "" if each["score"] is None else f"{each['score']:.3g} ({closed(task, each):.2f})"
                    for each in points
                ),
                f"{admission['fall']:.0%} ± {admission['noise']:.1%}",
                f"{admission['gap_noise']:.3f}",
            ]
        )
    headings = ["Task", "Metric", "Baseline", *minutes, "Fall", "Noise"]
    return f"{table(headings, *rows)}\n\n{_conditions(found.values())}"


def solving_times(tasks: Sequence[Task], folder: Path = CURVES) -> str:
    """Returns the minutes that each task's attempt took to close a half and nine tenths of the gap."""
    rows, found = [], []
    for task in tasks:
        cells = ["not tried", "", ""]
        if curve := stored_curve(task, folder):
            found.append(curve)
            last, reached = curve["points"][-1], curve["reached"].values()
            cells = ["never" if seconds is None else f"{seconds / 60:.1f}" for seconds in reached]
            cells.append(f"{last['gap_closed']:.2f} at {last['seconds'] / 60:.1f}")
        rows.append([f"`{(task.config.family or task.id).removeprefix('generated/')}`", *cells])
    return f"{table(['Family', 'Minutes to 0.5', 'To 0.9', 'At the end'], *rows)}\n\n{_conditions(found)}"


def stored_curve(task: Task, folder: Path, name: str = "first") -> Json | None:
    file = folder / folder_name(task.id) / f"{name}.json"
    curve: Json | None = json.loads(file.read_bytes()) if file.exists() else None
    return curve if curve and curve["version"] == task.version else None


def closed(task: Task, point: Json) -> float:
    """Returns what a point's `gap_closed` counts as under today's record, which its attempt may have set."""
    pairs = [
        (task.subtask_anchors[each.id].gap(each.direction, each.scale), point["subtasks"].get(each.id))
        for each in task.subtasks
    ] or [(task.gap, point["score"])]
    return statistics.fmean(
        counted_share(None if score is None else gap.closed(score), is_of_reference=gap.ends_at == "reference")
        for gap, score in pairs
        if gap
    )


def _conditions(found: Iterable[Json]) -> str:
    settings = [[each["model"], *(f"{name} {each['conditions'][name]}" for name in _CONDITIONS)] for each in found]
    return "\n".join(dict.fromkeys(f"Conditions: {'; '.join(words)}." for words in settings))
