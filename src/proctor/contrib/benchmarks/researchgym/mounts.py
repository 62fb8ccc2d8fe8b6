"""What an agent finds in /home/data on a ResearchGym task: our briefing, and whatever data the user has."""

from pathlib import Path

from proctor.contrib.benchmarks.common.data import require_registered, upstream_of
from proctor.contrib.benchmarks.common.links import ShownData, lay_out, require_few, require_readable, top_sizes
from proctor.contrib.benchmarks.researchgym.facts import FACTS
from proctor.contrib.benchmarks.researchgym.starter import THEIR_BLOCKLIST, THEIR_HINT
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.home import proctor_home
from proctor.tasks.names import folder_name
from proctor.tasks.public_spec import task_json
from proctor.tasks.task import DESCRIPTION, Task
from proctor.tasks.upstream import Upstream

_TERMS = """

## How you are graded here

The task's repository is `/home/code`. When you have finished, an unchanged copy of its `grading/grade.py` is run on
what is in `/home/code/{results}`, whatever you have done to your own copy, and whatever the tables say.
{terms}
So move the results of baselines and trials elsewhere. Links are not followed. Keep that folder under 100 MB and
10,000 files.

The first sub-task is primary and gives the task's score; all count toward completion. Higher is better.

| Sub-task | What it is | Metric |
|---|---|---|
{rows}

{data}
"""
_WITH_DATA = "Data is in `/home/data`, read-only: {names}. Link to it from where the code expects it."
_WITHOUT_DATA = "No data is provided beyond what the repository holds."


def prepare_research(task: Task, *, has_data: bool) -> ShownData:
    require_registered(task)
    upstream = upstream_of(task)
    if upstream.obstacle:
        raise ProctorError(f"'{task.id}' cannot be run. {upstream.obstacle}")
    entries = _entries(upstream) if has_data else {}
    briefing = {DESCRIPTION: _description(task, list(entries)), "task.json": task_json(task)}

    sizes = top_sizes(entries)
    key = hash_value([briefing, sizes, list(map(str, entries.values()))])[:16]
    folder = cached(
        proctor_home() / "prepared" / folder_name(task.id) / key, lambda partial: lay_out(partial, briefing, entries)
    )
    return ShownData(
        public=folder / "public", private=upstream.private, upstream=upstream, digest=hash_value(sizes), entries=entries
    )


def _description(task: Task, names: list[str]) -> str:
    facts = FACTS[upstream_of(task).name]
    return task.description.rstrip() + _TERMS.format(
        results=facts.results,
        terms=facts.terms,
        rows="\n".join(f"| `{each.id}` | {each.title} | {each.metric} |" for each in task.subtasks),
        data=_WITH_DATA.format(names=", ".join(f"`{name}`" for name in names)) if names else _WITHOUT_DATA,
    )


def _entries(upstream: Upstream) -> dict[str, Path]:
    paths = [path for path in sorted(upstream.folder.iterdir()) if path.name not in (DESCRIPTION, "task.json")]
    require_few(paths, upstream.folder)
    their_task = Path(upstream.checkout, upstream.grader).parents[1]
    secrets = [proctor_home().resolve(), *(their_task / path for path in upstream.withheld_files)]
    for path in paths:
        if not path.exists():
            raise ProctorError(f"{path} is a link to nothing. Fix or remove it.")
        if path.name in (THEIR_HINT, THEIR_BLOCKLIST) or any(each.is_relative_to(path.resolve()) for each in secrets):
            raise ProctorError(f"{path} would show what is withheld. Give --data-dir a folder that holds only data.")
        require_readable(path, path.resolve())
    return {path.name: path.resolve() for path in paths}
