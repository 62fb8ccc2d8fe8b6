"""Faults in the middle of a run, with real processes: each gets its true cause, and harms no other attempt."""

import json
import random
import time
from pathlib import Path

import psutil
import pytest

import proctor
from proctor.sandbox.cgroups import usable_parents
from support import commands
from support.containers import containers_using, use_docker
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

pytestmark = pytest.mark.usefixtures("home")

ROGUES = [
    ("python -c 'x = []\nwhile True: x.append(bytearray(2**20) + b\"1\")'", "memory", "memory"),
    # bash tries a refused fork again, so this one has no end. In dash it would die out at once.
    ("bash -c 'bomb() { bomb | bomb & }; bomb; sleep 50'", "agent_error", "processes"),
    ("yes", "disk", "log"),
    ("cat /dev/zero > big; sleep 50", "disk", "disk"),
]
NEIGHBOUR = f"for each in $(seq 20); do /bin/sleep 0.1; head -c 1M /dev/zero > small; done; {HAND_IN_SAMPLE}"


@pytest.fixture(params=["bubblewrap", pytest.param("docker", marks=pytest.mark.slow)])
def sandbox(request, monkeypatch):
    if request.param == "docker":
        use_docker(monkeypatch)
    return request.param


def test_rogue_agents_end_for_their_own_cause_beside_an_unharmed_one(task, sandbox):
    cases = "".join(f"{seed}) {command};; " for seed, (command, _, _) in enumerate(ROGUES, 1))
    limits = {"memory": "300MB", "processes": 64, "log_size": "1MB", "disk": "50MB", "time": 120}
    run = proctor.run(task, command=f"case $PROCTOR_SEED in 0) {NEIGHBOUR};; {cases} esac", seeds=5, jobs=5, **limits)
    assert [(each.ended, each.limit) for each in run.attempts] == [("finished", None), *(row[1:] for row in ROGUES)]
    assert run.attempts[0].score == SAMPLE_SCORE
    assert proctor.verify(run).verdict == "verified"


def test_an_outage_costs_only_the_attempt_that_meets_it(task, monkeypatch):
    call = """curl -s localhost:5801/v1/chat/completions -d '{"messages": [], "user": "seed '$PROCTOR_SEED'"}'"""
    with Provider(lambda request: Reply("down", status=503) if "seed 1" in request.text else Reply()) as provider:
        for name, value in {**provider.env, "PROCTOR_PATIENCE": "1s"}.items():
            monkeypatch.setenv(name, value)
        run = proctor.run(task, command=f"{call}; {HAND_IN_SAMPLE}", model="openai/toy", price="2,10", seeds=3, jobs=2)
        assert [each.ended for each in run.attempts] == ["finished", "infrastructure", "finished"]
        provider.script = [Reply()]
        assert [(each.tries, each.score) for each in proctor.resume(run).attempts] == [
            (tries, SAMPLE_SCORE) for tries in (1, 2, 1)
        ]
    assert proctor.verify(run).verdict == "verified"


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.slow)])
def test_a_driver_that_is_killed_again_and_again_loses_and_repeats_nothing(task, home, tmp_path, sandbox, kills):
    chance, marker = random.Random(kills), commands.unique_seconds()
    command = f"sleep {marker} & {HAND_IN_SAMPLE}; sleep 0.0$((PROCTOR_SEED % 7)); echo $PROCTOR_SEED > seed"
    seeds = kills * (6 if sandbox == "bubblewrap" else 2)
    arguments = ["run", task, "--command", command, "--seeds", seeds, "--jobs", 2, "--out", "run"]
    attempts, finished, drivers = Path("run/attempts/toy"), {}, []

    def tries():
        # Not `**`, which would enter folders as the driver moves them. The earlier first, so none counts twice.
        return len([*attempts.glob("*/tries/*/events.jsonl"), *attempts.glob("*/events.jsonl")])

    for _ in range(kills):
        before = tries()
        with commands.start_proctor(*arguments) as driver:
            if drivers and chance.random() < 0.1:  # while it starts
                time.sleep(chance.uniform(0, 0.6))
            else:
                commands.wait_until(lambda before=before: tries() > before, seconds=180)
                time.sleep(chance.uniform(0, 0.15 if sandbox == "bubblewrap" else 1))
            assert driver.poll() is None, "the run was over before the last kill"
            driver.kill()
        drivers.append(driver.pid)
        arguments = ["resume", "run"]
        for result in attempts.glob("*/result.json"):
            state = (result.read_bytes(), (result.parent / "events.jsonl").read_bytes())
            assert finished.setdefault(result, state) == state
    done = commands.proctor("resume", "run", "--json")
    assert [(each["seed"], each["score"]) for each in done.json["attempts"]] == [
        (seed, SAMPLE_SCORE) for seed in range(seeds)
    ]
    assert len(list(attempts.glob("**/result.json"))) == seeds < tries()
    for result, (written, events) in finished.items():
        assert (result.read_bytes(), (result.parent / "events.jsonl").read_bytes()) == (written, events)
        assert (result.parent / "code/seed").read_text() == f"{json.loads(written)['seed']}\n"
    commands.wait_until(lambda: not commands.processes_with(marker) and not left_in(home))
    if sandbox == "docker":
        commands.wait_until(lambda: not containers_using(tmp_path))
    assert list(home.glob("scratch-v2/*-*")) == []
    assert not [left for pid in drivers for left in own_cgroups() if left.name.startswith(f"proctor-{pid}-")]
    assert proctor.verify("run").verdict == "verified"


def left_in(home):
    """The processes that name this home, or hold a file of it open."""
    facts = (process.info for process in psutil.process_iter(["cmdline", "open_files"]))
    return [each for each in facts if f"{home}/scratch" in str(each)]


def own_cgroups():
    return [child for parent in usable_parents().values() for child in parent.folder.iterdir()]
