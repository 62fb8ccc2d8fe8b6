"""Writing, hashing and removing files."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Writes a file so that, after a crash or a full disk, it holds either its old content or all of the new."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        error.filename = str(path)
        raise


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_value(value: object) -> str:
    """Returns the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def is_by_product(path: str) -> bool:
    """Returns whether a path is `.git` or `__pycache__`, which must never be copied with a folder's files."""
    return path.rpartition("/")[2] in (".git", "__pycache__")


def may_hold_credentials(path: str) -> bool:
    """Returns whether a path in a user's folder must stay out of sandboxes, since it may hold their keys."""
    name = path.rpartition("/")[2]
    return is_by_product(name) or name == ".venv" or name.startswith(".env")


def files_in(folder: Path) -> list[Path]:
    """Returns the files of a trusted folder, in a fixed order, without Python's and git's by-products."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_by_product(name)]
        found += (path for name in names if (path := Path(parent, name)).is_file())
    return sorted(found)


def hash_folder(folder: Path) -> str:
    return hash_value({path.relative_to(folder).as_posix(): hash_file(path) for path in files_in(folder)})


def read_tail(path: Path, size: int = 8192) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read(size).decode(errors="replace")


def remove_tree(folder: Path) -> None:
    """Removes a folder if it is there, even one that an agent locked or nested without end."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):
        # These tools follow no link inside the tree, and have no limit on depth.
        subprocess.run(["chmod", "-R", "u+rwX", "--", folder], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True, check=False)


def closed_to_others(folder: Path) -> Iterator[tuple[Path, int]]:
    """Yields each path that another user could not read, with the mode that would let them."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent), *(Path(parent, name) for name in names)):
            mode = path.lstat().st_mode
            wanted = 0o005 if mode & stat.S_IXUSR else 0o004
            if mode & wanted != wanted:
                yield path, stat.S_IMODE(mode) | wanted


def open_to_others(folder: Path) -> None:
    """Lets a sandbox read the folder: one that root starts runs as another user."""
    for path, mode in closed_to_others(folder):
        path.chmod(mode)
