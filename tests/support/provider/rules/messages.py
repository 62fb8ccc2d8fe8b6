"""Rules of Anthropic's messages, also on Bedrock and Vertex."""

import re
from itertools import groupby

from support.provider.exchange import blocks
from support.provider.rules.table import CLAUDE, rule
from support.provider.signatures import THINKING, digest, prefix_digest, unseal

ALL = (*CLAUDE, None)
COMMON = "litellm, llms/anthropic/common_utils.py"
TABLE = "litellm's model table"
BEDROCK_FIELDS = """anthropic_version anthropic_beta max_tokens messages system stop_sequences temperature top_p top_k
tools tool_choice thinking metadata output_config safeguards context_management compaction cache_control"""
FIELDS = f"""{BEDROCK_FIELDS} model stream container diagnostics inference_geo service_tier speed billing_policy
fallback_credit_token fallbacks mcp_servers resumption server_timeout_minutes thread output_format"""
BLOCK_FIELDS = {
    "text": "type text cache_control citations",
    "thinking": "type thinking signature",
    "tool_use": "type id name input cache_control caller toolset_name",
}


def turns(request):
    """Each turn's first index, role and blocks. The service joins neighbouring messages of one role."""
    said = [(index, message) for index, message in enumerate(request.history) if message["role"] != "system"]
    for role, run in groupby(said, lambda pair: pair[1]["role"]):
        pairs = list(run)
        yield pairs[0][0], role, [block for _, message in pairs for block in blocks(message["content"])]


def each_block(request):
    for index, message in enumerate(request.history):
        for place, block in enumerate(blocks(message["content"])):
            yield f"messages.{index}.content.{place}", block


@rule("messages", ("bedrock", "vertex"), "anthropic SDK, the Bedrock and Vertex clients")
def cloud_version(request):
    """The model is in the address, and the body has an `anthropic_version`."""
    if request.named and not request.is_count:
        if "anthropic_version" not in request.body:
            yield "anthropic_version: Field required"
        if "model" in request.body:
            yield "model: Extra inputs are not permitted"


@rule("messages", ("anthropic",), "anthropic SDK, _client.py")
def version_header(request):
    """The header `anthropic-version` is required."""
    if "anthropic-version" not in request.headers:
        yield "anthropic-version: header is required"


@rule("messages", CLAUDE, "anthropic SDK, message_create_params.py; litellm, types/llms/bedrock.py")
def claude_extra_input(request):
    """An unknown field is refused, also in a message or a block. Bedrock's invoke takes fewer, and not `stream`."""
    known = BEDROCK_FIELDS if request.action.startswith("invoke") else FIELDS
    places = list(request.body.keys() - known.split())
    for index, message in enumerate(request.history):
        if message["role"] != "system":
            places += [f"messages.{index}.{name}" for name in message.keys() - {"role", "content"}]
    for at, block in each_block(request):
        if block["type"] in BLOCK_FIELDS:
            places += [f"{at}.{block['type']}.{name}" for name in block.keys() - BLOCK_FIELDS[block["type"]].split()]
    yield from (f"{place}: Extra inputs are not permitted" for place in places)


@rule("messages", CLAUDE, "anthropic SDK, message_create_params.py, message_param.py and tool_param.py")
def claude_required_fields(request):
    """`max_tokens`, a message and each tool's `input_schema` are required, and there is no role `tool`."""
    if "max_tokens" not in request.body and not request.is_count:
        yield "max_tokens: Field required"
    if not request.history:
        yield "messages: at least one message is required"
    for message in request.history:
        if message["role"] not in ("user", "assistant", "system"):
            yield f'messages: Unexpected role "{message["role"]}". Allowed roles are "user" or "assistant"'
    for index, tool in enumerate(request.body.get("tools") or []):
        if tool.get("type") in (None, "custom", "function") and "input_schema" not in tool:
            yield f"tools.{index}.custom.input_schema: Field required"


@rule("messages", ALL, COMMON)
def no_blank_text(request):
    """No text block is blank, and no message is empty but a last one of the assistant."""
    for index, message in enumerate(request.history):
        is_prefill = index == len(request.history) - 1 and message["role"] == "assistant"
        if not message["content"] and message["role"] != "system" and not is_prefill:
            text = "all messages must have non-empty content except for the optional final assistant message"
            yield f"messages.{index}: {text}"
        for block in blocks(message["content"] or None):
            if block["type"] == "text" and not block["text"].strip():
                wanted = "contain non-whitespace text" if block["text"] else "be non-empty"
                yield f"messages: text content blocks must {wanted}"


@rule("messages", ALL, "anthropics/claude-code 5060")
def tool_uses_have_results(request):
    """The results of a turn's tool calls open the next message, and each result has its call."""
    waiting = []
    for index, role, content in turns(request):
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        for id in set(results) - set(waiting):
            text = f"messages.{index}.content.0: unexpected `tool_use_id` found in `tool_result` blocks: {id}."
            yield f"{text} Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
        if missing := set(waiting) - {block.get("tool_use_id") for block in content[: len(waiting)]}:
            text = "`tool_use` ids were found without `tool_result` blocks immediately after"
            yield f"messages.{index - 1}: {text}: {', '.join(missing)}."
        waiting = [block["id"] for block in content if block["type"] == "tool_use" and role == "assistant"]


