"""Rules of chat completions, on OpenAI and on the services that imitate it."""

import re
from itertools import pairwise, takewhile

from support.provider.errors import Error
from support.provider.exchange import blocks
from support.provider.rules.table import OPENAI, rule
from support.provider.signatures import digest, unseal

GROQ_FIELDS = """messages model citation_options compound_custom disable_tool_validation documents exclude_domains
frequency_penalty function_call functions include_domains include_reasoning logit_bias logprobs max_completion_tokens
max_tokens metadata n parallel_tool_calls presence_penalty reasoning_effort reasoning_format response_format
search_settings seed service_tier stop store stream stream_options temperature tool_choice tools top_logprobs
top_p user"""
GROQ_MESSAGE = "role content name function_call reasoning tool_calls tool_call_id"
MISTRAL_FIELDS = """frequency_penalty guardrails logprobs max_tokens messages metadata min_tokens model n
parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_logprobs prompt_mode random_seed
reasoning_effort repetition_penalty response_format safe_prompt service_tier stop stream temperature tool_choice
tools top_k top_logprobs top_p top_prompt_logprobs watermarking stream_options"""
MISTRAL_MESSAGE = "role content prefix tool_calls name tool_call_id"
OLLAMA_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "ultra", "max", "none")


def call_ids(message):
    return [call["id"] for call in message.get("tool_calls") or []]


def deepseek_thinks(request):
    is_off = request.effort == "none" or (request.body.get("thinking") or {}).get("type") == "disabled"
    return not is_off and "chat" not in request.model.name


def current_turn(messages):
    """The numbered messages since the user last spoke."""
    start = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=-1)
    return list(enumerate(messages))[start + 1 :]


@rule("chat", (*OPENAI, "deepseek", "mistral", None), "agentforce314/clawcodex PR 394; charmbracelet/crush 279")
def chat_calls_have_results(request):
    """Each tool call is followed at once by its result, and each result follows its call."""
    messages, open_ids = request.history, []
    code = "3230" if request.service == "mistral" else None
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in open_ids:
                text = "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
                yield Error(f"Invalid parameter: {text}", code=code, param=f"messages.[{index}].role")
            continue
        open_ids = call_ids(message)
        results = takewhile(lambda later: later["role"] == "tool", messages[index + 1 :]) if open_ids else []
        if missing := set(open_ids) - {result.get("tool_call_id") for result in results}:
            text = "An assistant message with 'tool_calls' must be followed by tool messages responding to each"
            text += f" 'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(missing)}"
            yield Error(text, code=code, param="messages")


@rule("chat", (*OPENAI, "deepseek", "mistral", None), "openai SDK, chat_completion_assistant_message_param.py")
def assistant_says_something(request):
    """An assistant message has content or tool calls. On Mistral, empty text is no content."""
    for index, message in enumerate(request.history):
        others = any(message.get(name) for name in ("tool_calls", "function_call", "audio", "refusal"))
        if message["role"] != "assistant" or others:
            continue
        if request.service == "mistral" and not message.get("content"):
            yield Error("Assistant message must have either content or tool_calls, but not none.", code="3240")
        if message.get("content") is None:
            yield Error(
                "Invalid value for 'content': expected a string, got null.", param=f"messages.[{index}].content"
            )


@rule("chat", (*OPENAI, "groq"), "the SDKs' chat_completion_tool_message_param.py")
def no_image_in_a_tool_message(request):
    """Only a user's message may hold an image."""
    for index, message in enumerate(request.history):
        if message["role"] != "user" and any(part["type"] == "image_url" for part in blocks(message.get("content"))):
            text = f"Invalid 'messages[{index}]'. Image URLs are only allowed for messages with role 'user', but this"
            text += f" message with role '{message['role']}' contains an image URL."
            yield Error(text, code="invalid_value", param=f"messages[{index}]")


@rule("chat", ("deepseek", "groq"), "litellm's model table (`supports_vision`)")
def text_only_model(request):
    """DeepSeek V4 Pro and gpt-oss take no images."""
    for index, message in enumerate(request.history if re.search("v4-pro|gpt-oss", request.model.name) else []):
        if any(part["type"] == "image_url" for part in blocks(message.get("content"))):
            if request.service == "groq":
                yield Error(f"messages[{index}].content must be a string", param=f"messages[{index}].content")
            where = f"Failed to deserialize the JSON body into the target type: messages[{index}]"
            yield f"{where}: unknown variant `image_url`, expected `text`"


