"""Preparing the data that attempts and grading use, which is cached in PROCTOR_HOME."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_folder, hash_value, open_to_others
from proctor.core.home import proctor_home
from proctor.core.progress import activity, interrupted_by
from proctor.core.schemas import Record
from proctor.core.scratch import scratch
from proctor.core.threads import in_threads, usable_cores
from proctor.core.untrusted import copy_plain_files, walk
from proctor.sandbox.environments import find_environment
from proctor.sandbox.protocol import Job, Sandbox
from proctor.sandbox.wrapper import wrap_sandbox
from proctor.tasks.config import Preparation
from proctor.tasks.downloads import gather_sources
from proctor.tasks.drawn import DrawnTask, make_in_processes
from proctor.tasks.names import cache_name
from proctor.tasks.public_spec import public_description, task_json
from proctor.tasks.scripts import KIT, run_script, script_job
from proctor.tasks.task import DESCRIPTION, Task, TaskData
from proctor.version import __version__

_SIDES = ("public", "private")
_GENERATED = (DESCRIPTION, "task.json")
# The order in which files were written could give their labels away, so all get one date.
_FILE_TIME = 946_684_800
_MOST_AT_ONCE = 8

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Manifest(Record):
    schema_version: int = Field(default=1, alias="schema")
    task: str
    digest: str
    """The hash of every file's name and content."""
    size: int


@dataclass(frozen=True)
class PreparedData(TaskData):
    digest: str


def prepare_task(task: Task, sandbox: Sandbox) -> PreparedData:
    """Returns the task's data, which its source prepares now unless it is cached."""
    return task.source.prepare(task, sandbox)


def prepare_folder(task: Task, sandbox: Sandbox) -> PreparedData:
    """Prepares an ordinary task folder: from its prepare.py, from its parent, or from the data that it holds."""
    return _prepared_in(proctor_home() / "prepared" / cache_name(task.id) / _cache_key(task), task, sandbox)


def prepare_in_parallel(work: Callable[[Task, Sandbox], T], tasks: Sequence[Task], sandbox: Sandbox) -> list[T]:
    """Calls `work` for each task, as many at once as cores and memory allow, and returns the results in order.

    The caches are locked, so a parent, a download or an environment that tasks share is still made once. On Ctrl-C
    or an error the other tasks stop, and leave nothing half made.
    """
    make_in_processes(tasks)
    small = [task for task in tasks if not (isinstance(task, DrawnTask) or task.source.needs_download(task))]
    results: dict[str, T] = {}
    if (jobs := _preparations_at_once(small)) > 1:
        _log.info("Preparing %d tasks, %d at a time", len(small), jobs)
        stop = threading.Event()

        def stoppable(job: Job) -> Job:
            return replace(job, should_stop=lambda: stop.is_set() or job.should_stop())

        def in_thread(task: Task) -> None:
            with interrupted_by(stop):
                results[task.id] = work(task, wrap_sandbox(sandbox, stoppable))

        in_threads(in_thread, small, jobs, stop)
    # A large download has the disk and the memory to itself, in the thread that Ctrl-C reaches.
    return [results[task.id] if task.id in results else work(task, sandbox) for task in tasks]


