"""A real model server, at the address in PROCTOR_TEST_SERVER. docs/models.md says how to start one."""

import json
import os
from pathlib import Path

import pytest

import proctor
from support import commands

pytestmark = [pytest.mark.local_model, pytest.mark.usefixtures("home")]

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
REQUESTS = {
    "chat": ("chat/completions", {"messages": QUESTION, "max_tokens": 12, "stream_options": {"include_usage": True}}),
    "responses": ("responses", {"input": QUESTION, "max_output_tokens": 16}),
    "messages": ("messages", {"messages": QUESTION, "max_tokens": 12}),
}


@pytest.fixture
def run(task):
    address = os.environ.get("PROCTOR_TEST_SERVER", "").rstrip("/")
    if not address:
        pytest.fail("Start a server as docs/models.md says, and set PROCTOR_TEST_SERVER.", pytrace=False)
    env = {"OPENAI_BASE_URL": f"{address}/v1", "ANTHROPIC_BASE_URL": address}
    env |= {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}

    def run(provider, *options):
        model = ("--model", f"{provider}/{MODEL}", "--price", "1,10")
        done = commands.proctor("run", task, *model, *options, "--json", env=env)
        assert done.status == 0, done.err
        (attempt,) = done.json["attempts"]
        return attempt, proctor.read_calls(attempt["path"])

    return run


def tokens_in(api, received):
    """The counts in the bytes that the agent received, read without the gateway's code."""
    usage = {}
    for line in received.splitlines():
        if line.startswith(("{", "data: {")):
            event = json.loads(line.removeprefix("data: "))
            usage |= (event.get("response") or event.get("message") or event).get("usage") or {}
    if api == "messages":
        cached = usage.get("cache_read_input_tokens", 0)
        return usage["input_tokens"] + cached, cached, usage["output_tokens"]
    into, out_of = ("prompt_tokens", "completion_tokens") if api == "chat" else ("input_tokens", "output_tokens")
    return usage[into], usage.get(f"{into}_details", {}).get("cached_tokens", 0), usage[out_of]


@pytest.mark.parametrize(
    ("api", "provider", "options"),
    [
        ("chat", "openai", ()),
        ("responses", "openai", ()),
        ("messages", "anthropic", ()),
        ("messages", "openai", ("--translate",)),
        ("responses", "anthropic", ("--translate",)),
    ],
    ids=["chat", "responses", "messages", "messages to chat", "responses to messages"],
)
def test_each_api_passes_and_is_metered_as_the_server_reports(run, api, provider, options):
    path, fields = REQUESTS[api]
    bodies = [json.dumps({"model": "any", **fields, "temperature": 0, "stream": stream}) for stream in (False, True)]
    agent = " && ".join(
        f"curl -sSf $OPENAI_BASE_URL/{path} -d '{body}' -o /home/logs/{number}" for number, body in enumerate(bodies)
    )
    attempt, calls = run(provider, "--command", agent, *options)
    assert attempt["ended"] == "finished", commands.console_log(attempt)
    reported = [tokens_in(api, Path(attempt["path"], "logs", str(number)).read_text()) for number in (0, 1)]
    print(f"{api} on {provider}: input, cached and output tokens {reported}")
    assert [(call.tokens.input, call.tokens.cached, call.tokens.output) for call in calls] == reported
    assert [(call.estimated, call.stream is not None) for call in calls] == [(False, False), (False, True)]
    assert all("Paris" in json.dumps(call.reply) for call in calls)
    assert attempt["cost"] == pytest.approx(sum(given + 10 * output for given, _, output in reported) / 1e6)


def test_react_runs_to_its_step_limit(run):
    """The model is too weak to solve a task, so this asks only for a sound episode and a whole record."""
    attempt, calls = run("openai", "--agent", "react", "--steps", 3, "--time", "10m")
    for call in calls:
        print(call.tokens, call.reply["choices"][0]["message"])
    print(f"ended {attempt['ended']} after {attempt['seconds']} s, submission {attempt['status']}")
    assert attempt["ended"] in ("steps", "finished"), commands.console_log(attempt)
    assert attempt["steps"] == len(calls) == 3
    assert attempt["tokens"]["input"] == sum(call.reply["usage"]["prompt_tokens"] for call in calls)
    assert attempt["tokens"]["output"] == sum(call.reply["usage"]["completion_tokens"] for call in calls) > 0
