"""Writing generated files into a folder of the user's, repeatedly, without harming anything else in it.

A manifest in the folder lists the hash of each file that was written. Only a file that still has that hash is ever
replaced or removed, so a file of the user's own is safe, and so is a generated one that they have edited.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import Field

from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, remove_tree
from proctor.core.schemas import Record
from proctor.core.text import first_few


class _Manifest(Record):
    schema_version: int = Field(default=1, alias="schema")
    edition: str | None = None
    files: dict[str, list[str]] = {}
    """The hashes that each path may have. There are two while a file is being replaced."""


def write_outputs(
    folder: Path, manifest: str, files: Iterable[tuple[str, bytes]], *, edition: str | None = None
) -> list[Path]:
    """Writes files into a folder, and removes those of the last call that are not written again.

    Args:
        folder: It is made if it is not there.
        manifest: The name of the manifest in it. Outputs with different manifests can share a folder.
        files: The relative path and the content of each. Nothing is replaced until the last has been made.
        edition: Names what the files were made from. Earlier files of the same edition are not stale, and stay.

    Raises:
        ProctorError: Another file is in the way. The folder is then as it was.
    """
    folder.mkdir(parents=True, exist_ok=True)
    earlier, new = _read(folder / manifest), {}
    staging = folder / f"{manifest}.{os.urandom(4).hex()}.partial"
    try:
        for name, content in files:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
            new[name] = [hashlib.sha256(content).hexdigest()]
        known = {name: [*earlier.files.get(name, []), *new.get(name, [])] for name in earlier.files | new}
        ours = {name for name, hashes in known.items() if _is_one_of(folder, name, hashes)}
        if taken := sorted({path for name in new if name not in ours for path in _in_the_way(folder, name)}):
            raise ProctorError(
                f"{folder} holds {first_few(taken)}, which Proctor did not write or which changed since. "
                "Nothing was replaced. Choose another folder, or move that away."
            )
        _Manifest(files=known).write(folder / manifest)  # after a crash, the old and the new are both known
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        kept = ours if edition and edition == earlier.edition else set()
        for name in ours - kept - new.keys():
            _remove(folder, name)
        _Manifest(edition=edition, files={name: known[name] for name in sorted(kept)} | new).write(folder / manifest)
    finally:
        for left in folder.glob(f"{manifest}.*.partial"):  # a killed process's too, which may hold what is now left out
            remove_tree(left)
    return [folder / name for name in new]


def _read(manifest: Path) -> _Manifest:
    """Reads a manifest, or returns an empty one if it is missing or damaged."""
    with suppress(ProctorError, OSError):
        return _Manifest.read(manifest)
    return _Manifest()


def _is_one_of(folder: Path, name: str, hashes: list[str]) -> bool:
    """Returns whether `name` is a plain file in the folder, reached by no link or `..`, with one of these hashes."""
    path = folder.resolve() / name
    is_inside = path.is_file() and path.is_relative_to(folder.resolve()) and os.path.realpath(path) == str(path)
    return is_inside and hash_file(path) in hashes


def _in_the_way(folder: Path, name: str) -> Iterator[str]:
    if os.path.lexists(folder / name):
        yield name
    for parent in PurePosixPath(name).parents[:-1]:
        if (path := folder / parent).is_symlink() or (path.exists() and not path.is_dir()):
            yield str(parent)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):  # a folder that is not empty stays
        for parent in PurePosixPath(name).parents[:-1]:
            (folder / parent).rmdir()
