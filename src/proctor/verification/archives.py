"""Opening a run that came as an untrusted archive: plain files only, none outside the folder, and not too many."""

import io
import logging
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from proctor.core.archives import BLOCK_SIZE, DAMAGE_ERRORS, ArchiveError, UnsafeMemberError, bounded_members
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import first_few, quoted
from proctor.core.units import format_size, parse_size
from proctor.records.folder import PLAN

MAX_SIZE = 10 * 2**30
MAX_ENTRIES = 500_000

_SPARE_DISK = 64 * 2**20

_log = logging.getLogger(__name__)


class _Refusal(Exception):
    """Why the archive was not opened, and what to do about it."""


def size_limit(max_size: int | str | None) -> int:
    try:
        return MAX_SIZE if max_size is None else parse_size(max_size)
    except ValueError as error:
        raise ProctorError(f"--max-size: {error}.") from None


@contextmanager
def open_run(path: str | os.PathLike[str], max_size: int = MAX_SIZE) -> Iterator[Path]:
    """Yields a run's folder. An archive is unpacked into a temporary folder, which is removed afterwards."""
    given = Path(path)
    if given.is_dir():
        yield given.resolve()
        return
    if not given.is_file():
        problem = "is neither a folder nor a file" if given.exists() else "does not exist"
        raise ProctorError(f"{given} {problem}. Give a run's folder, or a zip or tar archive of one.")
    refused = f"{given} was not opened"
    with scratch() as folder:
        try:
            with given.open("rb") as file, activity(f"Unpacking {given.name}"):
                _unpack(file, folder, max_size)
            run = _run_in(folder)
        except _Refusal as refusal:
            raise ProctorError(f"{refused}: {refusal}") from None
        except ArchiveError as error:
            advice = "If you trust it, unpack it yourself and give the folder."
            if isinstance(error, UnsafeMemberError):
                advice = "Ask for an archive of the run's folder alone, as Proctor wrote it."
            raise ProctorError(f"{refused}: {error}. {advice}") from None
        except DAMAGE_ERRORS as error:
            raise ProctorError(
                f"{given} is damaged, or no zip or tar archive ({str(error)[:200]}). "
                "Give a run's folder, or a whole archive of one."
            ) from None
        yield run.resolve()


def _unpack(file: io.BufferedReader, folder: Path, max_size: int) -> None:
    room = shutil.disk_usage(folder).free - _SPARE_DISK
    size = entries = 0
    with closing(bounded_members(file)) as members:
        for member in members:
            target = member.target_in(folder)
            try:
                # The folders on its way count too: one name can ask for a hundred.
                new = 1 + next(count for count, parent in enumerate(target.parents) if parent.exists())
                entries, size = entries + new, size + member.size + new * BLOCK_SIZE
                _check_amounts(entries, size, max_size, room)
                member.extract(target)
            except (FileExistsError, IsADirectoryError, NotADirectoryError):
                raise UnsafeMemberError(member, "has the name of another entry") from None
            if member.mode & stat.S_IXUSR and not member.is_folder:
                target.chmod(0o755)
    _log.info("Unpacked %d entries, %s", entries, format_size(size))


def _check_amounts(entries: int, size: int, max_size: int, room: int) -> None:
    if entries > MAX_ENTRIES:
        raise ArchiveError(f"it has over {MAX_ENTRIES:,} entries")
    if size > max_size:
        raise _Refusal(f"it unpacks past the limit of {format_size(max_size)}. If you trust it, raise --max-size.")
    if size > room:
        raise _Refusal(
            f"it unpacks past the {format_size(max(0, room))} that the disk has free. "
            "Free some space, or point PROCTOR_HOME at a larger disk."
        )


def _run_in(folder: Path) -> Path:
    if (folder / PLAN).is_file():
        return folder
    # One that has lost its plan is still a run, and `verify` says what it lacks.
    for marker in (PLAN, "attempts"):
        runs = sorted(path.parent for path in folder.glob(f"*/{marker}") if path.parent.name != "__MACOSX")
        if len(runs) > 1:
            names = first_few([quoted(run.name) for run in runs])
            raise _Refusal(f"it holds {len(runs)} runs ({names}). Give an archive of one.")
        if runs:
            return runs[0]
    if (folder / "attempts").is_dir():
        return folder
    raise _Refusal(f"it has no {PLAN}, at its top or in a folder there. Give an archive of a run's folder.")
