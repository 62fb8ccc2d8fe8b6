"""Adding a benchmark's tasks to the catalogue, and removing them."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from proctor.contrib.benchmarks.common.benchmark import CheckoutContents, FoundTask, find_benchmark
from proctor.contrib.benchmarks.common.checkouts import NoLeaderboardError, ranked_scores, revision
from proctor.contrib.benchmarks.common.paths import CODE, OBFUSCATED, REGISTRATION, benchmark_folder, registered
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_value, open_to_others, remove_tree
from proctor.core.locks import locked
from proctor.core.schemas import Record, schema_number
from proctor.core.text import first_few
from proctor.tasks.config import TaskConfig
from proctor.tasks.names import is_plain_name
from proctor.tasks.task import DESCRIPTION, LEADERBOARD
from proctor.tasks.toml import toml_text

_log = logging.getLogger(__name__)


class Registration(Record):
    schema_version: int = Field(default=1, alias="schema")
    benchmark: str
    checkout: str
    commit: str | None
    modified: bool | None
    data_dir: str
    tasks: list[str]
    suites: dict[str, int]
    """The number of tasks in each suite."""
    unreadable: dict[str, str]
    """The reason for each task that is left out, by its id."""


def add(benchmark: str, checkout: Path, data_dir: Path | None = None) -> Registration:
    """Registers a checkout, replacing any earlier registration. Neither the checkout nor the data is changed."""
    folder = _folder(benchmark)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if data_dir and data_dir.expanduser().resolve().is_relative_to(folder.resolve()):
        raise ProctorError(f"Proctor replaces {folder} whenever the benchmark is added. Choose another --data-dir.")
    with _changing(folder) as spare:
        registration = write_registration(benchmark, checkout, data_dir, spare / "new")
        if folder.exists():
            folder.rename(spare / "old")
        (spare / "new").rename(folder)
    return registration


def remove(benchmark: str) -> Registration:
    registration, folder = read_registration(benchmark), _folder(benchmark)
    with _changing(folder) as spare:
        folder.rename(spare)  # a killed removal leaves no half of a registration
    return registration


@contextmanager
def _changing(folder: Path) -> Iterator[Path]:
    """Locks a registration that holds nothing of the user's, and gives a spare path that is removed afterwards."""
    spare = folder.with_name(f".{folder.name}.partial")
    with locked(folder.with_name(f".{folder.name}.lock")):
        ours = {REGISTRATION, CODE, "tasks", "suites"} if (folder / REGISTRATION).is_file() else set()
        if others := sorted(path.name for path in folder.glob("*") if path.name not in ours):
            raise ProctorError(f"{folder} holds {first_few(others)}, which Proctor did not put there. Move that away.")
        try:
            remove_tree(spare)
            yield spare
        finally:
            remove_tree(spare)


def read_registration(benchmark: str) -> Registration:
    if not (_folder(benchmark) / REGISTRATION).is_file():
        raise ProctorError(f"'{benchmark}' is not registered. Run `proctor upstream add {benchmark} CHECKOUT`.")
    return Registration.read(_folder(benchmark) / REGISTRATION)


def registrations() -> list[Registration]:
    return [Registration.read(benchmark_folder(each) / REGISTRATION) for each in registered()]


