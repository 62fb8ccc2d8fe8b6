"""The command `prepare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import OUR_FAULT, TASKS_HELP, WRONG_USE, Json, SandboxName, handling, print_json, tell
from proctor.core.errors import InfrastructureError, ProctorError, explain
from proctor.core.text import counted

if TYPE_CHECKING:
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
        from proctor.contrib.integrations.mlebench import competitions as theirs
        from proctor.sandbox.registry import choose_sandbox
        from proctor.tasks.catalog import load_tasks

        ids = [*(competitions or []), *(theirs.read_ids(listed) if listed else [])]
        suites = [theirs.suite(benchmark, lite=is_lite) for is_lite, given in ((True, lite), (False, every)) if given]
        tasks = load_tasks([*(names or []), *theirs.require_tasks(ids, benchmark), *suites])
        theirs.check_data_dir(tasks, data_dir)
        choose_sandbox(sandbox)
        for origin in weights or []:
            stage_weights(origin)
        outcomes: dict[str, Path | ProctorError | OSError] = {}
        for number, task in enumerate(tasks, 1):
            try:
                outcomes[task.id] = _prepare(task, sandbox, instance, verify=not skip_verification, keep_raw=keep_raw)
            except (ProctorError, OSError) as error:
                if len(tasks) == 1:
                    raise
                outcomes[task.id] = error
                tell(f"[{number}/{len(tasks)}] {task.id} failed: {explain(error).partition('. ')[0]}")
        _summarise(tasks, outcomes, as_json)
        if errors := [each for each in outcomes.values() if not isinstance(each, Path)]:
            raise typer.Exit(OUR_FAULT if any(isinstance(each, InfrastructureError) for each in errors) else WRONG_USE)


def _prepare(task: "Task", sandbox: str | None, instance: str | None, *, verify: bool, keep_raw: bool) -> Path:
    from proctor.api.grades import prepare as prepare_task
    from proctor.contrib.benchmarks.common.config import ENVIRONMENT
    from proctor.grading.programs.skills import check_environments
    from proctor.sandbox.environments import ensure_environment
    from proctor.sandbox.registry import choose_sandbox

    chosen, environments = choose_sandbox(sandbox), [task.config.environment, *check_environments(task)]
    if task.config.upstream:
        from proctor.contrib.benchmarks.common.download import download_and_prepare

        download_and_prepare(task, chosen, verify=verify, keep_raw=keep_raw)
        environments += [ENVIRONMENT, task.config.upstream.grader_environment]
    public = prepare_task(task, sandbox=sandbox, instance=instance)
    for environment in environments:
        chosen.image(ensure_environment(environment, chosen.python()))
    return public


def _summarise(tasks: "list[Task]", outcomes: dict[str, Path | ProctorError | OSError], as_json: bool) -> None:
    from proctor.cli.tables import print_table

    public = {name: str(each) for name, each in outcomes.items() if isinstance(each, Path)}
    errors = {name: explain(each) for name, each in outcomes.items() if not isinstance(each, Path)}
    if as_json:
        print_json([{"id": name, "public": public.get(name), "error": errors.get(name)} for name in outcomes])
    else:
        print_table(["Task", "Public data"], ([name, public.get(name, "failed")] for name in outcomes))
    no_medals = {
        task.id: task.config.upstream.no_medals
        for task in tasks
        if task.id in public and task.config.upstream and task.config.upstream.no_medals
    }
    _tell_by_cause("Warning: no medals for", no_medals)
    _tell_by_cause("Error:", errors)
    if errors:
        tell(f"\nPrepared {len(public)} of {counted(len(tasks), 'task')}. The same command takes up the others.")


def _tell_by_cause(label: str, messages: dict[str, str]) -> None:
    from proctor.core.text import first_few

    for message in dict.fromkeys(messages.values()):
        tell(f"\n{label} {first_few([name for name in messages if messages[name] == message])}: {message}")
