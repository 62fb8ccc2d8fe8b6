"""A lock that excludes other machines too, on a shared disk whose own locks stay on one client."""

import fcntl
import os
import random
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from proctor.core.liveness import LEASE, NAME, HostIdentity, heartbeat, last_touched, lock, opened, server_time
from proctor.core.progress import activity, is_interruptible, pause

_LONGEST_PAUSE = 0.5
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Holder:
    """The process that holds a lock."""

    machine: HostIdentity
    name: str
    """Unique among all holders."""
    since: float
    """When it took the lock, by the file server's clock."""


@contextmanager
def locked(file: Path, waiting: str | None = None) -> Iterator[Holder]:
    """Holds the lock `file`. While another process has it, this one waits and shows the text `waiting`.

    An `flock` excludes the processes of this machine. Against other machines the holder puts a claim beside the
    file, and then looks for theirs: of two that claim at once, at least one sees the other and tries again.
    The claim of a machine that died or was suspended lapses after two minutes.
    """

    def show_waiting() -> AbstractContextManager[object]:
        return activity(waiting) if waiting else nullcontext()

    with opened(file, os.O_RDWR | os.O_CREAT) as handle:
        try:
            can_lock = lock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with show_waiting():
                can_lock = _wait_for_flock(handle)
        machine = HostIdentity.of(handle, can_lock=can_lock)
        with ExitStack() as held:
            holder = _claim(file, machine, held)
            if not holder:
                with show_waiting():
                    while not (holder := _claim(file, machine, held)):
                        pause(random.uniform(0, _LONGEST_PAUSE))
            yield holder


def _wait_for_flock(handle: int) -> bool:
    while is_interruptible():
        try:
            return lock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pause(_POLL_SECONDS)
    return lock(handle, fcntl.LOCK_EX)


def claims_on(file: Path) -> dict[str, Path]:
    """Returns the claims beside a lock, by their holders' names. A holder may have died."""
    return signed_files(file.parent, f"{file.name}.")


def signed_files(folder: Path, prefix: str) -> dict[str, Path]:
    """Returns the entries of a folder that are named `prefix` and then a holder's name, by that name."""
    names = (entry.removeprefix(prefix) for entry in os.listdir(folder) if entry.startswith(prefix))  # noqa: PTH208
    return {name: folder / f"{prefix}{name}" for name in names if re.fullmatch(NAME, name)}


def _claim(file: Path, machine: HostIdentity, held: ExitStack) -> Holder | None:
    """Adds a claim to `held`, or withdraws it and returns None if another machine has one."""
    name = machine.new_name()
    claim = file.with_name(f"{file.name}.{name}")
    with ExitStack() as trial:
        trial.callback(claim.unlink, missing_ok=True)
        handle = trial.enter_context(opened(claim, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        now = server_time(handle)
        for other, path in claims_on(file).items():
            if other == name:
                continue
            # A claim from this machine belongs to a dead process, since this process has the flock.
            if not machine.made(other) and now - last_touched(path) < LEASE:
                return None
            path.unlink(missing_ok=True)
        trial.enter_context(heartbeat(handle))
        held.push(trial.pop_all())
    return Holder(machine, name, now)
