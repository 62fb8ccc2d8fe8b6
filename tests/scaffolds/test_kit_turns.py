"""What the kit sends back of a model's turns, and what it does when a provider rejects a request."""

import copy
import json
import random

import pytest

APIS = ["chat", "responses", "messages"]
GO = {"role": "user", "content": "Go."}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}
on_each = pytest.mark.parametrize("api", APIS)


class Wire:
    """Answers the kit's requests from a list. An answer is a body, or a status and a text."""

    def __init__(self, kit, monkeypatch):
        self.kit, self.monkeypatch, self.answers, self.sent = kit, monkeypatch, [], []
        monkeypatch.setattr("proctor_agent.model.request", self.request)
        for sdk in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{sdk}_BASE_URL", "http://gateway.test")
            monkeypatch.setenv(f"{sdk}_API_KEY", "dummy")

    def request(self, url, body, headers):
        self.url = url
        self.sent.append(json.loads(json.dumps(body, allow_nan=False)))
        answer = self.answers.pop(0)
        return answer if isinstance(answer, tuple) else (200, json.dumps(answer))

    def model(self, api, name="big", second=False):
        prefix = "PROCTOR_SECOND" if second else "PROCTOR"
        self.monkeypatch.setenv(f"{prefix}_MODEL", name)
        self.monkeypatch.setenv(f"{prefix}_API", api)
        return self.kit.Model(second=second)

    def step(self, model, messages, *answers, result="Done."):
        """One round of an agent's loop."""
        self.answers += answers
        reply = model.ask("Be brief.", messages, [self.kit.clip])
        messages.append(reply.message)
        messages += [{"role": "tool", "tool_call_id": call.id, "content": result} for call in reply.calls]
        if not reply.calls:
            messages.append({"role": "user", "content": "Go on."})
        assert not self.answers
        return reply

    def conversation(self, index=-1):
        return self.sent[index].get("messages") or self.sent[index]["input"]

    def text(self):
        return json.dumps(self.conversation())


@pytest.fixture
def wire(kit, monkeypatch):
    return Wire(kit, monkeypatch)


