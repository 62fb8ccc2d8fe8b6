"""Reading one run."""

import os

from proctor.records import folder
from proctor.records.regrades import with_fixed_grades


def read_run(path: str | os.PathLike[str]) -> folder.Run:
    """Reads a run's folder, finished or not. It needs neither the tasks nor their data.

    Where `regrade` has fixed a fault of the grader, the attempt has that later grade, as in a report.

    Args:
        path: The run's folder.

    Returns:
        The run, with every planned attempt. A damaged attempt does not raise: its `damage` says what is wrong.

    Raises:
        ProctorError: The folder is not a run, or its plan is damaged or comes from a later release.
    """
    return with_fixed_grades([folder.read_run(path)])[0]
