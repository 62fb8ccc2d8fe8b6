"""ResearchGym as a source of tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.benchmark import Benchmark, CheckoutContents
from proctor.contrib.benchmarks.common.data import require_registered, upstream_of
from proctor.core.errors import ProctorError
from proctor.core.home import proctor_home
from proctor.tasks.catalog import require_runnable
from proctor.tasks.task import DESCRIPTION, Task

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.preparation import PreparedData

_NOT_SHOWN = (DESCRIPTION, "task.json")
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


class ResearchGym(Benchmark):
    """Its tasks have no preparer and no answers. Their data is whatever the user has put in their data folders."""

    def read_checkout(self, checkout: Path) -> CheckoutContents:
        from proctor.contrib.benchmarks.researchgym.checkout import read_checkout

        return read_checkout(checkout)

    def kind_name(self, task: Task) -> str:
        upstream = task.config.upstream
        return "researchgym-logs" if upstream and upstream.reads_logs else super().kind_name(task)

    def prepare(self, task: Task, sandbox: "Sandbox") -> "PreparedData":
        from proctor.contrib.benchmarks.common.mounts import mountable, mounted_data
        from proctor.contrib.benchmarks.researchgym.facts import FACTS, THEIR_BLOCKLIST, THEIR_HINT

        require_registered(task)
        require_runnable([task])
        upstream = upstream_of(task)
        paths = {path.name: path for path in self.data_files(task).values() if path.name not in _NOT_SHOWN}
        entries = mountable(paths, upstream.folder)
        their_task = Path(upstream.checkout, upstream.grader).parents[1]
        secrets = [proctor_home().resolve(), *(their_task / path for path in upstream.withheld_files)]
        for name, path in paths.items():
            if name in (THEIR_HINT, THEIR_BLOCKLIST) or any(each.is_relative_to(entries[name]) for each in secrets):
                raise ProctorError(
                    f"{path} would show what is withheld. Give --data-dir a folder that holds only data."
                )
        facts = FACTS[upstream.name]
        terms = _TERMS.format(
            results=facts.results,
            terms=facts.terms,
            rows="\n".join(f"| `{each.id}` | {each.title} | {each.metric} |" for each in task.subtasks),
            data=_WITH_DATA.format(names=", ".join(f"`{name}`" for name in paths)) if paths else _WITHOUT_DATA,
        )
        return mounted_data(task, task.description.rstrip() + terms, entries)

    def has_data(self, task: Task) -> bool:
        return bool(self.data_files(task))

    def data_files(self, task: Task) -> dict[str, Path]:
        upstream = upstream_of(task)
        return {f"{upstream.name}/{path.name}": path for path in sorted(upstream.folder.glob("*"))}

    def warnings(self, tasks: Sequence[Task]) -> list[str]:
        without_data = [
            f"'{task.id}' has no data in {upstream_of(task).folder}, so the agent must fetch its own."
            for task in tasks
            if not self.has_data(task)
        ]
        return [*without_data, *super().warnings(tasks)]


SOURCE = ResearchGym("researchgym")
