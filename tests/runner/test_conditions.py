"""Every option that can change a score keeps runs apart, and is named wherever they stand together."""

import dataclasses
import inspect

import pytest

import proctor
from proctor.core.config import OPTIONS, RunConfig
from proctor.records.conditions import CONDITIONS, PLAIN_OPTIONS
from proctor.verification.departures import departures_of
from support import made_up
from support.provider import Provider, Reply
from support.tasks import HAND_IN_SAMPLE

MODEL = {"provider": "openai", "name": "m", "server": "api.openai.com"}
EXTRA = MODEL | {"name": "x", "alias": "c"}
PRICE = {"input": 1, "output": 2, "cached": 1}
SEARCH = {"tools": ["web_search"], "cutoff": "2019-01-01"}
ENVIRONMENT = {"digest": "d", "python": "3", "packages": {}}
USUAL = {"models": {"model": MODEL}, "network": SEARCH, "environments": {"standard": ENVIRONMENT, "gpu": ENVIRONMENT}}

# By option: how a plan differs from the usual one, and the words that must then be shown.
CHANGES = {
    "time": ({"each": {"limits": {"time": 60}}}, "time 60s"),
    "cores": ({"needs": {task: {"cores": 8, "memory": 1} for task in "ab"}}, "cores 8"),
    "memory": ({"each": {"limits": {"memory": "1GB"}}}, "memory 1 GB"),
    "disk": ({"each": {"limits": {"disk": "1GB"}}}, "disk 1 GB"),
    "processes": ({"each": {"limits": {"processes": 9}}}, "processes 9"),
    "log_size": ({"each": {"limits": {"log": "1MB"}}}, "log 1 MB"),
    "env": ({"agent": {"env": {"DRAFTS": "3"}}}, "DRAFTS 3"),
    "secrets": ({"agent": {"secrets": ["HF_TOKEN"]}}, "secrets HF_TOKEN"),
    "hint": ({"each": {"hinted": True}}, "hint given"),
    "instance": ({"each": {"instance": "fresh-1"}}, "instance fresh-1"),
    "model": ({"models": {"model": MODEL | {"name": "other"}}}, "openai/other"),
    "second_model": ({"models": {"model": MODEL, "second_model": MODEL | {"name": "s"}}}, "second model openai/s"),
    "extra_models": ({"models": {"model": MODEL, "extra_models": {"c": EXTRA}}}, "extra models c=openai/x"),
    "extra_prices": ({"models": {"model": MODEL, "extra_models": {"c": EXTRA | {"price": PRICE}}}}, "price 1,2,1"),
    "reasoning_effort": ({"models": {"model": MODEL, "reasoning_effort": "low"}}, "reasoning effort low"),
    "budget": ({"models": {"model": MODEL, "budget": 5}}, "budget $5"),
    "steps": ({"models": {"model": MODEL, "steps": 7}}, "steps 7"),
    "price": ({"models": {"model": MODEL | {"price": PRICE}}}, "price 1,2,1"),
    "second_price": ({"models": {"model": MODEL, "second_model": MODEL | {"price": PRICE}}}, "price 1,2,1"),
    "translate": ({"models": {"model": MODEL, "translated": True}}, "translation on"),
    "network": ({"network": SEARCH | {"mode": "open"}}, "network open"),
    "allow": ({"network": SEARCH | {"mode": "allowlist", "allow": ["example.org"]}}, "hosts example.org"),
    "tools": ({"network": SEARCH | {"tools": ["papers"]}}, "tools papers"),
    "cutoff": ({"network": SEARCH | {"cutoff": "2026-01-01"}}, "cutoff 2026-01-01"),
    "weights": ({"weights": [{"name": "gpt2", "origin": "o", "digest": "d"}]}, "weights gpt2"),
    "sandbox": ({"sandbox": "docker"}, "sandbox docker"),
    "base_image": ({"base_image": "debian", "base_image_digest": "d"}, "base image debian"),
    "image": ({"image": "mine"}, "image mine"),
    "environment": ({"each": {"environment": "gpu"}}, "environment gpu"),
    "gpus": ({"gpus": 2}, "gpus 2"),
    **{name: ({"options": {name: "other"}}, f"{name.replace('_', ' ')} other") for name in PLAIN_OPTIONS},
}


def write(path, results=None, **changes):
    agent = changes.pop("agent", {})
    run = proctor.read_run(made_up.write_run(path, results or {"a": [1], "b": [2]}, agent="mine", **USUAL | changes))
    return dataclasses.replace(run, plan=run.plan.model_copy(update={"agent": run.plan.agent.model_copy(update=agent)}))


