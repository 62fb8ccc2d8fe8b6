"""The command `prepare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import OUR_FAULT, TASKS_HELP, WRONG_USE, Json, SandboxName, handling, print_json, tell
from proctor.cli.competitions import competition_tools
from proctor.core.errors import InfrastructureError, ProctorError, explain
from proctor.core.text import counted, first_few

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.instances import Instance
    from proctor.tasks.task import Task


def prepare(
    names: Annotated[list[str] | None, typer.Argument(metavar="TASKS...", help=TASKS_HELP)] = None,
    competitions: Annotated[
        list[str] | None, typer.Option("--competition-id", "-c", metavar="ID", help="An upstream task, by their id.")
    ] = None,
    listed: Annotated[
        Path | None, typer.Option("--list", "-l", metavar="FILE", help="A text file of their ids.")
    ] = None,
    lite: Annotated[bool, typer.Option("--lite", help="The benchmark's light split, such as mle-bench/low.")] = False,
    every: Annotated[bool, typer.Option("--all", "-a", help="All the benchmark's tasks.")] = False,
    benchmark: flags.Benchmark = None,
    data_dir: flags.DataDir = None,
    keep_raw: Annotated[bool, typer.Option("--keep-raw", help="Keep an upstream task's unpacked archive.")] = False,
    skip_verification: Annotated[
        bool, typer.Option("--skip-verification", help="Do not check an upstream task's checksums.")
    ] = False,
    weights: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Also stage these weights, as `run --weights` would.")
    ] = None,
    instance: flags.Instance = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Fetch and prepare tasks, to run them offline later.

    If one fails, the others go on.
    """
    with handling(as_json):
        from proctor.agents.weights import stage_weights
        from proctor.sandbox.registry import choose_sandbox
        from proctor.tasks.catalog import load_tasks
        from proctor.tasks.instances import choose_instance
        from proctor.tasks.preparation import prepare_in_parallel

        tools = competition_tools()
        suites = [tools.suite(benchmark, lite=is_lite) for is_lite, given in ((True, lite), (False, every)) if given]
        tasks = load_tasks([*(names or []), *tools.tasks(competitions or [], listed, benchmark), *suites])
        tools.check_data_dir(tasks, data_dir)
        chosen, fresh = choose_sandbox(sandbox), choose_instance(instance)
        for origin in weights or []:
            stage_weights(origin)
        numbers = {task.id: number for number, task in enumerate(tasks, 1)}

        def outcome(task: "Task", sandbox: "Sandbox") -> Path | ProctorError | OSError:
            try:
                return _prepare(task, sandbox, fresh, verify=not skip_verification, keep_raw=keep_raw)
            except (ProctorError, OSError) as error:
                if len(tasks) == 1 or isinstance(error, InterruptedError):
                    raise
                tell(f"[{numbers[task.id]}/{len(tasks)}] {task.id} failed: {explain(error).partition('. ')[0]}")
                return error

        # A fresh instance's anchors are measured under time limits, so each task needs the machine to itself.
        results = [outcome(task, chosen) for task in tasks] if fresh else prepare_in_parallel(outcome, tasks, chosen)
        outcomes = dict(zip(numbers, results, strict=True))
        _summarise(tasks, outcomes, as_json)
        if errors := [each for each in outcomes.values() if not isinstance(each, Path)]:
            raise typer.Exit(OUR_FAULT if any(isinstance(each, InfrastructureError) for each in errors) else WRONG_USE)


def _prepare(task: "Task", sandbox: "Sandbox", instance: "Instance | None", *, verify: bool, keep_raw: bool) -> Path:
    from proctor.grading.anchors.measure import fresh_instance
    from proctor.grading.programs.skills import grading_environments
    from proctor.sandbox.environments import ensure_environment
    from proctor.tasks.preparation import prepare_task

    task.source.download(task, sandbox, verify=verify, keep_raw=keep_raw)
    public = prepare_task(fresh_instance(task, instance, sandbox), sandbox).public
    for environment in [task.config.environment, *grading_environments(task)]:
        sandbox.image(ensure_environment(environment, sandbox.python()))
    return public


def _summarise(tasks: "list[Task]", outcomes: dict[str, Path | ProctorError | OSError], as_json: bool) -> None:
    from proctor.cli.tables import print_table

    public = {name: str(each) for name, each in outcomes.items() if isinstance(each, Path)}
    errors = {name: explain(each) for name, each in outcomes.items() if not isinstance(each, Path)}
    if as_json:
        print_json([{"id": name, "public": public.get(name), "error": errors.get(name)} for name in outcomes])
    else:
        print_table(["Task", "Public data"], ([name, public.get(name, "failed")] for name in outcomes))
    details = {task.id: task.source.details(task) or {} for task in tasks if task.id in public}
    no_medals = {name: str(each["no_medals"]) for name, each in details.items() if each.get("no_medals")}
    _tell_by_cause("Warning: no medals for", no_medals)
    _tell_by_cause("Error:", errors)
    if errors:
        tell(f"\nPrepared {len(public)} of {counted(len(tasks), 'task')}. The same command takes up the others.")


def _tell_by_cause(label: str, messages: dict[str, str]) -> None:
    for message in dict.fromkeys(messages.values()):
        tell(f"\n{label} {first_few([name for name in messages if messages[name] == message])}: {message}")
