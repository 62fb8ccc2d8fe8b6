"""Five real agents, each in a real sandbox against the scripted provider. tests/matrix has every provider."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from matrix.cell import Cell, last_words
from matrix.scripts import LONG, farewell, hand_in, review, script_for, shell

from proctor.agents.agent import load_agent
from proctor.agents.installation import ensure_agent_environment
from support import commands
from support.provider import Provider, Reply
from support.tasks import write_task

pytestmark = [pytest.mark.presets, pytest.mark.usefixtures("home")]

PRICE_IN, PRICE_OUT = 2, 10
PRICE = f"{PRICE_IN},{PRICE_OUT}"
PRESETS = ["aide", "claude-code", "codex", "mini-swe-agent", "openhands"]
PROVIDERS = {"chat": "openai", "messages": "anthropic"}

# y = 2x, so a line fits exactly, and the score is the offset. lightgbm is in no agent's own environment.
TRAIN = """\
import sys
import lightgbm
import pandas as pd
from sklearn.linear_model import LinearRegression
train, test = pd.read_csv("/home/data/train.csv"), pd.read_csv("/home/data/test.csv")
test["y"] = LinearRegression().fit(train[["x"]], train["y"]).predict(test[["x"]]) + {offset}
test[["id", "y"]].to_csv("{target}", index=False)
print("trained in", sys.prefix)
"""
TRAINED = "trained in /opt/environment"
SUBMISSION = "/home/submission/submission.csv"
WRITE_SCRIPT = f"cat > train.py <<'END'\n{TRAIN.format(offset=0, target=SUBMISSION)}END"
# As Debian's /etc/profile does, this takes the task's environment off PATH.
IN_LOGIN_SHELL = """env PATH=/usr/bin:/bin bash -lc 'python -c "import sys; print(\\"login\\", sys.prefix)"'"""
WATCH = """\
import os, socket, subprocess, sys, threading
server, asked = socket.create_server(("127.0.0.1", 5999)), []
def note():
    while True:
        with server.accept()[0] as client:
            asked.append(client.recv(80))
