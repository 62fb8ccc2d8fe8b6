"""The providers' own SDKs read the mocks' replies, and what they send back passes the rules."""

import json

import anthropic
import openai
import pytest
from google import genai
from google.auth.transport import requests
from google.oauth2 import service_account

from proctor.gateway.llm.apis.wire import PROBE_TEXT
from support.provider import FLAGSHIPS, KEY, Provider, Reply
from support.provider.access import AWS_KEY_ID, AWS_SECRET, GOOGLE_TOKEN

SCRIPT = [Reply("Looking.", [("cat", {"path": "a.csv"}), ("cat", {"path": "b.csv"})], cached=600), Reply("Done.")]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
PATHS = [{"path": "a.csv"}, {"path": "b.csv"}]
USER = {"role": "user", "content": "Hello"}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def openai_client(provider, path=""):
    base = provider.env[f"{provider.service.upper()}_BASE_URL"]
    return openai.OpenAI(base_url=base + path, api_key=KEY, max_retries=0)


def assert_round_trip(provider):
    assert (provider.violations, provider.changed_turns(exact=False)) == ([], [])
    assert len(provider.returned(provider.requests[1])) == 1


@pytest.mark.parametrize(
    "service", ["gemini", "openrouter", "deepseek", "groq", "mistral", "together", "vllm", "ollama"]
)
def test_chat(service):
    with Provider(SCRIPT, service) as provider:
        create = openai_client(provider).chat.completions.create
        asked = {"model": FLAGSHIPS[service], "tools": [{"type": "function", "function": {"name": "cat"}}]}
        message = create(messages=[USER], **asked).choices[0].message
        results = [{"role": "tool", "tool_call_id": call.id, "content": "1"} for call in message.tool_calls]
        chunks = create(messages=[USER, message.to_dict(warnings=False), *results], stream=True, **asked)
        pieces = [choice.delta.content for chunk in chunks for choice in chunk.choices]
    assert [json.loads(call.function.arguments) for call in message.tool_calls] == PATHS
    assert "".join(piece for piece in pieces if isinstance(piece, str)) == "Done."
    assert_round_trip(provider)


@both_ways
@pytest.mark.parametrize(("service", "path"), [("openai", ""), ("azure", "/openai/v1")])
def test_responses(service, path, stream):
    with Provider(SCRIPT, service) as provider:
        client = openai_client(provider, path).responses
        asked = {"model": FLAGSHIPS[service], "store": False, "reasoning": {"summary": "auto"}}
        if stream:
            with client.stream(input=[USER], **asked) as events:
                items = [event.item for event in events if event.type == "response.output_item.done"]
        else:
            items = client.create(input=[USER], **asked).output
        outputs = [{"type": "function_call_output", "call_id": call.call_id, "output": "1"} for call in items[2:]]
        assert client.create(input=[USER, *items, *outputs], **asked).output_text == "Done."
    assert items[0].encrypted_content
    assert [json.loads(call.arguments) for call in items[2:]] == PATHS
    assert_round_trip(provider)


def claude_client(provider, secret=AWS_SECRET):
    if provider.service == "bedrock":
        keys = {"aws_access_key": AWS_KEY_ID, "aws_secret_key": secret, "aws_region": "us-east-1"}
        return anthropic.AnthropicBedrock(base_url=provider.url, max_retries=0, **keys)
    if provider.service == "vertex":
        place = {"region": "global", "project_id": "p"}
        return anthropic.AnthropicVertex(base_url=f"{provider.url}/v1", access_token=GOOGLE_TOKEN, **place)
    return anthropic.Anthropic(base_url=provider.url, api_key=KEY)


