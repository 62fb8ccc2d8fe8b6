"""Bringing one answer from the provider to the agent, and keeping what is needed to record it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from proctor.gateway.pricing import Usage, estimated_usage, reported_usage
from proctor.gateway.streams import Assembly, error_body, error_event, split_events
from proctor.gateway.wire import Api, Incoming, Json, Outgoing, Tokens

_PASSED_BACK = ("content-type", "request-id", "x-request-id", "openai-model")
_MAX_REPLY_SIZE = 2**28
_SHORTEST_SECRET = 8


def refusal(api: Api, status: int, message: str) -> web.Response:
    # The providers' SDKs obey this header, and would otherwise repeat what cannot work.
    headers = {} if status == 429 else {"x-should-retry": "false"}
    return web.json_response(error_body(api, status, message), status=status, headers=headers)


@dataclass
class Relay:
    """It goes on reading after the agent has hung up, since the provider charges all the same."""

    request: Outgoing
    request_size: int
    hides_usage: bool
    """Whether the gateway asked for a chat stream's usage, which the agent does not expect."""
    status: int | None = None
    """Of the provider's answer; None while there is none."""
    error: str | None = None
    reply: Json | None = None
    stream: bytearray = field(default_factory=bytearray)
    _assembly: Assembly | None = None

    def usage(self) -> Usage:
        """A refused call is free. Any other is charged, by estimate if the provider's count is not whole."""
        if self.status not in (None, 200):
            return Usage(Tokens())
        reported = reported_usage(self.request.api, self.reply)
        if reported and (not self._assembly or self._assembly.complete):
            return reported
        if self._assembly:
            return estimated_usage(self.request_size, self._assembly.output_size, reported)
        output = [self.reply.get(key, "") for key in ("choices", "output", "content")] if self.reply else []
        return estimated_usage(self.request_size, len(json.dumps(output)) if output else 0)

    async def read_whole(self, incoming: Incoming) -> web.Response:
        """Raises ConnectionError if the answer is cut short or, with status 200, is not a JSON object."""
        data = bytearray()
        async for chunk in incoming.chunks:
            data += chunk
            _check_size(data)
        body = self._without_key(bytes(data))
        with suppress(ValueError, RecursionError):
            parsed = json.loads(body)
            self.reply = parsed if isinstance(parsed, dict) else None
        if incoming.status != 200:
            self.error = body[:1000].decode(errors="replace")
        elif self.reply is None:
            raise ConnectionError("the reply is not JSON")
        return web.Response(body=body, status=incoming.status, headers=_headers(incoming))

    async def pass_stream(self, http: web.BaseRequest, incoming: Incoming) -> web.StreamResponse:
        assembly = self._assembly = Assembly(self.request.api)
        response = web.StreamResponse(headers=_headers(incoming))
        with suppress(ConnectionError):
            await response.prepare(http)

        async def write(data: bytes) -> None:
            if data and response.prepared:
                with suppress(ConnectionError):
                    await response.write(data)

        cause = "it ended early"
        try:
            async for events in split_events(incoming.chunks):
                passed = []
                for event in map(self._without_key, events):
                    self.stream += event
                    data = assembly.add(event)
                    if not (self.hides_usage and data and data.get("usage") and not data.get("choices")):
                        passed.append(event)
                self.reply = assembly.reply
                _check_size(self.stream)
                await write(b"".join(passed))
        except ConnectionError as error:
            cause = str(error)
        self.error = assembly.error
        if not assembly.complete and not assembly.error:
            self.error = f"The provider's stream was cut short ({cause}). Send the request again."
            await write(error_event(self.request.api, self.error))
        return response

    def _without_key(self, data: bytes) -> bytes:
        """Some servers quote the key in their errors. A short one is a placeholder, and a common word."""
        key = self.request.endpoint.key.encode()
        return data.replace(key, b"[key]") if len(key) >= _SHORTEST_SECRET else data


def _headers(incoming: Incoming) -> dict[str, str]:
    return {name: incoming.headers[name] for name in _PASSED_BACK if name in incoming.headers}


def _check_size(data: bytearray) -> None:
    if len(data) > _MAX_REPLY_SIZE:
        raise ConnectionError("the reply is over 256 MB")
