"""Embeddings and plain completions."""

import json

import openai
import pytest
from gateway.serving import served

from proctor.gateway.llm import calls
from proctor.gateway.llm.apis import WIRES
from proctor.records.event_types import ModelReplyEvent
from support.provider import Reply
from support.provider.replies.plain import vector

EMBEDDER = {"vectors": "text-embedding-3-small"}


def sdk(gateway):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(api_key="dummy", base_url=f"{gateway.url}/v1", max_retries=0, http_client=http)


def test_embeddings_are_routed_metered_and_recorded():
    with served([Reply(input=30)], extra=EMBEDDER) as gateway, sdk(gateway) as client:
        reply = client.embeddings.create(model="vectors", input=["one", "two"])
        assert [each.embedding for each in reply.data] == [vector("one"), vector("two")]
        (call,) = gateway.calls
        assert (call.api, call.model, call.tokens.input) == ("embeddings", "openai/text-embedding-3-small", 30)
        assert (gateway.meter.cost, len(call.reply["data"])) == (pytest.approx(30e-6), 2)
        assert "data" not in gateway.events[-1].reply
        assert gateway.turns == [("user", "one"), ("user", "two")]


def test_embeddings_without_a_count_are_charged_for_no_output():
    with served([Reply(usage=False)], extra=EMBEDDER) as gateway:
        gateway.ask("embeddings", "a" * 4000, "vectors")
        (call,) = gateway.calls
        assert (call.estimated, call.tokens.output, call.tokens.input // 100) == (True, 0, 10)


def test_the_record_keeps_only_so_many_vectors(monkeypatch):
    monkeypatch.setattr(calls, "_MAX_VECTORS_SIZE", 1000)
    with served([Reply()], extra=EMBEDDER) as gateway:
        assert {gateway.ask("embeddings", str(number), "vectors")[0] for number in range(12)} == {200}
        kept = [len(event.vectors or "") for event in gateway.events if isinstance(event, ModelReplyEvent)]
        assert kept[0] > 0 == kept[-1]
        assert sum(kept) <= 1000


@pytest.mark.parametrize(
    ("api", "model", "fields", "words"),
    [
        ("embeddings", "ada", {}, "--extra-model ada=PROVIDER/NAME"),
        ("embeddings", None, {}, "must name a model of this run: toy, text-embedding-3-small, vectors"),
        ("embeddings", "vectors", {"input": None}, "needs `input`"),
        ("embeddings", "vectors", {"stream": True}, "cannot be streamed"),
        ("embeddings", "vectors", {"input": [{"image_url": {"url": "https://example.org/a"}}]}, "fetch an address"),
        ("chat", "vectors", {}, "only embeddings"),
        ("completions", "any", {"prompt": {"id": "stored"}}, "needs `prompt`"),
        ("completions", "any", {"prompt": [{"id": "stored"}]}, "only texts or tokens"),
        ("completions", "any", {"plugins": [{"id": "web"}]}, "`plugins` is not allowed"),
    ],
)
def test_refused_with_the_next_step(api, model, fields, words):
    with served([Reply()], extra=EMBEDDER) as gateway:
        status, text = gateway.ask(api, model=model, **fields)
        assert (status, gateway.provider.requests) == (400, [])
        assert words in json.loads(text)["error"]["message"]


@pytest.mark.parametrize("api", ["embeddings", "completions"])
def test_a_model_that_lacks_the_api_does_not_stop_the_run(api):
    def ready(request):
        return Reply("ready") if request.protocol == "chat" else Reply("Not for this model", status=404)

    with served([Reply("Not for this model", status=404)]) as gateway:
        gateway.provider.ready = ready
        assert (gateway.ask(api, model="toy")[0], gateway.halts) == (404, [])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_completions_are_metered_and_recorded(stream):
    with served([Reply(" upon a time")]) as gateway, sdk(gateway) as client:
        reply = client.completions.create(model="any", prompt="Once", stream=stream)
        assert "".join(each.choices[0].text for each in (reply if stream else [reply])) == " upon a time"
        (call,) = gateway.calls
        assert call.reply["choices"] == [
            {"index": 0, "text": " upon a time", "logprobs": None, "finish_reason": "stop"}
        ]
        assert (call.estimated, call.cost) == (False, pytest.approx(0.003))
        assert gateway.turns == [("user", "Once"), ("assistant", " upon a time")]


def test_each_prompt_and_each_sample_is_reserved_for():
    limit = WIRES["completions"].output_limit
    assert limit({"prompt": ["a", "b", [1, 2]], "max_tokens": 10, "n": 2, "best_of": 4}) == 120
    assert limit({"prompt": [1, 2, 3], "max_tokens": 10}) == 10
    assert WIRES["embeddings"].output_limit({"input": "a"}) == 0
