"""Joining the shards of a run. Their records are copied as they are, so the whole can still be verified."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from proctor.core.config import flag
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_value, remove_tree
from proctor.core.text import first_few
from proctor.core.untrusted import copy_plain_files
from proctor.records.conditions import CONDITIONS, PLAIN_OPTIONS
from proctor.records.folder import AGENT, PLAN, Run, attempt_folder, check_is_free, driving, read_plan, read_run
from proctor.records.model_checks import add_checks, read_checks
from proctor.records.plan import Plan
from proctor.tasks.instances import STANDARD

_log = logging.getLogger(__name__)

SHARDS = "shards"
"""The folder that keeps each shard's plan, from which the logs of its attempts begin."""

_MAY_DIFFER = {
    **dict.fromkeys(("id", "created", "jobs", "executor", "hardware", "enforcement", "warnings"), True),
    **dict.fromkeys(("tasks", "needs", "environments"), True),  # compared one by one
    **dict.fromkeys(("plugins", "options"), True),  # also where a plan does not store them
    "shard": {"number"},
    "agent": {"packages"},
    "weights": {"__all__": {"origin"}},
}
"""What may differ between the plans of shards. All else must be equal, whether it is a condition or not."""


def shard_plan(number: int) -> str:
    return f"{SHARDS}/{number}/{PLAN}"


def merge_shards(folders: Sequence[Path], out: Path) -> Run:
    """Copies the shards into a new run. An attempt that is not done can then be resumed there."""
    check_is_free(out)
    shards = _in_order([(folder, read_plan(folder)) for folder in dict.fromkeys(map(Path.resolve, folders))])
    whole = merged_plan([plan for _, plan in shards], [hash_file(folder / PLAN) for folder, _ in shards])
    out = out.resolve()
    partial = out.with_name(f".{out.name}.{os.urandom(4).hex()}.partial")
    with ExitStack() as stack:
        for folder, _ in shards:
            stack.enter_context(driving(folder))
        stack.callback(remove_tree, partial)
        _copy(shards[0][0] / AGENT, partial / AGENT)
        for number, (folder, plan) in enumerate(shards, 1):
            _log.info("Copying shard %s from %s", plan.shard, folder)
            copy = partial / shard_plan(number)
            copy.parent.mkdir(parents=True)
            copy.write_bytes((folder / PLAN).read_bytes())
            for task, seed in plan.attempts():
                if os.path.lexists(source := attempt_folder(folder, task.id, seed)):
                    _copy(source, attempt_folder(partial, task.id, seed))
        add_checks(partial, [check for folder, _ in shards for check in read_checks(folder)])
        whole.write(partial / PLAN)
        if out.exists():
            with driving(out):
                check_is_free(out)  # a run may have begun there meanwhile
                remove_tree(out)
        partial.rename(out)
    return read_run(out)


def merged_plan(shards: Sequence[Plan], digests: list[str]) -> Plan:
    """Derives the whole run's plan from the shards' plans alone. Raises ProctorError if they do not match."""
    first, seen = shards[0], dict[str, tuple[int, Any]]()
    for number, plan in enumerate(shards, 1):
        if not plan.shard or (plan.shard.number, plan.shard.count) != (number, len(shards)):
            raise ProctorError(f"The plan of shard {number} is not that shard's. Restore it from a copy.")
        if (plan.proctor_version, plan.schema_version) != (first.proctor_version, first.schema_version):
            raise ProctorError(
                f"Shards 1 and {number} were begun by Proctor {first.proctor_version} and {plan.proctor_version}, "
                "and cannot be merged. Run every shard with the same release of Proctor."
            )
        for what, value, options in _must_be_equal(plan):
            other, known = seen.setdefault(what, (number, value))
            if value != known:
                same = " and ".join(map(flag, options)) or "options, tasks and agent"
                raise ProctorError(
                    f"Shards {other} and {number} differ in {what}, and cannot be pooled. "
                    f"Give every shard the same {same}."
                )
    assert first.shard
    tasks = {task.id: task for plan in reversed(shards) for task in plan.tasks}
    if lacking := [name for name in first.shard.tasks if name not in tasks]:
        raise ProctorError(f"No shard's plan has {first_few(lacking)}. Restore the plans from a copy.")
    warnings = [warning for plan in shards for warning in plan.warnings]
    if len({(plan.hardware.processor, *set(plan.hardware.gpus)) for plan in shards}) > 1:
        warnings.append("Its shards ran on unlike processors or GPUs, so a score may depend on the shard.")
    unenforced = {limit: way for plan in shards for limit, way in plan.enforcement.items() if way == "none"}
    changes = {
        "id": hash_value(digests)[:16],
        "created": min(plan.created for plan in shards),
        "tasks": [tasks[name] for name in first.shard.tasks],
        "needs": {name: needs for plan in reversed(shards) for name, needs in plan.needs.items()},
        "environments": {name: each for plan in reversed(shards) for name, each in plan.environments.items()},
        "enforcement": first.enforcement | unenforced,
        "warnings": list(dict.fromkeys(warnings)),
        "shard": None,
        "merged": digests,
    }
    return first.model_copy(update=changes)


