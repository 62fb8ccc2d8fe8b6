"""Runs `automl` on built-in tasks that take a table, and records its scores in automl.json for the catalogue.

Usage: python benchmarks/automl.py [TASK...]

The scores are kept apart from the tasks' anchors.json, since a change there stops stored runs from resuming or pooling.
"""

import json
import sys
import tempfile
from pathlib import Path

import proctor
from proctor.tasks.catalog import load_tasks, task_ids

SCORES = Path(__file__).with_suffix(".json")


def main() -> None:
    scores = json.loads(SCORES.read_text())
    for task in load_tasks(sys.argv[1:] or task_ids()):
        if task.is_built_in and not task.grades_folder:
            with tempfile.TemporaryDirectory() as folder:
                (attempt,) = proctor.run(task, agent="automl", out=Path(folder, "run")).attempts
            if attempt.score is None:
                sys.exit(f"automl has no score on {task.id}: {attempt.status}.")
            scores[task.id] = {"version": task.version, "score": float(f"{attempt.score:.6g}")}
            SCORES.write_text(json.dumps(scores, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
