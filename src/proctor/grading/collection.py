"""Copying an agent's work out of its sandbox: first what is graded, then as much of the rest as fits."""

import stat
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from proctor.core.caps import MAX_FILES, MAX_SIZE
from proctor.core.files import hash_file, is_by_product
from proctor.core.masking import Masker
from proctor.core.untrusted import Copied, copy_plain_files, describe_kind, walk
from proctor.grading.whole_folder import LINKS, NOT_WHOLE, WholeCopy, copy_whole
from proctor.records.layout import CODE, CONSOLE_LOG, FOLDERS
from proctor.tasks.task import Task


class Collected(Copied):
    """The files that were copied or left out, by their paths in the attempt's folder."""

    def add(self, copied: Copied, folder: str = "") -> None:
        """Records the files that were copied from `folder` in the sandbox's home."""
        prefix = f"{folder}/" if folder else ""
        self.hashes |= {prefix + path: digest for path, digest in copied.hashes.items()}
        self.left_out |= {prefix + path: why for path, why in copied.left_out.items()}


def grades_code(task: Task) -> bool:
    return task.grades_folder or bool(task.config.checks)


def collect_work(
    task: Task,
    home: Path,
    attempt: Path,
    size_limit: int,
    *,
    only_graded: bool = False,
    aside: Path | None = None,
    masker: Masker | None = None,
) -> Collected:
    """Copies from a sandbox's home, in which nothing runs any more, to the attempt's folder.

    With `only_graded` the run keeps the graded file alone, and the code that is to be graded goes to `aside`.
    """
    if only_graded:
        if aside:
            collect_code(task, home, aside, masker)
        return _collect_file(task, home, attempt, size_limit, masker)
    collected = collect_graded(task, home, attempt, size_limit, masker=masker)
    # The harness writes these, and takes nothing of the agent's under their names.
    marks = {f"{CODE}/{name}" for name in (LINKS, NOT_WHOLE, *task.kind.reserved_files)}

    def is_settled(path: str) -> bool:
        is_never_kept = is_by_product(path) or path.endswith("/.venv") or path in marks
        return is_never_kept or path in collected.hashes or path in collected.left_out

    for folder in FOLDERS:
        if not (folder == CODE and task.grades_folder and task.kind.keeps_folder_whole):
            skip = skip_all_but([folder], is_settled)
            copied = copy_plain_files(home, attempt, max_size=MAX_SIZE, max_files=MAX_FILES, skip=skip, masker=masker)
            collected.add(copied)
    return collected


def collect_graded(task: Task, home: Path, target: Path, size_limit: int, *, masker: Masker | None = None) -> Collected:
    """Copies all that grading reads, and no more. Each part has limits of its own, so that nothing crowds it out.

    A run grades this copy, and the validator checks one.
    """
    collected = _collect_file(task, home, target, size_limit, masker)
    (target / CODE).mkdir(exist_ok=True)
    for folder, copied in task.kind.collect(task, home, target, masker).items():
        collected.add(copied, folder)
    if grades_code(task) and task.kind.keeps_folder_whole:
        collected.add(collect_code(task, home, target / CODE, masker), CODE)
    return collected


def misplaced(task: Task, home: Path) -> dict[str, str]:
    """Returns a reason, by path, for each output of the agent that has the wrong file type or a reserved name."""
    found, graded = {}, task.graded_file
    for entry in walk(home, skip=lambda path: path not in (*FOLDERS, graded, CONSOLE_LOG)):
        is_right, wanted = (stat.S_ISDIR, "a folder") if entry.path in FOLDERS else (stat.S_ISREG, "a plain file")
        if entry.path == CONSOLE_LOG:
            found[entry.path] = "the harness keeps the agent's output under that name"
        elif not is_right(entry.info.st_mode):
            found[entry.path] = f"it is {describe_kind(entry.info.st_mode)}, not {wanted}"
    return found


def why_unread(task: Task, left_out: dict[str, str]) -> str | None:
    """Returns why a file that grading needs was not collected, though the agent left something at its path."""
    extra = [f"submission/{name}" for name in task.kind.extra_files(task)]
    for path in ("submission", task.graded_file, *extra):
        if path in left_out:
            return f"/home/{path} was not read: {left_out[path]}."
    return None


def skip_all_but(names: Iterable[str], also: Callable[[str], bool] = is_by_product) -> Callable[[str], bool]:
    """Returns a `skip` function that keeps only `names`, their parents and their contents, less what `also` skips."""
    wanted = [f"{PurePosixPath(name)}/" for name in names]
    return lambda path: also(path) or not any(f"{path}/".startswith(x) or x.startswith(f"{path}/") for x in wanted)


def _collect_file(task: Task, home: Path, target: Path, size_limit: int, masker: Masker | None) -> Collected:
    collected = Collected(left_out=misplaced(task, home))
    skip = skip_all_but([task.graded_file], collected.left_out.__contains__)
    collected.add(copy_plain_files(home, target, max_size=size_limit, skip=skip, masker=masker and masker.exact()))
    return collected


def collect_code(task: Task, home: Path, target: Path, masker: Masker | None) -> WholeCopy:
    """Copies the code that is graded, with a mark that says why if it is not whole."""
    copy = copy_whole(task, home / CODE, target, in_sandbox=True, masker=masker and masker.cautious())
    if reason := misplaced(task, home).get(CODE):
        copy.problem = f"/home/{CODE} was not read: {reason}."
    if copy.problem:
        copy.hashes[NOT_WHOLE] = write_mark(target / NOT_WHOLE, copy.problem)
    return copy


def write_mark(file: Path, reason: str) -> str:
    """Writes the file that says why collected code must not be graded, and returns its hash."""
    file.write_text(f"{reason}\n", encoding="utf-8")
    return hash_file(file)