def _must_be_equal(plan: Plan) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    """Yields the name and value of everything that scores depend on, with the options that set it if they are known."""
    for condition in CONDITIONS:  # these are in `models` too, but here a message can name their options
        if condition.of_run and condition.options in (("extra_models",), ("reasoning_effort",)):
            yield condition.name, condition.of_run(plan) or None, condition.options
    for key, value in plan.model_dump(exclude=_MAY_DIFFER).items():  # type: ignore[arg-type]
        yield key, value, ()
    yield "the versions of their plugins", plan.scoring_plugins, ()
    for name in PLAIN_OPTIONS:
        yield name, plan.options.get(name), (name,)
    yield "options", plan.options, ()
    for name, environment in plan.environments.items():
        yield f"the environment '{name}'", environment.digest, ()
        if plan.image:
            yield "the image", environment.image, ()
    for task in plan.tasks:
        for condition in CONDITIONS:
            if condition.of_task:
                yield f"{condition.name} of '{task.id}'", condition.of_task(plan, task), condition.options
        # A fresh instance's anchors are measured by each machine, and may differ in their last digits.
        own = {"origin"} if task.instance == STANDARD else {"origin", "anchors"}
        for key, value in task.model_dump(exclude=own).items():
            yield f"`{key}` of '{task.id}'", value, ()


def _in_order(given: list[tuple[Path, Plan]]) -> list[tuple[Path, Plan]]:
    found: dict[int, tuple[Path, Plan]] = {}
    count = 0
    for folder, plan in given:
        if not plan.shard:
            raise ProctorError(f"{folder} is a whole run, not a shard. `proctor report` pools whole runs.")
        if count not in (0, plan.shard.count):
            raise ProctorError(f"{folder} is shard {plan.shard}, and others are of {count}. Name those of one run.")
        if plan.shard.number in found:
            raise ProctorError(f"{found[plan.shard.number][0]} and {folder} are both shard {plan.shard}. Name one.")
        found[plan.shard.number], count = (folder, plan), plan.shard.count
    if not count:
        raise ProctorError("No shard was named. Give their folders, or the one that holds them.")
    if len(found) < count:
        missing = [f"{number}/{count}" for number in range(1, min(count, len(found) + 10) + 1) if number not in found]
        raise ProctorError(
            f"These shards are missing: {first_few(missing, count - len(found))}. Run each with --shard, or name it."
        )
    return [found[number] for number in sorted(found)]


def _copy(source: Path, target: Path) -> None:
    if source.is_symlink():
        raise ProctorError(f"{source} is a link, which no run holds. Restore the shard from a copy.")
    target.parent.mkdir(parents=True, exist_ok=True)
    for path, reason in copy_plain_files(source, target).left_out.items():
        raise ProctorError(f"{source / path} cannot be merged: {reason}. Restore the shard from a copy.")
