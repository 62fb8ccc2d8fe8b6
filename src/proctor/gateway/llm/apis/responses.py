"""OpenAI's responses."""

from proctor.gateway.llm.apis.wire import MIN_OUTPUT_TOKENS, PROBE_TURN, Draft, Wire, object_at, objects_at, reason
from proctor.records.tokens import Json


class _ResponseDraft(Draft):
    def add(self, event: Json) -> None:
        kind = event["type"]
        if isinstance(event.get("delta"), str):
            self.output_size += len(event["delta"])
        elif kind == "response.output_item.done":
            self.reply.setdefault("output", []).append(event["item"])
        elif isinstance(response := event.get("response"), dict):
            self.reply = {**response, "output": response.get("output") or self.reply.get("output", [])}
            self.complete = kind in ("response.completed", "response.incomplete", "response.failed")


class Responses(Wire):
    api = "responses"
    path = "/v1/responses"
    output_field = "output"
    is_translated = True
    draft = _ResponseDraft
    count_names = "input_tokens", "output_tokens"

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        body: Json = {"model": model, "input": [{**PROBE_TURN}], **({"stream": True} if stream else {})}
        return [body | {"max_output_tokens": MIN_OUTPUT_TOKENS}, body]

    def refusal_in(self, reply: Json) -> str | None:
        for item in objects_at(reply, "output"):
            for part in objects_at(item, "content"):
                if part.get("type") == "refusal":
                    return reason(part.get("refusal") or "refusal")
        return "content_filter" if object_at(reply, "incomplete_details").get("reason") == "content_filter" else None

    def error_event(self, message: str) -> Json:
        fields = {"type": "error", "code": "server_error", "message": message, "param": None}
        return super().error_event(message) | fields
