"""What an agent may know of a task: task.json, and the description with the terms of its grading."""

import json

from proctor.core.caps import MAX_PATH, MAX_PROGRAM_FILES, MAX_PROGRAM_SIZE
from proctor.core.schemas import schema_number
from proctor.core.text import counted
from proctor.core.units import format_duration, format_size
from proctor.sandbox.limits import WALL_FACTOR
from proctor.tasks.config import TaskConfig
from proctor.tasks.task import DESCRIPTION, Task

OWN_ROW = "Your method"

_PROGRAM = """
## How your program is run

Your submission is the folder `/home/code`, from which `{module}` is imported. When you have finished, it is
run on data that you cannot see, in fresh sandboxes that hold a copy of that folder and `/home/data`, with your
Python, one thread and no network. Only plain values and arrays of numbers pass in and out.

{limits}"""

_PROGRAM_LIMITS = """\
- A call may take {call_time}, and all calls {scope} {time}.
  That is processor time, over all threads and child processes. By the clock they may take {factor} times as long.
- The program may use {memory} of memory, {disk} of disk with its own files, and {processes} processes and threads.
  It may print {log}, and return {reply_size} from one call.
- The folder is graded whole or not at all. It is invalid if it is over {size} or {files:,} files and folders, has a
  path that is over {path:,} bytes or not UTF-8, or holds a link to a file of yours outside it. Links within it and
  to /home/data work. Whatever is named .git, __pycache__, .venv or .env* is no part of it.
"""

_SUBTASKS = """
## Sub-tasks

Each is scored as the mean over {seeds}. A crash, a limit or a wrong result fails only that sub-task.
The primary one gives the task's score, and all count toward completion.

| Sub-task | What it is | Metric |
|---|---|---|
{rows}
"""

_DEVELOPMENT = """
## Scoring yourself

`./grade.sh [SUBTASK...] [--seeds N] [--baseline NAME]` runs the real protocol, `/home/grader/grade.py`, on the
development data in `/home/data/dev`. The graded data is laid out alike, but is other data. Nothing that you
print, log or change in `grade.sh` counts toward your score.
"""

_BARE = """\
# {title}

Predict {targets} for each row of `sample_submission.csv`, and hand in a table of that form. Rows are named by {ids}.
{facts}

The score is `{metric}`, of which {direction} is better. Nothing is known of where the data is from.
"""

_CHANGES = """

## What was changed

We changed the data on purpose, as follows. Where this differs from what is said above, this holds.

{notes}
"""

_RESULTS = """
## Results

Means on the development data. Fill in the last row with what `grade.sh` gives for your final method, and leave
blank what you have not measured. Your figures are shown beside the verified ones.

{rows}
"""


def task_json(task: Task) -> str:
    """Returns the text of /home/data/task.json."""
    config = task.config
    facts: dict[str, object] = {
        "schema": schema_number(TaskConfig),
        "id": task.public_id,
        "title": task.title,
        "kind": config.submission.kind,
        "problem_type": config.problem_type,
        "modality": config.modality,
        "metric": task.metric,
        "direction": task.direction,
    }
    return json.dumps(facts | task.kind.public_facts(task), indent=2) + "\n"


def public_description(task: Task) -> str:
    """Returns the text of /home/data/description.md."""
    return task.kind.description(task)


def program_description(task: Task) -> str:
    """Returns a program task's description, with its limits and sub-tasks generated from task.toml."""
    program = task.config.program
    text = task.description.rstrip() + "\n"
    if task.config.subtasks:
        rows = (
            _row(f"`{each.id}`{' (primary)' * each.primary}", each.title, f"{each.metric}, {each.direction} is better")
            for each in task.subtasks
        )
        text += _SUBTASKS.format(seeds=counted(program.seeds, "seed"), rows="\n".join(rows))
    text += _PROGRAM.format(module=program.module, limits=program_limits(task))
    return text + (_DEVELOPMENT if program.development else "")


def program_limits(task: Task) -> str:
    """Returns every limit under which a program is graded, as a Markdown list."""
    program = task.config.program
    return _PROGRAM_LIMITS.format(
        scope="of one sub-task, over all its seeds," if task.config.subtasks else "together",
        call_time=format_duration(program.call_time),
        time=format_duration(program.time),
        factor=WALL_FACTOR,
        reply_size=format_size(program.reply_size),
        size=format_size(MAX_PROGRAM_SIZE),
        files=MAX_PROGRAM_FILES,
        path=MAX_PATH,
        **{limit: program.limits.describe(limit) for limit in ("memory", "disk", "processes", "log")},
    )


def table_description(task: Task) -> str:
    """Returns a table task's description, own or inherited unless obfuscated, with a note on each change."""
    lineage = task.lineage
    for each in lineage:
        if each.own_part(DESCRIPTION).exists() and each.is_obfuscated == task.is_obfuscated:
            text = each.description
            break
    else:
        text = _bare_description(task)
    notes = [change.note for each in reversed(lineage) for change in each.config.changes]
    return text.rstrip() + _CHANGES.format(notes="\n".join(f"- {note}" for note in notes)) if notes else text


def _bare_description(task: Task) -> str:
    def listed(names: list[str]) -> str:
        return ", ".join(f"`{name}`" for name in names)

    config = task.config
    facts = [f"The training data gives the truth as {listed(config.answer_columns)}."]
    if config.is_forecasting:
        facts.append("Each row continues a series of the training data.")
    if config.score.quantiles:
        facts.append(f"The columns are the quantiles {', '.join(map(str, config.score.quantiles))}, in that order.")
    if config.split and config.split.column:
        what = "later than those of the training rows" if config.split.kind == "time" else "in no training row"
        facts.append(f"The test rows' values of `{config.split.column}` are {what}.")
    if config.registered_metric and config.registered_metric.is_survival:
        facts.append("Those are a time, and whether the event was seen then. Predict a risk: higher means sooner.")
    return _BARE.format(
        title=task.title,
        targets=listed(config.submission.targets),
        ids=listed(config.submission.id),
        facts=" ".join(facts),
        metric=task.metric,
        direction=task.direction,
    )


def description_with_results(task: Task) -> str:
    """Returns the description with a table of the baselines, whose last row the agent fills in."""
    columns = [anchors.development for anchors in task.subtask_anchors.values()]
    baselines = sorted({name for column in columns for name in column})
    rows = [
        _row("Method", *task.subtask_anchors),
        "|---" * (len(columns) + 1) + "|",
        *(_row(name, *(f"{column[name]:.4g}" if name in column else "" for column in columns)) for name in baselines),
        _row(OWN_ROW, *[""] * len(columns)),
    ]
    return public_description(task) + _RESULTS.format(rows="\n".join(rows))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"
