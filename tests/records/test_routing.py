"""Which API an agent is told to speak, and how each request reaches a model."""

import itertools

import pytest

from proctor.records.access import ChosenModel, ModelAccess, ProviderFacts
from proctor.records.routing import agent_api, way_of, with_models, with_transports

GPT = ChosenModel(provider="openai", name="older", server="api.openai.com")
NEW_GPT = GPT.model_copy(update={"name": "newer", "needs_responses": True})
EMBEDDER = GPT.model_copy(update={"name": "embedder", "alias": "embed", "embeds_only": True})
CLAUDE = ChosenModel(provider="anthropic", name="claude", server="api.anthropic.com")
ROUTER = ChosenModel(provider="router", name="any", server="x", provider_facts=ProviderFacts(apis=("chat", "messages")))
THREE = ("chat", "responses", "messages")


def planned(protocols, model, *, forced=False, **extra):
    return with_transports(ModelAccess(model=model, extra_models=extra, protocols=protocols, translates_all=forced))


@pytest.mark.parametrize(
    ("protocols", "model", "forced", "api", "way"),
    [
        (THREE, GPT, False, "chat", "direct"),
        (THREE, NEW_GPT, False, "responses", "direct"),
        (THREE, CLAUDE, False, "messages", "direct"),
        (("chat", "messages"), NEW_GPT, False, "chat", "bridged"),
        (("chat", "messages"), NEW_GPT, True, "chat", "bridged"),
        ((), NEW_GPT, False, "chat", "bridged"),
        (("messages",), NEW_GPT, False, "messages", "translated"),
        (("messages",), ROUTER, False, "messages", "direct"),
        (("messages",), ROUTER, True, "messages", "translated"),
        (("responses", "messages"), ROUTER, False, "messages", "direct"),
        (("responses",), GPT, False, "responses", "direct"),
        (("responses",), GPT, True, "responses", "translated"),
        (THREE, GPT, True, "chat", "direct"),
        (("chat",), CLAUDE, False, "chat", "translated"),
        (("gemini",), CLAUDE, False, "gemini", None),
    ],
)
def test_the_agent_is_told_its_best_api(protocols, model, forced, api, way):
    access = planned(protocols, model, forced=forced)
    assert (agent_api(access, model), way_of(access, model, api)) == (api, way)
    assert (access.bridged, access.translated) == (way == "bridged", forced or way == "translated")


@pytest.mark.parametrize("protocols", [THREE, ("responses",), ("messages",)])
@pytest.mark.parametrize("forced", [False, True])
def test_chat_is_bridged_though_the_agent_was_told_another_api(protocols, forced):
    access = planned(protocols, NEW_GPT, forced=forced)
    assert (way_of(access, NEW_GPT, "chat"), access.bridged) == ("bridged", False)


def test_translation_for_one_model_leaves_another_its_own_api():
    access = planned(("responses",), GPT, critic=CLAUDE)
    assert [way_of(access, model, "responses") for model in (GPT, CLAUDE)] == ["direct", "translated"]


def test_a_model_that_only_embeds_forces_no_translation():
    access = planned(("messages",), CLAUDE, embed=EMBEDDER)
    assert (access.translated, agent_api(access, EMBEDDER)) == (False, "embeddings")


def test_a_plan_of_format_2_still_translates_all_but_the_first_api():
    stored = ModelAccess(model=GPT, translated=True)
    for access in (stored, with_transports(stored)):
        assert [way_of(access, GPT, api) for api in THREE] == ["direct", "translated", "translated"]


def test_correcting_a_model_changes_the_marks_both_ways():
    access = planned(("chat",), GPT, embed=EMBEDDER)
    corrected = with_models(access, [NEW_GPT, EMBEDDER])
    assert (access.bridged, corrected.bridged) == (False, True)
    assert with_models(corrected, [GPT, EMBEDDER]) == access


def test_every_agent_is_told_an_api_that_it_speaks_and_that_arrives():
    spoken = [each for size in (1, 2, 3) for each in itertools.permutations(THREE, size)]
    pairs = itertools.product((GPT, NEW_GPT, CLAUDE, ROUTER), repeat=2)
    for protocols, (first, other), forced in itertools.product(spoken, pairs, (False, True)):
        access = planned(protocols, first, forced=forced, other=other)
        assert with_transports(access) == access
        for model in access.all:
            api = agent_api(access, model)
            way = way_of(access, model, api)
            assert api in protocols
            assert way is not None
            assert way != "direct" or not model.needs_responses or api == "responses"