@both_ways
@pytest.mark.parametrize(
    ("service", "model"),
    [("anthropic", "claude-fable-5-2"), ("bedrock", "us.anthropic.claude-opus-5-5-v1:0"), ("vertex", "claude-opus-5")],
)
def test_messages(service, model, stream):
    with Provider(SCRIPT, service) as provider:
        client, asked = claude_client(provider).messages, {"model": model, "max_tokens": 100}
        if stream:
            with client.stream(messages=[USER], **asked) as events:
                message = events.get_final_message()
        else:
            message = client.create(messages=[USER], **asked)
        uses = [block for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": "1"} for use in uses]
        turn = {"role": "assistant", "content": message.content}
        client.create(messages=[USER, turn, {"role": "user", "content": results}], **asked)
    assert ([use.input for use in uses], message.usage.cache_read_input_tokens) == (PATHS, 600)
    assert_round_trip(provider)


def test_a_wrong_aws_secret_is_refused():
    with Provider(SCRIPT, "bedrock") as provider, pytest.raises(anthropic.PermissionDeniedError, match="signature"):
        claude_client(provider, "wrong").messages.create(model=FLAGSHIPS["bedrock"], max_tokens=9, messages=[USER])


def test_a_service_account_gets_a_token(tmp_path):
    with Provider(SCRIPT, "vertex") as provider:
        file = provider.signing_env(tmp_path)["GOOGLE_APPLICATION_CREDENTIALS"]
        scopes = ["https://www.googleapis.com/auth/cloud-platform"]
        credentials = service_account.Credentials.from_service_account_file(file, scopes=scopes)
        request = requests.Request()
        credentials.refresh(request)
        assert request(f"{provider.url}/token", "POST", "grant_type=password").status == 400
    assert (credentials.token, provider.grants) == (GOOGLE_TOKEN, 1)


@both_ways
def test_gemini(stream):
    with (
        Provider(SCRIPT, "gemini") as provider,
        genai.Client(api_key=KEY, http_options={"base_url": provider.url}) as client,
    ):
        chat = client.chats.create(model=FLAGSHIPS["gemini"])
        replies = list(chat.send_message_stream("Hello")) if stream else [chat.send_message("Hello")]
        calls = [call for reply in replies for call in reply.function_calls or []]
        results = [genai.types.Part.from_function_response(name=call.name, response={}) for call in calls]
        assert chat.send_message(results).text == "Done."
        assert client.models.count_tokens(model=FLAGSHIPS["gemini"], contents="Hello").total_tokens == 42
        assert len(client.models.embed_content(model="gemini-embedding-001", contents=["a", "b"]).embeddings) == 2
    assert [call.args for call in calls] == PATHS
    assert replies[-1].usage_metadata.total_token_count == 1100
    assert_round_trip(provider)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_embeddings_and_completions():
    with Provider([Reply("and so on", input=7)], "vllm") as provider:
        client = openai_client(provider)
        packed = client.embeddings.create(model="e", input=["a", "b"])
        plain = client.embeddings.create(model="e", input="b", encoding_format="float")
        chunks = client.completions.create(model="m", prompt="One, two,", stream=True)
        assert "".join(chunk.choices[0].text for chunk in chunks) == "and so on"
    assert packed.data[0].embedding != packed.data[1].embedding == plain.data[0].embedding
    assert packed.usage.prompt_tokens == 7


def test_refusals_and_malformed_calls_have_each_services_form():
    with Provider([Reply(refuses=True)], "anthropic") as provider:
        message = claude_client(provider).messages.create(model="claude-fable-5-2", max_tokens=9, messages=[USER])
    assert (message.stop_reason, message.stop_details.category) == ("refusal", "frontier_llm")
    with Provider([Reply(calls=SCRIPT[0].calls, malformed=True)], "groq") as provider:
        create = openai_client(provider).chat.completions.create
        with pytest.raises(openai.BadRequestError) as raised:
            create(model="m", messages=[USER])
    assert (raised.value.code, provider.billed) == ("tool_use_failed", [])


def test_a_probe_with_a_tool_gets_a_call_and_then_an_answer():
    with Provider(SCRIPT, "anthropic") as provider:
        asked = {"model": "claude-fable-5-2", "max_tokens": 99, "tools": [{"name": "cat", "input_schema": SCHEMA}]}
        create, messages = claude_client(provider).messages.create, [USER | {"content": PROBE_TEXT}]
        content = create(messages=messages, **asked).content
        result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": "1"}
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
        assert create(messages=messages, **asked).content[-1].text == "ready"
    assert (len(provider.probes), provider.requests) == (2, [])
