"""A provider that fails, and a driver that dies."""

import os
import signal
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

import proctor
from proctor.core.http import pause_before_retry
from proctor.gateway import outages
from proctor.runner import setup
from support import commands
from support.provider import KEY, Provider, Reply
from support.tasks import HAND_IN_SAMPLE, SAMPLE_SCORE

MODEL = ("--model", "openai/toy", "--price", "2,10")
SOON = {"retry-after-ms": "1"}


def test_passing_faults_are_tried_again_unseen(episode, provider):
    replies = [Reply(status=429, headers={"Retry-After": "1"}), Reply(status=529), Reply("ok")]
    attempt, [(status, _), took] = episode("start = time.time(); show(ask()); show(time.time() - start)", replies)
    assert (status, len(provider.requests), attempt.steps, attempt.cost) == (200, 3, 1, pytest.approx(0.003))
    assert took > 1.7
    assert (attempt.path / "events.jsonl").read_text().count("model_retry") == 2


def test_a_reply_that_breaks_off_is_sent_again_and_is_not_out_of_the_budget(episode):
    code = "show(ask(text='x' * 4000)[0]); show(json.load(send('/status'))['dollars_left'])"
    attempt, shown = episode(code, [Reply(cut=True), Reply("ok")], budget=1)
    assert (shown, attempt.steps) == ([200, pytest.approx(0.997)], 1)
    assert attempt.cost == pytest.approx(0.002 + 0.003, rel=0.02)


def test_replies_that_keep_breaking_cannot_pass_the_runs_budget(episode, provider):
    attempt, _ = episode("while True: ask(text='x' * 4000)", [Reply(cut=True, headers=SOON)], run_budget=0.005)
    assert (attempt.ended, len(provider.requests)) == ("infrastructure", 3)


def test_streams_that_keep_failing_are_an_outage(episode, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "1s")
    attempt, _ = episode("while True: ask(stream=True)", [Reply("abc", cut=True)], steps=3)
    assert (attempt.ended, attempt.steps) == ("infrastructure", 0)


def test_one_failure_is_no_outage(episode):
    attempt, _ = episode("ask()", [Reply(status=429, headers=SOON), Reply(delay=6)], time=4)
    assert (attempt.done, attempt.ended) == (True, "time")


def test_a_failure_long_ago_is_no_part_of_a_later_outage(episode, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2s")
    monkeypatch.setattr(outages, "_STILL_FAILING", 1)
    replies = [Reply("abc", cut=True), Reply(status=429), Reply("ok")]
    attempt, shown = episode("ask(stream=True); time.sleep(2.5); show(ask()[0])", replies)
    assert (attempt.ended, shown) == ("finished", [200])


def test_failures_that_are_slow_to_come_are_one_outage(episode, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2s")
    monkeypatch.setattr(outages, "_STILL_FAILING", 1)
    attempt, _ = episode("ask()", [Reply(status=504, delay=1.5)], time=20)
    assert "kept failing" in attempt.detail


def test_a_run_does_not_resume_on_another_server(episode, provider, monkeypatch):
    attempt, _ = episode("ask()", [Reply()], out="run")
    (attempt.path / "result.json").unlink()
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url.replace("127.0.0.1", "localhost"))
    with pytest.raises(proctor.ProctorError, match="Set OPENAI_BASE_URL as it was"):
        proctor.resume("run")


def test_pauses():
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=30), usegmt=True)
    assert 28 < pause_before_retry(1, {"retry-after": soon}) <= 30
    assert pause_before_retry(1, {"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert 1.5 <= pause_before_retry(3, {"retry-after": "later"}) <= 2
    assert pause_before_retry(50, {}) <= 30


def test_the_providers_word_on_a_bad_request_reaches_the_agent(episode):
    too_large = Reply("Request too large. Too long.", status=429, general=False)
    replies = [Reply(), *[Reply("No response 'r1'.", status=404)] * 2, too_large]  # a 404 gets a second try
    attempt, shown = episode("for _ in range(3): show(ask())", replies)
    assert ([status for status, _ in shown], attempt.ended) == ([200, 404, 429], "finished")
    assert "Too long." in shown[2][1]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(f"Incorrect API key provided: {KEY[:12]}***", status=401), "Check OPENAI_API_KEY"),
        (Reply("The model `toy` does not exist", status=404, general=True), "no model 'toy'"),
        (Reply("insufficient_quota", status=429), "insufficient_quota"),
    ],
)
def test_a_fault_that_cannot_pass_stops_the_run_at_once(home, task, provider, client, reply, cause):
    provider.script = [reply]
    agent = client("if ask()[0] != 200: time.sleep(60)")
    done = commands.proctor("run", task, "--agent", agent, *MODEL, "--seeds", 3, "--out", "run")
    assert (done.status, len(provider.requests)) == (2, 1)
    assert cause in done.err
    stopped = proctor.read_run("run").attempts
    assert [attempt.ended for attempt in stopped] == ["infrastructure", None, None]
    assert KEY[:12] not in (stopped[0].path / "events.jsonl").read_text() + done.err
    provider.script = [Reply()]
    assert proctor.resume("run").complete


