"""Emptying the caches in PROCTOR_HOME. Anything that is costly to get again is removed only on request."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from proctor.core.cache import evict
from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree
from proctor.core.home import RECEIVED, proctor_home
from proctor.core.liveness import LEASE
from proctor.core.schemas import Record
from proctor.core.scratch import InUse, cleaning, sweep_scratch
from proctor.core.units import format_duration
from proctor.core.untrusted import space_used
from proctor.tasks.names import DRAW_FOLDERS, cache_name

_UNFINISHED = "unfinished"


class _Reservation(Record):
    """The cached folders that an unfinished run needs in order to resume, since rebuilt ones might differ."""

    schema_version: int = Field(default=1, alias="schema")
    run: str
    folders: list[str]
    """Relative to PROCTOR_HOME."""


@dataclass(frozen=True)
class Cleaned:
    removed: dict[Path, int]
    """The bytes that each removed folder held."""
    kept: list[Path]
    """Folders that would have been removed, had unfinished runs not needed them."""
    unfinished_runs: list[str]
    """The folders in which those runs were last driven, as far as they are known."""
    kept_replies: bool


def reserve(run_id: str, run: Path, needed: Iterable[Path]) -> None:
    """Keeps `clean` from the cached folders that hold the paths `needed`, until `release` is called."""
    home = proctor_home()
    (home / _UNFINISHED).mkdir(mode=0o700, parents=True, exist_ok=True)
    folders = sorted({str(path.relative_to(home)) for path in needed if path.is_relative_to(home)})
    _Reservation(run=str(run), folders=folders).write(home / _UNFINISHED / f"{run_id}.json")


def release(run_id: str) -> None:
    """Ends the reservation of a run that is complete."""
    (proctor_home() / _UNFINISHED / f"{run_id}.json").unlink(missing_ok=True)


def clean(
    task_ids: Sequence[str] | None, *, everything: bool = False, replies: bool = False, unfinished: bool = False
) -> Cleaned:
    """Removes prepared data, of these tasks or of all.

    Args:
        task_ids: Whose data to remove. None means every task's, and what this node of a cluster has received.
        everything: Also remove downloads, environments and weights.
        replies: Also remove the cached replies of models, which were paid for.
        unfinished: Also remove what unfinished attempts at these tasks would be resumed from.

    Raises:
        ProctorError: A process on any machine may be using the home.
    """
    home, names = proctor_home(), dict.fromkeys(map(cache_name, task_ids or ["*"]))
    patterns = [f"prepared/{name}" for name in names]
    patterns += [] if task_ids else [RECEIVED]
    patterns += ["downloads", "environments", "weights"] if everything else []
    patterns += ["replies"] if replies else []
    with cleaning():
        _require_unused(sweep_scratch())
        caches, reservations = _cached_in(patterns), _reservations()
        markers = (marker for name in names for marker in home.glob(f"{_UNFINISHED}/*/{name}-*/laid-out"))
        workspaces = sorted(m.parent for m in markers if not task_ids or m.parent.name.rpartition("-")[0] in names)
        needed = {
            folder: runs
            for folder in ([] if unfinished else caches)
            if (runs := [each.run for each in reservations.values() if _holds_any(folder, each.folders)])
        }
        removed = {}
        for folder in (folder for folder in caches if folder not in needed):
            if folder.is_dir():
                removed[folder] = _size(folder)
            evict(folder)
            remove_tree(folder.with_name(f"{folder.name}.partial"))  # what a killed process of an earlier release left
        _remove_emptied_draws({folder.parent for folder in caches})
        if unfinished:
            for folder in workspaces:
                removed[folder] = _size(folder)
                (folder / "laid-out").unlink()  # first, so that half a workspace is never resumed
                remove_tree(folder)
            for run_id in [] if task_ids else reservations:
                release(run_id)
    kept = [*needed, *(workspaces if everything and not unfinished else [])]
    runs = sorted({run for each in needed.values() for run in each})
    return Cleaned(removed, kept, runs, everything and any(map(Path.is_dir, _cached_in(["replies"]))))


def _remove_emptied_draws(folders: Iterable[Path]) -> None:
    """Removes the folders of generated tasks that hold only locks. Other tasks keep theirs, but draws are endless."""
    for folder in folders:
        if folder.name.startswith(DRAW_FOLDERS) and all(path.suffix == ".lock" for path in folder.iterdir()):
            remove_tree(folder)


def _require_unused(in_use: Sequence[InUse]) -> None:
    if any(each.silence is None or each.silence < LEASE for each in in_use):
        raise ProctorError(
            f"Another Proctor process, on this machine or one that shares it, is using {proctor_home()}. "
            "Wait until it ends, then clean."
        )
    if in_use:
        silence = format_duration(round(min(each.silence or 0 for each in in_use)))
        raise ProctorError(
            f"A Proctor process on another machine may still be using {proctor_home()}. "
            f"It has shown no sign of life for {silence}, so it may be suspended. If you know that it has ended, "
            "remove these folders, then clean:\n" + "\n".join(f"  {each.folder}" for each in in_use)
        )


def _cached_in(patterns: Iterable[str]) -> list[Path]:
    """Returns the cached folders. The empty lock file beside each tells it from a folder of the user's."""
    locks = (lock for pattern in patterns for lock in sorted(proctor_home().glob(f"{pattern}/*.lock")))
    return [lock.with_suffix("") for lock in locks if lock.is_file() and not lock.stat().st_size]


def _reservations() -> dict[str, _Reservation]:
    found = {}
    for file in proctor_home().glob(f"{_UNFINISHED}/*.json"):
        with suppress(ProctorError):  # it is not Proctor's
            found[file.stem] = _Reservation.read(file)
    return found


def _holds_any(folder: Path, paths: Iterable[str]) -> bool:
    return any((proctor_home() / path).is_relative_to(folder) for path in paths)


def _size(folder: Path) -> int:
    return int(min(space_used(folder), 2**62))
