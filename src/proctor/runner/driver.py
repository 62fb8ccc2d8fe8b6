"""Starting a run, resuming one, and driving its attempts to their end."""

import logging
import math
import os
import threading
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from proctor.agents.agent import Agent, stored_calls_tools
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError, explain
from proctor.core.files import hash_file, remove_tree
from proctor.core.progress import activity, announce
from proctor.core.scratch import scratch, sweep_scratch
from proctor.core.threads import in_threads
from proctor.gateway.budget import funds_spent
from proctor.gateway.llm.models import require_allowed
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.network.options import check_keys
from proctor.gateway.server import Gateway
from proctor.grading.anchors.measure import fresh_instance
from proctor.records.folder import AGENT, PLAN, Run, attempt_folder, check_is_free, driving, read_attempts, read_plan
from proctor.records.model_checks import add_checks
from proctor.records.plan import Plan, PlannedTask
from proctor.records.plugins import require_same_plugins
from proctor.records.result import RESULT, Attempt
from proctor.records.secrets import read_secrets, require_maskable, secrets_for_resume
from proctor.records.shards import choose_shard
from proctor.runner import setup
from proctor.runner.attempt import faulted_attempt, needs_try
from proctor.runner.context import ReadyTask, RunContext, RunResources, SessionPort
from proctor.runner.executor import EXECUTORS, Executor
from proctor.runner.funds import open_funds, set_run_budget
from proctor.runner.model_check import ModelChecker
from proctor.runner.planner import make_plan, model_access
from proctor.runner.preflight import check_request
from proctor.runner.scheduler import Queue, most_at_once, pack, shortfalls
from proctor.runner.smoke_test import try_resources
from proctor.sandbox.gpus import GpuPool
from proctor.tasks.cache_cleanup import release, reserve
from proctor.tasks.catalog import TaskName, runnable_tasks
from proctor.tasks.instances import choose_instance
from proctor.tasks.names import require_separate_attempts

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunStarted:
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
    session: SessionPort | None = None,
    stop: threading.Event | None = None,
    checker: ModelChecker | None = None,
) -> Run:
    """Plans a run and drives it, until every attempt has been tried or `stop` is set."""
    # Whatever can be refused is refused first, before minutes are spent on preparing.
    tasks, warnings = runnable_tasks(names)
    require_separate_attempts(task.id for task in tasks)
    request = check_request(agent, tasks, options)
    options = request.options
    shard = choose_shard(options.shard, [task.id for task in tasks], options.seeds)
    if options.out is not None:
        check_is_free(Path(options.out))
    instance = choose_instance(options.instance)
    check_keys(request.network)
    require_maskable(options.secrets)
    secrets = read_secrets(request.settings.secrets, request.settings.found)
    access = model_access(agent, options)
    models, checker = RunModels(access) if access else None, checker or ModelChecker()
    sweep_scratch()
    open_executor, sandbox = EXECUTORS.get(options.executor), setup.checked_sandbox(options)
    # The scratch folder is held for the whole run, to keep `proctor clean` away.
    with closing(open_executor(sandbox, options.cores or 1, options.gpus)) as executor, scratch():
        attempts = math.ceil(options.seeds * len(tasks) / (shard.count if shard else 1))  # equal in every shard
        packing = pack(tasks, request.limits, options, attempts, executor.machines, is_local=executor.is_local)
        sandbox, gpus = executor.sandbox, GpuPool(options.gpus if executor.is_local else 0, packing.jobs)
        if access:  # the last of the quick refusals, since it is the only one that costs money
            access, doubts = checker.require(access, agent.config.calls_tools, executor=options.executor)
            models, warnings = RunModels(access), [*warnings, *doubts]
        telemetry = setup.start_telemetry(options.otel)
        own = {name for name, _ in shard.places(options.seeds)} if shard else {task.id for task in tasks}
        withheld = [path for task in tasks for path in task.secret_paths]
        image = setup.agent_image(agent, options, withheld)
        chosen = [fresh_instance(task, instance, sandbox) for task in tasks if task.id in own]
        ready = setup.make_all_ready(chosen, packing.limits, sandbox, options, has_image=bool(image))
        installed = setup.install_agent(agent.config.name, agent.folder, agent.config.install, sandbox)
        weights, weight_folders = setup.stage(options.weights)
        resources = RunResources(sandbox, ready, installed, weight_folders, models, telemetry, gpus, image, secrets)
        setup.build_images(resources)  # a build that fails must leave no run behind
        try_resources(resources)

        run = _new_folder(agent.config.name) if options.out is None else Path(options.out).resolve()
        run.mkdir(parents=True, exist_ok=True)
        with driving(run):
            check_is_free(run)
            try:
                warnings = [*warnings, *agent.copy_files(run / AGENT, resources.masker, keep_out=[run, *withheld])]
                plan = make_plan(run, request, resources, packing, shard, weights, warnings, remote=bool(session))
                plan.write(run / PLAN)
            except BaseException:
                remove_tree(run / AGENT)  # so that the same --out can be used again
                raise
            add_checks(run, checker.take_records())
            return _drive(run, plan, resources, executor, plan.jobs, session, stop)


