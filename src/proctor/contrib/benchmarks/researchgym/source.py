"""ResearchGym as a source of tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.benchmark import Benchmark, CheckoutContents
from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.tasks.task import Task

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.preparation import PreparedData


class ResearchGym(Benchmark):
    """Its tasks have no preparer and no answers. Their data is whatever the user has put in their data folders."""

    def read_checkout(self, checkout: Path) -> CheckoutContents:
        from proctor.contrib.benchmarks.researchgym.checkout import read_checkout

        return read_checkout(checkout)

    def kind_name(self, task: Task) -> str:
        upstream = task.config.upstream
        return "researchgym-logs" if upstream and upstream.reads_logs else super().kind_name(task)

    def prepare(self, task: Task, sandbox: "Sandbox") -> "PreparedData":
        from proctor.contrib.benchmarks.researchgym.mounts import prepare_research

        return prepare_research(task, has_data=self.has_data(task))

    def has_data(self, task: Task) -> bool:
        return bool(self.data_files(task))

    def data_files(self, task: Task) -> dict[str, Path]:
        upstream = upstream_of(task)
        return {f"{upstream.name}/{path.name}": path for path in sorted(upstream.folder.glob("*"))}

    def needs_download(self, task: Task) -> bool:
        return False

    def warnings(self, tasks: Sequence[Task]) -> list[str]:
        without_data = [
            f"'{task.id}' has no data in {upstream_of(task).folder}, so the agent must fetch its own."
            for task in tasks
            if not self.has_data(task)
        ]
        return [*without_data, *super().warnings(tasks)]


SOURCE = ResearchGym("researchgym")