def answer(api, text="", calls=(), signature="sig", stop=None):
    """A reply with signed reasoning. A call is an id, a name and arguments as text."""
    if api == "chat":
        written = [{"id": id, "type": "function", "function": {"name": n, "arguments": a}} for id, n, a in calls]
        message = {"content": text or None, "reasoning_content": signature, "role": "assistant", "tool_calls": written}
        return {"choices": [{"message": message, "finish_reason": stop or "stop"}]}
    if api == "responses":
        items = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": signature}]
        if text:
            items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        items += [{"type": "function_call", "call_id": id, "name": n, "arguments": a} for id, n, a in calls]
        return {"output": items, "incomplete_details": stop and {"reason": stop}}
    blocks = [{"type": "thinking", "thinking": "", "signature": signature}]
    blocks += [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": id, "name": n, "input": json.loads(a)} for id, n, a in calls]
    return {"content": blocks, "stop_reason": stop or "end_turn"}


def calling(api, id="a", **more):
    return answer(api, calls=[(id, "clip", '{"text":  "x"}')], **more)


def turn_of(api, body):
    if api == "chat":
        return [body["choices"][0]["message"]]
    return body["output"] if api == "responses" else [{"role": "assistant", "content": body["content"]}]


def unmarked(conversation):
    """As text, in which the order of keys counts, and without Anthropic's cache mark, which moves."""
    return json.dumps(conversation).replace(', "cache_control": {"type": "ephemeral"}', "")[1:-1]


def odd_answer(api, draw, number):
    """A reply with unknown fields and parts, and with its keys and parts in any order."""

    def vary(fields):
        extra = draw.choice([None, "", [], {"z": 1, "a": [0.5, "é\u2028😀"]}, 10**20, False])
        pairs = [*fields.items(), (f"new_{draw.randrange(9)}", extra)]
        return dict(draw.sample(pairs, len(pairs)))

    calls = [(f"id{number}_{n}", "clip", '{ "text":"\\u00e9",\n"limit":1.50}') for n in range(draw.randrange(4))]
    body = answer(api, draw.choice(["Hm.", " Two\n\n", *(["", "\n\n"] if calls else [])]), calls, f"sig{number}")
    if api == "chat":
        message = body["choices"][0]["message"]
        message |= {"tool_calls": [vary(call) for call in message["tool_calls"]], "reasoning": draw.choice(["", "r"])}
        body["choices"][0]["message"] = vary(message)
    else:
        key = "output" if api == "responses" else "content"
        *parts, last = body[key]
        parts += [parts[0], {"type": "not_yet_invented"}]
        body[key] = [vary(part) for part in [*draw.sample(parts, len(parts)), last]]
    return body


@on_each
@pytest.mark.parametrize("seed", range(8))
def test_every_turn_returns_unchanged_and_what_came_before_it_never_changes(wire, api, seed, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS_DIR", str(tmp_path))
    draw, messages, turns, accepted = random.Random(seed), [GO], [], []
    refusals = [(400, "Could not process image")] * 2  # after more, there might be no image to refuse
    for number in range(10):
        body = odd_answer(api, draw, number)
        mishaps = draw.choice([[], [], [(400, '{"code": "tool_use_failed"}')]])
        if isinstance(messages[-1]["content"], list) and refusals and draw.random() < 0.5:
            mishaps = [refusals.pop(), *mishaps]
        result = draw.choice(["Done.", "", [{"type": "text", "text": "A plot."}, IMAGE]])
        before = copy.deepcopy(messages)
        wire.step(wire.model(api), messages, *mishaps, body, result=result)
        assert messages[: len(before)] == before
        sent = unmarked(wire.conversation())
        assert all(json.dumps(turn)[1:-1] in wire.text() for turn in turns)
        assert all(sent.startswith(earlier) for earlier in accepted)
        turns.append(turn_of(api, body))
        accepted.append(f"{sent}, {unmarked(turns[-1])}")
        wire.kit.save_state({"messages": messages})
        messages = wire.kit.load_state()["messages"]


def test_responses_are_not_stored_and_carry_their_reasoning(wire):
    body = answer("responses", "Hello.") | {"usage": {"input_tokens": 7, "output_tokens": 5}}
    reply = wire.step(wire.model("responses"), [GO], body)
    assert (reply.text, reply.tokens, wire.url) == ("Hello.", 12, "http://gateway.test/responses")
    (sent,) = wire.sent
    assert (sent["store"], sent["include"]) == (False, ["reasoning.encrypted_content"])
    assert (sent["instructions"], sent["input"]) == ("Be brief.", [GO])
    assert (sent["tools"][0]["name"], sent["tools"][0]["strict"]) == ("clip", False)


def test_anthropic_gets_a_cache_mark_at_the_end_but_never_on_its_own_turn(wire):
    model, messages = wire.model("messages"), [GO]
    wire.step(model, messages, answer("messages", "One."))
    wire.step(model, messages[:2], answer("messages", "Two."))
    assert "cache_control" not in wire.text()
    wire.step(model, messages, answer("messages", "Two."))
    assert "cache_control" in wire.conversation()[-1]["content"][-1]
    assert "cache_control" in wire.sent[-1]["system"][0]


@pytest.mark.parametrize("second", APIS)
@on_each
def test_another_model_gets_the_text_and_calls_but_no_signature(wire, api, second):
    messages = [GO]
    wire.step(wire.model(api), messages, calling(api, "functions.clip:0", text="Look.", signature="SECRET"))
    wire.step(wire.model(second, "small", second=True), messages, calling(second, signature="OTHER"))
    assert ("Look." in wire.text(), "SECRET" in wire.text(), "received" in wire.text()) == (True, False, False)
    assert wire.text().count('"c00001000"') == 2  # the call and its result
    wire.step(wire.model(api), messages, answer(api, "Fine."))
    assert ("SECRET" in wire.text(), "OTHER" in wire.text()) == (True, False)


def test_messages_that_a_program_wrote_or_edited_go_as_it_wrote_them(wire):
    call = {"id": "mine", "type": "function", "function": {"name": "clip", "arguments": "{}"}}
    written = [GO | {"name": "ann"}, {"role": "assistant", "content": None, "tool_calls": [call]}]
    written.append({"role": "tool", "tool_call_id": "mine", "content": "x"})
    model, messages = wire.model("chat"), list(written)
    reply = wire.step(model, messages, answer("chat", "A long story."))
    assert wire.conversation()[1:] == written
    reply.message["content"] = "Short."
    wire.step(model, messages, answer("chat", "Fine."))
    assert wire.conversation()[4] == {"role": "assistant", "content": "Short."}


@on_each
def test_only_the_id_is_filled_in_and_always_the_same_way(wire, api):
    body = answer(api, calls=[(id, "clip", "{}") for id in ("a", "a", "", None)])
    for _ in range(2):
        model, messages = wire.model(api), [GO]
        reply = wire.step(model, messages, body)
        wire.step(model, messages, answer(api, "Fine."))
    assert wire.sent[1] == wire.sent[3]
    ids = [call.id for call in reply.calls]
    assert (ids[0], len(set(filter(None, ids)))) == ("a", 4)
    assert unmarked(turn_of(api, answer(api, calls=[(id, "clip", "{}") for id in ids]))) in wire.text()


@pytest.mark.parametrize(
    ("api", "body", "told"),
    [
        *((api, answer(api), "no text and no tool call") for api in APIS),
        *((api, answer(api, calls=[("a", "a b", "{}")]), "It called: a b {}") for api in APIS),
        ("chat", answer("chat", calls=[("a", "clip", '{"te')], stop="length"), "malformed"),
        ("responses", answer("responses", calls=[("a", "clip", "[1]")]), "malformed"),
        ("messages", answer("messages", calls=[("a", "clip", '{"limit": NaN}')]), "malformed"),
        ("responses", {"output": answer("responses", "Half")["output"][::-1]}, "It said: Half"),
        ("messages", {"content": [{"type": "text", "text": ""}, *calling("messages")["content"]]}, "incomplete"),
    ],
)
def test_a_turn_that_no_provider_takes_back_is_left_out_and_the_model_is_told(wire, api, body, told):
    model, messages = wire.model(api), [GO]
    reply = wire.step(model, messages, body, result="THE RESULT")
    wire.step(model, messages, answer(api, "Fine."))
    assert {message.get("role") for message in wire.conversation()} <= {"system", "user"}
    assert told in wire.text()
    assert wire.text().count("THE RESULT") == len(reply.calls)


@pytest.mark.parametrize(
    ("api", "body", "reason"),
    [
        ("chat", {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]}, "I cannot."),
        ("chat", {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, "PROHIBITED_CONTENT"),
        ("responses", {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]}, "No."),
        ("responses", answer("responses", "Half", stop="content_filter"), "content_filter"),
        ("messages", calling("messages", text="Half", stop="refusal") | {"stop_details": {"category": "bio"}}, "bio"),
    ],
)
def test_a_refusal_is_visible_stays_out_of_the_history_and_ends_in_an_error(wire, capsys, api, body, reason):
    model, messages = wire.model(api), [GO]
    for _ in range(9):
        reply = wire.step(model, messages, body)
    assert (reason in reply.refusal, reply.calls) == (True, [])
    assert reason in capsys.readouterr().err
    assert not any(word in wire.text() for word in ("assistant", "Half", reason))
    with pytest.raises(wire.kit.ModelError, match="refused 10 times"):
        wire.step(model, messages, body)


@pytest.mark.parametrize(
    ("status", "text"),
    [
        (400, "Your input exceeds the context window of this model."),
        (429, "Request too large for gpt-5 in organization org-1 on tokens per min (TPM): Limit 30000"),
        (400, "prompt is too long: 213462 tokens > 200000 maximum"),
        (400, "Input is too long for requested model."),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
        (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193."),
        (400, "Please reduce the length of the messages or completion."),
        (400, "This endpoint's maximum context length is 131072 tokens."),
        (500, "the request exceeds the available context size"),
        (413, ""),
    ],
)
def test_a_full_context_is_known_at_once(wire, status, text):
    with pytest.raises(wire.kit.ContextError):
        wire.step(wire.model("chat"), [GO], (status, text))
    assert len(wire.sent) == 1


def test_a_rate_limit_that_speaks_of_tokens_is_waited_out(wire):
    busy = (429, "Too many input tokens, please wait before trying again.")
    assert wire.step(wire.model("chat"), [GO], busy, answer("chat", "Fine.")).text == "Fine."


@pytest.mark.parametrize(
    "failure",
    [
        (400, '{"error": {"code": "tool_use_failed", "failed_generation": "context length = 5"}}'),
        (500, "error parsing tool call: raw='{', err=unexpected end of JSON input"),
        {"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]},
        (400, '{"error": {"code": "content_filter"}}'),
        (400, "Output blocked by content filtering policy"),
    ],
)
def test_an_error_that_the_model_can_correct_goes_back_to_it_a_few_times(wire, failure):
    assert wire.step(wire.model("chat"), [GO], failure, calling("chat")).calls
    assert "did not pass on your last reply" in wire.text()
    with pytest.raises(wire.kit.ModelError) as raised:
        wire.step(wire.model("chat"), [GO], *[failure] * 6)
    assert (type(raised.value), wire.answers) == (wire.kit.ModelError, [])


def test_a_server_that_refuses_its_own_fields_is_soon_sent_plain_turns(wire):
    model, messages = wire.model("chat"), [GO]
    strict = (400, "'messages.2' : property 'reasoning_content' is unsupported")
    for answers in ([], [strict], [strict], [], []):
        wire.step(model, messages, *answers, calling("chat"))
    assert [set(each) for each in wire.conversation()[2::2]] == [{"role", "content", "tool_calls"}] * 4


def test_another_models_calls_are_retold_to_one_that_wants_them_signed(wire):
    messages = [GO]
    wire.step(wire.model("messages", "other"), messages, calling("messages"))
    model = wire.model("chat")
    wire.step(model, messages, (400, "Function call is missing a thought_signature"), own := calling("chat"))
    wire.step(model, messages, answer("chat", "Fine."))
    _, told, turn, _ = wire.conversation()
    assert 'It called: clip {"text": "x"}' in told["content"]
    assert [turn] == turn_of("chat", own)


def test_each_api_gets_a_tools_image_in_its_own_form(wire):
    for api in APIS:
        model, messages = wire.model(api), [GO]
        wire.step(model, messages, answer(api, calls=[(id, "clip", "{}") for id in "ab"]))
        messages[2]["content"] = [{"type": "text", "text": "A plot."}, IMAGE]
        wire.step(model, messages, answer(api, "Fine."))
    chat, responses, messages = map(wire.conversation, (1, 3, 5))
    assert [(each["role"], type(each["content"])) for each in chat[3:]] == [("tool", str)] * 2 + [("user", list)]
    assert chat[-1]["content"][-1] == IMAGE
    assert responses[-2]["output"] == [
        {"type": "input_text", "text": "A plot."},
        {"type": "input_image", "image_url": "data:image/png;base64,QUJD", "detail": "auto"},
    ]
    source = {"type": "base64", "media_type": "image/png", "data": "QUJD"}
    assert messages[-1]["content"][0]["content"][1] == {"type": "image", "source": source}


@pytest.mark.parametrize(
    "failure",
    [
        (400, "messages[3]: unknown variant `image_url`, expected `text`"),
        (400, "messages[3].content must be a string"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported"),
    ],
)
def test_a_model_without_vision_gets_a_note(wire, failure):
    model, messages = wire.model("chat"), [GO]
    wire.step(model, messages, calling("chat"), result=[IMAGE])
    wire.step(model, messages, failure, calling("chat"))
    wire.step(model, messages, answer("chat", "Fine."))
    assert "The image is not shown" in wire.conversation()[3]["content"]
    assert "QUJD" not in wire.text()


def test_images_are_no_longer_offered_after_two_in_a_row_were_refused(wire):
    model, messages = wire.model("chat"), [GO]
    refused = [(400, "Could not process image")]
    offered = []
    for failures in ([], refused, [], refused, refused, [], []):
        first = len(wire.sent)
        wire.step(model, messages, *failures, calling("chat"))
        offered.append(json.dumps(wire.sent[first]).count("QUJD"))
        wire.step(model, messages, calling("chat"), result=[IMAGE])
    assert offered == [0, 1, 1, 2, 2, 1, 1]  # the second image was taken, and stays


def test_a_server_fault_that_speaks_of_images_is_tried_again_when_there_is_none(wire):
    assert (
        wire.step(wire.model("chat"), [GO], (500, "Pulling the image failed."), answer("chat", "Fine.")).text == "Fine."
    )


@pytest.mark.parametrize(
    ("name", "failures"), [("devstral-2512", []), ("mine", [(400, "Unexpected role 'user' after role 'tool'")])]
)
def test_mistral_gets_no_user_straight_after_a_tool(wire, name, failures):
    model, messages = wire.model("chat", name), [GO]
    wire.step(model, messages, calling("chat"))
    wire.step(model, [*messages, GO], *failures, answer("chat", "Fine."))
    assert [each["role"] for each in wire.conversation()[3:]] == ["tool", "assistant", "user"]


def test_the_limit_on_output_falls_to_what_the_model_allows(wire):
    failure = (400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens")
    wire.step(wire.model("messages"), [GO], failure, answer("messages", "Fine."))
    assert [sent["max_tokens"] for sent in wire.sent] == [32000, 8192]


def test_an_extra_model_is_called_by_its_alias_in_its_api(wire, monkeypatch):
    wire.model("chat")
    monkeypatch.setenv("PROCTOR_EXTRA_MODELS", '{"critic": "messages", "vectors": "embeddings"}')
    wire.step(wire.kit.Model(alias="critic"), [GO], answer("messages", "Fine."))
    assert (wire.url, wire.sent[0]["model"]) == ("http://gateway.test/v1/messages", "critic")
    with pytest.raises(wire.kit.ModelError, match="--extra-model judge=PROVIDER/NAME"):
        wire.kit.Model(alias="judge")
    with pytest.raises(wire.kit.ModelError, match="only embeds"):
        wire.kit.Model(alias="vectors")


@on_each
def test_ask_until_shows_the_model_its_own_turns_unless_they_do_not_fit(wire, api):
    first, second = answer(api, "one", signature="1"), answer(api, "two", signature="2")
    wire.answers += [first, second, (400, "prompt is too long"), answer(api, "3")]
    assert wire.model(api).ask_until("", "A number?", int, 3) == 3
    assert all(unmarked(turn_of(api, body)) in unmarked(wire.conversation(2)) for body in (first, second))
    assert len(wire.conversation()) == 1
