"""Unpacking a competition's archive: plain files only, and none outside the folder."""

import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from proctor.contrib.benchmarks.common.disk_space import require_room
from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.text import quoted

_BLOCK = 4096


def unpack_archive(archive: Path, folder: Path) -> None:
    """In the archive's own order, as the benchmarks do it: some preparers depend on how a folder is listed."""
    again = "Delete it, and try again."
    try:
        with zipfile.ZipFile(archive) as opened, activity(f"Unpacking {archive.name}") as update:
            members = opened.infolist()
            for member in members:
                if reason := _why_unsafe(member):
                    raise ProctorError(f"{archive} was not unpacked: {quoted(member.filename, 80)} {reason}. {again}")
            # zipfile reads no member past its stated size, so the sum bounds what is written.
            done, total = 0, sum(-(-member.file_size // _BLOCK) * _BLOCK for member in members)
            require_room(archive.parent, "to unpack the archive", total)
            for member in members:
                target = folder / member.filename
                (target if member.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
                if not member.is_dir():
                    with opened.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy, 2**20)
                    update(done := done + member.file_size, total)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise ProctorError(f"{archive} is no zip archive that can be read ({error}). {again}") from None
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise ProctorError(f"{archive} has a file and a folder of one name. {again}") from None


def _why_unsafe(member: zipfile.ZipInfo) -> str | None:
    path = PurePosixPath(member.filename)
    if not member.filename or path.is_absolute() or ".." in path.parts:
        return "would lie outside the folder"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a special file"
    return "is encrypted" if member.flag_bits & 1 else None
