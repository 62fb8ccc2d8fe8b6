"""The commands under `proctor upstream`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.cli.common import JUDGED_BAD, Json, SandboxName, handling, print_json
from proctor.core.text import YES_NO, counted, printable

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.common.registration import Registration
    from proctor.contrib.benchmarks.parity.check import Parity

Benchmark = Annotated[str, typer.Argument(metavar="NAME", help="mle-bench, timeseriesgym or researchgym.")]
Checkout = Annotated[Path, typer.Argument(metavar="CHECKOUT", help="The top folder of your clone.")]

group = typer.Typer(help="Use other benchmarks' tasks, from your checkout.")


def add(
    benchmark: Benchmark,
    checkout: Checkout,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The data folder. Default: the benchmark's own.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Register a benchmark's tasks as NAME/<id>, and its splits as suites."""
    with handling(as_json):
        from proctor.contrib.benchmarks.common import registration

        facts = _facts(registration.add(benchmark, checkout, data_dir))
        if as_json:
            print_json(facts)
        else:
            _print_summary(facts)
            print("`proctor upstream list` shows each task.")


def list_tasks(
    benchmark: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, every one.")] = None,
    as_json: Json = False,
) -> None:
    """List the registered tasks, each as runnable or with the reason why not."""
    with handling(as_json):
        from proctor.cli.tables import print_table
        from proctor.contrib.benchmarks.common.registration import read_registration, registrations

        found = [_facts(each) for each in ([read_registration(benchmark)] if benchmark else registrations())]
        if as_json:
            print_json(found)
            return
        for facts in found:
            flags = ("runnable", "prepared", "medals")
            rows = (
                [
                    *(task[key] or "-" for key in ("id", "complexity", "category")),
                    *(YES_NO[task[key]] for key in flags),
                    _note(task),
                ]
                for task in facts["tasks"]
            )
            print_table(["Task", "Complexity", "Category", *map(str.capitalize, flags), "Note"], rows)
            print()
            _print_summary(facts)
        if not found:
            print("No benchmark is registered. Run `proctor upstream add mle-bench CHECKOUT`.")


def remove(benchmark: Benchmark, as_json: Json = False) -> None:
    """Unregister a benchmark. Its checkout, its data and your runs are kept."""
    with handling(as_json):
        from proctor.contrib.benchmarks.common import registration

        removed = registration.remove(benchmark)
        if as_json:
            print_json({"benchmark": benchmark, "removed": removed.tasks})
        else:
            print(f"Removed {benchmark}. Its data stays in {removed.data_dir}.")


def parity(
    benchmark: Benchmark,
    checkout: Checkout,
    only: Annotated[list[str] | None, typer.Option("--task", metavar="ID", help="Compare only this one.")] = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Compare Proctor's scores and medals with those of a checkout's own code, on synthetic files."""
    with handling(as_json):
        from proctor.contrib.benchmarks.parity.check import check_parity
        from proctor.sandbox.registry import choose_sandbox

        found = check_parity(benchmark, checkout, choose_sandbox(sandbox), only or ())
        if as_json:
            print_json(asdict(found))
        else:
            _print_parity(found)
        raise typer.Exit(0 if found.passed else JUDGED_BAD)


def _note(task: dict[str, Any]) -> str:
    if task["leak"] or task["known_issue"]:
        return "known leak" if task["leak"] else "known issue"
    return "" if task.get("trust") in (None, "verified") else str(task["trust"])


def _facts(registration: "Registration") -> dict[str, Any]:
    from proctor.tasks.catalog import load_origin

    tasks: list[dict[str, Any]] = [
        {"id": task.id, "complexity": task.config.complexity, **(task.source.details(task) or {})}
        for task in map(load_origin, registration.tasks)
    ]
    unknown = dict.fromkeys(("complexity", "category", "leak", "known_issue", "no_medals"))
    unknown_flags = dict.fromkeys(("runnable", "prepared", "medals"), False)
    tasks += [{"id": name, **unknown, **unknown_flags, "reason": why} for name, why in registration.unreadable.items()]
    return registration.model_dump(exclude={"unreadable"}) | {"tasks": sorted(tasks, key=lambda task: task["id"])}


def _revision(commit: str | None, modified: bool | None) -> str:
    return f"commit {commit[:12] if commit else 'unknown'}{', modified' if modified else ''}"


def _print_parity(found: "Parity") -> None:
    from proctor.cli.tables import print_table

    compared = [task for task in found.tasks if not task.skipped]
    rights = {"theirs": "their score", "clean": "the clean file's score", "invalid": "invalid"}
    files = [file for task in compared for file in task.files]
    rows = []
    for name, expected in {file.name: file.expected for file in files}.items():
        same_name = [file for file in files if file.name == name]
        right, misjudged = sum(file.right for file in same_name), sum(file.misjudged_upstream for file in same_name)
        rows.append(
            [name, rights[expected], f"{right}/{len(same_name)}", "-" if expected == "theirs" else str(misjudged)]
        )
    print_table(["File", "Right result", ">Proctor right", ">Their code scores it otherwise"], rows)
    boards = [board for task in compared for board in task.boards]
    equal = [task for task in compared if not task.differences]
    low = [task for task in compared if task.complexity == "low"]
    lines = [
        f"\n{found.benchmark} ({_revision(found.commit, found.modified)}), with "
        f"{', '.join(f'{name} {version}' for name, version in found.packages.items())}.",
        f"Equal on {sum(board.equal for board in boards)} of {counted(len(boards), 'leaderboard')} "
        f"({sum(board.real for board in boards)} real), placing {sum(each.scores_placed for each in boards):,} scores.",
        f"Equal on {len(equal)} of {counted(len(compared), 'task')}"
        + (f", with {sum(not task.differences for task in low)} of {len(low)} of low complexity." if low else "."),
        *(f"{task.id} was skipped. {task.skipped}" for task in found.tasks if task.skipped),
        *(f"{task.id} differs. {difference}" for task in compared for difference in task.differences),
    ]
    print(printable("\n".join(lines)))


def _print_summary(facts: dict[str, Any]) -> None:

    tasks = facts["tasks"]
    runnable, prepared = (sum(task[key] for task in tasks) for key in ("runnable", "prepared"))
    lines = [
        f"{facts['benchmark']}: {counted(len(tasks), 'task')} from {facts['checkout']} "
        f"({_revision(facts['commit'], facts['modified'])}).",
        f"{runnable} runnable; {prepared} prepared in {facts['data_dir']}.",
        f"Suites: {', '.join(f'{name} ({count})' for name, count in facts['suites'].items())}.",
        *(f"{task['id']} cannot be run. {task['reason']}" for task in tasks if task["reason"]),
    ]
    for reason, count in Counter(task["no_medals"] for task in tasks if task["no_medals"]).items():
        lines.append(f"No medals for {counted(count, 'task')}. {reason}")
    print(printable("\n".join(lines)))
