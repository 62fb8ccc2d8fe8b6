"""Starting a run, and taking one up again."""

import math
import os
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, remove_tree
from proctor.core.progress import activity, announce
from proctor.core.scratch import scratch, sweep_scratch
from proctor.core.threads import in_threads
from proctor.gateway.network_options import check_keys
from proctor.gateway.run_models import RunModels
from proctor.gateway.server import Gateway
from proctor.grading.anchors.measure import fresh_instance
from proctor.records.folder import AGENT, PLAN, Run, attempt_folder, check_is_free, driving, read_attempts, read_plan
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import RESULT, Attempt
from proctor.records.secrets import read_secrets, require_maskable, secrets_again
from proctor.records.shards import choose_shard
from proctor.runner.attempt import needs_try
from proctor.runner.context import Context, Remote, RunResources
from proctor.runner.executor import Executor, open_executor
from proctor.runner.funds import FundsGate, open_funds, set_run_budget, unfunded
from proctor.runner.planner import make_plan, model_access
from proctor.runner.preflight import check_request
from proctor.runner.queue import Queue
from proctor.runner.scheduler import most_at_once, pack, shortfalls
from proctor.runner.setup import (
    agent_image,
    build_images,
    equip_again,
    install_agent,
    make_all_ready,
    sandbox_for,
    stage,
    start_telemetry,
)
from proctor.runner.smoke_test import try_equipment
from proctor.tasks.cache_cleanup import release, reserve
from proctor.tasks.catalog import TaskName, runnable_tasks
from proctor.tasks.instances import choose_instance


@dataclass(frozen=True)
class Began:
    """Announced before the first attempt starts. Each attempt is then announced as it ends."""

    run: Path
    plan: Plan
    pending: int
    warnings: list[str]


def start_run(
    names: TaskName | Iterable[TaskName],
    agent: Agent,
    options: RunConfig,
    *,
    remote: Remote | None = None,
    stop: threading.Event | None = None,
) -> Run:
    """Blocks until every attempt has been tried, or `stop` is set."""
    # Whatever can be refused is refused first, before minutes are spent on preparing.
    tasks, left_out = runnable_tasks(names)
    request = check_request(agent, tasks, options)
    options = request.options
    shard = choose_shard(options.shard, [task.id for task in tasks], options.seeds)
    if options.out is not None:
        check_is_free(Path(options.out))
    instance = choose_instance(options.instance)
    check_keys(request.network)
    require_maskable(options.secrets)
    secrets = read_secrets(request.agent.secrets, request.agent.found)
    models = RunModels(access) if (access := model_access(agent, options)) else None
    with open_executor(options.executor, sandbox_for(options), options.gpus, options.cores) as executor:
        # By the whole run, so that every shard packs alike.
        attempts = math.ceil(options.seeds * len(tasks) / (shard.count if shard else 1))
        packing = pack(tasks, request.limits, options, attempts, executor.machines)
        sandbox, gpus, telemetry = executor.sandbox, executor.gpus(packing.jobs), start_telemetry(options.otel)
        own = {name for name, _ in shard.places(options.seeds)} if shard else {task.id for task in tasks}
        withheld = [path for task in tasks for path in task.secret_paths]
        sweep_scratch()
        with scratch():  # held for the whole run, to keep `proctor clean` away
            image = agent_image(agent, options, withheld)
            chosen = [fresh_instance(task, instance, sandbox) for task in tasks if task.id in own]
            ready = make_all_ready(chosen, packing.limits, sandbox, options, has_image=bool(image))
            installed = install_agent(agent.config.name, agent.folder, agent.config.install, sandbox)
            weights, weight_folders = stage(options.weights)
            equipment = RunResources(sandbox, ready, installed, weight_folders, models, telemetry, gpus, image, secrets)
            build_images(equipment)  # a build that fails must leave no run behind
            try_equipment(equipment)
            run = _new_folder(agent.config.name) if options.out is None else Path(options.out).resolve()
            run.mkdir(parents=True, exist_ok=True)
            with driving(run):
                check_is_free(run)
                try:
                    about_files = agent.copy_files(run / AGENT, equipment.masker, keep_out=[run, *withheld])
                    plan = make_plan(
                        agent,
                        run / AGENT,
                        request,
                        equipment,
                        packing=packing,
                        shard=shard,
                        weights=weights,
                        remote=bool(remote),
                        known_warnings=[*left_out, *about_files],
                    )
                    plan.write(run / PLAN)
                except BaseException:
                    remove_tree(run / AGENT)  # so that the same --out can be used again
                    raise
                return _drive(run, plan, equipment, executor, plan.jobs, remote, stop)


