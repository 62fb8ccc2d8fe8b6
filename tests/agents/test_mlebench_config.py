"""Reading agent folders in MLE-bench's layout. Nothing here needs Docker."""

import subprocess
from pathlib import Path

import pytest

import proctor
from proctor.agents.agent import load_agent

CONFIG = """\
numbers:
  turns: &turns 12
defaults: &defaults
  start: scout/start.sh
  dockerfile: scout/Dockerfile
  kwargs_type: omegaconf
  env_vars: &variables {TIME_LIMIT_SECS: 600, STEP_LIMIT: *turns, LOUD: true}
scout:
  <<: *defaults
  kwargs: {plan.model: gpt-4o, review.model: claude-3, turns: *turns, copy: false, odd: "it's $(id) `id`"}
  env_vars:
    <<: *variables
    OPENAI_API_KEY: ${{ secrets.MY_KEY }}
scout/flags:
  <<: *defaults
  kwargs_type: argparse
  kwargs: {max-turns: *turns, note: two words, sizes: [1, 2], token: "${{secrets.HUB}}"}
  env_vars:
    HUB_TOKEN: ${{ secrets.HUB }}
"""
PLAIN = "scout: {start: scout/start.sh, dockerfile: scout/Dockerfile, %s}"


def write_agent(config=CONFIG, folder="checkout/agents/scout"):
    (folder := Path(folder)).mkdir(parents=True)
    (folder / "config.yaml").write_text(config)
    (folder / "Dockerfile").write_text("FROM scratch\n")
    return folder


def arguments_of(agent, **variables):
    """As a real shell passes them."""
    command = agent.config.command.replace("bash /home/agent/start.sh", "/usr/bin/printf '%s\\n'")
    return subprocess.run(["/bin/sh", "-c", command], env=variables, capture_output=True, text=True).stdout.splitlines()


def test_anchors_are_followed_and_kwargs_reach_the_script_as_written():
    agent = load_agent(write_agent())
    assert arguments_of(agent) == [
        "plan.model=gpt-4o",
        "review.model=claude-3",
        "turns=12",
        "copy=False",
        "odd=it's $(id) `id`",
    ]
    assert agent.config.env == {"TIME_LIMIT_SECS": "600", "STEP_LIMIT": "12", "LOUD": "True"}
    assert (agent.config.protocols, agent.foreign.secrets) == (["chat", "messages"], [])


def test_argparse_kwargs_are_flags_and_a_secret_is_left_to_the_sandbox(monkeypatch):
    monkeypatch.setenv("HUB", "of-the-host")
    agent = load_agent(write_agent(), "scout/flags")
    flags = ["--max-turns", "12", "--note", "two words", "--sizes", "[1, 2]", "--token", "a b"]
    assert arguments_of(agent, HUB="a b") == flags
    assert "of-the-host" not in repr(agent)


@pytest.mark.parametrize(
    ("name", "agent_id"),
    [
        ("checkout/agents/scout:scout/flags", None),
        ("checkout/agents/scout", "scout/flags"),
        ("checkout/agents", "scout/flags"),
        ("checkout", "scout/flags"),
    ],
)
def test_each_way_to_name_an_id(name, agent_id):
    folder = write_agent()
    agent = load_agent(name, agent_id)
    assert (agent.config.name, agent.foreign.id, agent.folder) == ("scout-flags", "scout/flags", folder.resolve())


def test_a_renamed_folder_still_finds_its_dockerfile():
    folder = write_agent(PLAIN % "", "renamed")
    assert load_agent(folder).foreign.dockerfile == folder.resolve() / "Dockerfile"


def test_an_agent_toml_wins_over_a_config_of_the_agents_own():
    folder = write_agent("learning_rate: 0.1")
    (folder / "agent.toml").write_text('schema = 1\nname = "mine"\ncommand = "true"')
    assert load_agent(folder).foreign is None


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (PLAIN % "privileged: true", "privileged container, from which it could reach the host"),
        (PLAIN % "kwargs: {a: 1}", "no kwargs_type"),
        (PLAIN % "kwargs_type: hydra", "kwargs_type: Input should be 'argparse' or 'omegaconf'"),
        (PLAIN % "env_vars: {'A;B': 1}", "env_vars.A;B"),
        (PLAIN % 'env_vars: {A: "\\0"}', "has mistakes"),
        ("scout: {start: a, dockerfile: ../scout/Dockerfile}", "not in that folder"),
        ("scout: {start: a}", "dockerfile: missing"),
        ("scout: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("scout: [", "not valid YAML"),
        ("", "names no MLE-bench agent"),
        (CONFIG.replace("\nscout:", "\nother:"), "several agents. Choose one with --agent-id: other, scout/flags."),
    ],
)
def test_a_config_that_cannot_run_is_refused_with_its_cause(config, cause):
    with pytest.raises(proctor.ProctorError, match=cause):
        load_agent(write_agent(config))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "add --model openai/gpt-4o --second-model anthropic/claude-3"),
        ({"agent_id": "scout/flags"}, "asks for HUB, and no secret enters a sandbox unasked"),
        ({"agent_id": "scout/flag"}, "Did you mean 'scout/flags'"),
        ({"agent": None, "agent_id": "nobody"}, "is in no config.yaml under"),
        ({"agent": "checkout"}, "holds agents for MLE-bench"),
        ({"agent": "automl", "agent_id": "scout"}, "'automl' is not a folder"),
        ({"sandbox": "none"}, "Leave out --sandbox"),
        ({"environment": "standard"}, "Leave out --environment"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_anything_is_built(task, monkeypatch, options, cause):
    monkeypatch.setenv("HUB", "of-the-host")
    with pytest.raises(proctor.ProctorError, match=cause):
        proctor.run(task, **{"agent": write_agent(), "out": "run", **options})
    assert not Path("run").exists()
