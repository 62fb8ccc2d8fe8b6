"""The commands `tasks` and `agents`."""

from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli.common import TASKS_HELP, Json, handling, print_json, tell

if TYPE_CHECKING:
    from proctor.tasks.task import Task

_SMALL_SUITES = (
    "quick and the timeseries, engineering and research suites are for a quick check or a small model: "
    "a strong agent comes near their references in minutes. For a strong one, use frontier."
)


def tasks(
    names: Annotated[list[str] | None, typer.Argument(metavar="[TASKS]...", help=TASKS_HELP)] = None,
    as_json: Json = False,
) -> None:
    """List tasks: the whole catalogue, or those named."""
    with handling(as_json):
        from proctor.cli.tables import print_table
        from proctor.tasks.catalog import load_origin, load_tasks, naming_notes, suite_names, task_ids

        found = load_tasks(names) if names else [load_origin(name) for name in task_ids(_warn)]
        if as_json:
            print_json([_facts(task) for task in found])
            return
        print_table(["Task", "Type", "Data", "Domain", "Metric", "Leaderboard"], map(_row, found))
        for task in found:
            for caveat in task.caveats:
                print(caveat)
            if reason := task.source.why_not_runnable(task):
                print(f"{task.id} cannot be run. {reason}")
        if not names:
            print(f"\nSuites: {', '.join(suite_names())}", _SMALL_SUITES, *naming_notes(), sep="\n")


def _warn(message: str) -> None:
    tell(f"Warning: {message}")


def _row(task: "Task") -> list[str]:
    config = task.config
    cells = (task.id, config.problem_type, config.modality, config.domain, task.metric, task.leaderboard_kind)
    return [cell or "-" for cell in cells]


def _facts(task: "Task") -> dict[str, object]:
    from proctor.tasks.anchors import Anchors
    from proctor.tasks.drawn import DrawnTask

    anchors = Anchors() if isinstance(task, DrawnTask) else task.anchors  # a listing makes no draw
    return {
        **task.config.model_dump(
            include={"id", "version", "title", "problem_type", "modality", "domain", "skills", "complexity"}
        ),
        "date": task.config.date and task.config.date.isoformat(),
        "metric": task.metric,
        "direction": task.direction,
        "leaderboard": task.leaderboard_kind,
        "medals_within_noise": task.medals_within_noise,
        "parent": task.parent.id if task.parent else None,
        "anchors": anchors.model_dump(),
        "limits": task.limits.model_dump(),
        "sources": [source.name for source in task.config.sources],
        "credits": [source.model_dump(include={"name", "credit", "licence"}) for source in task.config.sources],
        "kind": task.config.submission.kind,
        "subtasks": [subtask.id for subtask in task.subtasks],
        "upstream": task.source.details(task),
        "path": str(task.folder),
    }


def agents(as_json: Json = False) -> None:
    """List the agents of the catalogue."""
    with handling(as_json):
        from proctor.agents.agent import agent_names, load_agent
        from proctor.cli.tables import print_table

        found = [load_agent(name) for name in agent_names()]
        if as_json:
            print_json(
                [{"name": a.config.name, "description": a.config.description, "path": str(a.folder)} for a in found]
            )
        else:
            print_table(["Agent", "What it does"], ([a.config.name, a.config.description] for a in found))
