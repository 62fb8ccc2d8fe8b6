"""Reading a checkout's commit and leaderboards."""

import csv
import math
import os
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

from proctor.metrics.metric import Direction, is_better

_POINTER = b"version https://git-lfs"


class NoLeaderboardError(Exception):
    """The message says why the file gives no medals, and what to do."""


def is_pointer(file: Path) -> bool:
    """Returns whether the file is what Git LFS leaves in place of one that was not fetched."""
    with file.open("rb") as content:
        return content.read(len(_POINTER)) == _POINTER


def revision(checkout: Path, modules: Iterable[Path]) -> tuple[str | None, bool | None]:
    """Returns the checkout's commit, and whether a file differs from it or a module is new. None if git cannot tell."""
    if not os.path.exists(checkout / ".git"):
        return None, None

    def git(*arguments: str) -> str:
        # Without optional locks, `status` leaves their index as it is.
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(checkout), *arguments]
        variables = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
        return subprocess.run(command, env=variables, capture_output=True, check=True).stdout.decode(errors="replace")

    try:
        tracked = {checkout / name for name in git("ls-files", "-z").split("\0")}
        is_modified = bool(git("status", "--porcelain", "--untracked-files=no")) or not tracked.issuperset(modules)
        return git("rev-parse", "HEAD").strip(), is_modified
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None, None


def ranked_scores(file: Path, checkout: Path, direction: Direction | None) -> list[float]:
    """Returns a leaderboard's scores, best first. Raises NoLeaderboardError if it cannot give medals."""
    where, again = shlex.quote(str(checkout)), "then run `proctor upstream add` again"
    if not file.is_file():
        raise NoLeaderboardError(f"The checkout has no leaderboard for it. Restore the file, {again}.")
    if is_pointer(file):
        raise NoLeaderboardError(
            "The leaderboard is a Git LFS pointer. Install Git LFS, run "
            f"`git lfs install && git lfs pull` in {where}, {again}."
        )
    try:
        with file.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
            scores = [float(row["score"]) for row in csv.DictReader(lines)]
    except (KeyError, TypeError, ValueError, csv.Error):
        scores = [math.nan]
    if not all(map(math.isfinite, scores)):
        raise NoLeaderboardError(f"The leaderboard has no `score` column of numbers. Restore the file, {again}.")
    if len(set(scores)) < 2:
        raise NoLeaderboardError(f"The leaderboard is a dummy: it ranks nobody. Put a real one in its place, {again}.")
    if direction and not is_better(scores[0], scores[-1], direction):
        raise NoLeaderboardError(
            f"The leaderboard does not start with its best score, though {direction} is better. Fix it, {again}."
        )
    return scores
