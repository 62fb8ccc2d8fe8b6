"""Reading one run."""

import os

from proctor.records import folder
from proctor.records.regrades import as_mended


def read_run(path: str | os.PathLike[str]) -> folder.Run:
    """Reads a run folder, finished or not. It needs neither the tasks nor their data.

    Where `regrade` has fixed a fault of the grader, the attempt has that later grade, as in a report.
    """
    return as_mended([folder.read_run(path)])[0]
