"""One PROCTOR_HOME on several machines, whose locks do not reach each other."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from proctor.core import liveness
from proctor.core.scratch import cleaning, scratch, sweep_scratch
from support import commands, nfs

MOUNTS = ["default", "nolock", "noflock"]
HOUR, DAY = 3600, 24 * 3600
WORK = """
import os, sys
from proctor.core.scratch import scratch
with scratch() as folder:
    (folder / "model").touch()
    print(os.getpid(), folder, flush=True)
    sys.stdin.read()
"""
SWEEP = "from proctor.core.scratch import sweep_scratch; print(len(sweep_scratch()))"
BUILD = """
import os, sys
from proctor.core.cache import cached
from proctor.core.home import proctor_home
def build(partial):
    (partial / "first").write_text(str(os.getpid()))
    print(os.getpid(), partial, flush=True)
    sys.stdin.read()
    (partial / "second").write_text(str(os.getpid()))
cached(proctor_home() / "downloads/data", build)
"""
COUNT = """
import time
from pathlib import Path
from proctor.core import locks
locks._LONGEST_PAUSE = 0.02
for _ in range(15):
    with locks.locked(Path("count.lock")):
        count = int(Path("count").read_text())
        time.sleep(0.002)
        Path("count").write_text(str(count + 1))
"""
# How the first release works in its folders, and how it sweeps them.
OLDER = """
import fcntl, os, sys, tempfile
from proctor.core.files import remove_tree
from proctor.core.home import proctor_home
(root := proctor_home() / "scratch").mkdir(parents=True, exist_ok=True)
def lock(folder, mode):
    fcntl.flock(os.open(folder, os.O_RDONLY | os.O_DIRECTORY), mode)
"""
OLDER_WORK = f"""{OLDER}
lock(folder := tempfile.mkdtemp(dir=root), fcntl.LOCK_SH)
print(os.getpid(), folder, flush=True)
sys.stdin.read()
"""
OLDER_SWEEP = f"""{OLDER}
for folder in root.iterdir():
    try:
        lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        remove_tree(folder)
    except BlockingIOError:
        print("in use")
