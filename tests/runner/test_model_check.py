"""The exchange that checks a run's models before any attempt, and `doctor --model`, against the strict mocks."""

import json
import socket
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

import proctor
from proctor.agents.agent import command_agent, load_agent
from proctor.core.config import RunConfig
from proctor.gateway.llm.conversion import translation
from proctor.records.model_checks import read_checks
from proctor.runner.model_check import ModelChecker
from proctor.runner.planner import model_access
from support import commands
from support.provider import FLAGSHIPS, KEY, READY, Provider, Reply

GPT = FLAGSHIPS["openai"]
CALL = """python -c "
import os, urllib.request as web
body = b'{\\"messages\\": [{\\"role\\": \\"user\\", \\"content\\": \\"Hello\\"}]}'
web.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body)"
"""
CHECK_COST = 2 * (READY.input * 2 + READY.output * 10) / 1e6
"""Of two answered requests, at $2 and $10 a million."""


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:

        def start(service=None, **options):
            server = stack.enter_context(Provider([Reply("Hi")], service, **options))
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield start


def check(model, agent="react", executor="local", **options):
    """Returns the corrected access and the warnings."""
    chosen = load_agent(agent) if agent else command_agent("true")
    access = model_access(chosen, RunConfig(model=model, **options))
    return ModelChecker().require(access, chosen.config.calls_tools, executor=executor)


