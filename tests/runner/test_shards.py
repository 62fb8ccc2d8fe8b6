"""`--shard I/N` and `merge`."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.core.schemas import sealed
from proctor.records.shards import choose_shard
from support import commands
from support.paths import ROOT
from support.provider import Provider, Reply
from support.tasks import SAMPLE_SCORE, write_task

BY_SEED = r"printf 'id,y\n1,1\n2,2\n3,3\n4,%s\n' $((4 + 4 * PROCTOR_SEED)) > /home/submission/submission.csv"
"""Its mean absolute error is its seed."""


@pytest.fixture
def tasks(home, tmp_path):
    return [write_task(tmp_path / name) for name in "ab"]


def run_shards(tasks, count, **options):
    options = {"command": BY_SEED, "seeds": 3, **options}
    return [proctor.run(tasks, shard=f"{at}/{count}", out=f"shards/{at}", **options) for at in range(1, count + 1)]


@given(st.integers(1, 9), st.integers(1, 9), st.data())
def test_shards_divide_the_attempts_evenly_from_0_or_from_1(tasks, seeds, data):
    names, count = [f"t{at}" for at in range(tasks)], data.draw(st.integers(1, tasks * seeds))
    first = data.draw(st.integers(0, 1))
    parts = [choose_shard(f"{at}/{count}", names, seeds).places(seeds) for at in range(first, first + count)]
    assert sorted(each for part in parts for each in part) == [(name, at) for name in names for at in range(seeds)]
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


@pytest.mark.parametrize(("shard", "cause"), [("3/2", "I/N"), ("1", "I/N"), ("0/0", "I/N"), ("1/7", "6 attempts")])
def test_a_wrong_shard_is_refused(tasks, shard, cause):
    with pytest.raises(proctor.ProctorError, match=cause):
        proctor.run(tasks, command="true", seeds=3, shard=shard)


def test_merged_shards_are_the_whole_run_and_verify(tasks):
    shards = run_shards(tasks, 4)
    assert [[task.id for task in each.plan.tasks] for each in shards] == [["a"], ["b"], ["a"], ["b"]]
    assert [each.kind for each in proctor.verify(shards[0]).departures] == ["shard"]
    with pytest.raises(proctor.ProctorError, match="proctor merge"):
        proctor.report("shards")
    merged = commands.proctor("merge", "shards", "--out", "whole", "--json")
    scores = [(each["task"], each["seed"], each["score"]) for each in merged.json["attempts"]]
    assert (merged.status, scores) == (0, [(name, seed, seed) for name in "ab" for seed in range(3)])
    shutil.rmtree("shards")
    verified = proctor.verify("whole")
    assert (verified.verdict, verified.departures) == ("verified", [])
    assert proctor.report("whole").groups[0].attempts == 6


def test_what_a_shard_left_undone_is_resumed_in_the_whole(tasks):
    shards = run_shards(tasks, 2, seeds=2)
    shutil.rmtree(shards[0].attempts[0].path)
    (shards[1].attempts[1].path / "result.json").unlink()
    assert commands.proctor("merge", "shards", "--out", "whole").status == 3
    assert [each.score for each in proctor.resume("whole").attempts] == [0, 1, 0, 1]
    assert proctor.verify("whole").verdict == "verified"


def test_shards_that_are_missing_repeated_or_unlike_are_not_merged(tasks):
    first, second = run_shards(tasks, 2, seeds=1)
    shutil.copytree(first.path, "copy")
    slower = proctor.run(tasks, command=BY_SEED, shard="2/2", env={"SPEED": "1"})
    whole = proctor.run(tasks[0], command="true")
    for shards, cause in [
        ([second], "missing: 1/2"),
        ([first, "copy"], "both shard 1/2"),
        ([first, slower], "differ in agent"),
        ([first, whole], "whole run"),
    ]:
        with pytest.raises(proctor.ProctorError, match=cause):
            proctor.merge(shards, out="whole")
    assert not Path("whole").exists()


def test_shards_of_two_releases_are_told_to_use_one(tasks):
    first, _ = run_shards(tasks, 2, seeds=1)
    first.plan.model_copy(update={"schema_version": 2}).write(first.path / "plan.json")
    with pytest.raises(proctor.ProctorError, match="the same release of Proctor"):
        proctor.merge("shards", out="whole")


def test_a_merged_plan_cannot_be_made_to_say_what_its_shards_did_not(tasks):
    run_shards(tasks, 2, seeds=1)
    file = proctor.merge("shards", out="whole").path / "plan.json"
    plan = json.loads(file.read_text())
    del plan["seal"]
    plan["tasks"][0]["limits"]["time"] = 1
    file.write_bytes(sealed(json.dumps(plan).encode()[:-1]))
    assert "plan.json" in [fault.path for fault in proctor.verify("whole").faults]


def test_shards_together_keep_the_runs_budget(tasks, monkeypatch):
    call = """curl -s localhost:5801/v1/chat/completions -d '{"messages": [{"role": "user", "content": "x"}]}'"""
    with Provider([Reply()]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        run_shards(tasks, 2, command=f"while :; do {call}; done", model="openai/toy", price="2,10", run_budget=0.03)
        assert len(provider.requests) == 10  # at $0.003


def test_the_manuals_slurm_script_runs_and_resumes(tasks, monkeypatch):
    script = re.search(r"```sh\n(#!/bin/sh\n#SBATCH.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)[1]
    script = re.sub(r"proctor run .*? --shard", "proctor run a b --agent sample --shard", script, flags=re.DOTALL)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("SLURM_ARRAY_TASK_COUNT", "2")
    for number in ("1", "2", "1"):
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", number)
        subprocess.run(["sh", "-c", script], check=True, capture_output=True)
    assert [each.score for each in proctor.merge("shards", out="whole").attempts] == [SAMPLE_SCORE] * 2
