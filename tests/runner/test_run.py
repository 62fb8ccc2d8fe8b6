"""Runs, their agents and their folders."""

import hashlib
import json
import shutil
import time
from pathlib import Path

import pytest

import proctor
from support import commands
from support.tasks import ANSWERS, HAND_IN_SAMPLE, SAMPLE_SCORE, hand_in, write_task

pytestmark = pytest.mark.usefixtures("home")


def log_of(attempt):
    return (attempt.path / "logs/console.log").read_text()


def write_agent(folder, command, files=None):
    folder.mkdir(exist_ok=True)
    for name, text in {
        "agent.toml": f"schema = 1\nname = 'mine'\ncommand = '''{command}'''\n",
        **(files or {}),
    }.items():
        (folder / name).write_text(text)
    return folder


def test_json_is_alone_on_standard_output(task, tmp_path):
    command = f"echo noise; sleep 0.5; {hand_in(ANSWERS)}"
    done = commands.proctor("run", task, "--command", command, "--out", "run", "--json")
    assert (done.status, done.json["run"]) == (0, str(tmp_path / "run"))
    expected = {
        "task": "toy",
        "seed": 0,
        "path": str(tmp_path / "run/attempts/toy/0"),
        "ended": "finished",
        "cost": 0,
        "reasonable": None,
        "status": "scored",
        "problems": [],
        "score": 0,
        "medal": None,
        "above_median": None,
        "percentile": None,
        "beats_trivial": True,
    }
    assert expected.items() <= done.json["attempts"][0].items()
    assert done.json["attempts"][0]["seconds"] > 0


@pytest.mark.parametrize(
    ("command", "ended", "status"),
    [
        ("true", "finished", "missing"),
        ("no-such-program", "agent_error", "missing"),
        (f"{HAND_IN_SAMPLE}; exit 7", "agent_error", "scored"),
        (hand_in("id,y\n1,1\n"), "finished", "invalid"),
        ("mkdir /home/submission/submission.csv", "finished", "invalid"),
        ("rmdir /home/submission; touch /home/submission", "finished", "invalid"),
        (f"{HAND_IN_SAMPLE}; rmdir /home/logs; touch /home/logs", "finished", "scored"),
    ],
)
def test_a_poor_verdict_is_still_a_verdict(task, command, ended, status):
    done = commands.proctor("run", task, "--command", command, "--json")
    assert (done.status, done.json["attempts"][0]["ended"], done.json["attempts"][0]["status"]) == (0, ended, status)


def test_a_grader_fault_is_kept_apart(tmp_path):
    (attempt,) = proctor.run(write_task(tmp_path / "t", answers="id,z\n1,1\n"), agent="sample").attempts
    assert (attempt.done, attempt.ended, attempt.status) == (True, "finished", "grader_error")


def test_seeds_reach_the_agent_and_jobs_overlap(task):
    started = time.monotonic()
    run = proctor.run(task, command="sleep 3; ls -A . /tmp; touch mine /tmp/mine; echo $PROCTOR_SEED", seeds=4, jobs=4)
    assert time.monotonic() - started < 9
    assert [log_of(attempt) for attempt in run.attempts] == [f".:\n\n/tmp:\n{seed}\n" for seed in range(4)]


def test_the_run_folder_is_whole_and_chained(task):
    run = proctor.run(task, command=f"{HAND_IN_SAMPLE}; echo a > a.py; echo b > /home/logs/b; echo c", out="run")
    folder = run.attempts[0].path
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    artifacts = {"submission/submission.csv", "code/a.py", "logs/b", "logs/console.log"}
    assert files == {"result.json", "events.jsonl", *artifacts}
    previous = hashlib.sha256((run.path / "plan.json").read_bytes()).hexdigest()
    events = {}
    for line in (folder / "events.jsonl").read_bytes().splitlines():
        event = json.loads(line)
        assert (event["schema"], event["previous"]) == (1, previous)
        previous, events[event["event"]] = hashlib.sha256(line).hexdigest(), event
    assert list(events) == ["started", "ended", "snapshot", "collected", "graded"]
    assert events["collected"]["files"] == {
        name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in artifacts
    }
    result = json.loads((folder / "result.json").read_text())
    assert (result["schema"], result["events_digest"]) == (1, previous)
    assert json.loads((run.path / "plan.json").read_text())["schema"] == 4