def refusal(*arguments, **options):
    with pytest.raises(proctor.ProctorError) as raised:
        check(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize("effort", [None, "high"])
@pytest.mark.parametrize("service", FLAGSHIPS)
def test_each_flagship_calls_the_tool_and_takes_its_turn_back(serve, service, effort):
    server = serve(service)
    _, warnings = check(f"{service}/{FLAGSHIPS[service]}", reasoning_effort=effort)
    assert (warnings, server.violations, server.requests) == ([], [], [])
    assert [each.tools for each in server.checks] == [["report_ready"]] * 2
    assert "Noted." in server.checks[1].text
    assert "tool_choice" not in server.checks[0].body
    assert [each.effort for each in server.checks] == [effort] * 2


@pytest.mark.parametrize(
    ("service", "agent", "sent"),
    [("openai", None, "responses"), ("anthropic", "codex", "messages"), ("gemini", "claude-code", "chat")],
)
def test_it_goes_through_the_bridge_and_the_translator(serve, service, agent, sent):
    server = serve(service)
    access, warnings = check(f"{service}/{FLAGSHIPS[service]}", agent)
    assert (access.bridged, access.translated) == (agent is None, agent is not None)
    assert ([each.protocol for each in server.checks], warnings, server.violations) == ([sent] * 2, [], [])


def test_a_missing_translator_is_explained_by_the_api_that_the_model_lacks(serve, monkeypatch):
    serve("anthropic")
    monkeypatch.setitem(sys.modules, "litellm", None)
    monkeypatch.setattr(translation, "require_translator", translation.require_translator.__wrapped__)
    said = refusal("anthropic/toy", "codex")
    assert said.startswith("The agent speaks the responses API, which anthropic/toy does not.")
    assert said.endswith("pip install 'ml-proctor[translate]'")


def test_an_agent_that_speaks_geminis_api_is_checked_in_it(serve, tmp_path):
    server = serve("gemini")
    (tmp_path / "agent.toml").write_text("schema = 1\nname = 'a'\ncommand = 'true'\nprotocols = ['gemini']")
    assert check(f"gemini/{FLAGSHIPS['gemini']}", tmp_path)[1] == []
    assert ([each.protocol for each in server.checks], server.violations) == (["gemini"] * 2, [])


@pytest.mark.parametrize(("agent", "bridged"), [("react", False), (None, True)])
def test_a_deployment_with_any_name_is_found_to_need_responses(serve, agent, bridged):
    server = serve("azure", models={"prod": GPT})
    access, warnings = check("azure/prod", agent)
    assert (access.model.needs_responses, access.bridged, warnings) == (True, bridged, [])
    assert [each.protocol for each in server.checks] == ["chat", "responses", "responses"]


def test_a_proxy_that_has_only_chat_is_found_out(serve):
    serve().checked = lambda request: READY if request.protocol == "chat" else Reply("Not Found", status=404)
    access, warnings = check("openai/gpt-5.6", None)
    assert (access.model.needs_responses, access.bridged, warnings) == (False, False, [])
    assert "run with --translate" in refusal("openai/gpt-5.6", "codex")


@pytest.mark.parametrize("service", [each for each in FLAGSHIPS if each != "ollama"])
def test_a_wrong_key_names_its_variable_and_is_not_shown(serve, service, monkeypatch):
    serve(service)
    monkeypatch.setenv(f"{service.upper()}_API_KEY", "sk-wrong-key-9876543210")
    said = refusal(f"{service}/{FLAGSHIPS[service]}")
    assert f"{service.upper()}_API_KEY" in said
    assert "sk-wrong" not in said


@pytest.mark.parametrize("service", [each for each in FLAGSHIPS if each not in ("azure", "bedrock", "vertex")])
def test_a_misspelt_model_gets_the_close_name(serve, service):
    name = FLAGSHIPS[service]
    serve(service, models=[name])
    said = refusal(f"{service}/{name}x")
    assert f"no model '{name}x'" in said
    assert f"Did you mean '{name}'?" in said
    assert "--translate" not in said


def test_a_wrong_address_and_a_closed_port_name_the_variable(serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    said = refusal("openai/toy")
    assert "no chat API at OPENAI_BASE_URL" in said
    assert "need /v1 at the end" in said
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        assert "Start the server, or check OPENAI_BASE_URL" in refusal("openai/toy")
        (warning,) = check("openai/toy", executor="ray")[1]
    assert "may work on the nodes" in warning


@pytest.mark.parametrize("service", ["openai", "gemini", "vllm"])
def test_a_key_that_is_not_set_is_not_called_wrong(serve, service, monkeypatch):
    serve(service)
    monkeypatch.delenv(f"{service.upper()}_API_KEY")
    said = refusal(f"{service}/{FLAGSHIPS[service]}")
    assert "a request that has no key" in said
    assert said.endswith(f"Set {service.upper()}_API_KEY.")


@pytest.mark.parametrize(
    ("service", "advice"),
    [("ollama", "`ollama pull absent`"), ("azure", "name of your deployment"), ("vertex", "GOOGLE_CLOUD_LOCATION")],
)
def test_an_unknown_model_gets_its_providers_next_step(serve, service, advice):
    serve(service, models=[FLAGSHIPS[service]])
    assert advice in refusal(f"{service}/absent")


def test_a_proxy_of_vertex_that_needs_a_project_names_the_variable(serve, monkeypatch):
    monkeypatch.setenv("VERTEX_BASE_URL", serve("vertex").url)
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT", raising=False)
    assert "set GOOGLE_CLOUD_PROJECT" in refusal(f"vertex/{FLAGSHIPS['vertex']}")


@pytest.mark.parametrize(("name", "api"), [("text-embedding-3-small", "embeddings"), ("base", "completions")])
def test_a_model_that_holds_no_conversation_is_offered_as_an_extra_one(serve, name, api):
    serve().checked = lambda request: READY if request.protocol == api else Reply("Not a chat model", status=400)
    assert f"--extra-model ALIAS=openai/{name}" in refusal(f"openai/{name}")
    done = commands.proctor("doctor", "--model", f"openai/{name}")
    assert (done.status, f"answers in the {api} API" in done.out) == (0, True)
    assert done.out.endswith(f"--extra-model extra=openai/{name}\n")


def test_doctor_suggests_an_agent_without_tools_for_a_model_without_them(serve):
    serve().checked = lambda request: Reply("toy does not support tools", status=400) if request.tools else READY
    done = commands.proctor("doctor", "--model", "openai/toy")
    assert done.out.endswith("Try: proctor run quick --agent tree --model openai/toy --steps 20\n")


def test_an_effort_that_the_model_lacks_is_refused(serve):
    lacking = Reply("This model does not support effort level 'xhigh'. Supported levels: high, low.", status=400)
    serve().checked = lambda request: lacking if request.effort else READY
    said = refusal("anthropic/toy", reasoning_effort="xhigh")
    assert "Supported levels: high, low" in said
    assert "another --reasoning-effort" in said


def test_a_model_without_tools_is_refused_only_for_an_agent_that_needs_them(serve):
    serve().checked = lambda request: Reply("toy does not support tools", status=400) if request.tools else READY
    assert "takes no tools (status 400: toy does not support tools), and the agent needs" in refusal("openai/toy")
    assert check("openai/toy", "tree")[1] == check("openai/toy", "planner")[1] == []
    (warning,) = check("openai/toy", None)[1]
    assert "takes no tools" in warning


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply("I would rather talk."), "no valid tool call"),
        (Reply("Slow down", status=429, headers={"retry-after": "600"}), "busy or slow (status 429: Slow down)"),
        (Reply("Overloaded", status=529), "busy or slow"),
        (replace(READY, delay=600), "no reply at all"),
        (Reply(status=400, body={"detail": "Stream must be set to true"}), "takes only streams"),
        (Reply("Failed to parse tool call arguments as JSON", status=500), "no valid tool call"),
        (Reply("Not here.", refuses=True), "refused even the check"),
    ],
)
def test_what_may_still_work_is_a_prompt_warning(serve, monkeypatch, reply, words):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2")
    serve().checked, began = reply, time.monotonic()
    (warning,) = check("openai/toy")[1]
    assert words in warning
    assert time.monotonic() - began < 20


