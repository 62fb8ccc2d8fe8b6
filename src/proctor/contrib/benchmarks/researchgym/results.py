"""Copying out of a submitted folder the files that a ResearchGym grader reads, and no others."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from proctor.contrib.benchmarks.researchgym.facts import ResearchTaskFacts
from proctor.contrib.benchmarks.researchgym.folder import INCOMPLETE
from proctor.core.caps import MAX_FILES, MAX_SIZE
from proctor.core.text import first_few, quoted
from proctor.core.units import format_size
from proctor.core.untrusted import UnreadableError, copy_file


@dataclass
class Results:
    files: int = 0
    problem: str | None = None
    notes: list[str] = field(default_factory=list)


def copy_results(facts: ResearchTaskFacts, source: Path, target: Path) -> Results:
    """Past the limits nothing is graded, since a mean over some of the runs would pass for that of all."""
    top = PurePosixPath(facts.results)
    results, size, links = Results(), 0, []
    runs: dict[Path, str] = {}
    too_large = f"The results in {top}/ are over {MAX_FILES:,} files or {format_size(MAX_SIZE)}"
    if os.path.lexists(source / INCOMPLETE):
        return Results(problem=f"{too_large}, or have a path that cannot be kept, as {INCOMPLETE} says.")
    for entry in facts.results_folder.entries(source):
        if stat.S_ISLNK(entry.info.st_mode):
            links.append(quoted(entry.path, 80))
        if not facts.results_folder.is_read(entry):
            continue
        copy = target / entry.path
        if facts.runs_hold:
            run, *inside = PurePosixPath(entry.path).relative_to(top).parts
            copy = target.joinpath(*inside)
            # The walk goes by name, so each run takes the place of those before it.
            if runs.setdefault(copy.parent, run) != run:
                runs[copy.parent] = run
                for earlier in filter(Path.is_file, copy.parent.iterdir()):
                    earlier.unlink()
        results.files, size = results.files + 1, size + entry.info.st_size
        if results.files > MAX_FILES or size > MAX_SIZE:
            results.problem = f"{too_large}."
            break
        try:
            copy_file(entry, copy)
        except (UnreadableError, FileExistsError, IsADirectoryError, NotADirectoryError):
            results.problem = f"{quoted(entry.path, 80)} vanished, or has the name of another run's folder."
            break
    results.notes = [f"Links are not followed: {first_few(links)}."] if links else []
    return results
