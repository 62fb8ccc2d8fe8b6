"""Running their preparer, unchanged, in a sandbox that holds their modules and one competition's raw data."""

import errno
import os
import shutil
import stat
from pathlib import Path

import psutil

from proctor.contrib.benchmarks.common.benchmark import find_benchmark
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.disk_space import no_room
from proctor.contrib.benchmarks.common.invoke import run_caller
from proctor.contrib.benchmarks.common.kaggle_archive import credential_folders
from proctor.contrib.benchmarks.common.paths import code_folder
from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.untrusted import describe_kind, walk
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.scripts import ScriptError
from proctor.tasks.task import Task

_NEARLY_FULL = 2**28


def data_in(work: Path) -> Path:
    """The folder in which the preparer finds `raw` and fills `prepared`. Some move files from one to the other."""
    return work / "home" / "data"


def run_preparer(task: Task, sandbox: Sandbox, work: Path) -> None:
    """Leaves plain files and folders under `data_in(work)`, which are the user's and which others may read."""
    upstream, sides = upstream_of(task), ("prepared/public", "prepared/private")
    for side in sides:
        (data_in(work) / side).mkdir(parents=True)
    # The largest competitions take hours and hundreds of gigabytes, so only the machine limits them.
    limits = Limits(time=7 * 86400, memory=psutil.virtual_memory().total, disk=2**50, processes=32768, log=2**30)
    try:
        run_caller(
            "call_preparer.py",
            [upstream.preparer, *(f"/home/data/{name}" for name in ("raw", *sides))],
            code=code_folder(upstream.benchmark),
            sandbox=sandbox,
            scratch=work,
            limits=limits,
            mounts={},
            hidden=[*task.secret_paths, *credential_folders()],
            host_network=upstream.name in find_benchmark(upstream.benchmark).needs_network,
        )
    except (ScriptError, InfrastructureError) as error:
        if os.strerror(errno.ENOSPC) in str(error) or shutil.disk_usage(work).free < _NEARLY_FULL:
            raise no_room(upstream.folder, "to prepare the data") from None
        if isinstance(error, InfrastructureError):
            raise
        raise ProctorError(
            f"{upstream.preparer} failed. Prepare this task with their own tools, "
            f"or fix the checkout and run `proctor upstream add` again. {error}"
        ) from None
    _take_over(work, upstream.preparer)


def _take_over(work: Path, preparer: str) -> None:
    """The host is about to read these, so a link among them could reach any file of the user's."""
    found = set()
    for entry in walk(work / "home", skip=lambda path: path.partition("/")[0] != "data"):
        is_folder = stat.S_ISDIR(entry.info.st_mode)
        if entry.too_deep or not (is_folder or stat.S_ISREG(entry.info.st_mode)):
            what = "nested too deeply" if entry.too_deep else describe_kind(entry.info.st_mode)
            raise ProctorError(
                f"{preparer} left {entry.path}, which is {what}. Prepare this task with their own tools."
            )
        if os.geteuid() == 0:  # the sandbox ran as another user
            os.chown(entry.name, 0, os.getegid(), dir_fd=entry.parent, follow_symlinks=False)
        os.chmod(entry.name, 0o755 if is_folder else 0o644, dir_fd=entry.parent)
        if is_folder and entry.path.count("/") == 2:
            found.add(entry.path)
    if not found >= {"data/prepared/public", "data/prepared/private"}:
        raise ProctorError(f"{preparer} removed a folder that it was to fill. Prepare this task with their own tools.")
