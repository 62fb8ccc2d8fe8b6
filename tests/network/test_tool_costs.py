"""What searches cost counts toward the budgets and the total. Exa's mock charges $0.007 a search."""

import json

import pytest

import proctor
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

SEARCH = """curl -s $PROCTOR_GATEWAY/tools/web_search -d '{"query": "x"}' >/dev/null"""
TEN = f"for _ in $(seq 10); do {SEARCH}; done"

pytestmark = pytest.mark.usefixtures("home")


@pytest.mark.parametrize("searches", [TEN, f"for _ in $(seq 10); do {SEARCH} & done; wait"], ids=["in turn", "at once"])
def test_searches_use_up_the_budget_of_a_run_without_a_model(services, task, searches):
    command = f"{HAND_IN_SAMPLE}; {searches}; sleep 60"
    run = proctor.run(task, command=command, tools=["web_search"], budget=0.01, out="run")
    (attempt,) = run.attempts
    assert (attempt.ended, attempt.score, len(services.requests)) == ("budget", SAMPLE_SCORE, 2)
    assert attempt.cost == proctor.report(run).groups[0].cost == 0.014
    verified = proctor.verify("run", tasks=[task], replay=True)
    assert (verified.faults, verified.replays[0].reproduced) == ([], True)


def test_searches_and_model_calls_share_one_budget(services, task, monkeypatch):
    ask = """curl -s $OPENAI_BASE_URL/chat/completions -d '{"messages": []}' >/dev/null"""
    with Provider([Reply()]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        options = {"tools": ["web_search"], "model": "openai/toy", "price": "2,10", "budget": 1, "steps": 1}
        (attempt,) = proctor.run(task, command=f"{ask}; {SEARCH}; curl -s $PROCTOR_GATEWAY/status", **options).attempts
    assert (attempt.ended, attempt.cost, attempt.steps) == ("finished", 0.003 + 0.007, 1)
    assert json.loads((attempt.path / "logs/console.log").read_text())["dollars_left"] == 0.99


def test_a_search_that_the_runs_budget_cannot_pay_for_leaves_the_attempt_unfinished(services, task):
    run = proctor.run(task, command=f"{TEN}; {HAND_IN_SAMPLE}", tools=["web_search"], run_budget=0.02, out="run")
    assert [(attempt.done, attempt.ended, attempt.cost) for attempt in run.attempts] == [
        (False, "infrastructure", pytest.approx(3 * 0.007))
    ]
    (attempt,) = proctor.resume("run", run_budget=1).attempts
    assert (attempt.score, attempt.cost) == (SAMPLE_SCORE, pytest.approx(13 * 0.007))


def test_an_account_without_credit_leaves_the_attempt_unfinished(services, task):
    services.faults = [(402, {})]
    (attempt,) = proctor.run(task, command=f"{SEARCH}; exit 1", tools=["web_search"]).attempts
    assert (attempt.done, attempt.ended, "EXA_API_KEY" in attempt.detail) == (False, "infrastructure", True)
