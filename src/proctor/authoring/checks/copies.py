"""Looking for a program's private data among what the agent is given.

Only its grade.py knows what the private files mean, so nothing but copies can be found: whole, or record by record.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from proctor.authoring.checks.containers import Contents, GivenFile, files_under, open_all
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.frames import array_in, text_in
from proctor.authoring.checks.withheld import gist
from proctor.tasks.task import TaskData

_FEWEST_RECORDS = 8
_SHORTEST_RECORD = 12
_TRIFLE = 1000
"""Bytes. A smaller member of an archive may be alike by chance."""
_ADVICE = "What is graded must differ from what the agent has; list a file that is no secret in honest_files."


def scan_copies(data: TaskData, given: Contents, work: Path) -> Iterator[CheckFinding]:
    private = open_all(files_under(data.private, "private/"), work / "private").files
    wholes = {gist(file.path): file for file in private if not file.depth or file.path.stat().st_size > _TRIFLE}
    records: dict[str, set[int]] = {}
    for file in private:
        with suppress(ValueError):  # a whole copy of it is still found
            records[file.name] = _records(file)
    reported = ""
    for file in sorted(given.files, key=lambda each: each.name):
        if not file.path.stat().st_size or file.name.startswith(f"{reported}/"):
            continue
        with given.reading(file.name):
            copied = wholes.get(gist(file.path))
            # Development data is laid out like the graded data, and may share a member, such as the list of classes.
            if copied and not (copied.depth and copied.name.removeprefix("private/") == file.name.removeprefix("dev/")):
                reported = file.name
                yield found("files", "leak", f"{file.name} is a copy of {copied.name}. {_ADVICE}")
                continue
            own = _records(file)
            for name, secret in records.items():
                if (count := len(own & secret)) >= max(_FEWEST_RECORDS, len(secret) / 20):
                    detail = f"{file.name} holds {count:,} of the {len(secret):,} records of {name}. {_ADVICE}"
                    yield found("files", "leak" if 2 * count >= len(secret) else "warning", detail)
                    break


def _records(file: GivenFile) -> set[int]:
    """Hash the rows of an array, the entries of JSON or the lines of a text that are too varied to recur by chance."""
    if file.format == "npy":
        array = array_in(file.path)
        if array.dtype.kind not in "iuf" or not (array.ndim and array.size):
            return set()
        rows = array.reshape(len(array), -1).astype(np.float32)
        if rows.shape[1] == 1:
            rows = np.lib.stride_tricks.sliding_window_view(rows[:, 0], min(len(rows), 8))
            rows = rows[(rows != rows.round()).any(axis=1)]
        is_varied = (np.diff(np.sort(rows), axis=1) != 0).sum(axis=1) >= 3
        return {hash(row.tobytes()) for row in rows[is_varied]}
    if file.format != "text":
        return set()
    text = text_in(file.path)
    lines = text.splitlines()
    with suppress(ValueError):
        lines = list(_entries(json.loads(text)))
    return {hash(line.strip()) for line in lines if len(line.strip()) >= _SHORTEST_RECORD}


def _entries(value: object) -> Iterator[str]:
    if isinstance(value, list):
        yield from (json.dumps(entry, sort_keys=True) for entry in value)
    elif isinstance(value, dict):
        for entry in value.values():
            yield from _entries(entry)
