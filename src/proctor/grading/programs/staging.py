"""A submitted folder, copied to where only the harness can change it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.core.files import open_to_others
from proctor.core.home import proctor_home
from proctor.core.scratch import scratch
from proctor.core.text import first_few, quoted
from proctor.grading.whole_folder import LINKS, WholeCopy, copy_whole
from proctor.tasks.task import Task


class Code:
    """A copy of the submitted code. If it is not whole, `problem` says why, and it must not be graded."""

    def __init__(self, folder: Path, copied: WholeCopy) -> None:
        self.folder, self.problem = folder, copied.problem
        self.hashes = {path: digest for path, digest in copied.hashes.items() if path != LINKS}
        dropped = [f"{quoted(path, 80)} ({reason})" for path, reason in copied.left_out.items()]
        self.notes = [f"Left out of the program: {first_few(dropped)}."] if dropped and not self.problem else []


@contextmanager
def staged(task: Task, source: Path) -> Iterator[Code]:
    """`source` itself is not followed if it is a link. A task or a cache inside it stays out: they hold answers."""
    secret = {proctor_home(), *task.secret_paths}
    with scratch() as work:
        copied = copy_whole(task, source, work / "code", in_sandbox=False, skip=lambda path: source / path in secret)
        open_to_others(work / "code")
        yield Code(work / "code", copied)
