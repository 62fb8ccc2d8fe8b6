"""The run folder: its layout, its lock, and reading it."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from proctor.core.errors import ProctorError, explain
from proctor.core.read_limits import MAX_ATTEMPTS
from proctor.core.schemas import json_bytes, schema_number
from proctor.core.untrusted import open_handle
from proctor.records.audits import AUDITS, latest_audit
from proctor.records.event_types import EndedEvent, FaultEvent
from proctor.records.events import EVENTS, read_entries
from proctor.records.judgements import JUDGEMENTS, latest_judgement
from proctor.records.layout import FOLDERS, SNAPSHOTS
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import RESULT, UNFINISHED, Attempt, Result, State
from proctor.records.usage import AttemptUsage, read_usage
from proctor.tasks.leaderboard import medals_within_noise

PLAN, AGENT, TRIES = "plan.json", "agent", "tries"
_LOCK = ".lock"
_WAITING = "It is waiting for its turn."
_USUAL_SIZE, _MAX_SIZE = 2**16, 2**26
_NOTHING_ADDED = b'"reasonable":null,"audit":null,"damage":null}'


@dataclass(frozen=True)
class Run:
    """A run and its attempts, as they were when it was read."""

    path: Path
    """The run's folder."""
    plan: Plan
    """What it was asked to do, as plan.json records it."""
    attempts: list[Attempt]
    """Every planned attempt, done or not, by task and then by seed."""
    is_running: bool = False
    """Whether a Proctor process is running its attempts now."""

    def __repr__(self) -> str:
        done = sum(attempt.done for attempt in self.attempts)
        return f"<Run {self.path}: {done} of {len(self.attempts)} attempts done>"

    @property
    def complete(self) -> bool:
        """Whether every attempt has a result. If not, `resume` continues the run."""
        return all(attempt.done for attempt in self.attempts)


def attempt_folder(run: Path, task: str, seed: int) -> Path:
    return run / "attempts" / task / str(seed)


def read_plan(run: Path) -> Plan:
    if not (run / PLAN).is_file():
        inside = sorted(run.glob(f"*/{PLAN}")) if run.is_dir() else []
        hint = f"Did you mean {inside[-1].parent}?" if inside else "Give the folder that `proctor run` printed."
        raise ProctorError(f"{run} is not a run: it has no {PLAN}. {hint}")
    plan = Plan.read(run / PLAN)
    if not 0 < plan.size <= MAX_ATTEMPTS:
        raise ProctorError(f"{run / PLAN} plans no attempt, or over {MAX_ATTEMPTS:,}. Restore it from a copy.")
    return plan.model_copy(update={"tasks": list(map(_described, plan.tasks))}) if plan.imported else plan


def _described(task: PlannedTask) -> PlannedTask:
    """Fills in the properties of imported tasks, which plans of format 1 did not store."""
    known = task.upstream.source.known_properties(task.upstream.name) if task.upstream else {}
    return task.model_copy(update={name: value for name, value in known.items() if getattr(task, name) is None})


def read_run(path: str | os.PathLike[str]) -> Run:
    """Reads a run folder, finished or not. It needs neither the tasks nor their data."""
    run = Path(os.path.realpath(path))
    plan, since = read_plan(run), driven_since(run)
    attempts = read_attempts(run, plan, since)
    return Run(run, plan, attempts, since is not None and not all(attempt.done for attempt in attempts))


def read_attempts(run: Path, plan: Plan, since: float | None = None) -> list[Attempt]:
    """Reads every planned attempt. `since` is when the run's present driver began, if it has one."""
    attempts = [read_attempt(run, task, seed, since) for task, seed in plan.attempts_by_task()]
    if plan.models and any(attempt.cost is None for attempt in attempts):  # then it is known for none
        attempts = [each if each.done else each.model_copy(update={"cost": None}) for each in attempts]
    return attempts


def require_whole(run: Path, plan: Plan) -> None:
    """Refuses a shard, since a figure over some seeds of some tasks would pass for the whole run's."""
    if plan.shard:
        raise ProctorError(f"{run} is shard {plan.shard} of a run. Join them first: proctor merge SHARDS --out RUN")


