"""Copying the code that is graded: whole, or with the reason why it cannot be.

No copy holds a link, so that nothing on the host can follow one. A program's links and empty folders are listed in a
file, from which the kit's `call_program.py` makes them again inside the program's own sandbox.
"""

import itertools
import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from proctor.core.caps import MAX_PROGRAM_FILES, MAX_PROGRAM_SIZE
from proctor.core.files import hash_file, is_by_product, may_hold_credentials, open_to_others
from proctor.core.home import proctor_home
from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.core.text import first_few, printable, quoted
from proctor.core.units import format_size
from proctor.core.untrusted import Copied, Entry, copy_plain_files, walk
from proctor.tasks.task import Task

LINKS = ".proctor-links.jsonl"
"""Each line is a path and its target, which is null for an empty folder."""

NOT_WHOLE = ".proctor-not-whole.txt"
"""The file that marks code which a run kept only in part, and says why, so that it is never graded."""

_CODE, _DATA = PurePosixPath("/home/code"), PurePosixPath("/home/data")
_WRITABLE = ("/tmp", "/var/tmp", "/dev/shm")
"""Where an agent can write outside its home."""
_SHARED = (str(_CODE), str(_DATA), "/usr", "/bin", "/lib", "/etc", "/dev")
"""What a link in a user's folder may lead to, since a program's sandbox has it too."""


@dataclass(kw_only=True)
class WholeCopy(Copied):
    """A copy of submitted code."""

    folder: Path
    problem: str | None
    """Why the copy must not be graded, if it lacks something that could change its score."""

    @property
    def notes(self) -> list[str]:
        dropped = [f"{quoted(path, 80)} ({reason})" for path, reason in self.left_out.items()]
        return [f"Left out of the program: {first_few(dropped)}."] if dropped and not self.problem else []


@contextmanager
def staged(task: Task, source: Path) -> Iterator[WholeCopy]:
    """Copies a submitted folder to where only the harness can change it.

    `source` itself is not followed if it is a link. A task or a cache inside it is left out, since they hold answers.
    """
    secret = {proctor_home(), *task.secret_paths}
    with scratch() as work:
        code = copy_whole(task, source, work / "code", in_sandbox=False, skip=lambda path: source / path in secret)
        code.hashes.pop(LINKS, None)
        open_to_others(code.folder)
        yield code


def copy_whole(
    task: Task,
    source: Path,
    target: Path,
    *,
    in_sandbox: bool,
    skip: Callable[[str], bool] = lambda path: False,
    masker: Masker | None = None,
) -> WholeCopy:
    """Copies a program, or those files of a table's code that the task's checks read.

    `in_sandbox` says that `source` is what an agent knows as /home/code, and not a folder of the user's.
    """
    survey = _Survey(task, source.absolute(), in_sandbox, masker)

    def is_skipped(path: str) -> bool:
        if may_hold_credentials(path) and not is_by_product(path) and path.isprintable():
            survey.never_kept[path] = "nothing of that name is part of the code"
        return may_hold_credentials(path) or skip(path) or (in_sandbox and path in (LINKS, NOT_WHOLE))

    graded = (entry for entry in walk(source, is_skipped) if _is_graded(task, entry))
    for entry in itertools.islice(graded, MAX_PROGRAM_FILES + 1):
        survey.add(entry)
    wanted = None if task.grades_folder else survey.paths | _parents(survey.paths)
    copied = copy_plain_files(
        source,
        target,
        max_size=MAX_PROGRAM_SIZE,
        max_files=MAX_PROGRAM_FILES,
        skip=lambda path: is_skipped(path) or path in survey.links or (wanted is not None and path not in wanted),
        masker=masker,
    )
    left_out = copied.left_out | survey.lost | survey.never_kept
    whole = WholeCopy(copied.hashes, left_out, folder=target, problem=survey.problem(copied))
    if NOT_WHOLE in copied.hashes:
        with (target / NOT_WHOLE).open(encoding="utf-8", errors="replace") as mark:
            whole.problem = printable(mark.read(2000)).strip() or f"The code is not whole, as {NOT_WHOLE} says."
    empty = survey.folders - _parents({*copied.hashes, *survey.links, *survey.folders})
    if lines := [*((path, None) for path in sorted(empty)), *survey.links.items()]:
        with (target / LINKS).open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
        whole.hashes[LINKS] = hash_file(target / LINKS)
    return whole


