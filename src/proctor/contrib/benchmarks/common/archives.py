"""Unpacking a competition's archive: plain files only, and none outside the folder."""

from pathlib import Path

from proctor.contrib.benchmarks.common.disk_space import require_room
from proctor.core.archives import BLOCK_SIZE, DAMAGE_ERRORS, ArchiveError, zip_members
from proctor.core.errors import ProctorError
from proctor.core.progress import activity

_ADVICE = "Delete it, and try again."


def unpack_archive(archive: Path, folder: Path) -> None:
    """Unpack in the archive's own order, as the benchmarks do: some preparers depend on how a folder is listed."""
    try:
        with archive.open("rb") as file, activity(f"Unpacking {archive.name}") as update:
            members = list(zip_members(file, raw_names=True))
            targets = [member.target_in(folder) for member in members]
            done, total = 0, sum(-(-member.size // BLOCK_SIZE) * BLOCK_SIZE for member in members)
            require_room(archive.parent, "to unpack the archive", total)
            for member, target in zip(members, targets, strict=True):
                member.extract(target, overwrite=True)
                done += member.size
                update(done, total)
    except ArchiveError as error:
        raise ProctorError(f"{archive} was not unpacked: {error}. {_ADVICE}") from None
    except DAMAGE_ERRORS as error:
        raise ProctorError(f"{archive} is no zip archive that can be read ({error}). {_ADVICE}") from None
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise ProctorError(f"{archive} has a file and a folder of one name. {_ADVICE}") from None
