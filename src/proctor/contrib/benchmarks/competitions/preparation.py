"""From Kaggle to prepared data, in the benchmark's own layout, so that its tools and Proctor can share one copy.

<data dir>/<name>/<name>.zip
<data dir>/<name>/raw/                      only if it is asked for
<data dir>/<name>/prepared/{public,private}/
"""

import errno
import itertools
import logging
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from proctor.contrib.benchmarks.common.checkouts import is_pointer
from proctor.contrib.benchmarks.common.data import no_room, require_registered, upstream_of
from proctor.contrib.benchmarks.common.invoke import CodeRunner
from proctor.contrib.benchmarks.common.mounts import MountedData, mountable, mounted_data
from proctor.contrib.benchmarks.common.paths import code_beside, task_folder
from proctor.contrib.benchmarks.competitions.benchmark import CompetitionBenchmark
from proctor.contrib.benchmarks.competitions.checksums import RECEIPT, Receipt, read_checksums
from proctor.contrib.benchmarks.competitions.kaggle_client import credential_folders, download_archive
from proctor.core.archives import BLOCK_SIZE, DAMAGE_ERRORS, ArchiveError, zip_members
from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.files import remove_tree
from proctor.core.locks import locked
from proctor.core.progress import activity
from proctor.core.untrusted import describe_kind, walk
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import require_runnable
from proctor.tasks.scripts import ScriptError
from proctor.tasks.task import DESCRIPTION, SAMPLE, Task
from proctor.tasks.upstream import ENVIRONMENT, Upstream

_CALLER = "call_preparer"
_NEARLY_FULL = 2**28
_NOT_SHOWN = (DESCRIPTION, "description_obfuscated.md", "task.json")
_ADVICE = "Delete it, and try again."

_log = logging.getLogger(__name__)


def prepare_competition(benchmark: CompetitionBenchmark, task: Task, sandbox: Sandbox) -> MountedData:
    """Returns what an agent sees: the public folder, with the sample also under the name that other tasks give it."""
    require_registered(task)
    download_and_prepare(benchmark, task, sandbox)
    upstream = upstream_of(task)
    paths = {path.name: path for path in sorted(upstream.public.iterdir()) if path.name not in _NOT_SHOWN}
    if upstream.has_public_sample and upstream.takes_table:
        paths.setdefault(SAMPLE, upstream.sample_file)
    secrets = [path.resolve() for path in (upstream.private, upstream.answers_file, upstream.folder / "raw")]
    for path in paths.values():
        target = Path(os.path.realpath(path))
        if any(target.is_relative_to(secret) or secret.is_relative_to(target) for secret in secrets):
            raise ProctorError(f"{path} leads to the answers or the raw data. Remove it, or make it a copy.")
    graded = [upstream.answers_file, upstream.sample_file]
    return mounted_data(task, task.description, mountable(paths, upstream.public), graded)


def download_and_prepare(
    benchmark: CompetitionBenchmark, task: Task, sandbox: Sandbox, *, verify: bool = True, keep_raw: bool = False
) -> None:
    """Downloads and prepares the data, unless it is there. `prepared` appears whole or not at all."""
    upstream = upstream_of(task)
    require_runnable([task])
    if benchmark.has_data(task):
        _log.info("Using the prepared data in %s", upstream.folder)
        return
    # Whatever can be refused is refused before hours are spent on a download.
    checksums = read_checksums(task) if verify else None
    sandbox.check()
    with _work_folder(upstream) as work:
        if benchmark.has_data(task):  # prepared by the process that was waited for
            return
        archive = _archive(upstream)
        if checksums:
            checksums.check_archive(archive)
        environment = ensure_environment(ENVIRONMENT, sandbox.python())
        runner = CodeRunner(code_beside(task.folder), sandbox, work, [*task.secret_paths, *credential_folders()])
        runner.host_network = upstream.name in benchmark.needs_network
        # Both are in one mount, since some preparers move files from one to the other.
        raw, prepared = runner.home(_CALLER) / "data/raw", runner.home(_CALLER) / "data/prepared"
        for folder in (raw, prepared / "public", prepared / "private"):
            folder.mkdir(parents=True)
        unpack_archive(archive, raw)
        with activity(f"Running the preparer of {task.id}"):
            _run_preparer(upstream, runner)
        _take_over(runner.home(_CALLER), upstream.preparer)
        _complete(task, prepared)
        if checksums:
            checksums.check_prepared(prepared, benchmark, upstream.name)
        facts = upstream.model_dump(include={"commit", "code_digest"})
        Receipt(**facts, environment=environment.digest, verified=verify).write(prepared / RECEIPT)
        if keep_raw and raw.is_dir():
            _move_into_place(raw, upstream.folder / "raw")
        _move_into_place(prepared, upstream.public.parent)


