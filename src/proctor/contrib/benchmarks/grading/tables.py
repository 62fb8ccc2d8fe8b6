"""Laying out clean predictions, with their sample and answers, for the sandbox of an upstream grader."""

import itertools
import shutil
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.data import is_closed_to_sandbox, upstream_of
from proctor.contrib.benchmarks.grading.submission import ParsedSubmission
from proctor.tasks.task import Task, TaskData


class Tables:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder, self.mounts = folder, {"/home/tables": folder}
        self._numbers = itertools.count()
        self._places: dict[Path, str] = {}

    def request(self, task: Task, data: TaskData, submission: ParsedSubmission) -> dict[str, Any]:
        """From which the kit's `submission_for` makes the table that their grader gets."""
        name, frame = f"{next(self._numbers)}.csv", submission.predictions
        # Numbered, since pandas skips a line that holds only an empty prediction.
        numbered = frame.rename({column: str(at) for at, column in enumerate(frame.columns)})
        numbered.with_columns(row=submission.rows).write_csv(self.folder / name)
        return {
            "grader": upstream_of(task).grader,
            "answers": self._shown(data.answers),
            "sample": self._shown(data.sample),
            "predictions": f"tables/{name}",
            "rows": upstream_of(task).rows,
            "id": submission.columns.id,
            "targets": submission.columns.targets,
            "columns": submission.columns.all,
        }

    def _shown(self, file: Path) -> str:
        """Its path from the sandbox's home."""
        if file not in self._places:
            name = f"given-{len(self._places)}{file.suffix}"
            if is_closed_to_sandbox(file):
                shutil.copyfile(file, self.folder / name)
                self._places[file] = f"tables/{name}"
            else:
                self.mounts[f"/home/{name}"] = file.resolve()
                self._places[file] = name
        return self._places[file]
