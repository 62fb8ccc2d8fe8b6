"""A relay on the sandbox's loopback, for an agent whose model client rebuilds the model's turns.

litellm, for one, drops Gemini's thought signatures and moves Claude's thinking. The relay sends each turn back as the
provider issued it, and gives the client replies and errors in a form that it knows. It does not stream.
"""

import itertools
import json
import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from proctor_agent import errors
from proctor_agent.commands import clip
from proctor_agent.issued_turns import IssuedTurns
from proctor_agent.model import MISTRAL
from proctor_agent.replies import RECEIVED, MalformedCallError, read_reply
from proctor_agent.transport import Json, encode, request

_APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}
_HEADERS = ("authorization", "x-api-key", "anthropic-version", "anthropic-beta")
_TRIES = 5
_OTHER_CONVERSATION = "bound to a different conversation"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
# litellm knows a full context by the first words at Anthropic, and by the others at OpenAI.
_TOO_LONG = "The prompt is too long: this model's maximum context length is exceeded."


def start_relay(turns: Path = Path("/home/.issued-turns.jsonl")) -> dict[str, str]:
    """Serves until the process ends. Returns its base URLs by SDK, which is `openai` or `anthropic`."""
    relay = Relay(os.environ["PROCTOR_GATEWAY"], IssuedTurns(turns))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name: self.headers[name] for name in _HEADERS if name in self.headers}
            status, text = relay.send(self.path, body, headers)
            self.send_response(status)
            is_stream = status == 200 and body.get("stream")
            self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
            self.send_header("Content-Length", str(len(content := text.encode())))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: object) -> None:
            """Keeps requests out of the agent's log."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://localhost:{server.server_port}"
    return {"openai": f"{address}/v1", "anthropic": address}


class Relay:
    """Sends an agent's requests on to the gateway, and again if it or the model can correct the provider's error."""

    def __init__(self, gateway: str, turns: IssuedTurns) -> None:
        self._gateway, self._turns = gateway, turns
        self._alternates = False
        """Whether the provider has refused a user's message that follows a tool's."""
        self._drops_thinking = False
        """Whether it has refused thinking that followed messages which the agent has since removed."""

    def send(self, path: str, body: Json, headers: dict[str, str]) -> tuple[int, str]:
        """Returns the status and the text of the answer."""
        api = _APIS.get(path.partition("?")[0], "")
        field = "input" if api == "responses" else "messages"
        if not api or body.get("stream") or not isinstance(body.get(field), list):
            return request(self._gateway + path, body, headers)
        history = self._turns.restore(api, body[field])
        for _ in range(_TRIES):
            status, text = request(self._gateway + path, *self._fitted(api, body | {field: history}, headers))
            if status == 200:
                try:
                    return status, self._read(api, text, len(history))
                except MalformedCallError as error:
                    status, text = _error(f"MALFORMED_FUNCTION_CALL (the reply ended with '{error}')")
            if errors.MALFORMED_CALL.search(text):  # first, since it quotes the model, which may write any words
                note = f"Error: the provider could not read your tool call. It said: {clip(text, 1000)}"
                history = [*history, {"role": "user", "content": note}]
            elif errors.is_too_long(status, text):
                return _error(f"{_TOO_LONG} The provider said, with status {status}: {clip(text, 1000)}")
            elif errors.USER_AFTER_TOOL.search(text) and not self._alternates:
                self._alternates = True
            elif _OTHER_CONVERSATION in text and not self._drops_thinking:
                self._drops_thinking = True
            else:
                break
        return status, text

    def _fitted(self, api: str, body: Json, headers: dict[str, str]) -> tuple[Json, dict[str, str]]:
        if api == "chat" and (self._alternates or MISTRAL.search(body["model"])):
            body = body | {"messages": _alternating(body["messages"])}
        if api == "messages" and self._drops_thinking:
            thinking = body.get("thinking") or {"type": "adaptive"}
            body = body | {"thinking": thinking | {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}}
            headers = headers | {"anthropic-beta": f"{headers.get('anthropic-beta', '')},{_BINDING_BETA}".lstrip(",")}
        return body, headers

    def _read(self, api: str, text: str, position: int) -> str:
        """Keeps a reply's turn, and returns the reply for the client, with an id for each call."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # the client says what is wrong with it
            body = json.loads(text)
            reply = read_reply(api, body, position)
            received = reply.message[RECEIVED]
            if not received["left_out"]:
                self._turns.keep(api, received["turn"])
            if api == "chat":
                message = body["choices"][0]["message"] = received["turn"][0]
                if isinstance(message.get("content"), list):  # Mistral's, which holds its thinking too
                    message["content"] = reply.text
            return encode(body).decode()
        return text


def _alternating(messages: list[Json]) -> list[Json]:
    """Puts an assistant's message between each tool's and a user's, as Mistral wants."""
    written = messages[:1]
    for before, message in itertools.pairwise(messages):
        if (before["role"], message["role"]) == ("tool", "user"):
            written.append({"role": "assistant", "content": "OK."})
        written.append(message)
    return written


def _error(message: str) -> tuple[int, str]:
    """Returns an error that both SDKs read, and that neither tries again."""
    return 400, json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
