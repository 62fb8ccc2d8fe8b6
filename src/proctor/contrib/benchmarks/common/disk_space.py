"""Room on the disk that holds a benchmark's data."""

import shutil
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.units import format_size


def no_room(folder: Path, purpose: str, needed: int | None = None) -> ProctorError:
    """`purpose` reads "to unpack the archive"."""
    amounts = ""
    if needed:
        amounts = (
            f": that takes at least {format_size(needed)}, and {format_size(shutil.disk_usage(folder).free)} is free"
        )
    return ProctorError(
        f"The disk of {folder} has too little room {purpose}{amounts}. Free some, "
        "or move the data to a larger disk and name it with `proctor upstream add NAME CHECKOUT --data-dir DIR`."
    )


def require_room(folder: Path, purpose: str, needed: int) -> None:
    if needed > shutil.disk_usage(folder).free:
        raise no_room(folder, purpose, needed)