"""


class Nodes(ExitStack):
    def __init__(self, folder, library):
        super().__init__()
        self.folder, self.library, self.mount = folder, library, "nolock"

    def prefix(self, name, **options):
        return nfs.node(self.folder / name, self.library, self.mount, **options)

    def start(self, name, code, **options):
        command, pipe = [*self.prefix(name, **options), sys.executable, "-c", code], subprocess.PIPE
        process = self.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        self.callback(process.kill)
        return process

    def run(self, name, code, **options):
        process = self.start(name, code, **options)
        said = process.communicate(timeout=60)[0]
        assert process.returncode == 0
        return said.strip()

    def working(self, name, code=WORK):
        """A process that is at work in its `folder`."""
        process = self.start(name, code)
        pid, folder = process.stdout.readline().split()
        process.inner, process.folder = int(pid), Path(folder)
        return process

    def killed(self, name, code=WORK):
        process = self.working(name, code)
        os.kill(process.inner, signal.SIGKILL)
        process.wait()
        return process.folder


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("The stand-in for NFS needs a C compiler.")
    return nfs.build_library(tmp_path_factory.mktemp("nfs"))


@pytest.fixture
def nodes(tmp_path, library):
    with Nodes(tmp_path / "nodes", library) as nodes:
        yield nodes


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_the_stand_in_shows_the_loss_under_the_first_release(nodes):
    nodes.mount = "default"
    folder = nodes.working("a", OLDER_WORK).folder
    assert (nodes.run("a", OLDER_SWEEP), folder.exists()) == ("in use", True)
    assert (nodes.run("b", OLDER_SWEEP), folder.exists()) == ("", False)


@pytest.mark.parametrize("mount", MOUNTS)
def test_no_node_sweeps_or_cleans_what_another_is_using(nodes, mount, empty_home):
    nodes.mount = mount
    nodes.run("a", BUILD)
    worker = nodes.working("a")
    assert [nodes.run(name, SWEEP) for name in "ab"] == ["1", "1"]
    refused = commands.proctor("clean", "--all", prefix=nodes.prefix("b"))
    assert (refused.status, "Another Proctor process" in refused.err) == (2, True)
    assert [(worker.folder / "model").exists(), (empty_home / "downloads/data").exists()] == [True, True]
    worker.communicate()
    assert nodes.run("b", SWEEP) == "0"
    assert [path.name for path in empty_home.glob("scratch*/*")] == ["cleaning.lock"]


def test_a_killed_process_is_swept_at_once_by_its_own_node(nodes, empty_home):
    nodes.killed("a")
    assert nodes.run("a", SWEEP) == "0"
    assert list(empty_home.glob("scratch*/*")) == []


def test_a_silent_node_may_be_suspended_and_keeps_its_folder_for_a_day(nodes):
    age(folder := nodes.killed("a"), 5 * HOUR)
    refused = commands.proctor("clean", prefix=nodes.prefix("b"))
    assert (refused.status, "no sign of life for 5" in refused.err, str(folder) in refused.err) == (2, True, True)
    age(folder, DAY + 60)
    assert (nodes.run("b", SWEEP), folder.exists()) == ("0", False)


def test_a_node_sweeps_what_it_left_before_a_reboot(nodes):
    folder = nodes.killed("a")
    assert nodes.run("rebooted", SWEEP, hostname="a") == "1"  # or it is a namesake
    age(folder, 300)
    assert (nodes.run("rebooted", SWEEP, hostname="a"), folder.exists()) == ("0", False)


def test_a_folder_in_use_is_kept_fresh(monkeypatch):
    monkeypatch.setattr(liveness, "_TOUCH_EVERY", 0.01)
    with scratch() as folder:
        age(folder, 2 * DAY)
        commands.wait_until(lambda: folder.stat().st_mtime > time.time() - 60, seconds=10)


def test_a_sweep_takes_no_file_of_the_users(empty_home):
    for name in ("scratch/notes", "scratch-v2/notes"):
        (empty_home / name).mkdir(parents=True)
        age(empty_home / name, 30 * DAY)
    (empty_home / "scratch-v2/000000-00000000-00000000").touch()
    assert sweep_scratch() == []
    assert sorted(path.name for path in empty_home.glob("scratch*/*")) == ["000000-00000000-00000000", "notes", "notes"]


def test_work_that_starts_during_a_clean_waits_for_it(nodes, empty_home):
    with cleaning():
        worker = nodes.start("a", WORK)
        commands.wait_until(lambda: list(empty_home.glob("scratch-v2/*-*-*/")))
        time.sleep(0.3)
        assert not list(empty_home.glob("scratch-v2/*/model"))
    assert worker.stdout.readline()


@pytest.mark.parametrize("mount", MOUNTS)
def test_a_lock_excludes_every_node(nodes, mount):
    nodes.mount = mount
    Path("count").write_text("0")
    assert [each.wait(timeout=60) for each in [nodes.start(name, COUNT) for name in "aabc"]] == [0] * 4
    assert (Path("count").read_text(), list(Path().glob("count.lock.*"))) == ("60", [])


def test_a_node_waits_for_what_another_is_building(nodes, empty_home):
    first, second = nodes.working("a", BUILD), nodes.start("b", BUILD)
    time.sleep(1)
    assert (first.folder / "first").exists()
    assert [each.communicate(timeout=60)[0] for each in (first, second)] == ["", ""]
    assert [path.read_text() for path in (empty_home / "downloads/data").iterdir()] == [str(first.inner)] * 2


def test_a_build_is_whole_even_if_its_lock_lapses(nodes, empty_home):
    suspended = nodes.working("a", BUILD)
    os.kill(suspended.inner, signal.SIGSTOP)
    age(*empty_home.glob("downloads/data.lock.*"), 300)
    pid = nodes.run("b", BUILD).split()[0]
    os.kill(suspended.inner, signal.SIGCONT)
    suspended.communicate(timeout=60)
    assert suspended.returncode == 0
    assert [path.read_text() for path in (empty_home / "downloads/data").iterdir()] == [pid] * 2
    assert sorted(path.name for path in (empty_home / "downloads").iterdir()) == ["data", "data.lock"]


def test_a_killed_build_holds_up_nobody_on_its_own_node(nodes, empty_home):
    nodes.killed("a", BUILD)
    nodes.run("a", BUILD)
    assert sorted(path.name for path in (empty_home / "downloads").iterdir()) == ["data", "data.lock"]
