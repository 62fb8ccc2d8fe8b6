"""Loading and preparing many tasks."""

import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.sandbox import cgroups
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks import preparation
from proctor.tasks.catalog import load_tasks
from proctor.tasks.preparation import prepare_in_parallel, prepare_task
from support.tasks import write_task


def machine(monkeypatch, *, cores, gigabytes):
    monkeypatch.setattr(preparation, "usable_cores", lambda: cores)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gigabytes * 2**30))
    monkeypatch.setattr(cgroups, "_own_memory_cgroup", lambda: None)


def toys(count):
    return load_tasks([write_task(Path(f"toy-{number}")) for number in range(count)])


def test_the_work_of_loading_a_suite_grows_linearly(monkeypatch):
    def file_operations(count):
        catalog = Path(f"catalog-{count}")
        names = [write_task(catalog / "tasks" / f"toy-{number}").name for number in range(count)]
        (catalog / "suites").mkdir()
        (catalog / "suites/toys.txt").write_text("\n".join(names))
        calls = []

        def counting(function):
            return lambda *arguments, **keywords: calls.append(1) or function(*arguments, **keywords)

        with monkeypatch.context() as patch:
            patch.setenv("PROCTOR_CATALOGS", str(catalog))
            for name in ("stat", "scandir", "listdir"):
                patch.setattr(os, name, counting(getattr(os, name)))
            assert len(load_tasks("toys")) == count
        return len(calls)

    file_operations(1)  # so that imports are not counted
    assert file_operations(40) <= 4 * file_operations(10)


def test_tasks_are_prepared_at_once_and_returned_in_order(monkeypatch):
    machine(monkeypatch, cores=3, gigabytes=64)
    together = threading.Barrier(3, timeout=30)

    def work(task, sandbox):
        together.wait()
        return task.id

    assert prepare_in_parallel(work, toys(3), None) == ["toy-0", "toy-1", "toy-2"]


def test_no_more_are_prepared_at_once_than_memory_holds(monkeypatch):
    machine(monkeypatch, cores=8, gigabytes=15)  # each may take 8
    threads = prepare_in_parallel(lambda task, sandbox: threading.current_thread(), toys(3), None)
    assert set(threads) == {threading.current_thread()}


def test_the_memory_limit_of_a_container_counts(monkeypatch):
    machine(monkeypatch, cores=8, gigabytes=512)
    Path("memory.max").write_text(str(15 * 2**30))
    monkeypatch.setattr(cgroups, "_own_memory_cgroup", Path.cwd)
    threads = prepare_in_parallel(lambda task, sandbox: threading.current_thread(), toys(3), None)
    assert set(threads) == {threading.current_thread()}


def test_a_parent_that_variants_share_is_prepared_once(monkeypatch):
    machine(monkeypatch, cores=4, gigabytes=64)
    write_task(Path("toy"))
    for name in "abcd":
        Path(name).mkdir()
        Path(name, "task.toml").write_text(f'schema = 1\nid = "{name}"\nversion = 1\nparent = "toy"\n')
    built, build = [], preparation._build
    monkeypatch.setattr(preparation, "_build", lambda task, *rest: built.append(task.id) or build(task, *rest))
    prepare_in_parallel(prepare_task, load_tasks(list("abcd")), None)
    assert sorted(built) == ["a", "b", "c", "d", "toy"]


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ProctorError])
def test_a_fault_stops_the_other_downloads_and_preparers(fault, home, monkeypatch):
    files = {"prepare.py": "import time\ndef prepare(*arguments):\n    time.sleep(600)\n"}
    tasks = [*toys(2), *load_tasks(write_task(Path("slow"), answers=None, files=files))]
    monkeypatch.setattr(preparation, "_preparations_at_once", len)
    together = threading.Barrier(3, timeout=30)

    def work(task, sandbox):
        together.wait()
        if task.id == "toy-0":
            while not list(home.glob("scratch*/*/job/log")):
                time.sleep(0.05)
            raise fault("Stop.")
        if task.id == "slow":
            prepare_task(task, sandbox)
        with activity("Downloading") as update:
            while True:
                update(0, 1)
                time.sleep(0.05)

    with pytest.raises(fault):
        prepare_in_parallel(work, tasks, choose_sandbox(None))
    assert [path for path in home.glob("prepared/slow/*") if path.is_dir()] == []