@dataclass
class _Survey:
    """How much a folder holds, and what of it a copy of its plain files would miss."""

    task: Task
    source: Path
    in_sandbox: bool
    masker: Masker | None
    paths: set[str] = field(default_factory=set)
    size: int = 0
    folders: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    """The target of each link that can be recreated in the program's sandbox."""
    lost: dict[str, str] = field(default_factory=dict)
    never_kept: dict[str, str] = field(default_factory=dict)
    harmless: set[str] = field(default_factory=set)
    """FIFOs and sockets, which hold nothing."""

    def add(self, entry: Entry) -> None:
        self.paths.add(entry.path)
        mode = entry.info.st_mode
        if stat.S_ISREG(mode):
            self.size += entry.info.st_size
        elif stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            self.harmless.add(entry.shown)
        elif self.task.grades_folder and not self._holds_secret(entry.path):  # a table's checks read plain files alone
            if stat.S_ISDIR(mode):
                self._add_folder(entry)
            elif stat.S_ISLNK(mode):
                with suppress(OSError):  # the agent has just removed it
                    self._add_link(entry, os.readlink(entry.name, dir_fd=entry.parent))

    def problem(self, copied: Copied) -> str | None:
        lost = {path: why for path, why in copied.left_out.items() if path not in self.harmless} | self.lost
        if len(self.paths) > MAX_PROGRAM_FILES:
            cause = f"it has more than the limit of {MAX_PROGRAM_FILES:,} files and folders"
        elif self.size > MAX_PROGRAM_SIZE:
            cause = f"it takes {format_size(self.size)}, and the limit is {format_size(MAX_PROGRAM_SIZE)}"
        else:
            cause = first_few([f"{quoted(path, 80)} ({why})" for path, why in lost.items()])
        return f"The code cannot be kept whole, so it is not graded: {cause}." if cause else None

    def _add_folder(self, entry: Entry) -> None:
        self.folders.add(entry.path)
        is_own = self.in_sandbox or entry.info.st_uid == os.geteuid()  # which the walk unlocks
        if not is_own and not os.access(entry.name, os.R_OK | os.X_OK, dir_fd=entry.parent):
            self.lost[entry.shown] = "it is another user's folder, and cannot be read"

    def _add_link(self, entry: Entry, written: str) -> None:
        place = (_place_in_sandbox if self.in_sandbox else _place_on_host)(self.source, entry.path, written)
        if self._holds_secret(written):
            self.lost[entry.shown] = "it is a link whose target holds a secret"
        elif place is None or (place.is_relative_to(_CODE) and any(map(may_hold_credentials, place.parts))):
            self.lost[entry.shown] = f"it is a link to {quoted(written, 80)}, which is not kept"
        elif place.is_relative_to(_CODE.parent):  # relative, since /home is elsewhere under `--sandbox none`
            self.links[entry.path] = os.path.relpath(place, (_CODE / entry.path).parent)
        else:
            self.links[entry.path] = str(place)

    def _holds_secret(self, name: str) -> bool:
        return self.masker is not None and self.masker.mask_text(name) != name


def _is_graded(task: Task, entry: Entry) -> bool:
    if task.grades_folder or entry.path == NOT_WHOLE or entry.name.endswith(".py"):
        return True
    named = [PurePosixPath(check.file) for check in task.config.checks if check.kind == "instruction"]
    return PurePosixPath(entry.path) in named


def _parents(paths: set[str]) -> set[str]:
    folders = {path.rpartition("/")[0] for path in paths} - {""}
    return folders | _parents(folders) if folders else folders


def _leads_to(link: PurePosixPath, written: str) -> PurePosixPath:
    """Resolves a link by its text alone."""
    return PurePosixPath("/", os.path.normpath(link.parent / written).lstrip("/"))


def _place_in_sandbox(code: Path, link: str, written: str) -> PurePosixPath | None:
    """Resolves a link in an agent's sandbox. Returns None if its target may be absent from the program's sandbox."""
    home, place = code.parent, _leads_to(_CODE / link, written)
    if place.is_relative_to(home):  # under `--sandbox none`
        place = _CODE.parent / place.relative_to(home)
    elif place.is_relative_to(home.parent):
        return None
    if place.is_relative_to(_CODE) or place.is_relative_to(_DATA):
        return place
    if _CODE.is_relative_to(place) or any(map(place.is_relative_to, _WRITABLE)):
        return None
    # Only the first name is looked up: a later one could be behind a link, and tell of the host's files.
    return None if place.is_relative_to(_CODE.parent) and os.path.lexists(home / place.parts[2]) else place


def _place_on_host(code: Path, link: str, written: str) -> PurePosixPath | None:
    """Resolves a link in a user's folder. Returns None if its target is absent from the program's sandbox."""
    place = _leads_to(PurePosixPath(code, link), written)
    if place.is_relative_to(code):
        return _CODE / place.relative_to(code)
    is_shared = any(map(place.is_relative_to, _SHARED)) and not place.is_relative_to("/dev/shm")
    return place if is_shared or not os.path.lexists(place) else None