@rule("messages", CLAUDE, COMMON)
def tool_use_form(request):
    """A tool call's id is unique in its message, and has only letters, digits, `_` and `-`. Its input is an object."""
    seen = set()
    for at, block in each_block(request):
        if block["type"] == "tool_use":
            if not re.fullmatch("[a-zA-Z0-9_-]+", block["id"]):
                yield f"{at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            if (message := at.split(".")[1], block["id"]) in seen:
                yield f"{at}: `tool_use` ids must be unique"
            if not isinstance(block["input"], dict):
                yield f"{at}.tool_use.input: Input should be a valid dictionary"
            seen.add((message, block["id"]))


@rule("messages", ALL, "litellm, integrations/anthropic_cache_control_hook.py")
def four_cache_marks(request):
    """At most four blocks have `cache_control`."""
    body = request.body
    marked = [*blocks(body.get("system")), *(body.get("tools") or []), *(block for _, block in each_block(request))]
    count = sum(bool(block.get("cache_control")) for block in marked)
    if count > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {count}."


@rule("messages", CLAUDE, f"{TABLE} (`supports_forced_tool_use`); pydantic-ai, models/anthropic.py")
def no_forced_tool(request):
    """The newest models refuse a forced `tool_choice`, and so does any model with a thinking budget."""
    if (request.body.get("tool_choice") or {}).get("type") in ("any", "tool"):
        if request.model.is_newest_claude:
            yield 'tool_choice: type "tool" and "any" are not supported for this model.'
        if (request.body.get("thinking") or {}).get("type") == "enabled":
            yield "Thinking may not be enabled when tool_choice forces tool use."


@rule("messages", CLAUDE, f"{TABLE} (`thinking_always_on`); anthropic SDK, thinking_config_enabled_param.py")
def thinking_setting(request):
    """The newest models cannot stop thinking. A budget is for models before 4.7, and `adaptive` from 4.6 on."""
    setting, model = request.body.get("thinking") or {}, request.model
    refused = {
        "disabled": model.always_thinks,
        "enabled": model.claude >= (4, 7),
        "adaptive": (0, 0) < model.claude < (4, 6),
    }
    if refused.get(setting.get("type")):
        yield f'"thinking.type.{setting["type"]}" is not supported for this model.'
    if setting.get("type") == "enabled" and setting["budget_tokens"] < 1024:
        yield "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    is_bounded = "interleaved" not in request.headers.get("anthropic-beta", "") + str(
        request.body.get("anthropic_beta")
    )
    if is_bounded and setting.get("budget_tokens", 0) >= (request.body.get("max_tokens") or float("inf")):
        yield "`max_tokens` must be greater than `thinking.budget_tokens`."


@rule("messages", CLAUDE, f"a recording in pydantic-ai's test_anthropic; {TABLE}")
def claude_effort(request):
    """Each model takes only some values of `output_config.effort`."""
    levels = request.model.claude_efforts
    if request.effort and request.model.claude > (0, 0) and request.effort not in levels:
        if not levels:
            yield "This model does not support the effort parameter."
        yield f"This model does not support effort level '{request.effort}'. Supported levels: {', '.join(levels)}."


@rule("messages", CLAUDE, COMMON)
def claude_sampling(request):
    """From 4.7 on there is no `top_p`, no `top_k`, and no `temperature` but 1."""
    for name in ("temperature", "top_p", "top_k") if request.model.claude >= (4, 7) else ():
        if request.body.get(name) is not None and (name, request.body[name]) != ("temperature", 1):
            yield f"`{name}` is deprecated for this model."


@rule("messages", CLAUDE, f"{TABLE} (`supports_assistant_prefill`)")
def no_prefill(request):
    """From 4.6 on, the last message is not the assistant's text."""
    last = request.history[-1]
    is_paused = any("tool" in block["type"] or block["type"] == "compaction" for block in blocks(last["content"]))
    if request.model.claude >= (4, 6) and last["role"] == "assistant" and not is_paused and not request.is_count:
        yield "This model does not support assistant message prefill. The conversation must end with a user message."


@rule("messages", CLAUDE, "anthropic SDK, thinking_block_param.py; BerriAI/litellm PR 23093", signed=True)
def thinking_unchanged(request):
    """A thinking block comes back as it was signed. In the latest turn, all keep their places."""
    own = [(index, content) for index, role, content in turns(request) if role == "assistant"]
    for index, content in own:
        thinking = [(place, block) for place, block in enumerate(content) if block["type"] in THINKING]
        for place, block in thinking:
            facts, at = unseal(block.get("signature")), f"messages.{index}.content.{place}"
            if not facts or facts[0] != digest(block["thinking"]):
                yield f"{at}: Invalid `signature` in `thinking` block"
            if index == own[-1][0] and facts[2:4] != [place, len(thinking)]:
                text = "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified."
                yield f"{at}: {text} These blocks must remain as they were in the original response."


@rule("messages", CLAUDE, f"anthropic SDK, beta_thinking_block_binding_param.py; {COMMON}", signed=True)
def thinking_is_bound(request):
    """On the newest models, a thinking block is refused once the messages before it have changed."""
    binding = (request.body.get("thinking") or {}).get("block_binding") or {}
    if not request.model.is_newest_claude or binding.get("prefix_mismatch_behavior") == "drop_block":
        return
    for index, _, content in turns(request):
        signed = [(place, block) for place, block in enumerate(content) if block["type"] == "thinking"]
        if signed and unseal(signed[0][1]["signature"])[1] != prefix_digest(request.history[:index]):
            text = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            yield f"messages.{index}.content.{signed[0][0]}: {text}"
