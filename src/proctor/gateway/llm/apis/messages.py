"""Anthropic's messages."""

import json

from proctor.gateway.llm.apis.wire import (
    MIN_OUTPUT_TOKENS,
    PROBE_TURN,
    Draft,
    Target,
    Wire,
    error_type,
    object_at,
    objects_at,
    reason,
    without,
)
from proctor.gateway.llm.request_policy import check_request, require
from proctor.gateway.llm.usage import Usage, count_at, usage_of
from proctor.records.tokens import Json, Tokens

_COUNT = "/count_tokens"
_KINDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


class _MessageDraft(Draft):
    def add(self, event: Json) -> None:
        kind = event["type"]
        if kind == "message_start":
            self.reply = {**event["message"], "content": []}
        elif kind == "content_block_start":
            self.reply["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            delta = without(event["delta"], ("type",))
            if "citation" in delta:
                delta["citations"] = [delta.pop("citation")]
            self.merge(self.reply["content"][event["index"]], delta)
        elif kind == "content_block_stop":
            block = self.reply["content"][event["index"]]
            if block.get("partial_json"):
                block["input"] = json.loads(block["partial_json"])  # broken arguments stay as their text
            block.pop("partial_json", None)
        elif kind == "message_delta":
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count}
            self.reply |= {**without(event, ("type", "delta", "usage")), **event["delta"]}
            self.reply["usage"] = {**(self.reply.get("usage") or {}), **counts}
        elif kind == "message_stop":
            self.complete = True


class Messages(Wire):
    api = "messages"
    path = "/v1/messages"
    output_field = "content"
    is_translated = True
    draft = _MessageDraft

    def target(self, path: str) -> Target | None:
        return Target(self, _COUNT, only_counts=True) if path == self.path + _COUNT else super().target(path)

    def check(self, body: Json) -> None:
        require(body, "messages", list)
        check_request(body)

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        body: Json = {"model": model, "messages": [{**PROBE_TURN}], **({"stream": True} if stream else {})}
        return [body | {"max_tokens": limit} for limit in (MIN_OUTPUT_TOKENS, 2048)]

    def usage(self, reply: Json) -> Usage | None:
        counts = object_at(reply, "usage")
        # Where the provider compacted the context on the way, only the list of iterations counts that too.
        rounds = objects_at(counts, "iterations")
        fresh, cached, written, output = (
            max(count_at(counts, kind), sum(count_at(each, kind) for each in rounds)) for kind in _KINDS
        )
        tokens = Tokens(input=fresh + cached + written, cached=cached, cache_written=written, output=output)
        return usage_of(tokens, reply, counts)

    def refusal_in(self, reply: Json) -> str | None:
        stop = reply.get("stop_reason")
        if stop == "guardrail_intervened" or reply.get("amazon-bedrock-guardrailAction") == "INTERVENED":
            return "a guardrail intervened"
        details = object_at(reply, "stop_details")
        return reason(details.get("category") or stop, details.get("explanation")) if stop == "refusal" else None

    def error_body(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": error_type(status), "message": message}}
