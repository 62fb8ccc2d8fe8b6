"""Finding out what the machine offers, and saying how to fix it."""

import os
import shutil
from pathlib import Path

import pytest

from proctor import run
from proctor.sandbox.advice import bubblewrap_failure
from proctor.sandbox.cgroups import Parent, _make_ready, locate, usable_parents
from support.commands import proctor
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

UNIFIED = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
SPLIT = (
    "31 23 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
    "35 23 0:30 /docker/a /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
)


@pytest.mark.parametrize(
    ("memberships", "mounts", "expected"),
    [
        ("0::/user.slice/a.scope\n", UNIFIED, Parent(Path("/sys/fs/cgroup/user.slice/a.scope"), 2)),
        ("0::/a.scope/proctor-host\n", UNIFIED, Parent(Path("/sys/fs/cgroup/a.scope"), 2)),
        ("4:memory:/docker/a/b\n0::/\n", SPLIT, Parent(Path("/sys/fs/cgroup/memory/b"), 1)),
        ("4:memory:/elsewhere\n0::/\n", SPLIT, None),
        ("0::/\n", "", None),
    ],
)
def test_own_cgroup_is_located(memberships, mounts, expected):
    assert locate("memory", memberships, mounts) == expected


def test_a_threaded_cgroup_is_not_used(tmp_path):
    (tmp_path / "cgroup.type").write_text("domain threaded\n")
    with pytest.raises(PermissionError, match="threaded"):
        _make_ready(Parent(tmp_path, 2), "pids")


def test_no_cgroup_is_left(home, task):
    if not usable_parents():
        pytest.skip("no cgroups can be made here")
    run(task, command="true")
    assert not [left for at in usable_parents().values() for left in at.folder.glob(f"proctor-{os.getpid()}-*")]


@pytest.mark.parametrize(
    ("setting", "value", "cure"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser -r /etc/apparmor.d/bwrap"),
        ("kernel/unprivileged_userns_clone", "0", "sysctl kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", "0", "sysctl user.max_user_namespaces="),
        ("user/max_user_namespaces", "100", "--privileged"),
    ],
)
def test_blocked_namespaces_get_their_cure(tmp_path, setting, value, cure):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    message = bubblewrap_failure("/usr/bin/bwrap", "bwrap: setting up uid map: Permission denied", tmp_path)
    assert cure in message
    assert "uid map" in message


def test_it_runs_on_a_python_built_for_old_systems(home, task, monkeypatch):
    """As conda's and uv's are."""
    for name in ("os.memfd_create", "os.pidfd_open", "signal.pidfd_send_signal"):
        monkeypatch.delattr(name, raising=False)
    assert run(task, command=f"{HAND_IN_SAMPLE}; sleep 60", time=1).attempts[0].score == SAMPLE_SCORE


def test_doctor_passes_here():
    done = proctor("doctor", "--json")
    assert (done.status, done.json["passed"]) == (0, True)


def test_doctor_warns_without_cgroups():
    done = proctor("doctor", env={"PROCTOR_CGROUPS": "0"})
    assert done.status == 0
    assert "systemd-run" in done.out


def test_without_bubblewrap_nothing_runs_unconfined(tmp_path, home, task):
    without = {"PATH": str(tmp_path / "nowhere")}
    doctor = proctor("doctor", env=without)
    assert doctor.status == 1
    assert "install bubblewrap" in doctor.out
    done = proctor("run", task, "--command", f"touch {tmp_path}/ran", "--out", "run", env=without)
    assert done.status == 2
    assert "install bubblewrap" in done.err
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "run").exists()


def test_where_namespaces_are_really_refused_doctor_says_so(home, task, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")  # or Docker would take its place
    # Inside a sandbox that may make no more of them, as in a container.
    confined = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--disable-userns"]
    done = proctor("doctor", prefix=confined)
    assert done.status == 1
    assert "bubblewrap cannot start a sandbox" in done.out
    assert proctor("run", task, "--agent", "sample", prefix=confined).status == 2


def test_no_sandbox_only_when_asked_and_never_ranked(home, task):
    script = f"{HAND_IN_SAMPLE} && /home/validate_submission.sh && python -c 'import lightgbm'"
    done = proctor("run", task, "--command", script, "--sandbox", "none", "--out", "run", "--json")
    assert (done.json["attempts"][0]["ended"], done.json["attempts"][0]["score"]) == ("finished", SAMPLE_SCORE)
    assert "Without a sandbox" in done.err
    assert proctor("report", "run", "--json").json["groups"][0]["ranked"] is False


def test_no_sandbox_still_keeps_the_time_limit(home, task):
    done = proctor("run", task, "--command", "sleep 60", "--sandbox", "none", "--time", "0.5s", "--json")
    assert done.json["attempts"][0]["ended"] == "time"
