"""Running the agent of a stored run again, against the replies that it was given then."""

import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from proctor.core.errors import ProctorError, explain
from proctor.core.files import hash_value, remove_tree
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.threads import in_threads
from proctor.gateway.server import Gateway
from proctor.records.folder import AGENT, Run
from proctor.records.result import Attempt
from proctor.records.secrets import PLACEHOLDER
from proctor.replay import setup
from proctor.replay.playback import Playback
from proctor.replay.recording import Recording, read_recording
from proctor.replay.verdicts import compare, not_replayed
from proctor.runner.attempt import run_attempt
from proctor.runner.context import ReadyTask, RunContext, RunResources
from proctor.sandbox.gpus import GpuPool, find_gpus
from proctor.tasks.catalog import TaskName
from proctor.verification.results import Replay
from proctor.verification.task_locator import TaskLocator


def replay_run(
    run: Run, *, secret: str | None, jobs: int, tasks: TaskName | Iterable[TaskName] = (), sandbox: str | None = None
) -> list[Replay]:
    """Replays each attempt, in the run's order. It calls no provider, and writes nothing to the run.

    `tasks` are those that the user trusts, where they are in no catalogue.
    """
    obstacles = {attempt.path: _obstacle(run, attempt) for attempt in run.attempts}
    replays = {}
    if wanted := [attempt for attempt in run.attempts if not obstacles[attempt.path]]:
        try:
            locator = TaskLocator(run.path, run.plan, tasks, secret, setup.real_sandbox(run.plan, sandbox).name)
            with scratch() as folder:
                replayed = _replay_all(run, wanted, folder, locator, jobs)
            replays = {attempt.path: replay for attempt, replay in zip(wanted, replayed, strict=True)}
        except (ProctorError, OSError) as error:
            obstacles |= {attempt.path: _explained(error) for attempt in wanted}
    return [replays.get(each.path) or not_replayed(each, obstacles[each.path]) for each in run.attempts]


def _explained(error: Exception) -> str:
    """Explains an error, naming the variable for a base image, since `verify` has no flag for one."""
    return explain(error).replace("--base-image", "PROCTOR_BASE_IMAGE")


def _obstacle(run: Run, attempt: Attempt) -> str:
    if run.plan.imported:
        return "It was imported from another harness, so there is no agent to run."
    if run.plan.agent.remote:
        return "A person or a program outside the sandbox gave the commands, so there is no agent to run."
    return "" if attempt.done else "It is not done."


def _replay_all(run: Run, attempts: list[Attempt], folder: Path, locator: TaskLocator, jobs: int) -> list[Replay]:
    stored, sandbox = run.plan, locator.sandbox
    setup.copy_agent(run, folder / AGENT)
    weights = setup.staged_weights(stored)
    image = setup.local_image(stored)
    tasks: dict[str, ReadyTask] = {}
    obstacles: dict[str, str] = {}
    for planned in (task for task in stored.tasks if any(attempt.task == task.id for attempt in attempts)):
        try:
            tasks[planned.id] = setup.ready_again(stored, planned, locator)
        except (ProctorError, OSError) as error:
            obstacles[planned.id] = _explained(error)
    if not tasks:
        return [not_replayed(attempt, obstacles[attempt.task]) for attempt in attempts]
    jobs = max(1, min(jobs, len(attempts), len(find_gpus()) // stored.gpus if stored.gpus > 0 else jobs))
    try:
        gpus = GpuPool(max(0, stored.gpus), jobs)
    except ProctorError:
        raise ProctorError(f"Each attempt had GPUs ({stored.gpus}), and this machine has too few.") from None
    installed = setup.agent_environment(stored, folder / AGENT, sandbox)
    guarded = setup.guarded(sandbox, [run.path])
    secrets = dict.fromkeys(stored.agent.secrets, PLACEHOLDER)  # a stored plan must not pick this machine's variables
    resources = RunResources(guarded, tasks, installed, weights, None, None, gpus, image, secrets)
    # The network stays in the plan, so that the agent is told what it was told then. A playback serves no proxy.
    changes = {
        "id": os.urandom(8).hex(),
        "sandbox": sandbox.name,
        "isolated": sandbox.isolates,
        "tasks": [each.planned for each in tasks.values()],
    }
    plan = stored.model_copy(update={**changes, "agent": stored.agent.model_copy(update={"resume": None})})
    sandbox.enforcement()  # looks for cgroups once, before there are threads to race for it
    with Gateway() as gateway:
        context = RunContext(folder, plan, hash_value(plan.id), resources, gateway, threading.Event())

        def work(attempt: Attempt) -> Replay:
            if attempt.task in obstacles:
                return not_replayed(attempt, obstacles[attempt.task])
            try:
                with activity(f"Replaying {attempt.task}, seed {attempt.seed}"):
                    return _replay(run, context, attempt, read_recording(attempt))
            except (ProctorError, OSError) as error:
                return not_replayed(attempt, _explained(error))

        return in_threads(work, attempts, jobs, context.stop)


def _replay(run: Run, context: RunContext, attempt: Attempt, recording: Recording) -> Replay:
    if recording.continued:
        raise ProctorError(
            f"Its try {attempt.tries} went on from the files that an interrupted one left, and the moment of an "
            "interruption cannot be repeated."
        )
    ready = context.resources.tasks[attempt.task]
    playback = Playback(context.plan, attempt, recording, ready.planned.limits.time)
    again = run_attempt(replace(context, replay=playback), ready, attempt.seed)
    try:
        if not again.done:
            raise ProctorError(again.detail)
        return compare(run.plan, context.plan, ready, attempt, again, recording, playback)
    finally:
        remove_tree(again.path)