@rule("chat", ("deepseek",), "litellm, llms/deepseek/chat/transformation.py; claude-code-best/claude-code PR 403")
def reasoning_content_comes_back(request):
    """In thinking mode, a turn with tool calls comes back with its `reasoning_content`, even an empty one."""
    for _, message in current_turn(request.history) if deepseek_thinks(request) else []:
        if message.get("tool_calls") and message.get("reasoning_content") is None:
            text = "The `reasoning_content` in the thinking mode must be passed back to the API."
            yield Error(text, code="invalid_request_error")


@rule("chat", ("deepseek",), "deepseek-ai/DeepSeek-V3 1376; pydantic-ai, providers/deepseek.py")
def deepseek_no_forced_tool(request):
    """In thinking mode, a forced `tool_choice` is refused."""
    if deepseek_thinks(request) and request.body.get("tool_choice") not in (None, "auto", "none"):
        yield "Thinking mode does not support this tool_choice"


@rule("chat", ("groq",), "groq SDK, types/chat; ServiceStack/llms 17; musistudio/llms PR 64")
def groq_unknown_property(request):
    """An unknown property is refused, also in a message."""
    for name in request.body.keys() - GROQ_FIELDS.split():
        yield f"property '{name}' is unsupported"
    for index, message in enumerate(request.history):
        for name in message.keys() - GROQ_MESSAGE.split():
            at = f"'messages.{index}' :"
            text = f"{at} for 'role:{message['role']}' the following must be satisfied"
            yield f"{text}[({at} property '{name}' is unsupported)]"


@rule("chat", ("groq",), "groq SDK, completion_create_params.py")
def groq_effort(request):
    """gpt-oss takes the efforts `low`, `medium` and `high`; other models at most `none` and `default` too."""
    levels = ["low", "medium", "high", *["none", "default"] * ("gpt-oss" not in request.model.name)]
    if request.effort not in (None, *levels):
        yield f"`reasoning_effort` must be one of {', '.join(f'`{level}`' for level in levels)}"


@rule("chat", ("mistral",), "mistralai SDK, chatcompletionrequest.py; partITech/php-mistral 76")
def mistral_extra_input(request):
    """An unknown field, such as `max_completion_tokens`, `seed` or `user`, gives 422."""
    places = [["body", name] for name in request.body.keys() - MISTRAL_FIELDS.split()]
    for index, message in enumerate(request.history):
        places += [
            ["body", "messages", index, message["role"], name] for name in message.keys() - MISTRAL_MESSAGE.split()
        ]
    if places:
        detail = [
            {"type": "extra_forbidden", "loc": place, "msg": "Extra inputs are not permitted"} for place in places
        ]
        yield Error({"detail": detail}, 422)


@rule("chat", ("mistral",), "mistralai/mistral-common 169; datapizza-labs/datapizza-ai 98; 0xPlaygrounds/rig PR 1130")
def mistral_message_order(request):
    """A user's message may not follow a tool's result, and the last message is not the assistant's."""
    for before, message in pairwise(request.history):
        if (before["role"], message["role"]) in (("tool", "user"), ("tool", "system")):
            yield Error(f"Unexpected role '{message['role']}' after role 'tool'", code="3230")
    if request.history[-1]["role"] == "assistant" and not request.history[-1].get("prefix"):
        text = "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant"
        yield Error(text, code="3230")


@rule("chat", ("mistral",), "nearai/ironclaw 1241; anomalyco/opencode 1680")
def mistral_call_id(request):
    """A tool call's id has nine letters and digits."""
    for id in (id for message in request.history for id in call_ids(message)):
        if not re.fullmatch("[a-zA-Z0-9]{9}", id):
            yield Error(f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9.", code="3280")


@rule("chat", ("ollama",), "ollama, openai/openai.go")
def ollama_effort(request):
    """An unknown reasoning effort is refused."""
    if request.effort not in (None, *OLLAMA_EFFORTS):
        yield f'invalid reasoning value: "{request.effort}"'


@rule("chat", ("openrouter",), "anthropic SDK, thinking_block_param.py", signed=True)
def reasoning_details_unchanged(request):
    """Claude's signed `reasoning_details` come back whole."""
    for index, message in enumerate(request.history):
        for detail in message.get("reasoning_details") or []:
            facts = unseal(detail.get("signature"))
            if detail.get("signature") and (not facts or facts[0] != digest(detail.get("text", ""))):
                yield f"Provider returned error: messages.{index}.content.0: Invalid `signature` in `thinking` block"
