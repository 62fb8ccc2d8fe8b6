"""Dollars and steps. At the price of these tests a call costs $0.003."""

import pytest

import proctor
from proctor.gateway.llm.run_models import RunModels
from support import commands
from support.provider import Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

FOR_EVER = f"os.system({HAND_IN_SAMPLE!r})\nwhile True: ask()"
AT_ONCE = "list(ThreadPoolExecutor(40).map(lambda _: ask(text='x' * 1000, max_tokens=100), range(400)))"


@pytest.mark.parametrize(
    ("limit", "ended", "calls"),
    [({"budget": 0.01}, "budget", 4), ({"budget": 0.009}, "budget", 3), ({"steps": 5}, "steps", 5)],
)
def test_the_harness_ends_an_agent_that_ignores_refusals(episode, provider, limit, ended, calls):
    attempt, _ = episode(FOR_EVER, [Reply()], **limit)
    assert (attempt.ended, attempt.steps, len(provider.requests)) == (ended, calls, calls)
    assert (attempt.cost, attempt.score) == (pytest.approx(0.003 * calls), SAMPLE_SCORE)


def test_the_last_paid_reply_can_be_used(episode):
    attempt, shown = episode(
        "show(ask()[0]); time.sleep(0.5); show(json.load(send('/status')))", [Reply()], steps=1, budget=1
    )
    assert (attempt.ended, shown[0]) == ("finished", 200)
    assert (shown[1]["steps_left"], shown[1]["dollars_left"]) == (0, pytest.approx(0.997))
    assert 40 < shown[1]["seconds_left"] < 59.5


@pytest.mark.parametrize(("limit", "calls"), [({"budget": 0.1}, 34), ({"steps": 25}, 25)])
def test_concurrent_calls_overrun_by_less_than_one(episode, provider, limit, calls):
    attempt, _ = episode(AT_ONCE, [Reply(delay=0.05)], **limit)
    assert len(provider.requests) == calls
    assert attempt.cost == pytest.approx(0.003 * calls)


def test_calls_overlap_while_the_budget_is_far(episode):
    code = "start = time.time(); list(ThreadPoolExecutor(20).map(lambda _: ask(max_tokens=100), range(20))); show(time.time() - start)"  # noqa: E501
    assert episode(code, [Reply(delay=1)], budget=5)[1][0] < 6


def test_the_runs_budget_holds_across_parallel_attempts(home, task, provider, client):
    provider.script = [Reply(delay=0.02)]
    run = proctor.run(task, agent=client(AT_ONCE), model="openai/toy", price="2,10", run_budget=0.1, seeds=4, jobs=3)
    assert len(provider.requests) == 34
    assert [attempt.ended for attempt in run.attempts] == ["infrastructure"] * 4
    assert proctor.report(run).groups[0].cost == pytest.approx(0.102)


def test_attempts_that_the_runs_budget_cannot_pay_for_stay_unfinished(home, task, provider, client):
    provider.script = [Reply()]
    agent = client(
        f"assert json.load(send('/status'))['dollars_left'] is None\nask(); ask(); os.system({HAND_IN_SAMPLE!r})"
    )
    run = proctor.run(task, agent=agent, model="openai/toy", price="2,10", run_budget=0.008, seeds=3, jobs=1, out="run")
    assert [(attempt.done, attempt.ended) for attempt in run.attempts][:2] == [
        (True, "finished"),
        (False, "infrastructure"),
    ]
    assert "proctor resume RUN --run-budget USD" in run.attempts[1].detail
    attempts = proctor.resume("run", run_budget=1).attempts
    assert [(attempt.score, attempt.cost) for attempt in attempts] == [
        (SAMPLE_SCORE, cost) for cost in (0.006, 0.009, 0.006)
    ]


def test_an_agents_own_limit_comes_before_the_runs(episode):
    assert episode(FOR_EVER, [Reply()], steps=2, run_budget=0.006)[0].ended == "steps"


def test_time_spent_waiting_for_the_runs_budget_is_not_the_agents(home, task, provider, client, monkeypatch):
    monkeypatch.setattr(RunModels, "max_call_cost", 0)  # as if both had started while the funds were still ample
    provider.script = [Reply(delay=6), Reply()]  # a call without a limit on output holds all of the dollar
    run = proctor.run(
        task,
        agent=client("ask(); time.sleep(60)"),
        model="openai/toy",
        price="2,10",
        run_budget=1,
        seeds=2,
        jobs=2,
        time=4,
    )
    assert sorted(attempt.ended for attempt in run.attempts) == ["infrastructure", "time"]


def test_an_agent_that_starts_afresh_has_its_whole_budget_again(episode, task, provider, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.1")
    episode(FOR_EVER, [Reply(), Reply(), Reply(status=503)], budget=0.009, out="run")
    provider.script = [Reply()]
    (attempt,) = proctor.resume("run").attempts
    assert (attempt.ended, attempt.steps, attempt.cost) == ("budget", 3, pytest.approx(5 * 0.003))
    assert [(each.reproduced, each.parting) for each in proctor.verify("run", replay=True, tasks=[task]).replays] == [
        (True, None)
    ]


@pytest.mark.parametrize(
    ("options", "variables", "cause"),
    [
        (["--model", "openai/toy", "--budget", "1"], {}, "--price"),
        (
            ["--model", "openai/a", "--price", "1,1", "--second-model", "openai/toy", "--run-budget", "1"],
            {},
            "--second-price",
        ),
        (["--model", "openai/gpt-4o", "--budget", "1"], {}, "openai/gpt-4o at 127.0.0.1 is not known"),
        (["--model", "openai/toy"], {"OPENAI_BASE_URL": "http://:hunter2@127.0.0.1/v1"}, "OPENAI_BASE_URL is not"),
        (["--model", "gpt-4o"], {}, "openai/NAME"),
        (["--budget", "1"], {}, "--model"),
        (["--model", "openai/toy", "--price", "cheap"], {}, "IN,OUT"),
        (["--model", "openai/toy", "--budget", "-1"], {}, "above 0"),
        (["--model", "openai/toy"], {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}, "Set OPENAI_API_KEY"),
        (["--model", "openai/toy"], {"OPENAI_BASE_URL": "localhost:8000"}, "OPENAI_BASE_URL is not"),
    ],
)
def test_wrong_settings_are_refused_before_anything_runs(task, tmp_path, provider, options, variables, cause):
    done = commands.proctor("run", task, "--command", "true", *options, env=variables)
    assert done.status == 2
    assert cause in done.err
    assert not (tmp_path / "runs").exists()


def test_an_agent_that_needs_a_model_says_so(task, client):
    with pytest.raises(proctor.ProctorError, match="needs a model"):
        proctor.run(task, agent=client("", "protocols = ['chat']"))
