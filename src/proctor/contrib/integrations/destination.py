"""The folder that an export goes to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree


@contextmanager
def new_folder(out: Path, runs: Iterable[Path]) -> Iterator[Path]:
    """It lies in none of the runs, and is filled whole or not at all."""
    out = out.resolve()
    if any(out.is_relative_to(run.resolve()) for run in runs):
        raise ProctorError(f"{out} is inside the run. Choose another --out.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ProctorError(f"{out} exists and is not an empty folder. Choose another --out.")
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        yield out
    except BaseException:
        for path in [out] if is_new else list(out.iterdir()):
            remove_tree(path)
        raise
