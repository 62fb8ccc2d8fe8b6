"""Showing a benchmark's data to an agent without copying it.

The data folder cannot take Proctor's files, so each of its entries is mounted on an empty one in a folder of Proctor's.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from proctor.contrib.benchmarks.common.data import UpstreamData, is_closed_to_sandbox, upstream_of
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_value, open_to_others
from proctor.core.home import proctor_home
from proctor.core.progress import activity
from proctor.tasks.names import folder_name
from proctor.tasks.preparation import Manifest, PreparedData
from proctor.tasks.public_spec import task_json
from proctor.tasks.task import DESCRIPTION, Task

_MOST_ENTRIES = 1000  # bubblewrap takes 9,000 arguments


@dataclass(frozen=True)
class MountedData(PreparedData, UpstreamData):
    """Data whose `public` holds links to the benchmark's entries, which a sandbox gets as mounts."""

    entries: dict[str, Path]

    def mounts(self, target: str, *, confined: bool) -> dict[str, Path]:
        if not confined:
            return {target: self.public}
        inside = {f"{target}/{name}": path for name, path in self.entries.items()}
        return {target: self.public.with_name("mount-points"), **inside}


def mounted_data(task: Task, description: str, entries: dict[str, Path], graded: Sequence[Path] = ()) -> MountedData:
    """Lays out /home/data in the cache: `public` with links for the host, and `mount-points` for a sandbox.

    Terabytes cannot be hashed, so the digest covers the `graded` files, and the names and sizes of the entries.
    """
    texts = {DESCRIPTION: description, "task.json": task_json(task)}
    states = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in (*entries.values(), *graded)]

    def build(folder: Path) -> None:
        public, points = folder / "public", folder / "mount-points"
        for side in (public, points):
            side.mkdir()
            for name, text in texts.items():
                (side / name).write_text(text, encoding="utf-8")
        for name, path in entries.items():
            (public / name).symlink_to(path)
            if path.is_dir():
                (points / name).mkdir()
            else:
                (points / name).touch()
        open_to_others(points)
        sizes = {name: None if path.is_dir() else path.stat().st_size for name, path in entries.items()}
        with activity(f"Preparing {task.id}"):
            digest = hash_value([sizes, *map(hash_file, graded)] if graded else sizes)
        Manifest(task=task.id, digest=digest, size=0).write(folder / "manifest.json")

    folder = cached(proctor_home() / "prepared" / folder_name(task.id) / hash_value([texts, states])[:16], build)
    upstream, digest = upstream_of(task), Manifest.read(folder / "manifest.json").digest
    return MountedData(
        public=folder / "public", private=upstream.private, upstream=upstream, digest=digest, entries=entries
    )


def mountable(paths: dict[str, Path], folder: Path) -> dict[str, Path]:
    """Resolves the entries of a data folder. Raises ProctorError if a sandbox could not be given all of them."""
    if len(paths) > _MOST_ENTRIES:
        raise ProctorError(f"{folder} has over {_MOST_ENTRIES:,} entries to mount. Move them into a folder.")
    for path in paths.values():
        if not path.exists():
            raise ProctorError(f"{path} is a link to nothing. Fix or remove it.")
        if is_closed_to_sandbox(path):
            to_open = path.resolve() if path.is_symlink() else folder
            raise ProctorError(
                f"A sandbox that root starts runs as another user, who may not read {path.resolve()}. "
                f"Run `chmod -R o+rX {shlex.quote(str(to_open))}`."
            )
    return {name: path.resolve() for name, path in paths.items()}