def resume_run(
    path: str | os.PathLike[str],
    *,
    jobs: int | None,
    secret: str | None,
    executor_name: str | None = None,
    run_budget: float | None = None,
    secrets: Collection[str] = (),
    checker: ModelChecker | None = None,
) -> Run:
    """Drives the attempts of a stored run that have no result. `secret` is that of the run's fresh instance."""
    run = Path(path).resolve()
    plan = read_plan(run)
    options = RunConfig(jobs=jobs, executor=executor_name or plan.executor)
    with driving(run):
        needed = {task.id: task for task, _ in _pending(run, plan)}
        if not needed:
            return Run(run, plan, read_attempts(run, plan))
        if plan.agent.remote:
            raise ProctorError(f"{run} was driven by a person or a program, and cannot be resumed. Start a new one.")
        require_same_plugins(plan)
        values = secrets_for_resume(plan, secrets)
        if run_budget is not None:
            set_run_budget(run, plan, run_budget)
        sweep_scratch()
        open_executor = EXECUTORS.get(options.executor)
        sandbox = setup.checked_sandbox(RunConfig(sandbox=plan.sandbox, base_image=plan.base_image))
        with closing(open_executor(sandbox, max(map(plan.cores_for, needed)), plan.gpus)) as executor, scratch():
            fit = most_at_once(plan.needs.values(), plan.gpus, executor.machines, shares_cores=plan.shares_cores)
            jobs = options.jobs or (min(plan.jobs, fit) if executor.is_local else plan.jobs)
            gpus = GpuPool(plan.gpus if executor.is_local else 0, jobs)
            doubts = _check_again(run, plan, checker or ModelChecker(), options.executor)
            resources = setup.restore_resources(run, plan, needed, secret, executor.sandbox, gpus, values)
            try_resources(resources)
            return _drive(run, plan, resources, executor, jobs, doubts=list(map(resources.masker.mask_text, doubts)))


def _check_again(run: Path, plan: Plan, checker: ModelChecker, executor: str) -> list[str]:
    """Checks the models of a stored run if any attempt is going to call them, and returns the warnings."""
    if not plan.models:
        return []
    require_allowed(plan.models.all, plan.network.mode)
    tries = (needs_try(plan, task, attempt_folder(run, task.id, seed)) for task, seed in _pending(run, plan))
    if not (open_funds(run, plan).left and any(tries)):
        return []
    try:
        return checker.require(plan.models, stored_calls_tools(run / AGENT), executor=executor, is_planned=True)[1]
    finally:
        add_checks(run, checker.take_records())


def _drive(
    run: Path,
    plan: Plan,
    resources: RunResources,
    executor: Executor,
    jobs: int,
    session: SessionPort | None = None,
    stop: threading.Event | None = None,
    doubts: Iterable[str] = (),
) -> Run:
    pending = _pending(run, plan)
    jobs = min(jobs, len(pending))
    _log.info("Running %d attempts in %s, up to %d at once", len(pending), run, jobs)
    funds = open_funds(run, plan)
    max_call_cost = resources.models.max_call_cost if resources.models else 0
    queue = Queue(
        [((task, seed), plan.needs[task.id]) for task, seed in pending],
        executor.machines[0].room if executor.is_local else None,
        shares_cores=plan.shares_cores,
        # More attempts than the funds can hold a call for would wait for each other's calls, on their own time.
        admits=lambda running: not 0 < funds.left <= running * max_call_cost,
    )
    faults: dict[Path, Attempt] = {}
    warnings = [*dict.fromkeys([*plan.warnings, *doubts]), *executor.warnings]
    warnings += shortfalls(plan, jobs, executor.machines)
    if not session:  # whose run cannot be resumed
        reserve(plan.id, run, [*(each.data.public for each in resources.tasks.values()), *resources.weights.values()])
    announce(RunStarted(run, plan, len(pending), warnings))
    try:
        with Gateway() as gateway:
            stop = stop or threading.Event()
            context = RunContext(run, plan, hash_file(run / PLAN), resources, gateway, stop, session, funds=funds)

            def work(_: int) -> None:
                with queue.turn() as (task, seed):
                    if context.stop.is_set():
                        return
                    attempt = _execute(executor, context, resources.tasks[task.id], seed)
                if not attempt.done:
                    faults[attempt.path] = attempt
                announce(attempt)

            in_threads(work, range(len(pending)), jobs, context.stop)
    finally:
        if resources.telemetry:
            resources.telemetry.close()
    if not _pending(run, plan):
        release(plan.id)
    if resources.models and resources.models.fatal_fault:
        raise ProctorError(f"{resources.models.fatal_fault} The run was stopped; `proctor resume {run}` continues it.")
    return Run(run, plan, [faults.get(attempt.path, attempt) for attempt in read_attempts(run, plan)])


def _execute(executor: Executor, context: RunContext, ready: ReadyTask, seed: int) -> Attempt:
    """Has the executor run an attempt, unless the funds are spent. No error of one attempt stops the others."""
    try:
        folder = attempt_folder(context.run, ready.task.id, seed)
        if not context.funds.left and needs_try(context.plan, ready.planned, folder):
            return faulted_attempt(context, ready, seed, funds_spent(context.funds.limit))
        with activity(f"Running {ready.task.id}, seed {seed}"):
            return executor.run_attempt(context, ready, seed)
    except Exception as error:
        return faulted_attempt(context, ready, seed, explain(error))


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
