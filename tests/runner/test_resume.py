"""Stopping a run in every way, and taking it up again."""

import hashlib
import json
import os
import signal
from pathlib import Path

import pytest

import proctor
from proctor.core.scratch import scratch_root
from support import commands
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def midway(task, home):
    """A run of three seeds, whose seed 1 waits until a file `go` appears in the data."""
    marker = commands.unique_seconds()
    script = f"{HAND_IN_SAMPLE}; echo ran; [ $PROCTOR_SEED != 1 ] || [ -e /home/data/go ] || sleep {marker}"
    with commands.start_proctor("run", task, "--command", script, "--seeds", 3, "--out", "run") as process:
        commands.wait_until(lambda: commands.processes_with(marker))
        process.marker = marker
        yield process
        process.kill()


def let_finish(home):
    (public,) = home.glob("prepared/toy/*/public")
    (public / "go").touch()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_and_keeps_its_earlier_try(midway, home, stop):
    os.killpg(midway.pid, stop)
    _, said = midway.communicate(timeout=30)
    if stop == signal.SIGKILL:
        commands.wait_until(lambda: not commands.processes_with(midway.marker), 10)
    else:
        assert (midway.returncode, commands.processes_with(midway.marker)) == (130, [])
        assert "proctor resume run" in said
        assert "Traceback" not in said
    stopped = proctor.read_run("run")
    assert [(attempt.done, attempt.ended) for attempt in stopped.attempts] == [
        (True, "finished"),
        (False, "interrupted"),
        (False, None),
    ]
    assert proctor.report("run").groups[0].valid.mean == pytest.approx(1 / 3)
    first_result = Path("run/attempts/toy/0/result.json").stat()

    let_finish(home)
    done = commands.proctor("resume", "run", "--json")
    assert done.status == 0
    assert [(each["score"], each["tries"]) for each in done.json["attempts"]] == [(SAMPLE_SCORE, n) for n in (1, 2, 1)]
    assert Path("run/attempts/toy/0/result.json").stat().st_mtime_ns == first_result.st_mtime_ns
    assert Path("run/attempts/toy/1/tries/1/logs/console.log").read_text() == "ran\n"
    assert Path("run/attempts/toy/1/logs/console.log").read_text() == "ran\n"
    assert list(home.glob("scratch-v2/*-*")) == []


def test_a_second_driver_and_clean_are_refused(midway):
    for command in (["resume", "run"], ["clean"]):
        done = commands.proctor(*command)
        assert done.status == 2
        assert "Another" in done.err


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("toy/private/answers.csv", "data of task 'toy' has changed"),
        ("toy/description.md", "definition of task 'toy' has changed"),
        ("run/agent/new.py", "agent has changed"),
    ],
)
def test_a_changed_task_or_agent_is_not_resumed(task, file, cause):
    proctor.run(task, agent="sample", out="run")
    Path("run/attempts/toy/0/result.json").unlink()
    with Path(file).open("a") as changed:
        changed.write("\n")
    with pytest.raises(proctor.ProctorError, match=cause):
        proctor.resume("run")


def test_an_attempt_stopped_after_its_agent_ended_is_only_graded(task):
    (first,) = proctor.run(task, command=f"{HAND_IN_SAMPLE}; date +%N", out="run").attempts
    printed = (first.path / "logs/console.log").read_text()
    (first.path / "result.json").unlink()
    events = first.path / "events.jsonl"
    events.write_bytes(events.read_bytes()[:-40])  # as a crash while it was written would leave it
    (again,) = proctor.resume("run").attempts
    assert again.model_dump(exclude={"events_digest"}) == first.model_dump(exclude={"events_digest"})
    assert (again.path / "logs/console.log").read_text() == printed
    *_, cut, last = events.read_bytes().splitlines()
    assert json.loads(last)["previous"] == hashlib.sha256(cut).hexdigest()


def test_a_damaged_result_is_named_and_never_overwritten(task):
    proctor.run(task, agent="sample", seeds=2, out="run")
    Path("run/attempts/toy/1/result.json").write_text("{")
    report = commands.proctor("report", "run", "--json")
    assert (report.status, report.json["groups"][0]["valid"]["mean"]) == (0, 0.5)
    assert "toy/1/result.json is damaged" in report.err
    assert commands.proctor("resume", "run").status == 3
    assert Path("run/attempts/toy/1/result.json").read_text() == "{"


def small_disk(folder, size, then):
    """The words that run a command with a real, small file system at `folder`, and a shell line after it."""
    folder.mkdir(exist_ok=True)
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", str(size), "--tmpfs", str(folder)]
    keep_power = ["--cap-add", "ALL"] if os.geteuid() == 0 else []
    return [*mount, *keep_power, "sh", "-c", f'"$@"; status=$?; {then}; exit $status', "sh"]


def test_a_full_disk_under_the_run_is_an_infrastructure_fault(task, tmp_path):
    prefix = small_disk(tmp_path / "disk", 2**20, then="cp -r disk/run saved")
    script = f"{HAND_IN_SAMPLE}; head -c 3M /dev/zero > model"
    done = commands.proctor("run", task, "--command", script, "--out", "disk/run", "--json", prefix=prefix)
    assert (done.status, done.json["attempts"][0]["ended"]) == (3, "infrastructure")
    assert "The disk is full" in done.err
    assert "proctor resume disk/run" in done.err
    assert proctor.resume("saved").attempts[0].score == SAMPLE_SCORE


def test_a_full_disk_under_the_sandbox_is_not_the_agents_fault(task, home):
    prefix = small_disk(scratch_root(), 8 * 2**20, then="true")
    script = f"{HAND_IN_SAMPLE}; [ $PROCTOR_SEED != 1 ] || head -c 20M /dev/zero > model"
    done = commands.proctor("run", task, "--command", script, "--seeds", 3, "--json", prefix=prefix)
    endings = [each["ended"] for each in done.json["attempts"]]
    assert (done.status, endings) == (3, ["finished", "infrastructure", "finished"])
    assert "The disk is full" in done.err


def test_a_full_disk_while_preparing_stores_nothing(task, home):
    (task / "public/train.csv").write_bytes(b"0" * 2**21)
    done = commands.proctor("prepare", task, prefix=small_disk(home / "prepared", 2**20, f"ls {home}/prepared/toy"))
    assert done.status == 2
    assert "The disk is full" in done.err
    assert all(name.endswith(".lock") for name in done.out.split())
