"""A run in progress is running, and one whose driver has gone is interrupted."""

from contextlib import contextmanager

import pytest

import proctor
from support import commands

pytestmark = pytest.mark.usefixtures("home")


@contextmanager
def driven(marker, count, *arguments):
    with commands.start_proctor(*arguments) as process:
        commands.wait_until(lambda: len(commands.processes_with(marker)) == count)
        yield
        process.kill()
    commands.wait_until(lambda: not commands.processes_with(marker))


def state():
    run = proctor.read_run("run")
    return run.is_running, [attempt.ended for attempt in run.attempts]


def test_a_try_is_running_only_while_its_own_driver_lives(task):
    marker = commands.unique_seconds()
    with driven(marker, 2, "run", task, "--command", f"sleep {marker}", "--seeds", 3, "--jobs", 2, "--out", "run"):
        assert state() == (True, ["running", "running", None])
        said = commands.proctor("report", "run")
        assert "running" in said.out + said.err
        assert not any(word in said.out + said.err for word in ("interrupted", "proctor resume"))
    assert state() == (False, ["interrupted", "interrupted", None])
    with driven(marker, 1, "resume", "run", "--jobs", 1):
        assert state() == (True, ["running", None, None])
