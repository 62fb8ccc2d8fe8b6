"""The commands `task check`, `task derive` and `task measure`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import JUDGED_BAD, TASKS_HELP, Json, SandboxName, handling, print_json, shown_path
from proctor.cli.formatters import figure, with_spread
from proctor.core.errors import ProctorError
from proctor.core.text import YES_NO, counted, printable

if TYPE_CHECKING:
    from proctor.authoring.checks.checker import TaskCheck
    from proctor.tasks.task import Task

Tasks = Annotated[list[str], typer.Argument(metavar="TASKS...", help=TASKS_HELP)]


def check(
    names: Tasks,
    solve: Annotated[bool, typer.Option(help="Run the solutions, or else automl, to measure the anchors.")] = True,
    record: Annotated[
        bool, typer.Option("--record", help="Run the record's code too, which may take as long as an attempt.")
    ] = False,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Tasks to check at once.")] = 1,
    instance: flags.Instance = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Prove that tasks can be scored and solved, and scan them for leaks."""
    with handling(as_json):
        from proctor.authoring.checks.checker import check_task
        from proctor.core.threads import in_threads
        from proctor.sandbox.registry import choose_sandbox
        from proctor.tasks.catalog import load_tasks
        from proctor.tasks.instances import choose_instance

        tasks, chosen, fresh = load_tasks(names), choose_sandbox(sandbox), choose_instance(instance)
        chosen.check()

        def work(task: "Task") -> "TaskCheck":
            done = check_task(task, chosen, fresh, solve=solve, record=record)
            if not as_json:
                _print_check(done, in_full=len(tasks) == 1)
            return done

        checks = in_threads(work, tasks, jobs, threading.Event()) if jobs > 1 else list(map(work, tasks))
        failed = [each.task for each in checks if not each.passed]
        if as_json:
            print_json({"passed": not failed, "tasks": [each.model_dump() for each in checks]})
        elif len(tasks) > 1:
            print(f"\n{len(tasks) - len(failed)} of {counted(len(tasks), 'task')} passed.")
        raise typer.Exit(JUDGED_BAD if failed else 0)


def derive(
    name: Annotated[str, typer.Argument(metavar="TASK", help="The parent: a task id or a task folder.")],
    missing: Annotated[float | None, typer.Option(metavar="SHARE", help="Remove this share of the values.")] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="HOW", help="Of --missing: random (the default), blocks, sensor or value.")
    ] = None,
    label_noise: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Make these training labels wrong.")
    ] = None,
    few_labels: Annotated[
        float | None, typer.Option(metavar="N", help="Keep this many training labels, or below 1 this share.")
    ] = None,
    dirty: Annotated[float | None, typer.Option(metavar="SHARE", help="Inject faults into these values.")] = None,
    columns: Annotated[
        list[str] | None, typer.Option("--column", metavar="NAME", help="Keep --missing and --dirty to this column.")
    ] = None,
    files: Annotated[
        list[str] | None, typer.Option("--file", metavar="NAME", help="Apply --missing and --dirty to this table.")
    ] = None,
    sources: Annotated[int | None, typer.Option(metavar="N", help="Spread the data over N more files.")] = None,
    obfuscate: Annotated[bool, typer.Option("--obfuscate", help="Hide the description and the column names.")] = False,
    description: Annotated[Path | None, typer.Option(metavar="FILE", help="A description of your own.")] = None,
    variant_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="By default, from the changes.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The new folder; by default ./ID.")] = None,
    measure: Annotated[bool, typer.Option(help="Measure its anchors with automl.")] = True,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Make a variant of a task. Several changes may be given, and a variant may be a parent."""
    with handling(as_json):
        from proctor.authoring.derive import derive_task
        from proctor.sandbox.registry import choose_sandbox
        from proctor.tasks.catalog import load_task

        for flag, share in (("--missing", missing), ("--label-noise", label_noise), ("--dirty", dirty)):
            if share is not None and not 0 < share < 1:
                raise ProctorError(f"{flag} is a share between 0 and 1, such as 0.2, not {share:g}.")
        if few_labels is not None and not (0 < few_labels < 1 or (few_labels >= 1 and few_labels.is_integer())):
            raise ProctorError(f"--few-labels is a count such as 100, or a share such as 0.05, not {few_labels:g}.")
        if (pattern and not missing) or ((columns or files) and not (missing or dirty)):
            raise ProctorError("--pattern needs --missing, and --column and --file need that or --dirty. Add it.")
        cells = {key: value for key, value in (("columns", columns), ("files", files)) if value}
        kept = {"share": few_labels} if (few_labels or 0) < 1 else {"count": int(few_labels or 0)}
        wanted: list[tuple[bool, dict[str, object]]] = [
            (bool(label_noise), {"kind": "label_noise", "share": label_noise}),
            (bool(missing), {"kind": "missing", "share": missing, "pattern": pattern or "random", **cells}),
            (bool(dirty), {"kind": "dirty", "share": dirty, **cells}),
            (bool(few_labels), {"kind": "few_labels", **kept}),
            (sources is not None, {"kind": "sources", "count": sources}),
            (obfuscate, {"kind": "obfuscate"}),
        ]
        changes = [change for is_wanted, change in wanted if is_wanted]
        if not changes:
            raise ProctorError("Name a change, such as --missing 0.2. `proctor task derive --help` lists them.")
        chosen = choose_sandbox(sandbox)
        task = derive_task(load_task(name), changes, chosen, name=variant_id, out=out, description=description)
        if measure and not task.scores_as_parent:
            task = _measured(task, sandbox)
        if as_json:
            facts = {"id": task.id, "path": str(task.folder), "parent": task.lineage[1].id, "changes": changes}
            print_json(facts | {"anchors": task.anchors.model_dump()})
        else:
            print(f"Made {shown_path(task.folder)}, a variant of {task.lineage[1].id}.")
            print("\n".join(f"- {change.note}" for change in task.config.changes))
            _print_anchors(task)
            print(f"Next: proctor run {shown_path(task.folder)} --agent automl")


def measure(
    names: Tasks,
    only: Annotated[list[str] | None, typer.Option("--subtask", metavar="ID", help="Measure only this one.")] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Sub-tasks to grade at once.")] = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Measure tasks' anchors, and write each one's anchors.json."""
    with handling(as_json):
        from proctor.core.home import proctor_home
        from proctor.tasks.anchor_merging import states_anchors
        from proctor.tasks.catalog import load_tasks

        measured = {}
        for task in load_tasks(names):
            if task.scores_as_parent:
                raise ProctorError(f"'{task.id}' has the anchors of its ancestor. Measure {task.anchor_task.origin}.")
            if task.is_provided and task.folder.is_relative_to(proctor_home()) and not task.is_upstream:
                raise ProctorError(
                    f"'{task.id}' is written on demand, so anchors stored here would change it on this machine alone. "
                    "`proctor task check` shows them; have its source write them."
                )
            if states_anchors(task):
                raise ProctorError(f"'{task.id}' states its anchors. Keep only a ceiling and a record in [anchors].")
            task = _measured(task, sandbox, only, jobs)
            measured[task.id] = task.measured.model_dump()
            if not as_json:
                _print_anchors(task)
        if as_json:
            print_json(measured)


