"""At each limit the whole tree ends, the cause is on record, and the submission so far is graded."""

import json
from pathlib import Path

import pytest

from support.commands import console_log, processes_with, unique_seconds
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

WITH_AND_WITHOUT_CGROUPS = pytest.mark.parametrize("cgroups", ["1", "0"], ids=["cgroups if any", "no cgroups"])


@pytest.fixture
def overrun(run_command):
    def run(command, *options, cgroups="1"):
        marker = unique_seconds()
        script = f"{HAND_IN_SAMPLE}; sleep {marker} & {command}; wait"
        attempt = run_command(script, "--time", "40s", *options, env={"PROCTOR_CGROUPS": cgroups})
        assert attempt["score"] == SAMPLE_SCORE
        assert processes_with(marker) == []
        return attempt

    return run


def test_time(overrun):
    attempt = overrun("trap '' TERM INT; while :; do :; done", "--time", "1s")
    assert (attempt["ended"], attempt["limit"], attempt["exit_code"]) == ("time", "time", None)
    assert 1 <= attempt["seconds"] < 2


@WITH_AND_WITHOUT_CGROUPS
@pytest.mark.parametrize(
    "command",
    [
        "for i in 1 2 3 4; do python -c 'import time; a = b\"x\" * 60 * 2**20; time.sleep(99)' & done",
        "head -c 300M /dev/zero > /dev/shm/hoard",
    ],
    ids=["in processes", "in files"],
)
def test_memory(overrun, cgroups, command):
    attempt = overrun(command, "--memory", "150MB", cgroups=cgroups)
    assert (attempt["ended"], attempt["detail"]) == ("memory", "The agent reached the memory limit of 150 MB.")


@WITH_AND_WITHOUT_CGROUPS
def test_memory_that_processes_share_counts_once(run_command, cgroups):
    script = "import os, time; a = b'x' * 80 * 2**20; os.fork(); os.fork(); time.sleep(1)"
    attempt = run_command(f'python -c "{script}"', "--memory", "200MB", env={"PROCTOR_CGROUPS": cgroups})
    assert attempt["ended"] == "finished"


@WITH_AND_WITHOUT_CGROUPS
def test_processes(overrun, cgroups):
    script = """python -c '
import os, time
for count in range(1, 200):
    try:
        if not os.fork():
            break
        print(count)
    except OSError:
        pass
time.sleep(99)'"""
    attempt = overrun(script, "--processes", "30", cgroups=cgroups)
    assert (attempt["ended"], attempt["limit"]) == ("agent_error", "processes")
    assert 20 < len(console_log(attempt).split()) < 30


@WITH_AND_WITHOUT_CGROUPS
def test_the_limit_on_processes_is_named_though_the_agent_exits_at_the_first_refusal(overrun, cgroups):
    attempt = overrun("while :; do sleep 99 & done", "--processes", "16", cgroups=cgroups)
    assert (attempt["ended"], attempt["limit"]) == ("agent_error", "processes")


def test_orphans_that_have_ended_do_not_count(run_command):
    command = "for i in $(seq 100); do sleep 99 & done; for i in $(seq 1500); do (true &); done"
    attempt = run_command(command, "--processes", "600", env={"PROCTOR_CGROUPS": "0"})
    assert (attempt["ended"], attempt["limit"]) == ("finished", None)


@pytest.mark.parametrize(
    "command",
    [
        "head -c 200M /dev/zero > big",
        "for i in $(seq 50); do head -c 4M /dev/zero > /tmp/$i; done",
        'mkdir d; for i in 1 2 3; do eval "exec $((i + 2))>d/$i"; done; chmod 0 d; '
        "for i in 3 4 5; do head -c 15M /dev/zero >&$i; done",
        "exec 3>a 4>b; rm a b; head -c 15M /dev/zero >&3; head -c 15M /dev/zero >&4",
        "seq 8000 | xargs touch",
        "mkdir -p $(seq -s / 300)",
    ],
    ids=["one file", "many files", "a locked folder", "deleted files", "empty files", "nesting"],
)
def test_disk(overrun, home, command):
    attempt = overrun(command, "--disk", "20MB")
    assert (attempt["ended"], attempt["limit"]) == ("disk", "disk")
    assert list(home.glob("scratch-v2/*-*")) == []


def test_many_files_do_not_slow_the_disk_limit_down(overrun):
    fill = "for i in $(seq 60); do head -c 10M /dev/zero > /tmp/$i; echo $i; sleep 0.2; done"
    attempt = overrun(f"cd /tmp; seq 100 20100 | xargs touch; sleep 1; {fill}", "--disk", "100MB")
    assert attempt["ended"] == "disk"
    assert len(console_log(attempt).split()) < 20


def test_log_size(overrun):
    attempt = overrun("yes", "--log-size", "1MB")
    assert (attempt["ended"], attempt["limit"]) == ("disk", "log")
    assert console_log(attempt) == "y\n" * 2**19


def test_the_plan_says_how_each_limit_is_kept(run_command):
    attempt = run_command("true", env={"PROCTOR_CGROUPS": "0"})
    plan = json.loads((Path(attempt["path"]).parents[2] / "plan.json").read_text())
    watched = dict.fromkeys(["time", "memory", "disk", "log"], "watchdog")
    assert plan["enforcement"] == {**watched, "processes": "rlimit", "cores": "affinity"}


def test_an_agent_stays_on_its_cores_and_is_told_how_many(run_command):
    roam = "import os; os.sched_setaffinity(0, range(os.cpu_count())); print(len(os.sched_getaffinity(0)))"
    attempt = run_command(f"python -c '{roam}'; echo $OMP_NUM_THREADS; grep -o '1 CPU core' /home/*.txt", "--cores", 1)
    assert console_log(attempt) == "1\n1\n1 CPU core\n"


def test_the_limit_on_processes_is_named_though_the_agent_ends_its_threads_at_the_first_refusal(run_command):
    script = """python -S -c '
import _thread, os
gate = _thread.allocate_lock()
gate.acquire()
try:
    while True:
        _thread.start_new_thread(gate.acquire, ())
except RuntimeError:
    os._exit(1)'"""
    attempt = run_command(script, "--processes", "16", env={"PROCTOR_CGROUPS": "0"})
    assert (attempt["ended"], attempt["limit"]) == ("agent_error", "processes")
