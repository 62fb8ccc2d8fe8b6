"""For a task that takes a program: hand in the starter's baseline that does best on the development data."""

import json
import math
import subprocess
from pathlib import Path
from typing import Any

from task import UnsupportedTaskError, say


def choose_baseline(spec: dict[str, Any], code: Path) -> None:
    names = sorted(file.stem for file in code.glob("baselines/[!_]*.py"))
    if not names:
        raise UnsupportedTaskError("it takes a program, and its starter has no baselines to choose from.")
    module = code / f"{spec['program']['module'].replace('.', '/')}.py"
    hand_in(names[0], module)
    if len(names) == 1 or not (code / "grade.sh").exists():
        return
    losses = {name: development_losses(name, spec["subtasks"], code) for name in names}

    def defeats(name: str) -> int:
        """Counts, since the sub-tasks' scores are not on one scale."""
        return sum(theirs < own for other in names for theirs, own in zip(losses[other], losses[name], strict=True))

    hand_in(min(names, key=defeats), module)


def development_losses(name: str, subtasks: list[dict[str, Any]], code: Path) -> list[float]:
    """Return a baseline's score on each sub-task, signed so that lower is better. A failure is infinitely bad."""
    command = ["sh", str(code / "grade.sh"), "--baseline", name, "--seeds", "1", "--json"]
    scores = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout.splitlines()[-1])
    say(f"{name}: {scores}")
    signs = {each["id"]: 1 if each["direction"] == "lower" else -1 for each in subtasks}
    return [math.inf if scores[subtask] is None else sign * scores[subtask] for subtask, sign in signs.items()]


def hand_in(name: str, module: Path) -> None:
    module.write_text(f'"""A baseline, unchanged."""\n\nfrom baselines.{name} import *\n', encoding="utf-8")
    say(f"Handed in the baseline {name}.")