def _measured(task: "Task", sandbox: str | None, only: list[str] | None = None, jobs: int | None = None) -> "Task":
    from dataclasses import replace

    from proctor.grading.anchors.measure import measure
    from proctor.sandbox.registry import choose_sandbox
    from proctor.tasks.anchors import ANCHORS
    from proctor.tasks.catalog import load_task
    from proctor.tasks.drawn import DrawnTask

    measured = measure(task, choose_sandbox(sandbox), only or (), jobs)
    if isinstance(task, DrawnTask):  # its folder serves every draw, so nothing is stored
        return replace(task, remeasured=measured)
    measured.write(task.folder / ANCHORS)
    return load_task(task.folder)


def _print_check(check: "TaskCheck", *, in_full: bool) -> None:

    if check.passed:
        verdict = "passed"
        if check.media_files:
            verdict += f", but did not look at the content of {counted(check.media_files, 'media file')}"
    elif any(each.status in ("leak", "failed") for each in check.findings):
        verdict = "FAILED"
    else:
        verdict = f"INCOMPLETE, since {counted(len(check.unread), 'file')} could not be scanned"
    lines = [f"{check.task}: {verdict}"]
    for each in check.findings:
        if in_full or each.status not in ("ok", "skipped"):
            status = each.status.upper() if each.status in ("leak", "failed", "unread") else each.status
            lines.append(f"  {status:<8} {each.check:<12} {each.detail}".replace("\n", "\n" + " " * 24))
    print(printable("\n".join(lines)) + "\n", end="", flush=True)


def _print_anchors(task: "Task") -> None:
    from proctor.cli.tables import print_table
    from proctor.grading.programs.ranking import standing

    if not task.subtasks:
        scores = task.anchors.model_dump(exclude_none=True)
        shown = ", ".join(f"{name} {figure(score, 2 if name == 'noise' else 5)}" for name, score in scores.items())
        print(f"Anchors of {task.id} ({task.metric}, {task.direction} is better): {shown or 'none yet'}.")
        return
    baselines = sorted({name for anchors in task.subtask_anchors.values() for name in anchors.baselines})
    stated = task.subtask_anchors.values()
    targets = [name for name in ("record", "ceiling") if any(getattr(each, name) is not None for each in stated)]
    rows = []
    for subtask in task.subtasks:
        anchors = task.subtask_anchors[subtask.id]
        methods = [*map(anchors.baselines.get, baselines), anchors.reference]
        improved = standing(anchors.reference, anchors, subtask.direction).get("improved")
        cells = [with_spread(each.mean, each.sd) if each else "-" for each in methods]
        cells += [figure(getattr(anchors, name), 4) for name in targets]
        rows.append([subtask.id + " *" * subtask.primary, *cells, YES_NO[None if improved is None else bool(improved)]])
    print(f"\n{task.id}: means ± standard deviations over seeds; * is primary")
    headings = [*baselines, "Reference", *map(str.capitalize, targets)]
    print_table(["Sub-task", *(f">{name}" for name in headings), "Improved"], rows)
