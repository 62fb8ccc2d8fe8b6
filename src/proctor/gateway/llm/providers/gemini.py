"""Google's Gemini API, whose own SDK and OpenAI's each take another part of the address."""

import re

from proctor.gateway.llm.providers.service import Service


class Gemini(Service):
    def address(self, name: str, variable: str, given: str) -> str:
        given = re.sub(r"(/v1(?:beta|alpha))(/models(/.*)?)?$", r"\1/openai", given)
        given = re.sub(r"/v1/models/[^/]+:\w+$", "/v1beta/openai", given)  # Google's /v1 has no chat completions
        if given.endswith(("/openai", "/v1")):
            return super().address(name, variable, given)
        return f"{given}/v1beta/openai" if given else self.base_url
