"""Starting a run, and taking one up again."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.base.errors import ProctorError
from proctor.base.files import hash_file, hash_folder, remove_tree
from proctor.base.progress import activity, announce
from proctor.base.scratch import scratch, sweep_scratch
from proctor.gateway.server import Gateway
from proctor.runs.attempt import Context, run_attempt
from proctor.runs.folder import (
    AGENT,
    PLAN,
    RESULT,
    Run,
    attempt_folder,
    check_is_free,
    driving,
    read_plan,
    read_run,
)
from proctor.runs.local import run_locally
from proctor.runs.plan import Plan, PlannedAgent, PlannedTask
from proctor.runs.planning import agent_variables, limits_for, make_plan, make_ready, ready_again
from proctor.runs.result import Attempt
from proctor.runs.workspace import ReadyTask
from proctor.sandbox.choice import choose_sandbox
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task


@dataclass(frozen=True)
class Began:
    """Announced before the first attempt starts. Each attempt is then announced as it ends."""

    run: Path
    plan: Plan
    pending: int


def start_run(
    tasks: Sequence[Task],
    agent: Agent,
    *,
    seeds: int,
    jobs: int,
    out: str | os.PathLike[str] | None,
    sandbox_name: str | None,
    limits: Mapping[str, object],
    env: Mapping[str, str],
) -> Run:
    # Whatever can be refused is refused first, before minutes are spent on preparing.
    _check_counts(seeds=seeds, jobs=jobs)
    task_limits = [limits_for(task, limits) for task in tasks]
    variables = agent_variables(agent, env)
    for task in tasks:
        if agent.gets_solutions and not (task.folder / "solutions").is_dir():
            raise ProctorError(f"Task '{task.id}' has no solution. Add {task.folder / 'solutions/reference.py'}.")
    if out is not None:
        check_is_free(Path(out))
    sandbox = choose_sandbox(sandbox_name)
    sandbox.check()
    sweep_scratch()
    with scratch():  # held for the whole run, to keep `proctor clean` away
        ready = [make_ready(task, chosen, sandbox) for task, chosen in zip(tasks, task_limits, strict=True)]
        run = _new_folder(agent.config.name) if out is None else Path(out).resolve()
        run.mkdir(parents=True, exist_ok=True)
        with driving(run):
            check_is_free(run)
            try:
                agent.copy_files(run / AGENT, keep_out=[run])
                planned = PlannedAgent(
                    name=agent.config.name,
                    command=agent.config.command,
                    env=variables,
                    digest=hash_folder(run / AGENT),
                    gets_solutions=agent.gets_solutions,
                )
                plan = make_plan(planned, ready, sandbox, seeds=seeds, jobs=jobs)
                plan.write(run / PLAN)
            except BaseException:
                remove_tree(run / AGENT)  # so that the same --out can be used again
                raise
            return _drive(run, plan, {each.task.id: each for each in ready}, sandbox, plan.jobs)


def resume_run(path: str | os.PathLike[str], *, jobs: int | None) -> Run:
    run = Path(path).resolve()
    plan = read_plan(run)
    jobs = plan.jobs if jobs is None else jobs
    _check_counts(jobs=jobs)
    with driving(run):
        needed = {task.id: task for task, _ in _pending(run, plan)}
        if not needed:
            return read_run(run)
        if hash_folder(run / AGENT) != plan.agent.digest:
            raise ProctorError(f"{run / AGENT} has changed since this run began. Restore it, or start a new run.")
        sandbox = choose_sandbox(plan.sandbox)
        sandbox.check()
        sweep_scratch()
        with scratch():
            ready = {name: ready_again(plan, task, sandbox) for name, task in needed.items()}
            return _drive(run, plan, ready, sandbox, jobs)


def _drive(run: Path, plan: Plan, ready: Mapping[str, ReadyTask], sandbox: Sandbox, jobs: int) -> Run:
    pending = _pending(run, plan)
    stop = threading.Event()
    faults: dict[Path, Attempt] = {}
    sandbox.enforcement()  # looks for cgroups once, before there are threads to race for it
    announce(Began(run, plan, len(pending)))
    with Gateway() as gateway:
        context = Context(run, plan, hash_file(run / PLAN), sandbox, gateway, stop.is_set)

        def work(item: tuple[PlannedTask, int]) -> None:
            task, seed = item
            with activity(f"Running {task.id}, seed {seed}"):
                attempt = run_attempt(context, ready[task.id], seed)
            if not attempt.done:
                faults[attempt.path] = attempt
            announce(attempt)

        run_locally(work, pending, jobs, stop)
    return Run(run, plan, [faults.get(attempt.path, attempt) for attempt in read_run(run).attempts])


def _pending(run: Path, plan: Plan) -> list[tuple[PlannedTask, int]]:
    return [
        (task, seed) for task, seed in plan.attempts() if not (attempt_folder(run, task.id, seed) / RESULT).exists()
    ]


def _check_counts(**counts: int) -> None:
    for name, value in counts.items():
        if value < 1:
            raise ProctorError(f"--{name} must be at least 1, not {value}.")


def _new_folder(agent: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{agent}"
    run = Path("runs", stem).resolve()
    run.parent.mkdir(exist_ok=True)
    try:
        run.mkdir()
    except FileExistsError:  # another run began in the same second
        return run.with_name(f"{stem}-{os.urandom(2).hex()}")
    return run
