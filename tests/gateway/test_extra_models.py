"""--extra-model and --reasoning-effort, from the command line to the reports."""

import json
import shutil
from pathlib import Path

import pytest

import proctor
from support import commands
from support.provider import KEY, Provider, Reply

ASK_EACH = """
for name in ("any", "critic", "small", "openai/small", "helper", "second"):
    show(json.loads(ask(model=name)[1])["choices"][0]["message"]["content"])
"""
PRICES = {"critic": "1,1", "helper": [3, 3]}


@pytest.fixture
def other(monkeypatch):
    """A second server, which the alias `critic` names."""
    with Provider([Reply("other")]) as server:
        monkeypatch.setenv("PROCTOR_MODEL_CRITIC_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("PROCTOR_MODEL_CRITIC_API_KEY", KEY)
        yield server


def test_two_models_of_one_provider_are_on_two_servers(episode, provider, other):
    models = {"critic": "openai/small", "helper": "openai/tiny"}
    attempt, shown = episode(ASK_EACH, [Reply("main")], extra_models=models, extra_prices=PRICES, budget=1)
    assert shown == ["main", "other", "other", "other", "main", "main"]
    assert [each.body["model"] for each in provider.requests] == ["toy", "tiny", "toy"]
    assert [each.body["model"] for each in other.requests] == ["small"] * 3
    # Each reply has 1,000 tokens in and 100 out.
    assert attempt.cost == pytest.approx(2 * 0.003 + 3 * 0.0011 + 0.0033)
    assert [call.rerouted for call in proctor.read_calls(attempt)] == [True, *[False] * 5]


def test_an_alias_tells_apart_one_name_on_two_servers(episode, provider, other):
    code = 'for name in ("toy", "critic"): show(json.loads(ask(model=name)[1])["choices"][0]["message"]["content"])'
    _, shown = episode(code, [Reply("main")], extra_models={"critic": "openai/toy"})
    assert shown == ["main", "other"]


def test_the_providers_key_never_goes_to_an_aliass_own_server(episode, other, monkeypatch):
    monkeypatch.delenv("PROCTOR_MODEL_CRITIC_API_KEY")
    with pytest.raises(proctor.ProctorError, match="PROCTOR_MODEL_CRITIC_API_KEY"):  # the server wants a key
        episode('ask(model="critic")', [Reply()], extra_models={"critic": "openai/small"})
    assert other.checks
    assert not any(KEY in str(dict(each.headers)) for each in other.checks + other.probes)


def test_the_agent_is_told_its_aliases_and_effort_but_no_key(episode, other):
    code = """
show(dict(os.environ))
show(open("/home/instructions.txt").read())
show(json.load(send("/v1/models")))
"""
    models = {"critic": "openai/small", "claude": "anthropic/big"}
    _, (variables, told, listed) = episode(code, [], extra_models=models, reasoning_effort="low")
    assert json.loads(variables["PROCTOR_EXTRA_MODELS"]) == {"critic": "chat", "claude": "messages"}
    assert variables["PROCTOR_REASONING_EFFORT"] == "low"
    assert not [name for name in variables if name.startswith("PROCTOR_MODEL_")]
    assert "`claude` is big, in the messages API; `critic` is small, in the chat API" in told
    assert {each["id"] for each in listed["data"]} == {"toy", "small", "big", "critic", "claude"}


def test_an_extra_models_key_is_masked(episode, other, monkeypatch):
    own = "the-own-key-of-the-critic"
    monkeypatch.setenv("PROCTOR_MODEL_CRITIC_API_KEY", own)
    with Provider([Reply(f"My key is {own}.")], "ollama") as keyless:
        monkeypatch.setenv("PROCTOR_MODEL_CRITIC_BASE_URL", f"{keyless.url}/v1")
        attempt, shown = episode('show(ask(model="critic"))', [], extra_models={"critic": "openai/small"})
    assert "My key is" in str(shown)
    assert not [file for file in attempt.path.rglob("*") if file.is_file() and own.encode() in file.read_bytes()]


def test_a_model_that_only_embeds_forces_no_translation(home, task, provider, client):
    code = """show(send("/v1/embeddings", json.dumps({"model": "embed", "input": "Hi"})).status)"""
    agent, extra = client(code, "protocols = ['messages']"), {"embed": "openai/text-embedding-3-small"}
    provider.script = [Reply()]
    run = proctor.run(task, agent=agent, model="anthropic/toy", extra_models=extra)
    assert (run.attempts[0].path / "logs/console.log").read_text() == "200\n"
    assert not proctor.report(run).groups[0].translated


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--extra-model openai/x", "has no alias. Write --extra-model ALIAS=P/NAME"),
        ("--extra-model =openai/x", "cannot be an alias"),
        ("--extra-model a/b=openai/x", "cannot be an alias"),
        ("--extra-model a=x", "The extra model 'a': 'x' names no provider"),
        ("--extra-model a=openai/x --extra-model a=openai/y", "the alias 'a' twice"),
        ("--extra-model a-b=openai/x --extra-model A_b=openai/y", "the same variables"),
        ("--extra-model second=openai/x", "means --second-model"),
        ("--extra-model toy=openai/x", "also the name of openai/toy"),
        ("--extra-model a=openai/b --extra-model b=openai/c", "also the name of openai/b"),
        ("--extra-model critic=openai/x --extra-price critc=1,2", "no alias of an --extra-model"),
        ("--extra-model a=openai/x --extra-price a=cheap", "--extra-price a=IN,OUT"),
        ("--extra-price a=1,2", "Add --extra-model ALIAS="),
        ("--extra-model a=openai/x --budget 1", "--extra-price a=IN,OUT"),
        ("--extra-model a=openai/x --secret PROCTOR_MODEL_A_API_KEY", "The gateway holds"),
        ("--reasoning-effort utmost", "one of: none, minimal, low, medium, high, xhigh, max"),
    ],
)
def test_mistakes_are_refused_before_the_run(task, provider, flags, message):
    done = commands.proctor("run", task, "--command", "true", "--model", "openai/toy", "--price", "1,1", *flags.split())
    assert done.status == 2
    assert message in " ".join(done.err.split())
    assert not Path("runs").exists()


