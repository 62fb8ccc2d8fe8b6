"""Every built-in agent on every provider's flagship, in a real sandbox, against that provider's strict mock.

Choose cells with -k, as in `pytest -m matrix -k "codex and gemini"`.
"""

from pathlib import Path

import pytest
from matrix import manual
from matrix.cell import Cell, last_words, logs
from matrix.scripts import REMEMBERED, SUMMARY, script_for, shortest_script
from scaffolds.episodes import console, line_task

import proctor
from proctor.records.plan import Plan
from support import commands
from support.provider import FLAGSHIPS

pytestmark = [pytest.mark.matrix, pytest.mark.usefixtures("home")]


@pytest.fixture
def start(monkeypatch, request):
    def make(agent, service, script):
        cell = Cell(agent, service, script)
        cell.provider.__enter__()
        request.addfinalizer(cell.provider.__exit__)
        for name, value in cell.provider.env.items():
            monkeypatch.setenv(name, value)
        return cell

    return make


@pytest.mark.parametrize("service", FLAGSHIPS)
@pytest.mark.parametrize("agent", manual.AGENTS)
def test_cell(start, tmp_path, agent, service):
    marker = commands.unique_seconds()
    cell = start(agent, service, script := script_for(agent, f"sleep {marker}"))
    provider = cell.provider
    cell.run_until(line_task(tmp_path / "line"), marker)
    (attempt,) = proctor.resume("run").attempts
    calls = list(proctor.read_calls(attempt.path))
    log = last_words(console(attempt))

    is_refused_once = agent == "claude-code" and service in ("anthropic", "bedrock")
    if is_refused_once:
        cell.assert_only_dropped_thinking_after_its_summary()
    else:
        cell.assert_kept_the_rules()
    assert (attempt.tries, attempt.status) == (2, "scored"), log
    for kind in ("input", "output"):
        assert sum(getattr(call.tokens, kind) for call in calls) == provider.total(kind)

    # It was resumed with what it knew.
    resumed = cell.answered[script.stop + 1]
    assert REMEMBERED in resumed.text
    assert "Your task: A toy" in resumed.text
    if agent not in ("planner", "tree", "aide"):  # these hold no conversation
        for count, request in enumerate(cell.answered[: script.stop + 3]):
            expected = [each.number for each in cell.answered[:count]]
            if agent in ("mini-swe-agent", "openhands") and count > script.stop:
                del expected[script.stop]  # they save a turn only with its result
            assert [turn.number for turn, _ in provider.returned(request)] == expected

    # Its context filled up. Ollama would cut the prompt without a word, so the gateway only has it rendered.
    failed = [call for call in calls if call.error]
    assert failed
    assert len(failed) == len(provider.overflows) + len(provider.violations), [call.error for call in failed]
    assert service != "ollama" or {request.path for request in provider.overflows} == {"/api/chat"}
    if script.goes_on:
        assert (attempt.ended, attempt.score, len(cell.answered)) == ("finished", 0, len(script.replies)), log
        assert not script.summary_request or SUMMARY in cell.answered[-2].text
    else:
        assert (attempt.ended, attempt.score, failed) == ("agent_error", 1, calls[-1:]), log
        assert "The prompt is too long" in " ".join(log.split())

    manual.check_cell(agent, service, outcome(provider, calls) + " †" * (not script.goes_on) + " ‡" * is_refused_once)


def outcome(provider, calls):
    """Says in which API the provider got the calls, and how the run is marked."""
    models = Plan.model_validate_json(Path("run/plan.json").read_text()).models
    (spoken,), (received,) = {call.api for call in calls}, {request.protocol for request in provider.requests}
    way = "translated" if models.translated else "bridged" if models.bridged else "direct"
    assert (way == "direct") == (spoken == received)
    return way


@pytest.mark.parametrize(
    ("agent", "service"),
    [
        ("react", "openai"),
        ("planner", "gemini"),
        ("tree", "bedrock"),
        ("aide", "azure"),
        ("claude-code", "openai"),
        ("codex", "anthropic"),
        ("mini-swe-agent", "openrouter"),
        ("openhands", "anthropic"),
    ],
)
def test_the_provider_gets_the_runs_reasoning_effort(start, tmp_path, agent, service):
    cell = start(agent, service, shortest_script(agent))
    done = commands.proctor(*cell.command(line_task(tmp_path / "line")), "--reasoning-effort=low", "--json")
    cell.assert_kept_the_rules()
    assert done.status == 0, done.err
    assert [(each["ended"], each["score"]) for each in done.json["attempts"]] == [("finished", 0)], logs()
    assert [request.effort for request in cell.provider.requests] == ["low"] * len(cell.script.replies)
