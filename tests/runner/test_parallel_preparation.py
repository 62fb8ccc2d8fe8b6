"""Ctrl-C while a run prepares its tasks in threads, which no signal reaches."""

import fcntl
import threading
import time
from dataclasses import replace

import pytest

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.sandbox.environments import Environment, finalize_environment
from proctor.sandbox.pythons import running_python
from proctor.tasks import preparation
from proctor.tasks.catalog import load_tasks
from proctor.tasks.preparation import prepare_in_parallel
from support.tasks import write_task


def test_ctrl_c_ends_the_wait_for_a_cache_that_another_process_builds(tmp_path, monkeypatch):
    monkeypatch.setattr(preparation, "_preparations_at_once", len)
    tasks, built = load_tasks([write_task(tmp_path / "toy-0"), write_task(tmp_path / "toy-1")]), []

    def work(task, sandbox):
        if task.id == "toy-0":
            time.sleep(0.3)
            raise KeyboardInterrupt
        cached(tmp_path / "shared", built.append)

    with (tmp_path / "shared.lock").open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        release = threading.Timer(10, fcntl.flock, [other, fcntl.LOCK_UN])
        release.start()
        with pytest.raises(KeyboardInterrupt):
            prepare_in_parallel(work, tasks, None)
        release.cancel()
    assert built == []


def test_an_environment_is_not_kept_if_a_signal_ends_its_compilation(tmp_path):
    """Ctrl-C ends the compiler, but raises nothing in the thread that waits for it."""
    (tmp_path / "lib/python3.12/site-packages").mkdir(parents=True)
    (tmp_path / "python").write_text("#!/bin/sh\nkill -TERM $$\n")
    (tmp_path / "python").chmod(0o755)
    environment = Environment("toy", "", tmp_path, replace(running_python(), path=tmp_path / "python"))
    with pytest.raises(ProctorError, match="ended by a signal"):
        finalize_environment(environment, tmp_path, ())
