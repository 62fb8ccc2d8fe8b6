"""OpenAI's plain completions, which continue a text."""

from proctor.gateway.llm.apis.chat import Choices, ChoicesDraft
from proctor.gateway.llm.apis.wire import PROBE_TEXT, objects_at
from proctor.gateway.llm.request_policy import RefusedError, check_request, objects_in, require
from proctor.records.tokens import Json


class Completions(Choices):
    api = "completions"
    path = "/v1/completions"
    draft = ChoicesDraft

    def check(self, body: Json) -> None:
        require(body, "prompt", str, list)
        if next(objects_in([body["prompt"]], ()), None) is not None:
            raise RefusedError("`prompt` must hold only texts or tokens.")
        check_request(body, allowed=("prompt",))

    def output_limit(self, body: Json) -> int:
        """Each of several prompts gets its own reply. A list of numbers is the tokens of one."""
        prompt = body.get("prompt")
        prompts = sum(not isinstance(each, int) for each in prompt) if isinstance(prompt, list) else 1
        return super().output_limit(body) * max(1, prompts)

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        return self.probe_bodies({"model": model, "prompt": PROBE_TEXT}, "max_tokens", stream=stream)[:1]

    def has_answer(self, reply: Json) -> bool:
        return any(isinstance(choice.get("text"), str) for choice in objects_at(reply, "choices"))