def test_every_option_has_a_role_and_help_and_is_an_argument_of_run():
    assert [each.name for each in dataclasses.fields(RunConfig)] == list(OPTIONS)
    assert all(each.role in ("condition", "scheduling", "secret") and each.help for each in OPTIONS.values())
    assert OPTIONS.keys() <= inspect.signature(proctor.run).parameters.keys()


def test_every_option_that_is_not_scheduling_sets_a_condition():
    wanted = {name for name, option in OPTIONS.items() if option.role != "scheduling"}
    assert {name for each in CONDITIONS for name in each.options} == wanted == set(CHANGES)


@pytest.mark.parametrize("option", CHANGES)
def test_runs_that_differ_in_one_option_do_not_pool_and_say_why(option, tmp_path):
    changes, words = CHANGES[option]
    runs = write(tmp_path / "one"), write(tmp_path / "other", **changes)
    labels = {group.runs[0].name: group.label for group in proctor.report(*runs).groups}
    assert len(labels) == 2
    assert words in labels["other"]
    kind = next(each.kind for each in CONDITIONS if option in each.options)
    if kind in ("help", "means"):
        (difference,) = proctor.compare(*reversed(runs)).differences
        assert any(f"{words} against" in warning for warning in difference.warnings)
    if kind == "help":
        assert departures_of(runs[1].plan, []) != departures_of(runs[0].plan, [])


def test_a_bridged_run_is_marked_and_still_ranked(tmp_path):
    models = {"model": MODEL | {"needs_responses": True}}
    runs = write(tmp_path / "one", models=models), write(tmp_path / "other", models=models | {"bridged": True})
    groups = {group.bridged: group for group in proctor.report(*runs).groups}
    assert (groups[True].label, groups[True].ranked) == ("mine with openai/m, bridge on", True)
    assert [[each.kind for each in departures_of(run.plan, [])].count("bridge") for run in runs] == [0, 1]


@pytest.mark.parametrize(("protocol", "groups"), [("messages", 1), ("responses", 2)])
def test_translating_for_one_model_pools_with_format_2_only_if_the_calls_went_alike(tmp_path, protocol, groups):
    claude = {"provider": "anthropic", "name": "c", "server": "api.anthropic.com"}
    earlier = {"model": MODEL, "second_model": claude, "translated": True}
    runs = write(tmp_path / "one", models=earlier), write(tmp_path / "two", models=earlier | {"protocols": [protocol]})
    assert len(proctor.report(*runs).groups) == groups


def test_scheduling_keeps_no_runs_apart(tmp_path):
    other = {"jobs": 2, "otel": True, "first_seed": 1, "models": {"model": MODEL, "run_budget": 9}}
    (group,) = proctor.report(write(tmp_path / "one"), write(tmp_path / "other", **other)).groups
    assert group.seeds == 2


def test_values_with_the_same_words_are_still_told_apart(tmp_path):
    runs = [write(tmp_path / name, weights=[{"name": "gpt2", "origin": "o", "digest": name}]) for name in "xy"]
    first, second = (group.conditions["weights"] for group in proctor.report(*runs).groups)
    assert first != second
    assert first.startswith("gpt2 (")


def test_compare_is_silent_on_limits_that_differ_only_on_other_tasks(tmp_path):
    wide = write(tmp_path / "wide", {"a": [1], "b": [2], "c": [3]}, tasks={"c": {"limits": {"time": 5}}})
    (difference,) = proctor.compare(wide, write(tmp_path / "narrow")).differences
    assert difference.warnings == []


@pytest.mark.usefixtures("home")
def test_an_attempt_with_half_the_cores_is_in_another_group(task):
    runs = [proctor.run(task, command=HAND_IN_SAMPLE, cores=cores) for cores in (1, 2)]
    if runs[0].plan.hardware.cores < 2:
        pytest.skip("needs two cores")
    assert sorted(group.label for group in proctor.report(*runs).groups) == ["command, cores 1", "command, cores 2"]


@pytest.mark.usefixtures("home")
def test_verify_names_a_server_that_is_not_the_providers_and_a_request_for_another_model(task, monkeypatch):
    call = """curl -s $OPENAI_BASE_URL/chat/completions -H 'content-type: application/json' \
    -d '{"model": "o3", "messages": [{"role": "user", "content": "Hi"}]}'"""
    with Provider([Reply("Hello")]) as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        run = proctor.run(task, command=call, model="openai/gpt-4o")
    assert [each.message for each in proctor.verify(run).departures if each.kind == "model"] == [
        "openai/gpt-4o was served by 127.0.0.1, so nothing shows which model answered.",
        "1 request asked for a model that the run did not have, and got openai/gpt-4o at 127.0.0.1.",
    ]
    (group,) = proctor.report(run).groups
    assert (group.label, group.cost) == ("command with openai/gpt-4o at 127.0.0.1", None)