def test_a_lasting_outage_is_resumed_and_its_spend_kept(episode, provider, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "1s")
    attempt, _ = episode(
        f"ask(); ask(); os.system({HAND_IN_SAMPLE!r})", [Reply(), Reply("Down.", status=503)], out="run"
    )
    assert (attempt.done, attempt.ended, attempt.cost) == (False, "infrastructure", pytest.approx(0.003))
    assert "503" in attempt.detail
    provider.script = [Reply()]
    (attempt,) = proctor.resume("run").attempts
    assert (attempt.score, attempt.tries, attempt.steps) == (SAMPLE_SCORE, 2, 2)
    assert (attempt.cost, len(proctor.read_calls(attempt))) == (pytest.approx(0.009), 4)


def test_time_that_runs_out_in_an_outage_is_not_the_agents_fault(episode, monkeypatch):
    stack, make_ready = ExitStack(), setup.make_all_ready
    monkeypatch.setenv("OPENAI_BASE_URL", stack.enter_context(Provider([])).env["OPENAI_BASE_URL"])

    def stop_the_server_after_the_check(*arguments, **options):
        stack.close()
        return make_ready(*arguments, **options)

    monkeypatch.setattr(setup, "make_all_ready", stop_the_server_after_the_check)
    with stack:
        attempt, _ = episode("ask()", [], time=4)
    assert (attempt.done, attempt.ended, attempt.cost) == (False, "infrastructure", 0)


RESUMABLE = f"""
turns = os.path.getsize("/tmp/turns") if os.path.exists("/tmp/turns") else 0
show([sys.argv[1:], turns, int(os.environ["TIME_LIMIT_SECS"]), int(os.environ["STEP_LIMIT"])])
if not turns:
    os.system({HAND_IN_SAMPLE!r}); time.sleep(2)
for _ in range(turns, 4):
    ask(max_tokens=1)
    with open("/tmp/turns", "a") as file: file.write(".")
show(json.load(send("/status"))["dollars_left"])
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_agent_that_can_resume_goes_on_with_what_is_left(home, task, provider, client, stop):
    provider.script = [Reply(), Reply(), Reply(delay=60), Reply()]
    agent = client(RESUMABLE, "resume = 'python /home/agent/main.py again'")
    limits = ("--budget", 1, "--steps", 10, "--time", 100)
    with commands.start_proctor("run", task, "--agent", agent, *MODEL, *limits, "--out", "run") as process:
        commands.wait_until(lambda: len(provider.requests) == 3)
        os.killpg(process.pid, stop)
        process.communicate()
    (attempt,) = proctor.resume("run").attempts
    started, dollars_left = map(eval, (attempt.path / "logs/console.log").read_text().splitlines())
    assert started[:2] == [["again"], 2]
    assert (started[2] <= 98, started[3] <= 8) == (True, True)
    assert len(provider.requests) == 5  # only the call that got no reply was made twice
    assert 0.012 < attempt.cost < 0.0121
    assert dollars_left == pytest.approx(1 - 4 * 0.003)
    assert (attempt.score, attempt.seconds > 2) == (SAMPLE_SCORE, True)
    assert [(each.path, each.score) for each in attempt.snapshots] == [("tries/1/snapshots/1.csv", SAMPLE_SCORE)]
    assert list((home / "unfinished").iterdir()) == []