def _preparations_at_once(tasks: Sequence[Task]) -> int:
    """Returns how many tasks fit at once, if each takes all the memory that its prepare.py is allowed."""
    from proctor.sandbox.cgroups import usable_memory

    roots = (task.lineage[-1].config for task in tasks)
    most = max(((root.prepare or Preparation()).limits.memory for root in roots), default=1)
    return min(len(tasks), usable_cores(), _MOST_AT_ONCE, usable_memory() // most)


def prepare_uncached(task: Task, sandbox: Sandbox, folder: Path) -> PreparedData:
    """Prepares the task again in a new folder, bypassing the cache, to see whether it comes out the same."""
    task.require_authored("prepared again")
    return _prepared_in(folder, task, sandbox)


def _prepared_in(folder: Path, task: Task, sandbox: Sandbox) -> PreparedData:
    cached(folder, lambda partial: _build(task, sandbox, partial))
    if not all((folder / path).exists() for path in task.kind.required_data(task)):
        raise ProctorError(f"The prepared data in {folder} is damaged. Run `proctor clean {task.origin}`.")
    return PreparedData(folder / "public", folder / "private", Manifest.read(folder / "manifest.json").digest)


def _cache_key(task: Task) -> str:
    if isinstance(task, DrawnTask):
        return task.cache_key
    inputs: list[object] = [task_json(task), public_description(task), task.kind.required_data(task), task.seed]
    if task.instance:
        inputs.append(task.instance.cache_salt)
    if base := _base_task(task):
        inputs += [_cache_key(base), __version__, task.config.model_dump(include={"id", "changes", "split"})]
    elif task.is_ready_made:
        # By size and date: hashing the data again would make every start as slow as the first.
        entries = (entry for side in _SIDES for entry in walk((task.folder / side).resolve()))
        inputs.append(str(task.folder))
        inputs.append([(e.path, e.info.st_size, e.info.st_mtime_ns, e.info.st_ctime_ns) for e in entries])
    else:
        inputs += [{module.name: hash_file(module) for module in task.modules}, hash_folder(KIT)]
        inputs.append([(source.sha256, source.files, source.raw_names) for source in task.config.sources])
        inputs.append(find_environment(task.config.environment).folder.name)
    return hash_value(inputs)[:16]


def _base_task(task: Task) -> Task | None:
    """Returns the task whose data this one's is derived from: its parent, or a ready-made task's standard instance."""
    standard = task.with_instance(None)
    return task.parent or (standard if task.instance and standard.is_ready_made else None)


def _build(task: Task, sandbox: Sandbox, folder: Path) -> None:
    if isinstance(task, DrawnTask):
        task.write(folder)
    elif base := _base_task(task):
        _derive(task, prepare_task(base, sandbox), folder)
    elif task.is_ready_made:
        with activity(f"Preparing {task.id}"):
            _store(task, {side: (task.folder / side).resolve() for side in _SIDES}, folder)
    else:
        _run_preparer(task, sandbox, folder)


def _derive(task: Task, base: TaskData, folder: Path) -> None:
    from proctor.tasks.resplit import resplit_data
    from proctor.tasks.variants.apply import apply_changes

    with scratch() as work, activity(f"Preparing {task.id}"):
        copy = TaskData(work / "public", work / "private")
        copy_plain_files(base.public, copy.public, skip=lambda path: path in _GENERATED)
        copy_plain_files(base.private, copy.private)
        (apply_changes if task.parent else resplit_data)(task, copy)
        _store(task, {"public": copy.public, "private": copy.private}, folder)


def _run_preparer(task: Task, sandbox: Sandbox, folder: Path) -> None:
    sandbox.check()
    with scratch() as work:
        raw, home = work / "raw", work / "job" / "home"
        for empty in (raw, home / "public", home / "private"):
            empty.mkdir(parents=True)
        gather_sources(task, raw)
        open_to_others(raw)
        settings = task.config.prepare or Preparation()
        with activity(f"Preparing {task.id}"):
            command = ["call_prepare.py", "/home/raw", "/home/public", "/home/private", str(task.seed)]
            job = script_job(task, command, sandbox, home.parent, settings.limits)
            job = replace(job, mounts={"/home/raw": raw}, host_network=settings.network)
            run_script(sandbox, job, task.part("prepare.py"))
            _store(task, {side: home / side for side in _SIDES}, folder)


def _store(task: Task, sides: dict[str, Path], folder: Path) -> None:
    hashes, size = {}, 0
    for side, source in sides.items():
        copied = copy_plain_files(source, folder / side)
        for name, reason in copied.left_out.items():
            raise ProctorError(f"Task '{task.id}' cannot use {side}/{name}: {reason}. Replace or remove it.")
        hashes[side] = copied.hashes
        size += copied.size
    for name in task.kind.required_data(task):
        if (folder / name).exists():
            continue
        if task.is_ready_made:
            raise ProctorError(f"{task.folder / name} is missing, and task.toml needs it. Add it.")
        raise ProctorError(f"{task.folder / 'prepare.py'} wrote no {name}. Make it write one.")
    seal(task, folder, hashes, size)


def seal(task: Task, folder: Path, hashes: Mapping[str, Mapping[str, str]], size: int) -> None:
    """Finishes prepared data: adds the description and task.json, sets times and modes, and writes the manifest."""
    public = folder / "public"
    (public / DESCRIPTION).write_text(public_description(task), encoding="utf-8")
    (public / "task.json").write_text(task_json(task))
    for path in (public, *public.rglob("*")):
        os.utime(path, (_FILE_TIME, _FILE_TIME))
    # A grader's sandbox may be another user's, so it is the folder around them that keeps others from the answers.
    folder.chmod(0o700)
    for side in _SIDES:
        open_to_others(folder / side)
    Manifest(task=task.id, digest=hash_value(hashes), size=size).write(folder / "manifest.json")