def test_a_moved_run_reads_without_its_task_or_home(task, home):
    proctor.run(task, agent="sample", out="run")
    Path("run").rename("moved")
    shutil.rmtree(task)
    shutil.rmtree(home)
    (attempt,) = proctor.read_run("moved").attempts
    assert (attempt.score, attempt.path.is_dir()) == (SAMPLE_SCORE, True)


def test_an_agent_folder_with_its_variables(task, tmp_path):
    agent = write_agent(tmp_path / "agent", "sh $AGENT_DIR/start.sh", {"start.sh": "echo $A $B $PROCTOR_SEED"})
    with (agent / "agent.toml").open("a") as file:
        file.write("[env]\nA = 1\nB = 'file'\nPROCTOR_SEED = 'forged'\n")
    assert log_of(proctor.run(task, agent=agent, env={"B": "flag"}).attempts[0]) == "1 flag 0\n"


def test_tasks_runs_and_secrets_in_an_agents_folder_stay_out(task, tmp_path):
    write_agent(tmp_path, "find /home/agent -type f", {".env": "KEY=1"})
    for _ in range(2):
        (attempt,) = proctor.run(task, agent=tmp_path).attempts
    assert log_of(attempt) == "/home/agent/agent.toml\n"


def test_a_tasks_source_in_an_agents_folder_stays_out(tmp_path):
    agent = write_agent(tmp_path / "agent", "ls /home/agent", {"full.csv": ANSWERS})
    source = f"[[sources]]\nname = 'a'\npath = '../agent/full.csv'\nsha256 = '{'0' * 64}'"
    assert log_of(proctor.run(write_task(tmp_path / "t", extra=source), agent=agent).attempts[0]) == "agent.toml\n"


def test_a_large_file_does_not_push_out_the_code(task):
    (attempt,) = proctor.run(task, command="truncate -s 100M a.bin; echo 1 > train.py").attempts
    assert [path.name for path in (attempt.path / "code").iterdir()] == ["train.py"]
    assert attempt.notes == ["Not kept with the run: 'code/a.bin'."]


def test_only_the_reference_agent_gets_solutions_and_they_are_not_kept(tmp_path):
    copies = "shutil.copy(__file__, '.')\nshutil.copy(__file__, '../logs')"
    solution = f"import os, shutil\n{copies}\nos.system({hand_in(ANSWERS)!r})  # the-method"
    task = write_task(tmp_path / "t", files={"solutions/reference.py": solution})
    run = proctor.run(task, agent="reference")
    assert run.attempts[0].score == 0
    assert not proctor.report(run).groups[0].ranked
    assert not any(b"the-method" in path.read_bytes() for path in run.path.rglob("*") if path.is_file())
    imitation = shutil.copytree(run.path / "agent", tmp_path / "reference")
    assert proctor.run(task, agent=imitation).attempts[0].status == "missing"


def test_a_starter_is_under_git_without_its_own_history(tmp_path):
    task = write_task(tmp_path / "t", files={"starter/train.py": "pass\n", "starter/.git/withheld": "x"})
    (attempt,) = proctor.run(
        task, command="echo 1 >> train.py; git log --format=%s; git status -s; ls .git/w*"
    ).attempts
    assert log_of(attempt).startswith("Starter\n M train.py\nls: cannot access")
    assert [path.name for path in (attempt.path / "code").iterdir()] == ["train.py"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either --agent or --command"),
        (["--agent", "sample", "--command", "true"], "either --agent or --command"),
        (["--agent", "autml"], "Did you mean 'automl'?"),
        (["--agent", "toy"], "Add an agent.toml"),
        (["--agent", "reference"], "has no solution"),
        (["--agent", "sample", "--time", "soon"], "such as 90s"),
        (["--agent", "sample", "--memory", "4"], "4GB"),
        (["--agent", "sample", "--seeds", "0"], "at least 1"),
        (["--agent", "sample", "--sandbox", "jail"], "bubblewrap, docker, none"),
        (["--agent", "sample", "--env", "A"], "A=VALUE"),
        (["--agent", "sample", "--out", "toy"], "not an empty folder"),
    ],
)
def test_wrong_use_is_refused_before_anything_is_written(task, options, cause):
    done = commands.proctor("run", task, *options, "--json")
    assert done.status == 2
    assert cause in done.err
    assert cause in done.json["error"]
    assert not Path("runs").exists()


def test_an_out_that_holds_a_run_is_left_as_it_is(task):
    run = proctor.run(task, agent="sample", out="run")
    before = {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file()}
    with pytest.raises(proctor.ProctorError, match="proctor resume run"):
        proctor.run(task, command="true", out="run")
    assert {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file()} == before
