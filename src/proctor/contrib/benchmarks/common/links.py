"""Showing a benchmark's data where it lies.

Their folder cannot take our files, so each of its entries is mounted on an empty one in a folder of ours.
"""

import shlex
from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path

from proctor.contrib.benchmarks.common.data import UpstreamData, is_closed_to_sandbox
from proctor.core.errors import ProctorError
from proctor.core.files import open_to_others
from proctor.tasks.preparation import PreparedData

_MOST_ENTRIES = 1000  # bubblewrap takes 9,000 arguments


@dataclass(frozen=True)
class ShownData(PreparedData, UpstreamData):
    """Its `public` holds links to their entries, for the host."""

    entries: dict[str, Path]

    def mounts(self, target: str, *, confined: bool) -> dict[str, Path]:
        if not confined:
            return {target: self.public}
        inside = {f"{target}/{name}": path for name, path in self.entries.items()}
        return {target: self.public.with_name("mount-points"), **inside}


def lay_out(folder: Path, briefing: dict[str, str], entries: dict[str, Path]) -> None:
    """Writes `public`, which links to the data where it lies, and `mount-points`, over which a sandbox gets it."""
    public, points = folder / "public", folder / "mount-points"
    for side in (public, points):
        side.mkdir()
        for name, text in briefing.items():
            (side / name).write_text(text, encoding="utf-8")
    for name, path in entries.items():
        (public / name).symlink_to(path)
        ((points / name).mkdir if path.is_dir() else (points / name).touch)()
    open_to_others(points)


def top_sizes(entries: dict[str, Path]) -> dict[str, int | None]:
    """They stand for data that may be too large to hash."""
    return {name: None if path.is_dir() else path.stat().st_size for name, path in entries.items()}


def require_few(entries: Sized, folder: Path) -> None:
    if len(entries) > _MOST_ENTRIES:
        raise ProctorError(f"{folder} has over {_MOST_ENTRIES:,} entries to mount. Move them into a folder.")


def require_readable(path: Path, to_open: Path) -> None:
    if is_closed_to_sandbox(path):
        raise ProctorError(
            f"A sandbox that root starts runs as another user, who may not read {path}. "
            f"Run `chmod -R o+rX {shlex.quote(str(to_open))}`."
        )
