"""Rules about OpenAI's models, in chat and in responses, and about Azure's addresses."""

import re

from support.provider.errors import Error
from support.provider.rules.table import OPENAI, rule

HOSTS = (*OPENAI, "bedrock")
SHARED = """model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options prompt_cache_retention
safety_identifier service_tier store stream stream_options temperature tool_choice tools top_logprobs top_p user
frequency_penalty presence_penalty"""
FIELDS = {
    "chat": f"""{SHARED} audio function_call functions logit_bias logprobs max_completion_tokens max_tokens messages
    modalities n prediction reasoning_effort response_format seed stop verbosity web_search_options""",
    "responses": f"""{SHARED} access_programs background background_options client_metadata context_compression
    context_management conversation include input instructions max_output_tokens max_tool_calls previous_response_id
    prompt reasoning storage_routing text truncation""",
}


@rule("chat responses embeddings completions", ("azure",), "openai SDK, lib/azure.py")
def azure_api_version(request):
    """An address outside `/openai/v1` needs `?api-version=`."""
    if "/openai/v1/" not in request.path and "api-version=" not in request.query:
        yield Error("Resource not found", 404, "404")


@rule("chat responses", OPENAI, "openai SDK, completion_create_params.py and response_create_params.py")
def openai_unknown_parameter(request):
    """An unknown parameter is refused."""
    for name in request.body.keys() - FIELDS[request.protocol].split():
        yield Error(f"Unknown parameter: '{name}'.", code="unknown_parameter", param=name)


@rule("chat", HOSTS, "BerriAI/litellm PR 34569; litellm, responses/bridge_check.py")
def tools_need_responses(request):
    """Chat refuses function tools from GPT-5.6 on unless the effort is `none`, and from GPT-5.4 on if one is set."""
    since = (5, 4) if request.effort else (5, 6)
    if request.tools and request.model.gpt >= since and request.effort != "none":
        text = f"Function tools with reasoning_effort are not supported for {request.name} in /v1/chat/completions."
        advice = "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        yield Error(f"{text} {advice}", param="reasoning_effort")


@rule("chat", OPENAI, "litellm, llms/openai/chat/gpt_reasoning_transformation.py")
def max_completion_tokens(request):
    """A reasoning model takes `max_completion_tokens`, not `max_tokens`."""
    if request.model.is_openai_reasoner and request.body.get("max_tokens") is not None:
        text = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        yield Error(text, code="unsupported_parameter", param="max_tokens")


@rule("chat responses", HOSTS, "pydantic-ai, profiles/openai.py")
def no_sampling_while_reasoning(request):
    """A model that is reasoning takes no `temperature` or `top_p` but 1."""
    for name in ("temperature", "top_p"):
        if request.model.gpt_reasons(request.effort) and request.body.get(name) not in (None, 1):
            text = f"Unsupported parameter: '{name}' is not supported with this model."
            yield Error(text, code="unsupported_parameter", param=name)


@rule("chat responses", OPENAI, "litellm's model table; livekit/agents PR 7169")
def openai_effort(request):
    """Each model takes only some reasoning efforts, and one that does not reason takes none."""
    model, effort = request.model, request.effort
    name = "reasoning_effort" if request.protocol == "chat" else "reasoning.effort"
    if effort and (0, 0) < model.gpt < (5, 0):
        yield Error(
            f"Unsupported parameter: '{name}' is not supported with this model.", 400, "unsupported_parameter", name
        )
    if effort and model.is_openai_reasoner and effort not in model.gpt_efforts:
        levels = ", ".join(f"'{level}'" for level in model.gpt_efforts)
        text = (
            f"Unsupported value: '{name}' does not support '{effort}' with this model. Supported values are: {levels}."
        )
        yield Error(text, code="unsupported_value", param=name)


@rule("chat responses", (*OPENAI, None), "openai SDK, shared_params/function_definition.py")
def openai_tool_name(request):
    """A tool's name has only letters, digits, `_` and `-`."""
    for index, name in enumerate(request.tools):
        if not re.fullmatch(r"[a-zA-Z0-9_-]+", name):
            text = f"Invalid 'tools[{index}].name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
            yield Error(text, code="invalid_value", param=f"tools[{index}].name")


@rule("chat completions", OPENAI, "openai SDK, completion_create_params.py")
def stream_options_need_a_stream(request):
    """`stream_options` is only for a stream."""
    if request.body.get("stream_options") and not request.stream:
        yield Error("The 'stream_options' parameter is only allowed when 'stream' is enabled.", param="stream_options")


@rule("embeddings", (*OPENAI, None), "openai SDK, embedding_create_params.py")
def embedding_input(request):
    """The input of an embedding is not empty."""
    if not request.body.get("input"):
        yield "'$.input' is invalid. Please check the API reference."
