"""A program is charged the processor time that the host measures, with a loose limit on the wall clock behind it."""

import pytest

import proctor
from proctor.core.home import CATALOG
from proctor.sandbox.counters import CpuTally
from proctor.sandbox.docker.sandbox import Docker
from proctor.sandbox.limits import WALL_FACTOR, Limits
from proctor.sandbox.protocol import Job
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.programs import LEAST_WALL_TIME
from support import commands
from support.containers import use_docker
from support.programs import load_module, write_program, write_program_task

GRADER = """
def grade(trial):
    with trial.start() as program:
        program.call("work")
    return 1
"""
METHOD = """
import os, signal, subprocess, threading, time

def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def in_child(seconds):
    if not (child := os.fork()):
        burn(seconds)
        os._exit(0)
    try:
        os.waitpid(child, 0)
    except ChildProcessError:
        pass

def work():
    {}
"""
SPREAD = (
    "burn(0.2); (thread := threading.Thread(target=burn, args=[0.2])).start(); thread.join(); in_child(0.2); "
    "time.process_time = time.monotonic = lambda: 0; time.sleep(1.5)"
)


@pytest.fixture
def write(tmp_path, home):
    def write(work, limits):
        task = write_program_task(tmp_path / "toy", program=limits, extra="", files={"grade.py": GRADER})
        return task, write_program(tmp_path / "mine", METHOD.format(work))

    return write


@pytest.mark.parametrize("where", ["bubblewrap", "no cgroups", "none", "docker", "docker with a relay"])
def test_threads_and_children_are_charged_and_waiting_is_not(write, monkeypatch, where):
    arguments = write(SPREAD, 'call_time = "1.2s"\ntime = "1.5s"')
    if where == "no cgroups":
        (found,) = commands.proctor("grade", *arguments, "--json", env={"PROCTOR_CGROUPS": "0"}).json["subtasks"]
    else:
        if where.startswith("docker"):
            use_docker(monkeypatch)
            monkeypatch.setattr(Docker, "shares_pipes", where == "docker")
        found = proctor.grade(*arguments, sandbox=where.split()[0]).subtasks[0].model_dump()
    assert found["status"] == "scored", found["problem"]
    assert 0.55 <= found["seconds"] < 0.9


@pytest.mark.parametrize("cgroups", ["1", "0"], ids=["cgroups if any", "no cgroups"])
def test_children_that_nobody_waits_for_are_charged(write, cgroups):
    work = "signal.signal(signal.SIGCHLD, signal.SIG_IGN); [in_child(0.4) for _ in range(9)]"
    done = commands.proctor("grade", *write(work, 'call_time = "1s"'), "--json", env={"PROCTOR_CGROUPS": cgroups})
    assert done.json["problems"] == ["The program took over 1 s for one call, work()."]


def test_a_program_that_sleeps_for_ever_fails_at_the_wall_limit(write):
    (problem,) = proctor.grade(*write("time.sleep(600)", 'call_time = "0.5s"')).problems
    assert problem == "The program took over 0.5 s for one call, work(). It kept the grader waiting for 5 s."


def test_loading_for_validation_is_charged_alike(write):
    assert proctor.validate(*write("pass\ntime.sleep(1)", 'call_time = "0.5s"')).status == "valid"


@pytest.mark.parametrize(("script", "limit"), [("sleep 1", None), ("while :; do :; done", "time")])
def test_a_job_that_counts_processor_time_outlasts_its_time_only_by_waiting(tmp_path, home, environment, script, limit):
    job = Job(
        ["/bin/sh", "-c", script], tmp_path, tmp_path / "log", environment, Limits(time=0.5), counts_cpu_time=True
    )
    assert choose_sandbox().run(job).limit == limit


def test_a_reaped_child_counts_once_and_a_lost_one_keeps_its_time():
    tally = CpuTally()
    assert tally.add({2: (1, 0), 3: (2, 0)}) == 3
    assert tally.add({2: (1, 2.5)}) == 3.5
    assert tally.add({2: (1, 2.5), 4: (4, 0)}) == 7.5
    assert tally.add({2: (2, 2.5)}) == 8.5


def test_the_host_states_the_wall_limits_that_the_kit_enforces():
    kit = load_module(CATALOG / "kit/proctor_program/stopwatch.py")
    assert (kit.WALL_FACTOR, kit.LEAST_WALL_TIME) == (WALL_FACTOR, LEAST_WALL_TIME)
