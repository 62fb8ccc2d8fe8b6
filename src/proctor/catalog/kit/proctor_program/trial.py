"""Running a task's `grade(trial)` on one sub-task, seed by seed."""

import importlib
import math
from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from proctor_program.program import Process, Program, ProgramError
from proctor_program.stopwatch import Allowance

Json = dict[str, Any]


@dataclass(frozen=True)
class Launcher:
    """Starts the program any number of times, on one allowance."""

    launch: Callable[[], Process]
    module: str
    allowance: Allowance

    @classmethod
    def of(cls, launch: Callable[[], Process], program: Json) -> "Launcher":
        """`program` is that section of task.json."""
        return cls(launch, program["module"], Allowance(program["call_time"], program["time"], program["reply_size"]))

    def start(self, seed: int = 0) -> Program:
        return Program(self.launch(), self.allowance, self.module, seed)


@dataclass(frozen=True)
class Trial:
    """One sub-task with one seed."""

    subtask: str
    settings: Mapping[str, Any]
    """The sub-task's, from task.toml."""
    seed: int
    data: Path
    """The task's `private` folder; under grade.sh, its `public/dev`."""
    _launcher: Launcher = field(repr=False)

    def start(self) -> Program:
        """The program in a fresh sandbox, which knows nothing of earlier ones. Use it in a `with`."""
        return self._launcher.start(self.seed)


def run_trials(subtask: Json, seeds: Iterable[int], data: Path, launcher: Launcher) -> Json:
    """Each seed's `figures` and any `parts`; or the `problem` that ended the sub-task."""
    grade, metric, figures = importlib.import_module("grade").grade, subtask["metric"], []
    parts: list[list[float]] = []
    try:
        for seed in seeds:
            found = grade(Trial(subtask["id"], subtask["settings"], seed, data, launcher))
            found = dict(found) if isinstance(found, Mapping) else {metric: found}
            if isinstance(found.get("parts"), Sized):
                parts.append([float(score) for score in found.pop("parts")])
            figures.append({str(name): float(figure) for name, figure in found.items()})
            if metric not in found:
                raise ValueError(f"grade() must return finite figures, '{metric}' among them, and gave {figures[-1]}.")
            is_whole_finite = all(map(math.isfinite, figures[-1].values()))
            if not is_whole_finite or not all(math.isfinite(score) for each in parts for score in each):
                where = " on a part of the data" if is_whole_finite else ""
                problem = f"The program's results have no finite score{where}: {figures[-1]}."
                return {"problem": problem, "quote": "", "is_undefined": True, "seconds": launcher.allowance.used}
    except ProgramError as error:
        return {"problem": str(error), "quote": error.quote, "seconds": launcher.allowance.used}
    return {"figures": figures, "parts": parts, "seconds": launcher.allowance.used}
