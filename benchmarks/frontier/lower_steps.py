"""Runs the ladder's two agents that need no model, `sample` and `automl`, and stores their scores beside the curves."""

import argparse
import sys
import tempfile
from pathlib import Path

from admission import LATE
from curve import CURVES, Point

import proctor
from proctor.core.schemas import Model
from proctor.records.grade import has_grader_fault
from proctor.tasks.catalog import load_tasks
from proctor.tasks.names import folder_name
from proctor.tasks.task import Task


class Step(Model):
    """The part of a curve that the ladder reads."""

    version: int
    points: list[Point]


def store_step(task: Task, agent: str, folder: Path = CURVES) -> None:
    with tempfile.TemporaryDirectory() as work:
        (attempt,) = proctor.run(task, agent=agent, out=Path(work, "run"), time=f"{LATE}m", cores=2).attempts
    if not attempt.done or has_grader_fault(attempt):
        sys.exit(f"The attempt of {agent} at {task.id} has no score of its own: {attempt.status}.")
    step = Step(version=task.version, points=[Point.of(attempt, LATE, attempt.seconds)])
    file = folder / folder_name(task.id) / f"{agent}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(step.model_dump_json(indent=2) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", help="tasks or suites")
    for task in load_tasks(parser.parse_args().tasks):
        for agent in ("sample", "automl"):
            store_step(task, agent)


if __name__ == "__main__":
    main()