def write_registration(benchmark: str, checkout: Path, data_dir: Path | None, folder: Path) -> Registration:
    """Fills a new folder, in the layout that paths.py describes."""
    checkout = checkout.expanduser().resolve()
    if not os.path.isdir(checkout):
        raise ProctorError(f"{checkout} is not a folder. Give the top folder of your clone of {benchmark}.")
    found = find_benchmark(benchmark).read_checkout(checkout)
    data_dir = (data_dir or found.default_data_dir).expanduser().resolve()
    if data_dir.exists() and not data_dir.is_dir():
        raise ProctorError(f"{data_dir} is not a folder. Give --data-dir the one that holds a folder for each task.")
    commit, modified = revision(checkout, (module for task in found.tasks for module in task.modules))
    _log.info("Found %d tasks in %s, at commit %s", len(found.tasks), checkout, commit)
    shared: dict[str, Any] = {"benchmark": benchmark, "checkout": str(checkout), "commit": commit, "modified": modified}
    shared["data_dir"] = str(data_dir)
    (folder / CODE).mkdir(parents=True)

    @cache
    def copied(module: Path) -> str:
        copy = folder / CODE / module.relative_to(checkout)
        copy.parent.mkdir(parents=True, exist_ok=True)
        return hash_file(Path(shutil.copyfile(module, copy)))

    for task in found.tasks:
        digest = hash_value({str(module.relative_to(checkout)): copied(module) for module in task.modules})
        _write_task(folder / "tasks", task, {**shared, "name": task.name, "code_digest": digest}, checkout)
    for name, module in found.stand_ins.items():
        shutil.copyfile(module, folder / CODE / name)
    open_to_others(folder / CODE)
    registration = Registration(
        **shared,
        tasks=[f"{benchmark}/{task.name}" for task in found.tasks],
        suites=_write_suites(folder / "suites", benchmark, found),
        unreadable={f"{benchmark}/{name}": why for name, why in found.unreadable.items()},
    )
    registration.write(folder / REGISTRATION)
    return registration


def write_leaderboard(task_folder: Path, scores: list[float]) -> None:
    (task_folder / LEADERBOARD).write_text("score\n" + "".join(f"{score!r}\n" for score in scores))


def _folder(benchmark: str) -> Path:
    find_benchmark(benchmark)
    return benchmark_folder(benchmark)


def _write_task(tasks: Path, task: FoundTask, shared: dict[str, Any], checkout: Path) -> None:
    keys, scores = {**task.keys, "upstream": shared | task.keys["upstream"]}, None
    if task.leaderboard:
        try:
            scores = ranked_scores(task.leaderboard, checkout, keys["score"]["direction"])
            keys["leaderboard"] = {"kind": "competition", "credit": "Kaggle"}
        except NoLeaderboardError as error:
            keys["upstream"]["no_medals"] = str(error)
    forms = [(shared["benchmark"], task.description, keys)]
    if task.obfuscated_description:
        forms.append((shared["benchmark"] + OBFUSCATED, task.obfuscated_description, _obfuscated(task.name, keys)))
    for prefix, description, own in forms:
        folder = tasks / prefix / task.name
        folder.mkdir(parents=True)
        text = toml_text({"schema": schema_number(TaskConfig), "id": f"{prefix}/{task.name}", "version": 1, **own})
        (folder / "task.toml").write_text(text, encoding="utf-8")
        shutil.copyfile(description, folder / DESCRIPTION)
        for file in task.files:
            shutil.copyfile(file, folder / file.name)
        if scores:
            write_leaderboard(folder, scores)
        if task.fill:
            task.fill(folder)


def _obfuscated(name: str, keys: dict[str, Any]) -> dict[str, Any]:
    return keys | {
        "title": "A prediction task",
        "score": keys["score"] | {"metric": keys["score"]["metric"].replace(name, "custom")},
        "upstream": keys["upstream"] | {"obfuscated": True},
    }


def _write_suites(folder: Path, benchmark: str, found: CheckoutContents) -> dict[str, int]:
    """Writes the splits. A task that was left out stays in its split, so that using the split is an error."""
    names = [task.name for task in found.tasks]
    suites = {"all": names} | found.suites
    suites = {name: suites[name] for name in sorted(suites) if is_plain_name(name) and name not in names}
    has_obfuscated = any(task.obfuscated_description for task in found.tasks)
    for prefix in [benchmark, benchmark + OBFUSCATED] if has_obfuscated else [benchmark]:
        (folder / prefix).mkdir(parents=True)
        for name, tasks in suites.items():
            (folder / prefix / f"{name}.txt").write_text("".join(f"{prefix}/{task}\n" for task in tasks))
    return {f"{benchmark}/{name}": len(tasks) for name, tasks in suites.items()}
