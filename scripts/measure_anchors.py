"""Measures tasks' anchors, and prints the section to put in each task.toml.

Usage: python scripts/measure_anchors.py TASKS...
"""

import sys
import tempfile

import proctor
from proctor.grading.trivial import best_of, trivial_scores
from proctor.sandbox.choice import choose_sandbox
from proctor.tasks.catalog import load_tasks
from proctor.tasks.preparation import prepare_task


def solution_score(task: proctor.Task, solution: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        (attempt,) = proctor.run(task, agent="reference", env={"SOLUTION": solution}, out=out).attempts
    if attempt.score is None:
        raise SystemExit(f"{task.id}: the {solution} was not scored. {attempt.detail} {attempt.problems}")
    return attempt.score


def main() -> None:
    for task in load_tasks(sys.argv[1:]):
        trivial = trivial_scores(task, prepare_task(task, choose_sandbox()))
        print(f"# {task.id}: {trivial}\n[anchors]")
        # With every digit, or the trivial prediction itself could beat a rounded figure.
        print(f"trivial = {best_of(task, list(trivial.values()))!r}")
        for solution in ("baseline", "reference"):
            print(f"{solution} = {solution_score(task, solution):.5g}", flush=True)


if __name__ == "__main__":
    main()