@contextmanager
def _work_folder(upstream: Upstream) -> Iterator[Path]:
    """Locks the task's data, and gives a folder on the same disk, so that its output is moved and not copied."""
    work = upstream.folder / ".preparing"
    try:
        upstream.folder.mkdir(parents=True, exist_ok=True)
        with locked(upstream.folder / ".lock", f"Waiting for another process to prepare {upstream.name}"):
            try:
                remove_tree(work)  # what a killed process left
                work.mkdir(mode=0o700)
                yield work
            finally:
                remove_tree(work)
    except OSError as error:
        if not Path(error.filename or work).is_relative_to(upstream.data_dir):
            raise
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise no_room(upstream.folder, "to prepare the data") from None
        raise ProctorError(
            f"{error.filename or upstream.folder} cannot be used: {error.strerror}. Fix that, "
            "or name another folder with `proctor upstream add NAME CHECKOUT --data-dir DIR`."
        ) from None


def _archive(upstream: Upstream) -> Path:
    """Returns the archive. One that is already in the data folder needs no credentials."""
    archive = upstream.folder / f"{upstream.name}.zip"
    if not archive.exists():
        download_archive(upstream.name, archive)
    if is_pointer(archive):
        raise ProctorError(
            f"{archive} is a Git LFS pointer. Run `git lfs install && git lfs pull` in its repository, "
            "or delete it to have it downloaded."
        )
    return archive


def _complete(task: Task, prepared: Path) -> None:
    """Checks that the preparer wrote the answers and the sample, and adds the description."""
    upstream = upstream_of(task)
    for file in (upstream.answers_file, upstream.sample_file):
        place = upstream.public.parent
        if not file.is_relative_to(place) or not (prepared / file.relative_to(place)).is_file():
            raise ProctorError(
                f"{upstream.preparer} wrote no {file}, which its config.yaml names. "
                "Fix the checkout, and run `proctor upstream add` again."
            )
    # Their tools expect it there, and the plain one even if an obfuscated task asked for the data.
    plain = task_folder(f"{upstream.benchmark}/{upstream.name}") or task.folder
    shutil.copyfile(plain / DESCRIPTION, prepared / "public" / DESCRIPTION)
    (prepared / "public" / DESCRIPTION).chmod(0o644)


def _move_into_place(folder: Path, place: Path) -> None:
    """Replaces the empty folders of a failed preparation. Anything else in the way is the user's, and is renamed."""
    if place.is_dir() and not place.is_symlink() and all(path.is_dir() for path in place.rglob("*")):
        remove_tree(place)
    elif place.exists() or place.is_symlink():
        asides = (place.with_name(f"{place.name}.old-{number}") for number in itertools.count(1))
        place.rename(next(aside for aside in asides if not aside.exists()))
    folder.rename(place)


def _run_preparer(upstream: Upstream, runner: CodeRunner) -> None:
    # The largest competitions take hours and hundreds of gigabytes, so only the machine limits them.
    limits = Limits(time=7 * 86400, memory=psutil.virtual_memory().total, disk=2**50, processes=32768, log=2**30)
    folders = [f"/home/data/{name}" for name in ("raw", "prepared/public", "prepared/private")]
    try:
        runner.run(_CALLER, [upstream.preparer, *folders], {}, limits)
    except (ScriptError, InfrastructureError) as error:
        if os.strerror(errno.ENOSPC) in str(error) or shutil.disk_usage(runner.work).free < _NEARLY_FULL:
            raise no_room(upstream.folder, "to prepare the data") from None
        if isinstance(error, InfrastructureError):
            raise
        raise ProctorError(
            f"{upstream.preparer} failed. Prepare this task with their own tools, "
            f"or fix the checkout and run `proctor upstream add` again. {error}"
        ) from None


def _take_over(home: Path, preparer: str) -> None:
    """Makes the preparer's output the user's. Refuses links, through which the host could read any other file."""
    found = set()
    for entry in walk(home, skip=lambda path: path.partition("/")[0] != "data"):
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


def unpack_archive(archive: Path, folder: Path) -> None:
    """Unpacks plain files only, in the archive's order, since some preparers depend on how a folder is listed."""
    try:
        with archive.open("rb") as file, activity(f"Unpacking {archive.name}") as update:
            members = list(zip_members(file, raw_names=True))
            targets = [member.target_in(folder) for member in members]
            done, total = 0, sum(-(-member.size // BLOCK_SIZE) * BLOCK_SIZE for member in members)
            if total > shutil.disk_usage(archive.parent).free:
                raise no_room(archive.parent, "to unpack the archive", total)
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
