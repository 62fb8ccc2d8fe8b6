"""Naming tasks by their competition's id, and the other flags of MLE-bench's commands."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.paths import registered
from proctor.contrib.benchmarks.competitions.benchmark import CompetitionBenchmark, competition_benchmarks
from proctor.contrib.integrations.mlebench.json_files import read_foreign_text
from proctor.core.errors import ProctorError, did_you_mean, explain
from proctor.core.text import quoted
from proctor.tasks.catalog import load_origin, load_task, task_ids
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.records.grade import Grade


class MleBenchTools:
    """Serves the flags of `run`, `prepare`, `grade` and `grade-sample` that MLE-bench's own commands have."""

    def tasks(self, competitions: Iterable[str], listed: Path | None, benchmark: str | None) -> list[Task]:
        ids, tasks = [*competitions, *(read_ids(listed) if listed else [])], []
        for found in find_tasks(ids, benchmark).values() if ids or benchmark else ():
            if isinstance(found, ProctorError):
                raise found
            tasks.append(found)
        return tasks

    def suite(self, benchmark: str | None, *, lite: bool) -> str:
        offered = benchmarks_for(benchmark)
        names = [name for name in offered if name in registered()]
        if len(names) > 1:
            raise ProctorError(f"Both benchmarks are registered. Add --benchmark {' or --benchmark '.join(names)}.")
        name = next(iter(names or offered))
        return f"{name}/{offered[name].lite_suite if lite else 'all'}"

    def check_data_dir(self, tasks: Iterable[Task], data_dir: Path | None) -> None:
        for upstream in filter(None, (task.config.upstream for task in tasks)):
            if data_dir and data_dir.expanduser().resolve() != Path(upstream.data_dir):
                arguments = shlex.join([upstream.benchmark, upstream.checkout, "--data-dir", str(data_dir)])
                raise ProctorError(
                    f"{upstream.benchmark} is registered with its data in {upstream.data_dir}. "
                    f"To use {data_dir}, first run: proctor upstream add {arguments}"
                )

    def report_entry(self, competition: str, file: Path, task: Task, grade: "Grade") -> dict[str, object]:
        from proctor.contrib.integrations.mlebench.batch import GradedSubmission
        from proctor.contrib.integrations.mlebench.submissions import ListedSubmission

        return dict(GradedSubmission(ListedSubmission(1, competition, file), task, grade).entry())

    def grade_list(
        self,
        file: Path,
        out: Path,
        jobs: int | None,
        data_dir: Path | None,
        *,
        benchmark: str | None,
        sandbox: str | None,
        instance: str | None,
        as_json: bool,
    ) -> int:
        from proctor.api.grades import grading_data, load_instance
        from proctor.contrib.integrations.mlebench.batch import grade_batch, print_batch

        def ready(task: Task) -> tuple[Task, TaskData]:
            task = load_instance(task, instance, sandbox)
            return task, grading_data(task, sandbox)

        batch = grade_batch(file, out, ready, sandbox=sandbox, benchmark=benchmark, data_dir=data_dir, jobs=jobs)
        print_batch(batch, as_json)
        return max(line.exit_status for line in batch.lines)


TOOLS = MleBenchTools()


def benchmarks_for(flag: str | None) -> dict[str, CompetitionBenchmark]:
    """Returns the benchmark that --benchmark names, or without that flag all that it could name."""
    known = competition_benchmarks()
    if flag and flag not in known:
        raise ProctorError(f"--benchmark is {' or '.join(known)}, not {quoted(flag)}.")
    return {flag: known[flag]} if flag else known


def find_tasks(competitions: Iterable[str], benchmark: str | None = None) -> dict[str, Task | ProctorError]:
    """Returns each competition's task. One that both benchmarks have is taken from the one that has all the others."""
    benchmarks = list(benchmarks_for(benchmark))
    offers = {name: _offers(name, benchmarks) for name in dict.fromkeys(competitions)}
    complete = [each for each in benchmarks if all(each in offer for offer in offers.values() if offer)]
    found: dict[str, Task | ProctorError] = {}
    for name, offer in offers.items():
        if len(offer) == 1 or (offer and len(complete) == 1):
            found[name] = offer[complete[0] if len(offer) > 1 else next(iter(offer))]
        elif offer:
            choices = " or ".join(f"--benchmark {each}" for each in offer)
            found[name] = ProctorError(f"Both benchmarks have a competition '{name}'. Add {choices}.")
        else:
            found[name] = _own_task(name, benchmarks[0])
    return found


def read_ids(file: Path) -> list[str]:
    """Reads a file with one competition's id on each line, as a split has them."""
    lines = (line.partition("#")[0].strip() for line in read_foreign_text(file).splitlines())
    if not (ids := [line for line in lines if line]):
        raise ProctorError(f"{file} names no competition. Write one id on each line.")
    return ids


def _offers(name: str, benchmarks: Iterable[str]) -> dict[str, Task]:
    found = {}
    for benchmark in benchmarks if "/" not in name else ():
        with suppress(ProctorError, OSError):
            found[benchmark] = load_origin(f"{benchmark}/{name}")
    return found


def _own_task(name: str, benchmark: str) -> Task | ProctorError:
    """Loads a task by its full id, its id in the catalogue, or its folder."""
    try:
        return load_task(name)
    except (ProctorError, OSError) as error:
        if "/" in name or os.path.isdir(name):
            return ProctorError(explain(error))
    known = [task.rpartition("/")[2] for task in task_ids()]
    return ProctorError(
        f"Unknown competition {quoted(name, 100)}.{did_you_mean(name, known)} "
        f"If its benchmark is not registered yet: proctor upstream add {benchmark} CHECKOUT"
    )
