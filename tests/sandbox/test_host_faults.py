"""A fault of the host never comes out of a sandbox as an exit status, and a job cannot make its own pass for one."""

import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from proctor.core.errors import InfrastructureError
from proctor.sandbox.cgroups import usable_parents
from support import commands
from support.containers import containers_using, docker
from support.programs import write_program, write_program_task
from support.sandboxes import sandbox_named, shell_job

CONFINED = pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"], indirect=True)


@pytest.fixture(params=["bubblewrap", "docker", "none"])
def sandbox(request, home, monkeypatch):
    return sandbox_named(request.param, monkeypatch)


@pytest.fixture
def job(sandbox, tmp_path):
    return partial(shell_job, sandbox, tmp_path)


def send(number, processes, pause=0.0):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
        time.sleep(pause)


def run_and_signal(sandbox, job, deliver):
    """`deliver` gets the processes that the job has added, parents first."""
    before = psutil.Process().children(recursive=True)
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(sandbox.run, job)
        commands.wait_until(lambda: outcome.done() or (job.log.exists() and job.log.read_text()))
        if sandbox.name == "docker":
            first = psutil.Process(int(docker("inspect", "--format={{.State.Pid}}", *containers_using(job.scratch))))
            tree = [first, *first.children(recursive=True)]
        else:
            tree = [each for each in psutil.Process().children(recursive=True) if each not in before]
        deliver(sorted(tree, key=lambda process: (process.create_time(), process.pid)))
        return outcome.result()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_to_the_whole_tree_is_a_fault_though_the_command_dies_first(sandbox, job, number):
    with pytest.raises(InfrastructureError, match="from outside"):
        run_and_signal(sandbox, job("echo up; sleep 60"), lambda tree: send(number, tree[::-1], pause=0.1))


@pytest.mark.parametrize("order", [1, -1], ids=["parents first", "children first"])
def test_so_is_one_that_the_command_traps(sandbox, job, order):
    script = "trap 'exit 0' INT; sleep 0.6; echo up; while :; do sleep 0.01; done"
    with pytest.raises(InfrastructureError, match="from outside"):
        run_and_signal(sandbox, job(script), lambda tree: send(signal.SIGINT, tree[::order], pause=0.01))


def test_it_is_a_stop_if_the_harness_is_told_to_stop_too(sandbox, job):
    stop = threading.Event()

    def deliver(tree):
        send(signal.SIGTERM, tree[::-1])
        stop.set()

    assert run_and_signal(sandbox, job("echo up; sleep 60", should_stop=stop.is_set), deliver).stopped


FORGERY = """
import ctypes, os, signal, time
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL, signal.SIGSTOP):
    try: os.kill(1, number)
    except PermissionError: pass
# With its queue full, the kernel would drop the sender of the next signal.
libc = ctypes.CDLL(None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
time.sleep(0.2)
while not libc.sigqueue(os.getpid(), int(signal.SIGRTMIN), 0): pass
libc.sigqueue(1, int(signal.SIGTERM), 0)
time.sleep(0.2)
try: open("/proc/1/mem", "r+b")
except PermissionError: raise SystemExit(7)
"""


def test_an_agent_cannot_speak_for_the_outside(run_command):
    attempt = run_command(f"python - <<'END'{FORGERY}END")
    assert (attempt["ended"], attempt["exit_code"]) == ("agent_error", 7)


@CONFINED
def test_variables_are_on_no_command_line_and_in_no_error(sandbox, job):
    secret, seen = {"TOKEN": "hunter2-" + os.urandom(4).hex()}, []

    def look(tree):
        seen.extend(" ".join(each.cmdline()) for each in {*tree, *psutil.Process().children()})
        seen.extend(docker("inspect", name) for name in containers_using(Path.cwd()) if sandbox.name == "docker")
        send(signal.SIGTERM, tree)

    with pytest.raises(InfrastructureError) as ended:
        run_and_signal(sandbox, job("echo up; exec sleep 60", variables=secret), look)
    with pytest.raises(InfrastructureError) as refused:
        sandbox.run(job("true", variables={**secret, "LONG": secret["TOKEN"] * 2**14}))
    assert "sleep 60" in seen
    assert secret["TOKEN"] not in f"{seen}{ended.value}{refused.value}"


def test_a_run_whose_whole_tree_is_signalled_leaves_the_attempt_to_resume(task, home, tmp_path):
    process = commands.start_proctor("run", task, "--command", "echo up; sleep 60", "--out", "run")
    log = tmp_path / "run/attempts/toy/0/logs/console.log"
    commands.wait_until(lambda: log.exists() and log.read_text())
    driver = psutil.Process(process.pid)
    send(signal.SIGTERM, [driver, *driver.children(recursive=True)][::-1], pause=0.02)
    process.communicate(timeout=60)
    assert (process.returncode, (log.parents[1] / "result.json").exists()) == (130, False)


def test_a_program_that_is_signalled_from_outside_gets_no_grade(tmp_path, home):
    seconds, toy = commands.unique_seconds(), write_program_task(tmp_path / "toy", extra="")
    (toy / "grade.py").write_text("def grade(trial):\n    trial.start()")
    mine = write_program(tmp_path / "mine", f"import subprocess\nsubprocess.run(['sleep', '{seconds}'])")
    process = commands.start_proctor("grade", toy, mine, "--json")
    commands.wait_until(lambda: commands.processes_with(seconds))
    send(signal.SIGTERM, commands.processes_with(seconds)[0].parents()[:2], pause=0.1)
    said = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, "SIGTERM from outside" in said["error"]) == (3, True)


@pytest.mark.parametrize("cgroups", ["1", "0"], ids=["cgroups", "no cgroups"])
def test_the_hosts_want_of_memory_is_not_the_agents(task, home, cgroups):
    """A small cgroup around the whole run, as a scheduler makes one, stands for the machine."""
    parent = usable_parents().get("memory")
    if not parent or parent.version != 1:
        pytest.skip("needs a memory cgroup of version 1 to make others in")
    (machine := parent.folder / f"small-machine-{os.getpid()}").mkdir()
    try:
        (machine / "memory.limit_in_bytes").write_text("400M")
        (machine / "memory.swappiness").write_text("0")
        run = partial(commands.proctor, prefix=["sh", "-c", f'echo $$ > {machine}/cgroup.procs; exec "$@"', "sh"])
        hoard = "python -c 'b\"x\" * 600 * 2**20'"
        done = run("run", task, "--command", hoard, "--memory", "2GB", "--json", env={"PROCTOR_CGROUPS": cgroups})
    finally:
        machine.rmdir()
    (attempt,) = done.json["attempts"]
    assert (done.status, attempt["ended"]) == (3, "infrastructure")
    assert "out-of-memory killer" in attempt["detail"]
