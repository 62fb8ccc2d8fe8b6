"""Reading one run."""

import os

from proctor.runs import folder
from proctor.runs.grades import as_mended


def read_run(path: str | os.PathLike[str]) -> folder.Run:
    """Reads a run folder, finished or not. It needs neither the tasks nor their data.

    Where `regrade` has mended a fault of the grader, the attempt has that later grade, as in a report.
    """
    return as_mended([folder.read_run(path)])[0]
