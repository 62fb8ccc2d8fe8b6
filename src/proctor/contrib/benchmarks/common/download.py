"""From Kaggle to prepared data, in the benchmark's own layout, so that its tools and Proctor can share one copy.

<data dir>/<name>/<name>.zip
<data dir>/<name>/raw/                      only if it is asked for
<data dir>/<name>/prepared/{public,private}/
"""

import errno
import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.contrib.benchmarks.common.archives import unpack_archive
from proctor.contrib.benchmarks.common.checkouts import is_pointer
from proctor.contrib.benchmarks.common.checksums import read_checksums
from proctor.contrib.benchmarks.common.data import is_prepared, upstream_of
from proctor.contrib.benchmarks.common.disk_space import no_room
from proctor.contrib.benchmarks.common.kaggle_archive import download_archive
from proctor.contrib.benchmarks.common.paths import task_folder
from proctor.contrib.benchmarks.common.preparer import data_in, run_preparer
from proctor.contrib.benchmarks.common.receipt import RECEIPT, Receipt
from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree
from proctor.core.locks import locked
from proctor.core.progress import activity
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import require_runnable
from proctor.tasks.task import DESCRIPTION, Task
from proctor.tasks.upstream import ENVIRONMENT, Upstream


def download_and_prepare(task: Task, sandbox: Sandbox, *, verify: bool = True, keep_raw: bool = False) -> None:
    """Does nothing if the data is there. `prepared` appears whole or not at all."""
    upstream = upstream_of(task)
    require_runnable([task])
    if not task.source.needs_download(task):
        return
    # Whatever can be refused is refused before hours are spent on a download.
    checksums = read_checksums(task) if verify else None
    sandbox.check()
    with _working(upstream) as work:
        if is_prepared(upstream):  # by the process that was waited for
            return
        archive = _archive(upstream)
        if checksums:
            checksums.check_archive(archive)
        environment = ensure_environment(ENVIRONMENT, sandbox.python())
        raw, prepared = data_in(work) / "raw", data_in(work) / "prepared"
        raw.mkdir(parents=True)
        unpack_archive(archive, raw)
        with activity(f"Running the preparer of {task.id}"):
            run_preparer(task, sandbox, work)
        _complete(task, prepared)
        if checksums:
            checksums.check_prepared(prepared, upstream)
        facts = upstream.model_dump(include={"commit", "code_digest"})
        Receipt(**facts, environment=environment.digest, verified=verify).write(prepared / RECEIPT)
        if keep_raw and raw.is_dir():
            _put(raw, upstream.folder / "raw")
        _put(prepared, upstream.public.parent)


@contextmanager
def _working(upstream: Upstream) -> Iterator[Path]:
    """A folder on the data's own disk, so that what is made there is moved and not copied."""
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
    """One that their tools downloaded, or that was put there by hand, needs no credentials."""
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


def _put(folder: Path, place: Path) -> None:
    """Their tools leave empty folders when they fail. Anything else that is in the way is the user's, and is kept."""
    if place.is_dir() and not place.is_symlink() and not any(not path.is_dir() for path in place.rglob("*")):
        remove_tree(place)
    elif place.exists() or place.is_symlink():
        asides = (place.with_name(f"{place.name}.old-{number}") for number in itertools.count(1))
        place.rename(next(aside for aside in asides if not aside.exists()))
    folder.rename(place)
