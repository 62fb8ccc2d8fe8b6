"""proctor_agent, and what all the scaffolds get from it."""

import shlex
import time

import pytest
from scaffolds.episodes import PROVIDERS, TRAIN, call, console

from support import commands
from support.paths import ROOT
from support.provider import Provider, Reply


@pytest.mark.parametrize("agent", ["react", "tree", "planner"])
def test_a_refusal_that_persists_ends_the_agent_with_its_cause(episode, agent):
    made = episode(agent, [Reply("The prompt was flagged.", status=400)])
    attempt = made.run()
    assert (attempt.ended, len(made.requests)) == ("agent_error", 1)
    assert "The prompt was flagged." in console(attempt)
    assert "Traceback" not in console(attempt)


@pytest.mark.parametrize(("agent", "has_them"), [("react", True), ("tree", False), ("planner", False)])
def test_a_prompt_offers_research_tools_only_if_the_scaffold_has_them(episode, agent, has_them):
    made = episode(agent, [Reply("Hm.")])
    made.run(tools=["papers"], steps=1)
    assert ("You may call each research tool" in made.requests[0].text) == has_them
    assert "There is no network" in made.requests[0].text


def test_a_wrong_setting_is_named_before_any_call(episode):
    made = episode("tree", [Reply()])
    attempt = made.run(DEBUG_PROBABILITY="1.5")
    assert (attempt.ended, made.requests) == ("agent_error", [])
    assert "DEBUG_PROBABILITY is '1.5', but must be a number from 0 to 1" in console(attempt)


def test_the_agent_in_the_manual_works(episode, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    section = (ROOT / "docs/built-in-agents.md").read_text().split("### The agent kit\n")[1]
    (folder / "main.py").write_text(section.split("```python\n")[1].split("```")[0])
    config = 'schema = 1\nname = "mine"\ncommand = "python /home/agent/main.py"\n'
    (folder / "agent.toml").write_text(f'{config}kit = true\nprotocols = ["chat", "messages"]\n')
    made = episode(folder, [call("shell", command=f"python -c {shlex.quote(TRAIN)}"), Reply("Done.")], "anthropic")
    made.assert_solved_and_metered(made.run())


def model_on(kit, provider, kind, monkeypatch):
    for name, value in {**provider.env, "PROCTOR_PROVIDER": kind, "PROCTOR_MODEL": "big"}.items():
        monkeypatch.setenv(name, value)
    return kit.Model()


@pytest.mark.parametrize("kind", PROVIDERS)
def test_cut_and_failed_replies_are_tried_again_but_not_for_ever(kit, kind, monkeypatch):
    script = [Reply("Cut.", cut=True), Reply(status=502), Reply("Hello.", cached=400), Reply("Down.", status=503)]
    with Provider(script) as provider:
        model = model_on(kit, provider, kind, monkeypatch)
        reply = model.ask("Be brief.", "Hello?")
        assert (reply.text, reply.tokens, len(provider.requests)) == ("Hello.", 1100, 3)
        with pytest.raises(kit.ModelError, match=r"failed 5 times.*503.*Down"):
            model.ask("Be brief.", "Hello?")


def test_a_command_keeps_both_ends_of_a_long_output(kit):
    finished = kit.run_command("echo first; yes ééé | head -n 2000000; echo last >&2; exit 4", timeout=60, limit=100)
    assert finished.exit_code == 4
    assert (finished.output[:6], finished.output[-5:]) == ("first\n", "last\n")
    assert "left out" in finished.output
    assert "\ufffd" not in finished.output
    assert len(finished.output) < 150


def test_a_timeout_kills_a_command_and_its_children(kit):
    marker = commands.unique_seconds()
    finished = kit.run_command(f"sleep {marker} & yes", timeout=0.3, limit=10)
    assert finished.exit_code is None
    commands.wait_until(lambda: not commands.processes_with(marker), 10)


def test_a_child_that_holds_the_output_open_is_not_waited_for(kit):
    started = time.monotonic()
    finished = kit.run_command("sleep 5 & echo done", timeout=60)
    assert (finished.output, finished.exit_code) == ("done\n", 0)
    assert time.monotonic() - started < 4


def test_a_save_that_fails_leaves_the_old_state(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS_DIR", str(tmp_path))
    assert kit.load_state() == {}
    kit.save_state({"turn": 1})
    with pytest.raises(TypeError):
        kit.save_state({"turn": object()})
    assert kit.load_state() == {"turn": 1}
