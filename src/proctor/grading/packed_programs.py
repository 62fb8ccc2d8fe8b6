"""A snapshot of a program as one tar file, so that it is hashed, stored and sent as a table's snapshot is."""

import stat
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.core.archives import DAMAGE_ERRORS, ArchiveError, tar_members
from proctor.core.caps import MAX_PROGRAM_FILES, MAX_PROGRAM_SIZE
from proctor.core.errors import ProctorError
from proctor.core.scratch import scratch
from proctor.core.untrusted import open_file

SUFFIX = ".tar"


def pack(folder: Path, paths: Iterable[str], archive: Path) -> None:
    """Packs plain files that the host has copied. The same files always give the same bytes."""
    archive.parent.mkdir(exist_ok=True)
    with tarfile.open(archive, "w") as tar:
        for path in sorted(paths):
            with open_file(folder / path) as file:
                facts, member = (folder / path).stat(), tarfile.TarInfo(path)
                member.size, member.mode = facts.st_size, 0o755 if facts.st_mode & stat.S_IXUSR else 0o644
                tar.addfile(member, file)


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """Gives a temporary folder with a snapshot's files. The archive may be from an untrusted run."""
    with scratch() as work, open_file(archive) as file:
        (code := work / "code").mkdir()
        size = 0
        try:
            for count, member in enumerate(tar_members(file, bounded=True)):
                size += member.size
                if count > MAX_PROGRAM_FILES or size > 2 * MAX_PROGRAM_SIZE:  # with room for the list of links
                    raise ArchiveError("it holds more than a program may")
                member.extract(target := member.target_in(code))
                if member.mode & stat.S_IXUSR:
                    target.chmod(0o755)
        except (ArchiveError, FileExistsError, NotADirectoryError, *DAMAGE_ERRORS) as error:
            raise ProctorError(f"{archive} is no snapshot of a program: {error}. Restore it from a copy.") from None
        yield code
