"""Taking what an agent left out of its sandbox's folder: plain files only, up to a size."""

from dataclasses import dataclass, field
from pathlib import Path

from proctor.base.untrusted import copy_plain_files

SUBMISSION = "submission/submission.csv"
CONSOLE_LOG = "logs/console.log"
FOLDERS = ("submission", "code", "logs")

MAX_SIZE = 100 * 2**20
MAX_FILES = 10_000
"""For each folder, beside the graded file."""

# A repository's settings can run commands for whoever looks at it later.
_NOT_KEPT = (".git", "__pycache__")


@dataclass
class Collected:
    hashes: dict[str, str] = field(default_factory=dict)
    """By path in the attempt's folder."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, by path."""


def collect(home: Path, attempt: Path, submission_limit: int, *, with_code: bool = True) -> Collected:
    """Copies from a sandbox's home, in which nothing runs any more, to the attempt's folder."""
    collected = Collected()

    def take(folder: str, max_size: int, only: str | None = None) -> None:
        def skip(path: str) -> bool:
            if path == folder:
                return False
            if only:
                return path != only
            if path == CONSOLE_LOG:
                collected.left_out[path] = "the harness keeps the agent's output under that name"
            is_taken = path in (SUBMISSION, CONSOLE_LOG)
            return is_taken or not path.startswith(f"{folder}/") or path.rpartition("/")[2] in _NOT_KEPT

        copied = copy_plain_files(home, attempt, max_size=max_size, max_files=MAX_FILES, skip=skip)
        collected.hashes |= copied.hashes
        collected.left_out |= copied.left_out

    take("submission", submission_limit, only=SUBMISSION)
    for folder in FOLDERS:
        if with_code or folder != "code":
            take(folder, MAX_SIZE)
    return collected
