"""A run whose budget is spent leaves its attempts unfinished, until `resume` raises it."""

from pathlib import Path

import pytest

import proctor
from support import commands
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, write_task

pytestmark = pytest.mark.usefixtures("home")

CALL = """curl -sf $OPENAI_BASE_URL/chat/completions -H 'content-type: application/json' \
-d '{"model": "m", "max_tokens": 100, "messages": [{"role": "user", "content": "Hi"}]}'"""
TWO_CALLS = f"{CALL} && {CALL} && {HAND_IN_SAMPLE}"
PRICE = "1,10"
"""A reply has 1,000 tokens in and 100 out, so that a call costs $0.002, and an attempt $0.004."""


@pytest.fixture
def provider(monkeypatch):
    with Provider([Reply("Hello")]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        yield provider


@pytest.fixture
def tasks(tmp_path):
    return [write_task(tmp_path / f"task-{number}") for number in range(6)]


def test_attempts_that_the_run_cannot_pay_for_wait_for_more_funds(tasks, provider):
    arguments = "--command", TWO_CALLS, "--model", "openai/m", "--price", PRICE, "--run-budget", 0.008
    done = commands.proctor("run", *tasks, *arguments, "--out", "run", "--json")
    assert (done.status, [each["done"] for each in done.json["attempts"]]) == (3, [True] * 2 + [False] * 4)
    assert "proctor resume run --run-budget USD" in done.err
    assert not proctor.report("run").groups[0].ranked
    assert (commands.proctor("resume", "run").status, len(provider.requests)) == (3, 4)

    # This pays for one more attempt, and for half of the next.
    assert commands.proctor("resume", "run", "--run-budget", 0.014).status == 3
    assert [each.ended for each in proctor.read_run("run").attempts] == [
        *["finished"] * 3,
        "infrastructure",
        None,
        None,
    ]

    run = proctor.resume("run", run_budget=1)
    (group,) = proctor.report(run).groups
    assert (group.ranked, group.valid.mean) == (True, 1)
    assert group.cost == pytest.approx(6 * 0.004 + 0.002)
    assert proctor.verify(run).verdict == "verified"


def test_a_damaged_log_does_not_stop_a_run_whose_funds_are_spent(tasks, provider):
    run = proctor.run(tasks[:3], command=TWO_CALLS, model="openai/m", price=PRICE, run_budget=0.004, out="run")
    run.attempts[1].path.mkdir(parents=True)
    (run.attempts[1].path / "events.jsonl").write_text('{"event": "ended", "time": "2026-01-01T00:00:00+00:00"}\n')
    _, damaged, unfunded = proctor.resume("run").attempts
    assert "is damaged" in damaged.detail
    assert "is spent" in unfunded.detail


def test_a_raised_budget_holds_for_later_resumes(tasks, provider, monkeypatch):
    proctor.run(tasks[:2], command=TWO_CALLS, model="openai/m", price=PRICE, run_budget=0.004, out="run")
    with monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")  # refused before any call, as another server
        with pytest.raises(proctor.ProctorError, match="as it was"):
            proctor.resume("run", run_budget=1)
    assert proctor.resume("run").complete


def test_an_experiments_run_budget_can_be_raised(tasks, provider):
    text = f"schema = 1\ntasks = {[str(task) for task in tasks[:2]]}\nmodel = 'openai/m'\nprice = '{PRICE}'\n"
    text += f"command = '''{TWO_CALLS}'''\n"
    for dollars, is_complete in ((0.004, False), (0.008, True)):
        Path("grid.toml").write_text(f"{text}run_budget = {dollars}\n")
        assert proctor.experiment("grid.toml").complete == is_complete
    assert len(provider.requests) == 4


def test_attempts_do_not_spend_their_time_waiting_for_each_others_funds(tasks, monkeypatch):
    """A call without a limit on its output holds $2.56 of the run's one dollar."""
    call = CALL.replace('"max_tokens": 100, ', "")
    with Provider([Reply("Hello", delay=1)]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        command = f"{HAND_IN_SAMPLE}; {call}; sleep 60"
        run = proctor.run(tasks[:2], command=command, model="openai/m", price=PRICE, run_budget=1, time=3, jobs=2)
    assert [(each.ended, each.status) for each in run.attempts] == [("time", "scored")] * 2