def test_extra_models_are_checked_as_what_they_are(serve):
    server = serve()
    wrong = Reply("This is not a chat model", status=400)
    server.checked = lambda request: wrong if request.name == "vectors" and request.protocol == "chat" else READY
    access, warnings = check("openai/toy", extra_models={"a": "openai/text-embedding-3-small", "b": "openai/vectors"})
    assert ([model.embeds_only for model in access.all], warnings) == ([False, True, True], [])
    assert {each.protocol for each in server.checks if "embedding" in each.name} == {"embeddings"}


@pytest.mark.parametrize("late", [replace(READY, delay=600), Reply("Slow down", status=429)])
@pytest.mark.parametrize("is_refused", [lambda request: request.tools, lambda request: request.protocol == "chat"])
def test_a_slow_or_busy_second_exchange_refuses_no_run(serve, monkeypatch, is_refused, late):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2")
    serve().checked = lambda request: Reply("Not supported", status=400) if is_refused(request) else late
    (warning,) = check("openai/toy", None)[1]
    assert "Not supported" in warning


@pytest.mark.parametrize("delay", [0, 600])
def test_ollamas_small_context_is_found(serve, monkeypatch, delay):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2")
    serve("ollama", context=4096).checked = replace(READY, delay=delay)
    assert "OLLAMA_CONTEXT_LENGTH" in refusal(f"ollama/{FLAGSHIPS['ollama']}")


def test_a_refused_run_has_status_2_and_leaves_no_folder(home, task, serve, tmp_path):
    serve().checked = Reply("Your credit balance is too low to access the Anthropic API.", status=400)
    done = commands.proctor("run", task, "--agent", "react", "--model", "anthropic/toy", "--out", tmp_path / "run")
    assert (done.status, (tmp_path / "run").exists()) == (2, False)
    assert "out of credit" in done.err


def test_its_cost_is_the_runs_and_no_attempts(home, task, serve, tmp_path):
    server = serve()
    options = {"command": CALL, "model": "openai/toy", "price": "2,10", "budget": CHECK_COST}
    run = proctor.run(task, **options, run_budget=CHECK_COST, out=tmp_path / "run")
    assert (run.complete, server.requests, len(server.checks)) == (False, [], 2)
    assert not proctor.resume(run).complete
    (attempt,) = proctor.resume(run, run_budget=1).attempts
    assert (attempt.steps, attempt.cost) == (1, pytest.approx(0.003))
    assert [each.cost for each in read_checks(run.path)] == pytest.approx([CHECK_COST] * 2)
    proctor.resume(run)
    assert proctor.verify(run, replay=True).verdict == "verified"
    assert len(server.checks) == 4
    file = run.path / "checks.json"
    file.write_text(file.read_text().replace('"input": 20', '"input": 2'))
    assert proctor.verify(run).verdict == "failed"


def test_merged_shards_keep_their_checks(home, task, serve, tmp_path):
    serve()
    options = {"command": "true", "model": "openai/toy", "price": "2,10", "seeds": 2}
    shards = [proctor.run(task, **options, shard=f"{n}/2", out=tmp_path / f"shard{n}") for n in (1, 2)]
    merged = proctor.merge(shards, out=tmp_path / "whole")
    assert [each.cost for each in read_checks(merged.path)] == pytest.approx([CHECK_COST] * 2)
    assert proctor.verify(merged).verdict == "verified"


def test_an_experiment_checks_each_model_once_before_any_cell(home, task, serve, tmp_path):
    server, file, out = serve(models=["a", "b"]), tmp_path / "experiment.toml", tmp_path / "out"
    keys = f"schema = 1\ntasks = '{task}'\ncommand = 'true'\nprice = '2,10'\ntime = ['1m', '2m']\n"
    file.write_text(f"{keys}model = ['openai/a', 'openai/c']")
    proctor.experiment(file, out=out, dry_run=True)
    assert server.checks == []
    with pytest.raises(proctor.ProctorError, match="no model 'c'"):
        proctor.experiment(file, out=out)
    assert not out.exists()
    server.checks.clear()
    file.write_text(f"{keys}model = ['openai/a', 'openai/b']")
    assert proctor.experiment(file, out=out).cost == pytest.approx(2 * CHECK_COST)
    assert [each.name for each in server.checks] == ["a", "a", "b", "b"]


def test_doctor_says_what_it_found(serve):
    serve("azure", models={"prod": GPT, "gpt-5.2": "gpt-5.2"})
    done = commands.proctor("doctor", "--model", "azure/prod", "--agent", "aide", "--reasoning-effort", "low", "--json")
    found = {each["name"]: each["status"] for each in done.json["checks"]}
    assert (done.status, done.json["passed"]) == (0, True)
    assert found == dict.fromkeys(["server", "model", "apis", "bridge", "tools", "reasoning", "cost"], "ok") | {
        "price": "warning"
    }
    assert KEY not in json.dumps(done.json)
    assert "does not reason unless given an effort" in commands.proctor("doctor", "--model", "azure/gpt-5.2").out
    failed = commands.proctor("doctor", "--model", "azure/absent")
    assert (failed.status, "no model 'absent'" in failed.out) == (1, True)
    assert commands.proctor("doctor", "--agent", "react").status == 2