threading.Thread(target=note, daemon=True).start()
proxy = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], "http://127.0.0.1:5999") | {"NO_PROXY": "localhost"}
status = subprocess.call(sys.argv[1:], env=os.environ | proxy)
print("\\nasked for:", asked)
sys.exit(status)
"""


@pytest.fixture
def task(tmp_path):
    files = {
        "public/train.csv": "x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(10, 30)),
        "public/test.csv": "id,x\n1,0.5\n2,1\n3,1.5\n4,2\n",
    }
    return write_task(tmp_path / "line", files=files)


def solution(
    offset,
    target="./working/submission.csv",
):
    return Reply(f"A line, moved by {offset}.\n```python\n{TRAIN.format(offset=offset, target=target)}\n```")


def following(replies):
    """A script whose replies may depend on the request."""
    return lambda request: reply(request) if callable(reply := replies[request.number]) else reply


def arguments(task, agent, model, *more):
    return ["run", task, "--agent", agent, "--model", model, "--price", PRICE, "--time", "5m", "--out", "run", *more]


def only_attempt(done):
    assert done.status == 0, done.err
    (attempt,) = done.json["attempts"]
    return attempt


def assert_solved(attempt, provider, score=0):
    assert (attempt["ended"], attempt["status"]) == ("finished", "scored"), commands.console_log(attempt)[-3000:]
    assert attempt["score"] == pytest.approx(score, abs=1e-6)
    tokens = (provider.total("input"), provider.total("output"))
    assert (attempt["tokens"]["input"], attempt["tokens"]["output"]) == tokens
    assert attempt["cost"] == pytest.approx((tokens[0] * PRICE_IN + tokens[1] * PRICE_OUT) / 1e6)
    assert attempt["steps"] == len(provider.billed)
    assert provider.violations == []


@pytest.mark.parametrize(
    ("agent", "model", "protocol"),
    [
        ("codex", "openai/scripted", "responses"),
        ("claude-code", "anthropic/claude-sonnet-4-5", "messages"),
        ("mini-swe-agent", "openai/scripted", "chat"),
        ("openhands", "openai/gpt-5", "responses"),
        ("openhands", "anthropic/claude-sonnet-4-5", "messages"),
    ],
)
def test_an_agent_trains_a_model_in_the_tasks_environment(task, agent, model, protocol):
    steps = [WRITE_SCRIPT, f"python train.py && {IN_LOGIN_SHELL}"]
    with Provider(following([*(shell(agent, step) for step in steps), farewell(agent)])) as provider:
        attempt = only_attempt(commands.proctor(*arguments(task, agent, model, "--json"), env=provider.env))
    assert_solved(attempt, provider)
    assert {(each.protocol, each.body["model"]) for each in provider.requests} == {(protocol, model.split("/")[1])}
    assert "Your task: A toy" in provider.requests[0].text
    assert TRAINED in provider.requests[-1].text
    assert "login /opt/environment" in provider.requests[-1].text
    assert (Path(attempt["path"]) / "code/train.py").is_file()


def test_claude_code_asks_the_second_model_in_haikus_place(task):
    errand = {"description": "Look", "prompt": "Look around.", "model": "haiku", "run_in_background": False}
    train = shell("claude-code", f"{WRITE_SCRIPT}\npython train.py")
    options = ["--second-model", "anthropic/small", "--second-price", PRICE, "--json"]
    with Provider(
        following([Reply(calls=[("Agent", errand)]), Reply("Two tables."), train, Reply("Done.")])
    ) as provider:
        done = commands.proctor(*arguments(task, "claude-code", "anthropic/large", *options), env=provider.env)
    assert_solved(only_attempt(done), provider)
    assert [each.body["model"] for each in provider.requests] == ["large", "small", "large", "large"]
    assert not {"WebSearch", "WebFetch"} & {tool["name"] for tool in provider.requests[0].body["tools"]}


def test_openhands_condenses_its_history_with_the_second_model(task):
    def answer(request):
        if request.body["model"] == "small":
            return Reply("So far it has only counted.")
        if "So far it has only counted." in request.text:
            return farewell("openhands")
        return Reply(calls=[("think", {"thought": f"Thought {request.number}."})])

    options = ["--second-model", "openai/small", "--second-price", PRICE, "--steps", 200, "--json"]
    with Provider(answer) as provider:
        done = commands.proctor(*arguments(task, "openhands", "openai/large", *options), env=provider.env)
    assert only_attempt(done)["ended"] == "finished"
    assert [each.body["model"] for each in provider.requests[-3:]] == ["large", "small", "large"]


@pytest.mark.parametrize("name", PRESETS)
def test_an_agent_fetches_nothing(task, tmp_path, name):
    """A listener in the sandbox poses as a proxy, and notes whatever would have left."""
    agent = load_agent(name)
    folder = shutil.copytree(agent.folder, tmp_path / "watched")
    (folder / "watch.py").write_text(WATCH)
    config = (folder / "agent.toml").read_text()
    (folder / "agent.toml").write_text(re.sub(r"(?m)^(command = .)", r"\1python /home/agent/watch.py ", config))
    script = [solution(0), review(0.0)] if name == "aide" else [farewell(name)]
    model = "anthropic/claude-sonnet-4-5" if name == "claude-code" else "openai/gpt-5.5"
    with Provider(following(script)) as provider:
        words = arguments(task, folder, model, "--env", "AIDE_OPTIONS=agent.steps=1", "--json")
        attempt = only_attempt(commands.proctor(*words, env=provider.env))
    assert (attempt["ended"], attempt["steps"]) == ("finished", len(script))
    assert commands.console_log(attempt).splitlines()[-1] == "asked for: []"


@pytest.mark.parametrize("agent", ["mini-swe-agent", "openhands"])
@pytest.mark.parametrize(
    ("model", "protocol"),
    [("openrouter/openai/gpt-6.2-astra", "chat"), ("vertex/claude-fable-5-2@default", "messages")],
)
def test_litellm_is_not_misled_by_a_models_name(task, agent, model, protocol):
    with Provider(following([shell(agent, hand_in(0)), farewell(agent)]), model.partition("/")[0]) as provider:
        attempt = only_attempt(commands.proctor(*arguments(task, agent, model, "--json"), env=provider.env))
    assert_solved(attempt, provider)
    last = provider.requests[-1]
    assert (last.protocol, len(provider.returned(last)), provider.changed_turns()) == (protocol, 1, [])
    assert protocol != "messages" or last.body["max_tokens"] >= 16_000


def test_minis_own_reasoning_effort_reaches_a_model_that_needs_responses(task):
    agent, option = "mini-swe-agent", "--env=MINI_OPTIONS=-c model.model_kwargs.reasoning_effort=high"
    with Provider(following([shell(agent, hand_in(0)), farewell(agent)]), "openai") as provider:
        done = commands.proctor(*arguments(task, agent, "openai/gpt-6.2-astra", option, "--json"), env=provider.env)
    assert_solved(only_attempt(done), provider)
    assert [(each.protocol, each.effort) for each in provider.requests] == [("responses", "high")] * 2


@pytest.mark.parametrize("name", PRESETS)
def test_a_model_that_refuses_ends_the_attempt_with_that_cause(task, name):
    with Provider([Reply("This is AI research.", refuses=True)], "anthropic") as provider:
        done = commands.proctor(*arguments(task, name, "anthropic/claude-fable-5-2", "--json"), env=provider.env)
    attempt = only_attempt(done)
    assert attempt["ended"] == "refused", commands.console_log(attempt)[-2000:]
    assert "This is AI research." in attempt["detail"]
    assert len(provider.requests) <= 8


@pytest.mark.parametrize("service", ["anthropic", "gemini", "openai"])
def test_codex_drops_its_oldest_turns_until_a_summary_of_the_rest_fits(task, service):
    texts = [f"Opening words.\n{LONG}{LONG[: len(LONG) // 2]}", LONG * 2]
    steps = [shell("codex", hand_in(1), text=text) for text in texts]
    steps += [shell("codex", hand_in(0)), farewell("codex")]
    cell = Cell("codex", service, replace(script_for("codex", "true"), replies=steps))
    with cell.provider as provider:
        attempt = only_attempt(commands.proctor(*cell.command(task), "--json", env=provider.env))
    assert (attempt["ended"], attempt["score"]) == ("finished", 0), last_words(commands.console_log(attempt))
    summarised = provider.requests[2]
    assert (cell.script.summary_request in summarised.text, "Opening words." in summarised.text) == (True, False)
    # Claude refuses thinking once what came before it is gone, and the gateway then asks it to drop that.
    assert {each.rule.name for each in provider.violations} <= {"thinking_is_bound"}


def test_codex_gives_up_on_a_context_that_stays_full(task):
    with Provider([farewell("codex")], "openai", context=500) as provider:
        done = commands.proctor(*arguments(task, "codex", "openai/gpt-6.2-astra", "--json"), env=provider.env)
    attempt = only_attempt(done)
    assert attempt["ended"] == "agent_error"
    assert "ran out of room" in commands.console_log(attempt)
    assert 1 < len(provider.overflows) < 20


@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_aide_hands_in_its_best_solution_and_not_its_last(task, protocol):
    script = [solution(3), review(3.0), solution(1), review(1.0), solution(2), review(2.0, lower_is_better=False)]
    first, second = (f"{PROVIDERS[protocol]}/{name}" for name in ("gpt-coder", "reviewer"))
    options = ["--second-model", second, "--second-price", PRICE, "--json"]
    options += ["--env", "AIDE_OPTIONS=agent.steps=3 agent.search.num_drafts=2"]
    with Provider(script) as provider:
        attempt = only_attempt(commands.proctor(*arguments(task, "aide", first, *options), env=provider.env))
    assert_solved(attempt, provider, score=1)
    asked = [(each.protocol, each.body["model"]) for each in provider.requests]
    assert asked == [(protocol, "gpt-coder"), (protocol, "reviewer")] * 3
    assert "Your task: A toy" in provider.requests[0].text
    assert TRAINED in provider.requests[1].text
    assert "+ 1" in (Path(attempt["path"]) / "code/solution.py").read_text()


def test_aide_keeps_its_best_through_bad_solutions_and_replies_until_it_is_ended(task):
    script = [
        *(solution(1), review(1.0)),
        *(solution(0, target="./elsewhere.csv"), review(0.5)),
        *(solution(4, target=SUBMISSION), review(0.25)),
        *(solution(5), Reply("A review without the tool call.")),
        solution(6),
    ]
    options = ["--steps", len(script), "--env", "AIDE_OPTIONS=agent.search.num_drafts=1", "--json"]
    with Provider(script) as provider:
        done = commands.proctor(*arguments(task, "aide", "openai/scripted", *options), env=provider.env)
    attempt = only_attempt(done)
    assert (attempt["ended"], attempt["score"], attempt["steps"]) == ("steps", pytest.approx(1), len(script))
    assert "cannot be handed in" in provider.requests[3].text
    journal = json.loads((Path(attempt["path"]) / "logs/aide/journal.json").read_text())
    assert [node["exc_type"] for node in journal["nodes"]] == [None, "InvalidSubmission", "PermissionError"]


@pytest.mark.parametrize("name", PRESETS)
def test_no_data_set_is_installed_with_an_agent(name):
    agent = load_agent(name)
    folder = ensure_agent_environment(name, agent.folder, agent.config.install).folder
    tables = [path for path in folder.rglob("*") if path.suffix in (".csv", ".tsv", ".arff", ".parquet")]
    # numpy's tests compare against tables of numbers, and binaryornot lists file types.
    assert [path for path in tables if not {"numpy", "binaryornot"} & set(path.parts)] == []
