"""From a benchmark's own id for a competition to Proctor's task."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from proctor.contrib.benchmarks.common.benchmark import benchmarks as all_benchmarks
from proctor.contrib.benchmarks.common.paths import registered
from proctor.contrib.integrations.mlebench.json_files import read_foreign_text
from proctor.core.errors import ProctorError, did_you_mean, explain
from proctor.core.text import quoted
from proctor.tasks.catalog import load_origin, load_task, task_ids
from proctor.tasks.task import Task


def _lite_suites() -> dict[str, str]:
    """Returns the light suite of each benchmark that has these formats."""
    return {name: each.lite_suite for name, each in all_benchmarks().items() if each.lite_suite}


def check_benchmark(name: str) -> str:
    if name not in _lite_suites():
        raise ProctorError(f"--benchmark is {' or '.join(_lite_suites())}, not {quoted(name)}.")
    return name


def find_tasks(competitions: Iterable[str], benchmark: str | None = None) -> dict[str, Task | ProctorError]:
    """Some competitions are in both benchmarks. They are taken from the one that has all the others, if one does."""
    benchmarks = [check_benchmark(benchmark)] if benchmark else list(_lite_suites())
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


def require_tasks(competitions: Iterable[str], benchmark: str | None = None) -> list[Task]:
    tasks = []
    for found in find_tasks(competitions, benchmark).values():
        if isinstance(found, ProctorError):
            raise found
        tasks.append(found)
    return tasks


def read_ids(file: Path) -> list[str]:
    """One on each line, as in their splits."""
    lines = (line.partition("#")[0].strip() for line in read_foreign_text(file).splitlines())
    if not (ids := [line for line in lines if line]):
        raise ProctorError(f"{file} names no competition. Write one id on each line.")
    return ids


def suite(benchmark: str | None, *, lite: bool) -> str:
    """What their --lite or --all stands for."""
    lite_suites = _lite_suites()
    candidates = [check_benchmark(benchmark)] if benchmark else [each for each in lite_suites if each in registered()]
    if len(candidates) > 1:
        raise ProctorError(f"Both benchmarks are registered. Add --benchmark {' or --benchmark '.join(candidates)}.")
    name = next(iter(candidates or lite_suites))
    return f"{name}/{lite_suites[name] if lite else 'all'}"


def check_data_dir(tasks: Iterable[Task], data_dir: Path | None) -> None:
    """Their commands each take the folder, where Proctor is told it once. Another must not pass in silence."""
    for upstream in filter(None, (task.config.upstream for task in tasks)):
        if data_dir and data_dir.expanduser().resolve() != Path(upstream.data_dir):
            command = ["proctor", "upstream", "add", upstream.benchmark, upstream.checkout, "--data-dir", str(data_dir)]
            raise ProctorError(
                f"{upstream.benchmark} is registered with its data in {upstream.data_dir}. "
                f"To use {data_dir}, first run: {shlex.join(command)}"
            )


def _offers(name: str, benchmarks: Iterable[str]) -> dict[str, Task]:
    found = {}
    for benchmark in benchmarks if "/" not in name else ():
        with suppress(ProctorError, OSError):
            found[benchmark] = load_origin(f"{benchmark}/{name}")
    return found


def _own_task(name: str, benchmark: str) -> Task | ProctorError:
    """An id with its benchmark, one of the catalogue, or a task's folder."""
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