def resume_run(
    path: str | os.PathLike[str],
    *,
    jobs: int | None,
    secret: str | None,
    executor_name: str | None = None,
    run_budget: float | None = None,
    secrets: Collection[str] = (),
) -> Run:
    run = Path(path).resolve()
    plan = read_plan(run)
    options = RunConfig(jobs=jobs, executor=executor_name or plan.executor)
    with driving(run):
        needed = {task.id: task for task, _ in _pending(run, plan)}
        if not needed:
            return Run(run, plan, read_attempts(run, plan))
        if plan.agent.remote:
            raise ProctorError(f"{run} was driven by a person or a program, and cannot be resumed. Start a new one.")
        values = secrets_again(plan, secrets)
        if run_budget is not None:
            set_run_budget(run, plan, run_budget)
        sandbox = sandbox_for(RunConfig(sandbox=plan.sandbox, base_image=plan.base_image))
        sweep_scratch()
        cores = max(map(plan.cores_for, needed))
        with open_executor(options.executor, sandbox, plan.gpus, cores) as executor, scratch():
            fit = most_at_once(plan.needs.values(), plan.gpus, executor.machines, shares_cores=plan.shares_cores)
            jobs = options.jobs or (min(plan.jobs, fit) if executor.room else plan.jobs)
            equipment = equip_again(run, plan, needed.values(), secret, executor.sandbox, executor.gpus(jobs), values)
            try_equipment(equipment)
            return _drive(run, plan, equipment, executor, jobs)


def _drive(
    run: Path,
    plan: Plan,
    equipment: RunResources,
    executor: Executor,
    jobs: int,
    remote: Remote | None = None,
    stop: threading.Event | None = None,
) -> Run:
    pending = _pending(run, plan)
    jobs = min(jobs, len(pending))
    queue = Queue([(each, plan.needs[each[0].id]) for each in pending], executor.room, shares_cores=plan.shares_cores)
    faults: dict[Path, Attempt] = {}
    funds = open_funds(run, plan)
    warnings = [*plan.warnings, *executor.warnings, *shortfalls(plan, jobs, executor.machines)]
    if not remote:  # whose run cannot be resumed
        reserve(plan.id, run, [*(each.data.public for each in equipment.tasks.values()), *equipment.weights.values()])
    announce(Began(run, plan, len(pending), warnings))
    try:
        with Gateway() as gateway:
            stop = stop or threading.Event()
            context = Context(run, plan, hash_file(run / PLAN), equipment, gateway, stop, remote, run_dollars=funds)
            gate = FundsGate(funds, equipment.models, stop)

            def work(_: int) -> None:
                with gate.turn(), queue.turn() as (task, seed):
                    if context.stop.is_set():
                        return
                    if funds.left <= 0 and needs_try(plan, task, attempt_folder(run, task.id, seed)):
                        attempt = unfunded(run, task, seed, funds.limit)
                    else:
                        with activity(f"Running {task.id}, seed {seed}"):
                            attempt = executor.run_attempt(context, equipment.tasks[task.id], seed)
                if not attempt.done:
                    faults[attempt.path] = attempt
                announce(attempt)

            in_threads(work, range(len(pending)), jobs, context.stop)
    finally:
        if equipment.telemetry:
            equipment.telemetry.close()
    if not _pending(run, plan):
        release(plan.id)
    if equipment.models and equipment.models.fatal_fault:
        raise ProctorError(f"{equipment.models.fatal_fault} The run was stopped; `proctor resume {run}` continues it.")
    return Run(run, plan, [faults.get(attempt.path, attempt) for attempt in read_attempts(run, plan)])


def _pending(run: Path, plan: Plan) -> list[tuple[PlannedTask, int]]:
    return [
        (task, seed) for task, seed in plan.attempts() if not (attempt_folder(run, task.id, seed) / RESULT).exists()
    ]


def _new_folder(agent: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{agent}"
    run = Path("runs", stem).resolve()
    run.parent.mkdir(exist_ok=True)
    try:
        run.mkdir()
    except FileExistsError:  # another run began in the same second
        return run.with_name(f"{stem}-{os.urandom(2).hex()}")
    return run
