"""The user of a job that root starts."""

import os
import random
from pathlib import Path

from proctor.core.untrusted import walk

_NOBODY = 65534


def spare_user() -> int:
    """An id that no account and no other job has, if there is room."""
    ids = Path("/proc/self/uid_map")
    every_id_is_mapped = not ids.exists() or ids.read_text().split() == ["0", "0", "4294967295"]
    return random.SystemRandom().randrange(1_900_000_000, 2_100_000_000) if every_id_is_mapped else _NOBODY


def hand_over(folder: Path, user: int) -> None:
    for entry in walk(folder):
        os.chown(entry.name, user, user, dir_fd=entry.parent, follow_symlinks=False)
