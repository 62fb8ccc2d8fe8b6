"""Keeps one solution handed in, whenever the attempt ends."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SUBMISSION = Path("/home/submission/submission.csv")


def hand_in(predictions: Path, code: str) -> None:
    partial = SUBMISSION.with_suffix(".partial")
    shutil.copyfile(predictions, partial)
    partial.replace(SUBMISSION)
    Path("/home/code/solution.py").write_text(code)


@contextmanager
def guarded() -> Iterator[None]:
    """Keeps a script that has not been reviewed from writing over the best one's predictions."""
    paths = [path for path in (SUBMISSION.parent, SUBMISSION) if path.exists()]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        yield
    finally:
        for path in paths:
            path.chmod(path.stat().st_mode | 0o200)
