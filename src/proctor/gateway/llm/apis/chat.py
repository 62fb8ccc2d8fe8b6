"""OpenAI's chat completions, with the variations of the other providers that offer it."""

import re

from proctor.gateway.llm.apis.wire import (
    MIN_OUTPUT_TOKENS,
    PROBE_TURN,
    Draft,
    Wire,
    item_at,
    object_at,
    objects_at,
    reason,
    stated_failure,
    without,
)
from proctor.gateway.llm.request_policy import check_request, require
from proctor.records.tokens import Json

_REFUSED = re.compile(r"content_filter|refusal|guardrail_intervened|safety|prohibited_content|blocklist|spii", re.I)
"""How a finish reason starts if it is a refusal. OpenRouter gives the vendor's own as `native_finish_reason`."""
_BAD_CALL = re.compile(r"malformed_function_call|unexpected_tool_call", re.I)
_ONLY_IN_STREAMS = ("channel", "token_id")
"""What Groq and Together say about a piece, which is no part of the turn."""
_SPECIAL = ("tool_calls", "reasoning_details", "extra_content", "content")


class ChoicesDraft(Draft):
    """A streamed reply whose events each have a piece of some `choices`."""

    def add(self, event: Json) -> None:
        for key, value in event.items():
            if key not in ("choices", "obfuscation") and value is not None and (value or key not in self.reply):
                self.reply[key] = value
        for choice in event.get("choices") or ():
            whole = item_at(self.reply.setdefault("choices", []), choice.get("index", 0))
            self.add_output(whole, choice)
            for key, value in without(choice, ("index", "delta", "message", "text")).items():
                if key == "logprobs":
                    self.merge(whole, {key: value})
                elif value or key not in whole:
                    whole[key] = value
            self.complete |= bool(choice.get("finish_reason"))

    def add_output(self, whole: Json, choice: Json) -> None:
        self.merge(whole, {"text": choice.get("text") or ""})


class _ChatDraft(ChoicesDraft):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[tuple[object, object], Json] = {}
        """The latest tool call at each choice and index."""

    def add(self, event: Json) -> None:
        super().add(event)
        self.reply["object"] = "chat.completion"

    def add_output(self, whole: Json, choice: Json) -> None:
        message = whole.setdefault("message", {})
        for key, value in without(choice.get("delta") or {}, _ONLY_IN_STREAMS).items():
            if key not in _SPECIAL or not value:
                if value or not message.get(key):
                    self.merge(message, {key: value})
            elif key == "content":
                self._add_content(message, value)
            elif key == "extra_content":
                _overlay(message, {key: value})
            else:
                items = message[key] = message.get(key) or []
                for piece in value:
                    if key == "tool_calls":
                        self._add_call(items, piece, whole["index"])
                    else:
                        self._add_detail(items, piece)

    def _add_call(self, calls: list[Json], piece: Json, choice: object) -> None:
        """Adds a piece of a tool call. Gemini sends each call whole, with no index or always the same one."""
        place, function = (choice, piece.get("index") or 0), object_at(piece, "function")
        call = self._calls.get(place)
        if call is None or _starts_another(call, piece):
            call = self._calls[place] = {}
            calls.append(call)
        elif function.get("name") == object_at(call, "function").get("name") and function:
            piece = {**piece, "function": without(function, ("name",))}  # some servers repeat it
        self.merge(call, without(piece, ("index", "extra_content")))
        if "extra_content" in piece:
            _overlay(call, {"extra_content": piece["extra_content"]})

    def _add_detail(self, details: list[Json], piece: Json) -> None:
        """Adds a piece of OpenRouter's reasoning. Text arrives in pieces until its signature; the rest, whole."""
        last = details[-1] if details else {}
        is_same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        is_closed = last.get("signature") and (piece.get("text") or piece.get("summary"))
        if piece.get("type") not in ("reasoning.text", "reasoning.summary") or not is_same or is_closed:
            details.append(last := {})
        self.merge(last, piece)

    def _add_content(self, message: Json, piece: str | list[Json]) -> None:
        """Adds text, or Mistral's list of chunks. Once there is a list, plain text continues it."""
        old = message.get("content") or ""
        if isinstance(piece, str) and isinstance(old, str):
            self.merge(message, {"content": piece})
        else:
            message["content"] = _as_chunks(old)
            self._add_chunks(message["content"], _as_chunks(piece))

    def _add_chunks(self, chunks: list[Json], pieces: list[Json]) -> None:
        for piece in pieces:
            kind = piece.get("type")
            if not (chunks and kind in ("text", "thinking") and chunks[-1].get("type") == kind):
                chunks.append({})
            inner = piece.get("thinking")
            self.merge(chunks[-1], {**piece, "thinking": []} if isinstance(inner, list) else piece)
            if isinstance(inner, list):
                self._add_chunks(chunks[-1]["thinking"], inner)


