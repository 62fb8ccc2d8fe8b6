"""OpenAI's embeddings."""

from proctor.gateway.llm.apis.wire import PROBE_TEXT, Wire, objects_at
from proctor.gateway.llm.request_policy import RefusedError, check_request, require
from proctor.gateway.llm.usage import Usage, count_at, usage_of
from proctor.records.tokens import Json, Tokens


class Embeddings(Wire):
    api = "embeddings"
    path = "/v1/embeddings"
    output_field = "data"
    embeds = True

    def check(self, body: Json) -> None:
        require(body, "input", str, list)
        check_request(body)
        if body.get("stream"):
            raise RefusedError("Embeddings cannot be streamed. Leave `stream` out.")

    def output_limit(self, body: Json) -> int:
        return 0

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        return [{"model": model, "input": PROBE_TEXT}]

    def usage(self, reply: Json) -> Usage | None:
        """All tokens are input, also where a server gives only a total."""
        tokens = max(count_at(reply, "usage", key) for key in ("prompt_tokens", "total_tokens"))
        return usage_of(Tokens(input=tokens), reply, reply["usage"]) if tokens else None

    def has_answer(self, reply: Json) -> bool:
        return any(item.get("embedding") for item in objects_at(reply, "data"))