def find_runs(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Replaces each folder that holds runs, as an experiment's does, with those runs."""
    found: list[Path] = []
    for path in map(Path, paths):
        inside = [] if (path / PLAN).exists() or not path.is_dir() else sorted(path.glob(f"*/{PLAN}"))
        found += [plan.parent for plan in inside] or [path]
    return found


def read_attempt(run: Path, task: PlannedTask, seed: int, since: float | None = None) -> Attempt:
    """Reads an attempt, done or not. `since` is when the run's present driver began, if it has one."""
    folder = f"{run}/attempts/{task.id}/{seed}"
    try:
        attempt = _read_result(folder)
        if (attempt.task, attempt.seed) != (task.id, seed):
            damage = f"{folder}/{RESULT} belongs to another attempt. Restore it from a copy."
        elif attempt.events_digest and attempt.status == "scored" and attempt.score is None:  # an imported one may
            damage = f"{folder}/{RESULT} is damaged: it is `scored`, and has no score. Restore it from a copy."
        elif attempt.medal and not attempt.medal_within_noise and medals_within_noise(task.standings, task.anchors):
            return attempt.model_copy(update={"medal_within_noise": True})  # which format 1 did not store
        else:
            return attempt
    except (FileNotFoundError, NotADirectoryError):
        damage = None
    except OSError as error:
        damage = f"{folder}/{RESULT} cannot be read: {error.strerror}. Restore it from a copy."
    except ProctorError as error:
        damage = str(error)
    return _unfinished(Path(folder), task, seed, damage, since)


def _read_result(folder: str) -> Attempt:
    """Reads result.json with few system calls and one parse, since a report does this for every attempt."""
    handle = open_handle(f"{folder}/{RESULT}")
    try:
        data = os.read(handle, _USUAL_SIZE)
        if len(data) == _USUAL_SIZE:
            data += os.read(handle, min(os.fstat(handle).st_size, _MAX_SIZE))
    finally:
        os.close(handle)
    added = _NOTHING_ADDED
    if os.access(f"{folder}/{AUDITS}", os.F_OK) or os.access(f"{folder}/{JUDGEMENTS}", os.F_OK):
        added = json_bytes(_added(Path(folder)))[1:]
    # Of a key that is there twice the last counts, so nothing in the file can stand in for these.
    tail = b',"done":true,"path":%b,%b' % (json_bytes(folder), added)
    try:
        if data.endswith(b"\n}\n"):
            attempt = Attempt.model_validate_json(data[:-2] + tail)
            if attempt.schema_version <= schema_number(Result):
                return attempt
    except ValidationError:
        pass
    path = Path(folder)  # the slow way says what is wrong, or reads what is merely written otherwise
    if not data or len(data) > _MAX_SIZE:
        raise ProctorError(f"{path / RESULT} is damaged: it is {'too large' if data else 'empty'}. Restore it.")
    return Attempt.model_validate({**dict(Result.read(path / RESULT)), "path": path, "done": True, **_added(path)})


def _added(folder: Path) -> dict[str, object]:
    """Reads an attempt's latest judgement and audit. A damaged one is named, and does not cost it its score."""
    facts: dict[str, object] = {"reasonable": None, "audit": None, "damage": None}
    try:
        facts["reasonable"] = (judgement := latest_judgement(folder)) and judgement.reasonable
    except (ProctorError, OSError) as error:
        facts["damage"] = explain(error)
    try:
        facts["audit"] = (audit := latest_audit(folder)) and audit.verdict
    except (ProctorError, OSError) as error:  # damaging an audit must not clear the attempt
        facts |= {"audit": "needs_review", "damage": explain(error)}
    return facts


def _unfinished(folder: Path, task: PlannedTask, seed: int, damage: str | None, since: float | None) -> Attempt:
    ended: State | None = None
    detail = "It has not run." if since is None else _WAITING
    try:
        used = read_usage(folder)
        if not damage and (folder / EVENTS).exists():
            ended, detail = _state_of_try(folder / EVENTS, since)
    except OSError as error:
        used = AttemptUsage(damage=f"The events in {folder} cannot be read: {error.strerror}.")
        ended, detail = "interrupted", str(used.damage)
    if damage:
        ended = "infrastructure"
        detail = f"{damage}\nIf there is no copy, delete the file to have the attempt graded again."
    return Attempt(
        task=task.id,
        task_version=task.version,
        seed=seed,
        path=folder,
        done=False,
        ended=ended,
        detail=detail,
        damage=damage or used.damage,
        status="missing",
        metric=task.metric,
        direction=task.direction,
        leaderboard=task.leaderboard,
        trust=task.trust,
        cost=used.cost if used.is_priced else None,
        tokens=used.tokens,
        steps=used.steps,
        seconds=round(used.seconds, 3),
    )


def _state_of_try(log: Path, since: float | None) -> tuple[State | None, str]:
    if since is not None and log.stat().st_mtime < since:  # an earlier driver's
        return None, _WAITING
    state: tuple[State, str] = ("running", "It is running.")
    if since is None:  # a killed driver writes no last event
        state = "interrupted", "Its driver was killed."
    for event in (entry.event for entry in read_entries(log)):
        if isinstance(event, EndedEvent | FaultEvent) and event.ended in UNFINISHED:
            state = event.ended, event.detail
    return state


def check_is_free(run: Path) -> None:
    if (run / PLAN).exists():
        raise ProctorError(
            f"{run} already holds a run. Continue it with `proctor resume {run}`, or choose another --out."
        )
    if run.exists() and (not run.is_dir() or any(path.name != _LOCK for path in run.iterdir())):
        raise ProctorError(f"{run} exists and is not an empty folder. Choose another --out.")


@contextmanager
def driving(run: Path) -> Iterator[None]:
    """Holds the lock that lets one process write to a run. The kernel releases it if the process dies."""
    from filelock import FileLock, Timeout  # it would slow down every reader of runs

    lock = FileLock(run / _LOCK)
    try:
        lock.acquire(timeout=0.5)  # a reader takes it for a moment, to see whether it is free
    except Timeout:
        raise ProctorError(f"Another process is running {run}. Wait for it, or stop it first.") from None
    try:
        (run / _LOCK).touch()
        yield
    finally:
        lock.release()


def driven_since(run: Path) -> float | None:
    """When the process that is now driving the run began, by the file system's clock. None if there is none."""
    try:
        handle = open_handle(run / _LOCK)
    except OSError:
        return None
    try:
        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return os.fstat(handle).st_mtime
    except OSError:  # a file system without locks
        pass
    finally:
        os.close(handle)
    return None


def begin_try(folder: Path) -> int:
    """Moves what an unfinished try left into `tries/<n>`, and returns the number of the new try, from 1."""
    folder.mkdir(parents=True, exist_ok=True)
    number = 1
    while (folder / TRIES / str(number) / EVENTS).exists():
        number += 1
    if not (folder / EVENTS).exists():
        return number
    earlier = folder / TRIES / str(number)
    earlier.mkdir(parents=True, exist_ok=True)
    # The events go last, so that after a crash in between the same move is simply completed.
    for name in (*FOLDERS, SNAPSHOTS, EVENTS):
        if (folder / name).exists():
            (folder / name).rename(earlier / name)
    return number + 1