def _starts_another(call: Json, piece: Json) -> bool:
    if not (object_at(piece, "function").get("name") and object_at(call, "function").get("name")):
        return False
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    return piece.get("index") is None


def _as_chunks(content: str | list[Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def _overlay(whole: Json, piece: Json) -> None:
    """Adds values that arrive whole, such as a signature, which would be spoiled if a repeat were appended."""
    for key, value in piece.items():
        if isinstance(value, dict) and isinstance(whole.get(key), dict):
            _overlay(whole[key], value)
        elif value or key not in whole:
            whole[key] = value


class Choices(Wire):
    """What chat completions and plain completions share."""

    output_field = "choices"

    def ask_for_usage(self, body: Json) -> bool:
        options = body.get("stream_options") or {}
        if not body.get("stream") or options.get("include_usage") is True:
            return False
        body["stream_options"] = {**options, "include_usage": True}
        return True

    def failure_in(self, reply: Json) -> str | None:
        choices = objects_at(reply, "choices")
        # OpenRouter reports a refusal or a malformed call as an error, but it is the model's answer.
        if not reply.get("error") and any(_is_models_own_stop(choice) for choice in choices):
            return None
        return next(filter(None, map(stated_failure, choices)), None) or super().failure_in(reply)

    def refusal_in(self, reply: Json) -> str | None:
        reasons = [_refusal_of(choice) for choice in objects_at(reply, "choices")]
        if reply.get("amazon-bedrock-guardrailAction") == "INTERVENED":
            return "a guardrail intervened"
        return reasons[0] if reasons and all(reasons) else None

    def probe_bodies(self, body: Json, limit: str, *, stream: bool) -> list[Json]:
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return [body | {limit: MIN_OUTPUT_TOKENS}, body]


def _finish_reasons(choice: Json) -> list[str]:
    return [text for key in ("finish_reason", "native_finish_reason") if isinstance(text := choice.get(key), str)]


def _is_models_own_stop(choice: Json) -> bool:
    return any(_REFUSED.match(text) or _BAD_CALL.search(text) for text in _finish_reasons(choice))


def _refusal_of(choice: Json) -> str | None:
    reasons = _finish_reasons(choice)
    if any(_BAD_CALL.search(text) for text in reasons):
        return None
    message = object_at(choice, "message")
    stops = dict.fromkeys(text for text in reasons if _REFUSED.match(text))
    results = object_at(choice, "content_filter_results")
    filters = ", ".join(name for name in results if object_at(results, name).get("filtered"))
    return reason(*stops, filters, message.get("refusal")) if stops or message.get("refusal") else None


class Chat(Choices):
    api = "chat"
    path = "/v1/chat/completions"
    is_translated = True
    draft = _ChatDraft

    def check(self, body: Json) -> None:
        require(body, "messages", list)
        check_request(body)

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        return self.probe_bodies({"model": model, "messages": [{**PROBE_TURN}]}, "max_completion_tokens", stream=stream)

    def has_answer(self, reply: Json) -> bool:
        return any(map(_says_something, objects_at(reply, "choices")))


def _says_something(choice: Json) -> bool:
    """Returns whether a choice is an answer. A blank message is one only if it has a finish reason."""
    message = choice.get("message")
    if not isinstance(message, dict):
        return False
    return bool(choice.get("finish_reason")) or any(value for key, value in message.items() if key != "role")
