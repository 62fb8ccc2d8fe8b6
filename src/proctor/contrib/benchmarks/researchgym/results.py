"""Copying out of an agent's code the files that a ResearchGym grader reads, and no others."""

import itertools
import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from proctor.contrib.benchmarks.researchgym.facts import ResearchTaskFacts
from proctor.core.caps import MAX_FILES, MAX_SIZE
from proctor.core.files import is_by_product
from proctor.core.masking import Masker
from proctor.core.text import quoted
from proctor.core.units import format_size
from proctor.core.untrusted import Copied, Entry, UnreadableError, copy_file, copy_plain_files, walk
from proctor.grading.collection import write_mark
from proctor.records.grade import Status

INCOMPLETE = "results-were-left-out.txt"
"""Collecting leaves it in the code if not all of those files fit, so that no later grading scores the rest."""


class UngradedError(Exception):
    """The results give no score. `output` is what the grader printed, which the agent must not see."""

    def __init__(self, status: Status, problem: str, output: str = "") -> None:
        self.status, self.problem, self.output = status, problem, output


def collect_results(facts: ResearchTaskFacts, code: Path, target: Path, masker: Masker | None) -> Copied:
    """Copies the result files out of a sandbox, and marks the copy as incomplete if not all of them fit."""
    found = (entry.path for entry in _entries(facts, code) if _is_read(facts, entry))
    read = list(itertools.islice(found, MAX_FILES + 1))
    wanted = {*read, *(str(folder) for path in read for folder in PurePosixPath(path).parents)}
    wanted |= {entry.path for entry in _entries(facts, code) if stat.S_ISLNK(entry.info.st_mode)}  # to be named
    copied = copy_plain_files(
        code, target, max_size=MAX_SIZE, max_files=MAX_FILES, skip=lambda path: path not in wanted, masker=masker
    )
    if not all(path in copied.hashes for path in read):
        reason = "Proctor could not keep all the result files that the agent left, so the rest are not graded."
        copied.hashes[INCOMPLETE] = write_mark(target / INCOMPLETE, reason)
    return copied


def copy_results(facts: ResearchTaskFacts, code: Path, target: Path, links: list[str]) -> None:
    """Lays out the result files for the grader, and adds the paths of links to `links`. Raises UngradedError.

    Past the limits nothing is graded, since a mean over some of the runs would pass for that of all.
    """
    files, size = 0, 0
    runs: dict[Path, str] = {}
    too_large = f"The results in {facts.results}/ are over {MAX_FILES:,} files or {format_size(MAX_SIZE)}"
    if code.is_file() or code.is_symlink():
        raise UngradedError("invalid", f"{code.name} is not a folder. Give the task's repository.")
    if os.path.lexists(code / INCOMPLETE):
        raise UngradedError("invalid", f"{too_large}, or have a path that cannot be kept, as {INCOMPLETE} says.")
    for entry in _entries(facts, code):
        if stat.S_ISLNK(entry.info.st_mode):
            links.append(quoted(entry.path, 80))
        if not _is_read(facts, entry):
            continue
        copy = target / entry.path
        if facts.runs_hold:
            run, *inside = PurePosixPath(entry.path).relative_to(facts.results).parts
            copy = target.joinpath(*inside)
            # The walk goes by name, so each run takes the place of those before it.
            if runs.setdefault(copy.parent, run) != run:
                runs[copy.parent] = run
                for earlier in filter(Path.is_file, copy.parent.iterdir()):
                    earlier.unlink()
        files, size = files + 1, size + entry.info.st_size
        if files > MAX_FILES or size > MAX_SIZE:
            raise UngradedError("invalid", f"{too_large}.")
        try:
            copy_file(entry, copy)
        except (UnreadableError, FileExistsError, IsADirectoryError, NotADirectoryError):
            problem = f"{quoted(entry.path, 80)} vanished, or has the name of another run's folder."
            raise UngradedError("invalid", problem) from None
    if not files:
        raise UngradedError("missing", f"There is no {' or '.join(facts.files)} under {facts.results}/.")


def _entries(facts: ResearchTaskFacts, code: Path) -> Iterator[Entry]:
    """Walks the folders on the way to the results folder, and all that is inside it."""
    top = PurePosixPath(facts.results)

    def skip(path: str) -> bool:
        return is_by_product(path) or not (top.is_relative_to(path) or PurePosixPath(path).is_relative_to(top))

    return walk(code, skip)


def _is_read(facts: ResearchTaskFacts, entry: Entry) -> bool:
    if not stat.S_ISREG(entry.info.st_mode) or not any(fnmatchcase(entry.name.lower(), each) for each in facts.files):
        return False
    inside = PurePosixPath(entry.path).relative_to(facts.results).parts[1:]
    return not facts.runs_hold or (len(inside) > 1 and inside[0] == facts.runs_hold)
