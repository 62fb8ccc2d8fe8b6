"""Gemini's own API, as its SDK `google-genai` speaks it. The path names the model and the method."""

import json
import re
from typing import Any, ClassVar

from proctor.gateway.llm.apis.wire import (
    MIN_OUTPUT_TOKENS,
    PROBE_TEXT,
    Draft,
    Target,
    Wire,
    item_at,
    object_at,
    objects_at,
    reason,
    without,
)
from proctor.gateway.llm.request_policy import RefusedError, objects_in, refuse_tool, snake_case
from proctor.gateway.llm.usage import MAX_OUTPUT, Usage, count_at
from proctor.records.tokens import Json, Tokens

GEMINI_PATHS = ("/v1beta/", "/v1alpha/", "/upload/")
"""How paths start that no other API has."""

_PATH = re.compile(r"/v1(?:beta|alpha)?/models/(.+)(:\w+)")
_WHOLE, _STREAM, _COUNT = ":generateContent", ":streamGenerateContent", ":countTokens"
_AS_EVENTS = "?alt=sse"

_OWN_TOOLS = ("function_declarations", "computer_use")
_FIELDS = {
    "file_data": "would have the provider fetch a file. Send the content itself, as `inlineData`",
    "cached_content": "refers to content that the record would not hold. Send the content itself",
    **dict.fromkeys(("routing_config", "model_selection_config"), "could reach another model. Leave it out"),
}
_ONLY_DATA = (
    *("args", "response", "labels", "functionDeclarations", "function_declarations", "partMetadata", "part_metadata"),
    *("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema", "schema"),
)
"""The keys under which the agent's own names appear, which may be any."""
_REFUSED = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
_STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    413: "INVALID_ARGUMENT",
    429: "RESOURCE_EXHAUSTED",
}
_TEXT_KEYS = {"text", "thought", "thoughtSignature"}


def describe_model(name: str) -> Json:
    """Describes a model as `models.get` does. Its limits are left out, since the gateway does not know them."""
    methods = [method[1:] for method in (*Gemini.methods, *GeminiEmbeddings.methods)]
    return {"name": _resource(name), "displayName": name, "supportedGenerationMethods": methods}


def _resource(name: str) -> str:
    return f"models/{name.removeprefix('models/')}"


def instead_of(path: str) -> str | None:
    """Says what to do without a part of the API that stores things at the provider, where no record has them."""
    if "/files" in path:
        return "Send a file's bytes in the request, as `inlineData` (`types.Part.from_bytes` in Python)."
    if "/cachedContents" in path:
        return "Send the content with each request. Gemini caches a repeated start by itself."
    return None


class _GeminiDraft(Draft):
    def add(self, event: Json) -> None:
        self.reply |= without(event, ("candidates",))
        self.complete |= bool(object_at(event, "promptFeedback").get("blockReason"))
        for candidate in event.get("candidates") or ():
            whole = item_at(self.reply.setdefault("candidates", []), candidate.get("index", 0))
            for key, value in candidate.items():
                if key == "content":
                    self._add_content(whole.setdefault(key, {}), value)
                elif key in ("citationMetadata", "logprobsResult"):
                    self.merge(whole, {key: value})
                else:
                    whole[key] = value
            self.complete |= bool(candidate.get("finishReason"))

    def _add_content(self, content: Json, piece: Json) -> None:
        for part in piece.get("parts") or ():
            parts = content.setdefault("parts", [])
            if parts and _continues(parts[-1], part):
                self.merge(parts[-1], part)
            elif part != {"text": ""} or not parts:  # a stream's last event has an empty text
                parts.append(part)
                self.output_size += len(part["text"] if "text" in part else json.dumps(part))
        content |= without(piece, ("parts",))


def _continues(last: Json, part: Json) -> bool:
    """Returns whether a part is more of the last one's text. A signature closes a part."""
    are_texts = all("text" in each and each.keys() <= _TEXT_KEYS for each in (last, part))
    return are_texts and last.get("thought") == part.get("thought") and "thoughtSignature" not in last


def _values(parent: object, name: str) -> list[Any]:
    """Returns a field's values under both its spellings. One value may stand for a list of one."""
    found = [value for key, value in parent.items() if snake_case(key) == name] if isinstance(parent, dict) else []
    return [each for value in found for each in (value if isinstance(value, list) else [value]) if each is not None]


