"""Copying the code that is graded: whole, or with the reason why it cannot be.

No copy holds a link, so that nothing on the host can follow one. A program's links and empty folders are listed in a
file, from which the kit's `call_program.py` makes them again inside the program's own sandbox.
"""

import itertools
import json
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from proctor.base.caps import MAX_PROGRAM_FILES, MAX_PROGRAM_SIZE
from proctor.base.files import hash_file, is_by_product, is_owners_own
from proctor.base.text import first_few, printable, quoted
from proctor.base.units import format_size
from proctor.base.untrusted import Entry, copy_plain_files, walk
from proctor.tasks.task import Task

LINKS = ".proctor-links.jsonl"
"""Each line is a path and its target, which is null for an empty folder."""

NOT_WHOLE = ".proctor-not-whole.txt"
"""Holds the reason, in code that a run kept only in part, so that no later grading scores that part."""

_CODE, _DATA = PurePosixPath("/home/code"), PurePosixPath("/home/data")
_WRITABLE = ("/tmp", "/var/tmp", "/dev/shm")
"""Where an agent can write outside its home."""
_SYSTEM = ("/usr", "/bin", "/lib", "/etc", "/dev")


@dataclass
class WholeCopy:
    hashes: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file of the copy, by path."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, by path."""
    problem: str | None = None
    """Why the copy must not be graded, if it lacks something that could change its score."""


@dataclass
class _Survey:
    """What a folder holds that copying plain files would miss."""

    links: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    lost: dict[str, str] = field(default_factory=dict)
    harmless: set[str] = field(default_factory=set)
    """FIFOs and sockets, which hold nothing."""


def copy_whole(
    task: Task, source: Path, target: Path, *, in_sandbox: bool, skip: Callable[[str], bool] = lambda path: False
) -> WholeCopy:
    """Copies a program, or those files of a table's code that the task's checks read.

    `in_sandbox` says that `source` is what an agent knows as /home/code, and not a folder of the user's.
    """
    never_kept: dict[str, str] = {}

    def is_skipped(path: str) -> bool:
        if is_owners_own(path) and not is_by_product(path) and path.isprintable():
            never_kept[path] = "nothing of that name is part of the code"
        return is_owners_own(path) or skip(path) or (in_sandbox and path in (LINKS, NOT_WHOLE))

    graded = (entry for entry in walk(source, is_skipped) if _is_graded(task, entry))
    survey, paths, size = _Survey(), set(), 0
    for entry in itertools.islice(graded, MAX_PROGRAM_FILES + 1):
        paths.add(entry.path)
        size += entry.info.st_size * stat.S_ISREG(entry.info.st_mode)
        _look_at(task, entry, source, in_sandbox, survey)
    wanted = None if task.is_program else paths | _parents(paths)
    copied = copy_plain_files(
        source,
        target,
        max_size=MAX_PROGRAM_SIZE,
        max_files=MAX_PROGRAM_FILES,
        skip=lambda path: is_skipped(path) or path in survey.links or (wanted is not None and path not in wanted),
    )
    lost = {path: why for path, why in copied.left_out.items() if path not in survey.harmless} | survey.lost
    whole = WholeCopy(copied.hashes, lost | copied.left_out | never_kept)
    if cause := _excess(len(paths), size) or first_few([f"{quoted(path, 80)} ({why})" for path, why in lost.items()]):
        whole.problem = f"The code cannot be kept whole, so it is not graded: {cause}."
    elif NOT_WHOLE in copied.hashes:
        with (target / NOT_WHOLE).open(encoding="utf-8", errors="replace") as mark:
            whole.problem = printable(mark.read(2000)).strip() or f"The code is not whole, as {NOT_WHOLE} says."
    empty = survey.folders - _parents({*copied.hashes, *survey.links, *survey.folders})
    if lines := [*((path, None) for path in sorted(empty)), *survey.links.items()]:
        with (target / LINKS).open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
        whole.hashes[LINKS] = hash_file(target / LINKS)
    return whole


def _is_graded(task: Task, entry: Entry) -> bool:
    if task.is_program or entry.path == NOT_WHOLE or entry.name.endswith(".py"):
        return True
    return any(
        check.kind == "instruction" and PurePosixPath(check.file) == PurePosixPath(entry.path)
        for check in task.config.checks
    )


def _parents(paths: set[str]) -> set[str]:
    folders = {path.rpartition("/")[0] for path in paths} - {""}
    return folders | _parents(folders) if folders else folders


def _excess(files: int, size: int) -> str | None:
    if files > MAX_PROGRAM_FILES:
        return f"it has more than the limit of {MAX_PROGRAM_FILES:,} files and folders"
    if size > MAX_PROGRAM_SIZE:
        return f"it takes {format_size(size)}, and the limit is {format_size(MAX_PROGRAM_SIZE)}"
    return None


def _look_at(task: Task, entry: Entry, source: Path, in_sandbox: bool, survey: _Survey) -> None:
    mode = entry.info.st_mode
    if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
        survey.harmless.add(entry.shown)
    elif not task.is_program:  # checks read plain files alone
        return
    elif stat.S_ISDIR(mode):
        survey.folders.add(entry.path)
        if (
            not in_sandbox
            and not os.access(entry.name, os.R_OK | os.X_OK, dir_fd=entry.parent)
            and entry.info.st_uid != os.geteuid()
        ):
            survey.lost[entry.shown] = "it is another user's folder, and cannot be read"
    elif stat.S_ISLNK(mode):
        try:
            written = os.readlink(entry.name, dir_fd=entry.parent)
        except OSError:  # the agent has just removed it
            return
        place = (_place_in_sandbox if in_sandbox else _place_on_host)(source.absolute(), entry.path, written)
        if place is None or (place.is_relative_to(_CODE) and any(map(is_owners_own, place.parts))):
            survey.lost[entry.shown] = f"it is a link to {quoted(written, 80)}, which is not kept"
        else:
            # Relative where it can be, since /home is elsewhere under `--sandbox none`.
            is_in_home = place.is_relative_to(_CODE.parent)
            survey.links[entry.path] = os.path.relpath(place, (_CODE / entry.path).parent) if is_in_home else str(place)


def _leads_to(link: PurePosixPath, written: str) -> PurePosixPath:
    """Where a link leads, by its text alone."""
    return PurePosixPath("/", os.path.normpath(link.parent / written).lstrip("/"))


def _place_in_sandbox(code: Path, link: str, written: str) -> PurePosixPath | None:
    """Where a link leads in a sandbox. None if the agent may have something there that its program will not have."""
    home, place = code.parent, _leads_to(_CODE / link, written)
    if place.is_relative_to(home):  # under `--sandbox none`
        place = _CODE.parent / place.relative_to(home)
    elif place.is_relative_to(home.parent):
        return None
    if place.is_relative_to(_CODE) or place.is_relative_to(_DATA):
        return place
    if _CODE.is_relative_to(place) or any(map(place.is_relative_to, _WRITABLE)):
        return None
    # Only the first name is looked up: a later one could lie behind a link, and tell of the host's files.
    return None if place.is_relative_to(_CODE.parent) and os.path.lexists(home / place.parts[2]) else place


def _place_on_host(code: Path, link: str, written: str) -> PurePosixPath | None:
    """The same for a link in a folder of the user's."""
    place = _leads_to(PurePosixPath(code, link), written)
    if place.is_relative_to(code):
        return _CODE / place.relative_to(code)
    is_shared = any(map(place.is_relative_to, (_CODE, _DATA, *_SYSTEM))) and not place.is_relative_to("/dev/shm")
    return place if is_shared or not os.path.lexists(place) else None
