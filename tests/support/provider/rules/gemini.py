"""Rules of Gemini, in its own API and in chat."""

import base64
from itertools import groupby, pairwise

from support.provider.exchange import either
from support.provider.rules.chat import current_turn
from support.provider.rules.table import GOOGLE, rule
from support.provider.signatures import unseal

SKIPS = [b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go"]
PLACEHOLDERS = [text.decode() for skip in SKIPS for text in (skip, base64.b64encode(skip))]
FIELDS = """contents tools toolconfig safetysettings systeminstruction generationconfig cachedcontent model labels
servicetier store modelarmorconfig"""


def steps(request):
    """Each side's runs of contents, as a role and its parts. A stream's chunks come back as several contents."""
    runs = groupby(request.history, lambda content: content.get("role") == "model")
    return [(is_model, [part for content in run for part in content["parts"]]) for is_model, run in runs]


def signed_calls(request):
    """The position, name and signature of the first call of each step since the user last spoke."""
    if request.protocol == "chat":
        for index, message in current_turn(request.history):
            for call in (message.get("tool_calls") or [])[:1]:
                google = (call.get("extra_content") or {}).get("google") or {}
                yield index, call["function"]["name"], google.get("thought_signature")
        return
    found = []
    for index, (is_model, parts) in enumerate(steps(request)):
        if not is_model and any("text" in part for part in parts):
            found = []
        for part in [part for part in parts if either(part, "functionCall")][:1]:
            found.append((index, either(part, "functionCall")["name"], either(part, "thoughtSignature")))
    yield from found


@rule("gemini", GOOGLE, "google-genai, models.py")
def gemini_form(request):
    """An unknown field is refused. There are contents, each with parts and the role `user` or `model`."""
    if "generatecontent" not in request.action.lower():
        return
    for name in request.body:
        if name.replace("_", "").lower() not in FIELDS.split():
            yield f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
    if not request.history:
        yield "* GenerateContentRequest.contents: contents is not specified\n"
    for index, content in enumerate(request.history):
        if not content.get("parts"):
            yield f"* GenerateContentRequest.contents[{index}].parts: contents.parts must not be empty.\n"
        if content.get("role") in ("assistant", "system"):
            yield "Please use a valid role: user, model."


@rule("chat", ("gemini",), "Routstr/routstr-core 505; MinLL/SkyrimNet-GamePlugin 77")
def gemini_chat_unknown_name(request):
    """Chat refuses fields that Google does not know, such as `store` and `reasoning`."""
    for name in request.body.keys() & {"store", "reasoning", "top_k", "google", "frequency_penalty"}:
        yield f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'


@rule("gemini", ("gemini",), "openswarm-ai/openswarm 24; zed-industries/zed 44875")
def gemini_schema(request):
    """A function's `parameters` take only part of JSON Schema. The whole of it goes in `parametersJsonSchema`."""
    for tool in request.definitions.values():
        for name in (tool.get("parameters") or {}).keys() & {"$schema", "additionalProperties", "const"}:
            yield f"Invalid JSON payload received. Unknown name \"{name}\" at 'tools[0]': Cannot find field."


@rule("gemini", GOOGLE, "google-gemini/gemini-cli 16415")
def function_calls_have_responses(request):
    """A turn of function calls is followed by as many function responses."""
    for (is_model, parts), (_, following) in pairwise(steps(request)):
        calls = sum(bool(either(part, "functionCall")) for part in parts)
        if is_model and calls != sum(bool(either(part, "functionResponse")) for part in following):
            text = "Please ensure that the number of function response parts is equal to the number of function call"
            yield f"{text} parts of the function call turn."


@rule("chat gemini", GOOGLE, "openai/openai-agents-python 2137; TokenRhythm/opensquilla 225")
def thought_signature_comes_back(request):
    """From Gemini 3 on, the first call of each step of the current turn comes back with its thought signature."""
    for index, name, signature in signed_calls(request) if request.model.gemini >= (3, 0) else []:
        if not signature:
            text = "Function call is missing a thought_signature in functionCall parts. This is required for tools to"
            yield f"{text} work correctly. Additional data, function call `default_api:{name}` , position {index + 1}."


@rule("chat gemini", GOOGLE, "litellm, llms/vertex_ai/gemini/rejected_thought_signature_retry.py", signed=True)
def thought_signature_unchanged(request):
    """A thought signature is the one that was issued, or Google's documented placeholder."""
    for _, _, signature in signed_calls(request):
        if signature and signature not in PLACEHOLDERS and not unseal(signature):
            yield "Corrupted thought signature." if request.service == "gemini" else "Invalid thought signature."


@rule("chat gemini", GOOGLE, "google-genai, ThinkingLevel; litellm's model table (`supports_minimal_reasoning_effort`)")
def gemini_effort(request):
    """The efforts end at `high`. The Pro models and Gemini 4 cannot think less than `low`."""
    is_large = request.model.gemini >= (4, 0) or "pro" in request.model.name
    levels = [None, "low", "medium", "high", *["none", "minimal"] * (not is_large)]
    if request.model.gemini >= (3, 0) and request.effort not in levels:
        yield f"Thinking level {request.effort.upper()} is not supported for this model."


@rule("chat", ("vertex",), "Vertex's error, as several public projects quote it")
def vertex_publisher(request):
    """In chat, a model's name starts with its publisher, as in `google/gemini-…`."""
    if "/" not in request.name:
        text = f"Malformed publisher model (`model`: '{request.name}') for the 'openapi' request endpoint ID"
        yield f"{text}; expected '<publisher>/<model>'."