class Gemini(Wire):
    api = "gemini"
    path = "/v1beta/models/MODEL:generateContent"
    output_field = "candidates"
    draft = _GeminiDraft
    methods: ClassVar[tuple[str, ...]] = (_WHOLE, _STREAM, _COUNT)
    inputs: ClassVar[tuple[str, ...]] = ("contents", "generate_content_request")
    """A request needs one of these fields."""

    def target(self, path: str) -> Target | None:
        found = _PATH.fullmatch(path)
        if not found or found[2] not in self.methods:
            return None
        model, method = found.groups()
        return Target(self, method + _AS_EVENTS * (method == _STREAM), model, only_counts=method == _COUNT)

    def check(self, body: Json) -> None:
        if not any(_values(body, name) for name in self.inputs):
            raise RefusedError(f"The request needs `{self.inputs[0]}`.")
        for part in objects_in([body], _ONLY_DATA):
            for key, value in part.items():
                if value is not None and (why := _FIELDS.get(snake_case(key))):
                    raise RefusedError(f"`{key}` is not allowed here: it {why}.")
            for tool in _values(part, "tools"):
                if not isinstance(tool, dict):
                    raise RefusedError("`tools` has the wrong type.")
                for kind, settings in tool.items():
                    if settings is not None and snake_case(kind) not in _OWN_TOOLS:
                        refuse_tool(kind)

    def set_model(self, body: Json, name: str, target: Target) -> None:
        """Writes `model` and `stream` as in the other APIs, for the record. The provider moves both to the path."""
        body["model"] = name
        body.pop("stream", None)
        if target.suffix.startswith(_STREAM):
            body["stream"] = True
        for request in (*_values(body, "requests"), *_values(body, "generate_content_request")):
            if isinstance(request, dict):
                request["model"] = _resource(name)

    def output_limit(self, body: Json) -> int:
        def largest(name: str) -> int:
            values = [value for config in _values(body, "generation_config") for value in _values(config, name)]
            # Google's JSON may write a number as a text.
            return max((int(float(each)) for each in values if re.fullmatch(r"\d{1,9}(\.0*)?", str(each))), default=0)

        return (largest("max_output_tokens") or MAX_OUTPUT) * max(1, largest("candidate_count"))

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        body: Json = {"model": model, "contents": [{"role": "user", "parts": [{"text": PROBE_TEXT}]}]}
        body |= {"stream": True} if stream else {}
        return [body | {"generationConfig": {"maxOutputTokens": MIN_OUTPUT_TOKENS}}, body]

    def probe_suffix(self, *, stream: bool) -> str:
        return _STREAM + _AS_EVENTS if stream else _WHOLE

    def token_count(self, tokens: int) -> Json:
        return {"totalTokens": tokens}

    def usage(self, reply: Json) -> Usage | None:
        counts = object_at(reply, "usageMetadata")
        total = count_at(counts, "promptTokenCount") + count_at(counts, "toolUsePromptTokenCount")
        output = count_at(counts, "candidatesTokenCount") + count_at(counts, "thoughtsTokenCount")
        output = max(output, count_at(counts, "totalTokenCount") - total)
        if not total + output:
            return None
        tokens = Tokens(input=total, cached=min(total, count_at(counts, "cachedContentTokenCount")), output=output)
        # Vertex AI writes the tier as ON_DEMAND_FLEX, say.
        tier = counts.get("serviceTier") or str(counts.get("trafficType")).partition("ON_DEMAND_")[2]
        return Usage(tokens, terms={"service_tier": str(tier).lower()} if tier else {}, stated=counts)

    def has_answer(self, reply: Json) -> bool:
        said = (each.get("finishReason") or object_at(each, "content").get("parts") for each in self._candidates(reply))
        return any(said) or bool(self.refusal_in(reply))

    def refusal_in(self, reply: Json) -> str | None:
        feedback, candidates = object_at(reply, "promptFeedback"), self._candidates(reply)
        if feedback.get("blockReason"):
            return reason(feedback["blockReason"], feedback.get("blockReasonMessage"))
        if candidates and all(each.get("finishReason") in _REFUSED for each in candidates):
            return reason(candidates[0]["finishReason"], candidates[0].get("finishMessage"))
        return None

    def error_body(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "UNAVAILABLE")}}

    def _candidates(self, reply: Json) -> list[Json]:
        return objects_at(reply, "candidates")


class GeminiEmbeddings(Gemini):
    path = "/v1beta/models/MODEL:batchEmbedContents"
    output_field = "embeddings"
    embeds = True
    methods = (":embedContent", ":batchEmbedContents")
    inputs = ("content", "requests")

    def output_limit(self, body: Json) -> int:
        return 0

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        return [{"requests": [{"model": _resource(model), "content": {"parts": [{"text": PROBE_TEXT}]}}]}]

    def probe_suffix(self, *, stream: bool) -> str:
        return ":batchEmbedContents"

    def has_answer(self, reply: Json) -> bool:
        return any(each.get("values") for each in (*objects_at(reply, "embeddings"), object_at(reply, "embedding")))
