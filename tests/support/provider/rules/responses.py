"""Rules of the responses API."""

from support.provider.errors import Error
from support.provider.exchange import blocks
from support.provider.rules.table import OPENAI, rule
from support.provider.signatures import unseal

HOSTS = (*OPENAI, "bedrock")
CALLS = ("function_call", "custom_tool_call")
PARTS = {
    "assistant": ("output_text", "refusal"),
    "user": ("input_text", "input_image", "input_file", "input_audio"),
}


@rule(
    "responses",
    (*HOSTS, "deepseek", None),
    "a recording of DeepSeek's responses API; openai SDK, response_input_param.py",
)
def responses_calls_have_outputs(request):
    """Each tool call has an output, and each output a call."""
    if request.body.get("previous_response_id") or request.body.get("conversation"):
        return
    calls = [item["call_id"] for item in request.history if item.get("type") in CALLS]
    outputs = [item["call_id"] for item in request.history if item.get("type") in [f"{kind}_output" for kind in CALLS]]
    for id in set(calls) - set(outputs):
        yield Error(f"No tool output found for function call {id}.", param="input")
    for id in set(outputs) - {
        item.get("call_id") for item in request.history if item.get("type", "").endswith("_call")
    }:
        yield Error(f"No tool call found for function call output with call_id {id}.", param="input")


@rule("responses", (*HOSTS, None), "openai SDK, response_input_param.py and function_tool_param.py")
def responses_shapes(request):
    """Chat's forms of tools, tool results and content parts are refused."""
    for index, tool in enumerate(request.body.get("tools") or []):
        if tool["type"] == "function" and "name" not in tool:
            yield Error(f"Missing required parameter: 'tools[{index}].name'.", code="missing_required_parameter")
    for index, item in enumerate(request.history):
        if item.get("role") == "tool":
            yield Error("Invalid value: 'tool'.", code="invalid_value", param=f"input[{index}]")
        if "tool_calls" in item:
            yield Error(f"Unknown parameter: 'input[{index}].tool_calls'.", code="unknown_parameter")
        if item.get("type") == "reasoning" and "summary" not in item:
            yield Error(f"Missing required parameter: 'input[{index}].summary'.", code="missing_required_parameter")
        parts = item.get("content") if item.get("role") in PARTS else None
        for part in parts if isinstance(parts, list) else []:
            if part["type"] not in PARTS[item["role"]]:
                text = f"Invalid value: '{part['type']}'. Supported values are: {', '.join(PARTS[item['role']])}."
                yield Error(text, code="invalid_value", param=f"input[{index}].content")


@rule("responses", OPENAI, "litellm, llms/openai/responses/transformation.py")
def no_cache_control(request):
    """Anthropic's `cache_control` is an unknown parameter."""
    for index, item in enumerate(request.history):
        if any("cache_control" in part for part in blocks(item.get("content"))):
            yield Error(f"Unknown parameter: 'input[{index}].content[0].cache_control'.", code="unknown_parameter")


@rule("responses", (*OPENAI, None), "litellm, llms/openai/responses/transformation.py")
def least_output(request):
    """`max_output_tokens` is at least 16."""
    limit = request.body.get("max_output_tokens")
    if limit is not None and limit < 16:
        text = f"Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, got {limit}."
        yield Error(text, code="integer_below_min_value", param="max_output_tokens")


@rule("responses", HOSTS, "openai/openai-agents-python 2265")
def unstored_reasoning(request):
    """With `store: false`, a reasoning item comes back with its `encrypted_content`."""
    for item in request.history if request.body.get("store") is False else []:
        if item.get("type") == "reasoning" and item.get("id") and not item.get("encrypted_content"):
            text = f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set to false."
            yield Error(text, 404, param="input")


@rule("responses", OPENAI, "a recording in pydantic-ai's test_openai_responses")
def reasoning_is_followed(request):
    """A stored reasoning item comes back with the item that followed it."""
    items = request.history
    for item, following in zip(items, [*items[1:], {}], strict=False):
        is_followed = following.get("id") or following.get("type", "message") != "message"
        if item.get("type") == "reasoning" and not is_followed and request.body.get("store") is not False:
            text = f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
            yield Error(text, param="input")


@rule("responses", HOSTS, "litellm, litellm_core_utils/exception_mapping_utils.py", signed=True)
def encrypted_content_unchanged(request):
    """Encrypted reasoning comes back unchanged, under its own id."""
    for item in request.history:
        if item.get("type") == "reasoning" and item.get("encrypted_content"):
            facts = unseal(item["encrypted_content"])
            if not facts or item.get("id") not in (None, facts[0]):
                text = f"The encrypted content for item {item.get('id')} could not be verified."
                yield Error(text, code="invalid_encrypted_content")