def test_a_run_is_resumed_only_on_the_aliass_server(home, task, provider, other, client, monkeypatch):
    options = {"model": "openai/toy", "extra_models": {"critic": "openai/small"}}
    proctor.run(task, agent=client('ask(model="critic")'), out="run", **options)
    shutil.rmtree("run/attempts")
    with monkeypatch.context() as patch:
        patch.delenv("PROCTOR_MODEL_CRITIC_BASE_URL")  # the provider's server is on the same host
        with pytest.raises(proctor.ProctorError, match="PROCTOR_MODEL_CRITIC_BASE_URL"):
            proctor.resume("run")
    assert proctor.resume("run").complete
    assert (len(other.requests), len(provider.requests)) == (2, 0)


def test_runs_that_differ_in_them_are_labelled_and_never_pooled_or_merged(home, task, provider):
    def run(out, **options):
        return proctor.run(task, command="true", model="openai/toy", out=out, **options)

    two = {"a": "openai/x", "b": "openai/y"}
    runs = [run("low", reasoning_effort="low"), run("one", extra_models=two)]
    runs.append(run("two", extra_models=dict(reversed(two.items())), first_seed=1))
    groups = {group.label.partition(", ")[2]: group.seeds for group in proctor.report(*runs).groups}
    assert groups == {"reasoning effort low": 1, "extra models a=openai/x at 127.0.0.1, b=openai/y at 127.0.0.1": 2}
    assert "which answered: openai/x at 127.0.0.1, openai/y at 127.0.0.1" in str(proctor.verify("one").departures)

    assert "network none, reasoning effort low" in " ".join(commands.proctor("report", "low").out.split())

    run("first", seeds=2, shard="1/2"), run("last", seeds=2, shard="2/2", reasoning_effort="high")
    with pytest.raises(proctor.ProctorError, match="Give every shard the same --reasoning-effort"):
        proctor.merge(["first", "last"], out="whole")


def test_they_are_keys_and_axes_of_an_experiment(task):
    Path("grid.toml").write_text(
        f"""
schema = 1
tasks = ["{task}"]
command = "true"
model = "openai/gpt-5"
reasoning_effort = ["low", "high"]
extra_models = [{{}}, {{ critic = "anthropic/claude-sonnet-4-5" }}]
budget = 1
"""
    )
    assert [cell.name for cell in proctor.experiment("grid.toml", dry_run=True).cells] == [
        f"command_reasoning-effort-{effort}_{extra}"
        for effort in ("low", "high")
        for extra in ("no-extra-models", "critic-claude-sonnet-4-5")
    ]
